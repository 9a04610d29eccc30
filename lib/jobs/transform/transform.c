#include "jobs/transform/transform.h"

#include "base/error.h"
#include "base/message.h"
#include "stats/moving_sum.h"

cd_columns *cd_transform_columns(const cd_header *header, const char *list) {
    g_autofree cd_columns *columns = cd_columns_choose_numbers(header, list);
    for (size_t i = 0; columns && i < columns->count; i++) {
        const cd_column *column = &header->columns[columns->index[i]];
        if (column->role >= CD_ROLE_START)
            return cd_fail_null("%s places or names the records, and cannot be changed",
                                column->name);
    }
    return g_steal_pointer(&columns);
}

static bool is_changed(const char *name, const cd_names *changed) {
    return name && cd_names_find(changed, name) != CD_NONE;
}

static bool model_uses(const cd_stored_model *model, const cd_names *changed) {
    for (size_t e = 0; model && e < model->emission_count; e++) {
        for (char **name = model->emissions[e].columns; *name; name++)
            if (is_changed(*name, changed)) return true;
        for (char **name = model->emissions[e].predictors; *name; name++)
            if (is_changed(*name, changed)) return true;
    }
    return false;
}

static bool bears_on_background(const cd_header *header, size_t index) {
    const cd_column *column = &header->columns[index];
    return column->role == CD_ROLE_CONTROL || cd_arrays_find(column->per_sample, CD_DEPTH) ||
           index == cd_header_background(header);
}

cd_header *cd_transform_header(const cd_header *header, const cd_columns *columns, cd_type type,
                               bool stay_counts) {
    cd_header *result = cd_header_copy(header);
    g_autoptr(cd_names) changed = cd_names_new();
    for (size_t i = 0; i < columns->count; i++) {
        cd_column *column = &result->columns[columns->index[i]];
        cd_names_add(changed, column->name);
        if (bears_on_background(header, columns->index[i])) cd_header_forget_libraries(result);
        column->type = type;
        if (stay_counts) continue;
        cd_arrays_clear(&column->per_sample);
        column->attributes.control = NULL;
        column->attributes.peaks = false;
        column->attributes.function = NULL;
    }
    for (size_t i = 0; !stay_counts && i < result->column_count; i++) {
        cd_attributes *attributes = &result->columns[i].attributes;
        if (is_changed(attributes->control, changed)) attributes->control = NULL;
    }
    if (model_uses(result->model, changed)) {
        cd_say("the stream's model was fitted to the old values, and is not passed on");
        cd_header_set_model(result, NULL);
    }
    return result;
}

void cd_neighbourhood_clear(cd_neighbourhood *around) {
    g_free(around->places);
    g_free(around->values);
    g_free(around->sums);
    g_free(around->sizes);
}

void cd_neighbourhood_follow(cd_neighbourhood *around) {
    const cd_source *source = around->source;
    const cd_sequence *sequence = &source->sequences[source->sequence];
    bool known = around->records > 0 && sequence->sample == around->sample &&
                 sequence->chromosome == around->chromosome;
    if (known || around->count == 0) return;
    around->sample = sequence->sample;
    around->chromosome = sequence->chromosome;
    size_t records = around->records = sequence->count, cells = records * around->count;
    if (records > around->capacity) {
        around->capacity = records;
        around->places = g_renew(double, around->places, records);
        around->values = g_renew(double, around->values, cells);
        around->sums = g_renew(double, around->sums, cells);
        around->sizes = g_renew(uint32_t, around->sizes, cells);
    }
    double *places = around->places;

    bool bins = source->header->kind == CD_KIND_BINS;
    if (bins)
        cd_source_gather(source, cd_header_role(source->header, CD_ROLE_START), source->sequence, 1,
                         places);
    for (size_t i = 0; !bins && i < records; i++) places[i] = (double)i;
    double reach = (double)around->reach * (bins ? (double)source->header->bin_width : 1);
#pragma omp parallel for if (around->count > 1 && cells >= CD_THREADED_CELLS)
    for (size_t i = 0; i < around->count; i++) {
        size_t at = i * records;
        cd_source_gather(source, around->columns[i], source->sequence, 1, around->values + at);
        cd_moving_sum(around->values + at, places, records, reach, around->sums + at,
                      around->sizes + at);
    }
}

const double *cd_neighbourhood_sums(const cd_neighbourhood *around, size_t index) {
    return around->sums + index * around->records + around->source->offset;
}

const uint32_t *cd_neighbourhood_sizes(const cd_neighbourhood *around, size_t index) {
    return around->sizes + index * around->records + around->source->offset;
}
