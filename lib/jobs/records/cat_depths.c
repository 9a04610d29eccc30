/* The library sizes of samples that are put one after another: each stream's own, or else from its
 * totals, which cost a pass over the streams. */
#include "base/message.h"
#include "jobs/records/cat.h"
#include "stream/library_sizes.h"

/* Which of the streams that have a column know its library sizes. */
typedef struct {
    bool given, wanting;
} knowledge;

typedef struct {
    const cd_header *header;
    knowledge *known;       /* for each column */
    cd_count_total *totals; /* by sample, then by column */
    size_t *columns;        /* of the input being read, or CD_NONE where no total is needed */
    size_t first_sample;    /* of that input */
} totalling;

static const double *own_sizes(const cd_cat_input *input, size_t column) {
    return cd_column_library_sizes(&input->header->columns[column]);
}

static size_t first_sample(const cd_header *header, const cd_cat_input *input) {
    return input->samples->len ? cd_names_find(header->samples, input->samples->pdata[0]) : 0;
}

static bool needs_totals(const totalling *self, size_t column) {
    return self->known[column].wanting && cd_column_may_be_counts(&self->header->columns[column]);
}

static bool add_totals(cd_block *block, void *context) {
    const totalling *self = context;
    size_t width = self->header->column_count;
    cd_count_total *totals = self->totals + (self->first_sample + block->sample) * width;
    for (size_t k = 0; k < width; k++)
        if (self->columns[k] != CD_NONE)
            cd_count_total_add(&totals[k], cd_block_numbers(block, self->columns[k]), block->count);
    return true;
}

/* A file is read twice, and a pipe is held. */
static bool total_input(totalling *self, cd_cat_input *input, size_t memory) {
    bool any = false, file = !input->source;
    for (size_t k = 0; k < self->header->column_count; k++) {
        const char *name = self->header->columns[k].name;
        self->columns[k] = needs_totals(self, k) ? cd_header_find(input->header, name) : CD_NONE;
        any |= self->columns[k] != CD_NONE;
    }
    if (!any) return true;
    self->first_sample = first_sample(self->header, input);
    if (!(file ? cd_cat_input_start(input) : cd_source_hold(input->source, memory))) return false;
    bool read = cd_source_each(input->source, add_totals, self);
    if (file) g_clear_pointer(&input->source, cd_source_free);
    return read;
}

bool cd_cat_merge_depths(cd_header *header, GArray *inputs) {
    size_t width = header->column_count, cells = width * cd_names_count(header->samples);
    g_autofree knowledge *known = g_new0(knowledge, width);
    g_autofree cd_count_total *totals = g_new0(cd_count_total, cells + width);
    g_autofree size_t *columns = g_new(size_t, width);
    totalling self = {header, known, totals, columns, 0};
    CD_EACH_CAT_INPUT(input, inputs) {
        for (size_t own = 0; own < input->header->column_count; own++) {
            knowledge *each = &known[cd_header_find(header, input->header->columns[own].name)];
            each->given |= own_sizes(input, own) != NULL;
            each->wanting |= own_sizes(input, own) == NULL;
        }
    }
    CD_EACH_CAT_INPUT(input, inputs) {
        if (!total_input(&self, input, CD_SPOOL_MEMORY / inputs->len)) return false;
    }
    /* The streams' own sizes replace those from the totals. */
    for (size_t k = 0; k < width; k++)
        if (needs_totals(&self, k) && cd_library_sizes_put(header, k, totals + k, width))
            known[k].wanting = false;
    CD_EACH_CAT_INPUT(input, inputs) {
        cd_header_take_samples(header, first_sample(header, input), input->header);
    }
    for (size_t k = 0; k < width; k++) {
        if (!known[k].wanting || !known[k].given) continue;
        cd_warn("only some streams know the library size of %s, so it is dropped",
                header->columns[k].name);
        cd_arrays_remove(&header->columns[k].per_sample, CD_LIBRARY_SIZE);
    }
    return true;
}
