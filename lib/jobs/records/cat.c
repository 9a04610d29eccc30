#include "jobs/records/cat.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/chromosomes.h"
#include "formats/text/file_names.h"
#include "stream/library_sizes.h"

static void input_clear(cd_cat_input *input) {
    cd_header_free(input->header);
    g_clear_pointer(&input->samples, g_ptr_array_unref);
    g_free(input->chromosomes);
    cd_source_free(input->source);
}

static bool is_file(const char *path) {
    return strcmp(path, "-") != 0 && !g_str_has_prefix(path, "/dev/") &&
           g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

bool cd_cat_input_start(cd_cat_input *input) {
    if (input->source) {
        if (input->source->held) cd_source_rewind(input->source);
        return true;
    }
    if (!(input->source = cd_source_open(input->path))) return false;
    return cd_header_equal(input->header, input->source->header) ||
           cd_fail("%s changed while it was read", input->path);
}

void cd_cat_put_missing(cd_block *block, const cd_header *header, size_t column) {
    static const uint16_t codes[CD_BLOCK_RECORDS];
    if (header->columns[column].type == CD_TEXT) {
        cd_block_put_levels(block, column, (const char *[]){""}, 1, codes);
        return;
    }
    double *values = cd_block_put_numbers(block, column);
    for (size_t i = 0; i < block->count; i++) values[i] = NAN;
}

static char *name_by_file(const char *path, size_t position) {
    return is_file(path) ? cd_file_title(path) : g_strdup_printf("sample%zu", position + 1);
}

/* NAME replaces the name of a lone sample, and goes in front of several. */
static void name_samples(cd_cat_input *input, const char *given, size_t position) {
    size_t count = cd_names_count(input->header->samples);
    input->samples = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++) {
        const char *own = cd_names_at(input->header->samples, i);
        g_ptr_array_add(input->samples, given && count > 1 ? g_strconcat(given, "_", own, NULL)
                                        : given            ? g_strdup(given)
                                        : *own             ? g_strdup(own)
                                                           : name_by_file(input->path, position));
    }
}

static bool open_input(cd_cat_input *input, const char *operand, size_t position) {
    if (*operand == '=') return cd_fail_usage("expected NAME=STREAM, not '%s'", operand);
    g_autofree char *name = NULL;
    input->path = cd_file_split_name(operand, &name);
    input->renamed = name != NULL;
    if (!(input->source = cd_source_open(input->path))) return false;
    input->header = cd_header_copy(input->source->header);
    if (is_file(input->path)) g_clear_pointer(&input->source, cd_source_free);
    name_samples(input, name, position);
    return true;
}

static bool has_role(const cd_cat_input *input, cd_role role) {
    return cd_header_role(input->header, role) != CD_NONE;
}

static bool check_alike(const cd_cat_input *first, const cd_cat_input *input) {
    static const char *const kinds[] = {"genes or other rows", "bins", "segments"};
    const cd_header *a = first->header, *b = input->header;
    if (a->kind != b->kind)
        return cd_fail("%s has %s, and %s has %s", first->path, kinds[a->kind], input->path,
                       kinds[b->kind]);
    if (a->bin_width != b->bin_width)
        return cd_fail("%s has bins of %" PRId64 " bases, and %s of %" PRId64, first->path,
                       a->bin_width, input->path, b->bin_width);
    bool alike = !a->sequence_name == !b->sequence_name;
    for (cd_role role = CD_ROLE_START; role <= CD_ROLE_TSS; role++)
        alike = alike && has_role(first, role) == has_role(input, role);
    return alike || cd_fail("%s and %s do not place their records by the same columns", first->path,
                            input->path);
}

/* Sequences that are no chromosomes, such as subjects or trials, match only by their very name. */
static bool add_chromosomes(cd_header *header, cd_cat_input *input) {
    const cd_header *own = input->header;
    size_t count = cd_names_count(own->chromosomes);
    const char *earlier = "the streams before it";
    bool genomic = has_role(input, CD_ROLE_START);
    g_autofree size_t *matches =
        genomic ? cd_chromosomes_match(own->chromosomes, input->path, header->chromosomes, earlier)
                : NULL;
    if (genomic && !matches) return false;
    input->chromosomes = g_new(size_t, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = cd_names_at(own->chromosomes, i);
        int64_t length = g_array_index(own->lengths, int64_t, i);
        size_t known = matches ? matches[i] : cd_names_find(header->chromosomes, name);
        if (known != CD_NONE) {
            if (!cd_chromosomes_check_length(name, length, input->path,
                                             g_array_index(header->lengths, int64_t, known),
                                             earlier))
                return false;
            name = cd_names_at(header->chromosomes, known);
        }
        input->chromosomes[i] = cd_header_add_chromosome(header, name, length);
    }
    return true;
}

/* The library sizes of samples that are put one after another are each stream's own, or else come
 * from its totals, which cost a pass over the streams. This tells which of the streams that have a
 * column know its library sizes. */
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
    if (!file) input->source->compress = true;
    if (!(file ? cd_cat_input_start(input) : cd_source_hold(input->source, memory))) return false;
    bool read = cd_source_each(input->source, add_totals, self);
    if (file) g_clear_pointer(&input->source, cd_source_free);
    return read;
}

/* Gives `header`, which has all the samples by now, what the streams know of them. */
static bool merge_samples(cd_header *header, GArray *inputs) {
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
        if (!total_input(&self, input, CD_SOURCE_MEMORY / inputs->len)) return false;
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

static bool add_samples(cd_header *header, const cd_cat_input *input) {
    for (size_t i = 0; i < input->samples->len; i++) {
        const char *name = input->samples->pdata[i];
        size_t next = cd_names_count(header->samples);
        if (cd_names_add(header->samples, name) != next)
            return cd_fail("two samples are named '%s'; rename one, as in NAME=%s", name,
                           input->path);
    }
    return true;
}

/* An attribute holds for all samples, so it stays only where the streams agree. */
static void keep_agreed(cd_column *column, const cd_column *other) {
    if (column->attributes.control != other->attributes.control)
        cd_warn("the streams give %s different controls, so it now has none", column->name);
    cd_attributes_intersect(&column->attributes, &other->attributes);
}

static bool add_column(cd_header *header, const cd_column *own, const char *path) {
    size_t index = cd_header_find(header, own->name);
    size_t holder = cd_role_is_unique(own->role) ? cd_header_role(header, own->role) : index;
    bool clash = index == CD_NONE
                     ? holder != CD_NONE
                     : holder != index || (cd_role_is_unique(header->columns[index].role) &&
                                           header->columns[index].role != own->role);
    if (clash)
        return cd_fail("%s and the streams before it disagree on what the column %s is for", path,
                       own->name);
    if (index == CD_NONE) {
        index = cd_header_put_like(header, own);
        cd_arrays_clear(&header->columns[index].per_sample); /* until all samples are there */
        return true;
    }
    cd_column *column = &header->columns[index];
    if ((column->type == CD_TEXT) != (own->type == CD_TEXT))
        return cd_fail("%s holds %s in %s, but not in the streams before it", own->name,
                       own->type == CD_TEXT ? "text" : "numbers", path);
    if (own->type == CD_REAL) column->type = CD_REAL;
    keep_agreed(column, own);
    return true;
}

static bool check_complete(const cd_header *header, const cd_cat_input *input) {
    for (size_t i = 0; i < header->column_count; i++)
        if (cd_header_find(input->header, header->columns[i].name) == CD_NONE)
            return cd_fail("%s lacks the column %s; choose columns with select -c, or give --fill",
                           input->path, header->columns[i].name);
    return true;
}

static void merge_models(cd_header *header, const GArray *inputs) {
    cd_stored_model *model = g_array_index(inputs, cd_cat_input, 0).header->model;
    bool same = true;
    CD_EACH_CAT_INPUT(input, inputs) {
        same = same && cd_stored_model_equal(model, input->header->model);
    }
    if (same)
        cd_header_set_model(header, model);
    else if (cd_header_role(header, CD_ROLE_STATE) == CD_NONE)
        cd_say("the streams do not share a model, so none is passed on");
    else
        cd_warn("the streams do not share a model, so their states may not mean the same");
}

typedef struct {
    const cd_header *header;
    const cd_cat_input *input;
    const size_t *columns; /* the input's, of those of the result */
    cd_block *result;
} renumbering;

static cd_block *renumber(cd_block *block, void *context) {
    const renumbering *self = context;
    size_t sample =
        cd_names_find(self->header->samples, self->input->samples->pdata[block->sample]);
    cd_block_reset(self->result, sample, self->input->chromosomes[block->chromosome], block->count);
    for (size_t k = 0; k < self->header->column_count; k++) {
        if (self->columns[k] == CD_NONE)
            cd_cat_put_missing(self->result, self->header, k);
        else
            cd_block_put_from(self->result, k, block, self->columns[k], NULL);
    }
    return self->result;
}

static bool write_input(cd_writer *writer, const cd_header *header, cd_cat_input *input) {
    g_autofree size_t *columns = g_new(size_t, header->column_count);
    for (size_t k = 0; k < header->column_count; k++)
        columns[k] = cd_header_find(input->header, header->columns[k].name);
    g_autoptr(cd_block) result = cd_block_new();
    bool written = cd_cat_input_start(input) &&
                   cd_source_map_into(writer, input->source, renumber,
                                      &(renumbering){header, input, columns, result});
    g_clear_pointer(&input->source, cd_source_free);
    return written;
}

static bool append(const cd_call *call, GArray *inputs, cd_header *header, bool fill) {
    CD_EACH_CAT_INPUT(input, inputs) {
        if (!add_samples(header, input)) return false;
        for (size_t k = 0; k < input->header->column_count; k++)
            if (!add_column(header, &input->header->columns[k], input->path)) return false;
    }
    CD_EACH_CAT_INPUT(input, inputs) {
        if (!fill && !check_complete(header, input)) return false;
    }
    merge_models(header, inputs);
    g_autoptr(cd_writer) writer =
        merge_samples(header, inputs) ? cd_writer_open(call, header) : NULL;
    if (!writer) return false;
    CD_EACH_CAT_INPUT(input, inputs) {
        if (!write_input(writer, header, input)) return false;
    }
    return cd_writer_finish(writer);
}

bool cd_cat(const cd_call *call, const cd_cat_settings *settings) {
    if (settings->stack && settings->fill) return cd_fail_usage("--fill does not go with --stack");
    g_autoptr(GArray) inputs = g_array_new(false, true, sizeof(cd_cat_input));
    g_array_set_clear_func(inputs, (GDestroyNotify)input_clear);
    g_array_set_size(inputs, (guint)call->operand_count);
    cd_cat_input *first = (void *)inputs->data;
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (size_t i = 0; i < inputs->len; i++) {
        cd_cat_input *input = first + i;
        if (!open_input(input, call->operands[i], i) || !check_alike(first, input) ||
            !add_chromosomes(header, input))
            return false;
        cd_header_take_history(header, input->header);
    }
    header->kind = first->header->kind;
    header->bin_width = first->header->bin_width;
    g_free(header->sequence_name);
    header->sequence_name = g_strdup(first->header->sequence_name);
    return settings->stack ? cd_cat_stack(call, inputs, header)
                           : append(call, inputs, header, settings->fill);
}
