/* Samples one after another, under one set of columns. */
#include "base/error.h"
#include "base/message.h"
#include "jobs/records/cat.h"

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

bool cd_cat_append(const cd_call *call, GArray *inputs, cd_header *header, bool fill) {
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
        cd_cat_merge_depths(header, inputs) ? cd_writer_open(call, header) : NULL;
    if (!writer) return false;
    CD_EACH_CAT_INPUT(input, inputs) {
        if (!write_input(writer, header, input)) return false;
    }
    return cd_writer_finish(writer);
}
