#include "jobs/transform.h"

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

static bool is_changed(const json_t *name, const cd_names *changed) {
    return json_is_string(name) && cd_names_find(changed, json_string_value(name)) != CD_NONE;
}

static bool model_uses(const json_t *model, const cd_names *changed) {
    const json_t *emissions = json_object_get(model, "emissions");
    for (size_t e = 0; e < json_array_size(emissions); e++) {
        const char *key;
        json_t *names;
        json_object_foreach(json_array_get(emissions, e), key, names) {
            for (size_t i = 0; i < json_array_size(names); i++)
                if (is_changed(json_array_get(names, i), changed)) return true;
        }
    }
    return false;
}

cd_header *cd_transform_header(const cd_header *header, const cd_columns *columns, cd_type type,
                               bool stay_counts) {
    cd_header *result = cd_header_copy(header);
    g_autoptr(cd_names) changed = cd_names_new();
    for (size_t i = 0; i < columns->count; i++) {
        cd_column *column = &result->columns[columns->index[i]];
        cd_names_add(changed, column->name);
        column->type = type;
        if (stay_counts) continue;
        json_object_del(column->attributes, "library_size");
        json_object_del(column->attributes, "control");
    }
    for (size_t i = 0; !stay_counts && i < result->column_count; i++) {
        json_t *attributes = result->columns[i].attributes;
        if (is_changed(json_object_get(attributes, "control"), changed))
            json_object_del(attributes, "control");
    }
    if (model_uses(result->model, changed)) {
        cd_say("the stream's model was fitted to the old values, and is not passed on");
        g_clear_pointer(&result->model, json_decref);
    }
    return result;
}

struct cd_neighbourhood {
    cd_source *source;
    size_t count; /* columns; one more is gathered after them, the bins' starts */
    size_t *columns;
    int64_t reach;
    size_t sequence; /* whose sums these are */
    size_t capacity; /* records */
    double **values, **sums;
    uint32_t **sizes;
};

cd_neighbourhood *cd_neighbourhood_new(cd_source *source, const size_t *columns, size_t count,
                                       int64_t reach) {
    cd_neighbourhood *around = g_new(cd_neighbourhood, 1);
    *around = (cd_neighbourhood){source,
                                 count,
                                 g_new(size_t, count + 1),
                                 reach,
                                 CD_NONE,
                                 0,
                                 g_new0(double *, count + 1),
                                 g_new0(double *, count + 1),
                                 g_new0(uint32_t *, count + 1)};
    for (size_t i = 0; i < count; i++) around->columns[i] = columns[i];
    around->columns[count] = cd_header_role(source->header, CD_ROLE_START);
    return around;
}

static void resize(cd_neighbourhood *around, size_t capacity) {
    around->capacity = capacity;
    for (size_t i = 0; i <= around->count; i++) {
        around->values[i] = g_renew(double, around->values[i], capacity);
        if (i == around->count) break;
        around->sums[i] = g_renew(double, around->sums[i], capacity);
        around->sizes[i] = g_renew(uint32_t, around->sizes[i], capacity);
    }
}

void cd_neighbourhood_free(cd_neighbourhood *around) {
    if (!around) return;
    resize(around, 0);
    g_free(around->columns);
    g_free(around->values);
    g_free(around->sums);
    g_free(around->sizes);
    g_free(around);
}

bool cd_neighbourhood_follow(cd_neighbourhood *around) {
    cd_source *source = around->source;
    if (around->count == 0 || around->sequence == source->sequence) return true;
    around->sequence = source->sequence;
    size_t records = source->sequences[source->sequence].count;
    if (records > around->capacity) resize(around, records);
    bool bins = source->header->kind == CD_KIND_BINS;
    if (!cd_source_gather(source, source->sequence, 1, around->columns, around->count + bins,
                          around->values))
        return false;
    double *places = around->values[around->count];
    for (size_t i = 0; !bins && i < records; i++) places[i] = (double)i;
    double reach = (double)around->reach * (bins ? (double)source->header->bin_width : 1);
#pragma omp parallel for if (around->count > 1 && records * around->count >= CD_THREADED_CELLS)
    for (size_t i = 0; i < around->count; i++)
        cd_moving_sum(around->values[i], places, records, reach, around->sums[i], around->sizes[i]);
    return true;
}

const double *cd_neighbourhood_sums(const cd_neighbourhood *around, size_t index) {
    return around->sums[index] + around->source->offset;
}

const uint32_t *cd_neighbourhood_sizes(const cd_neighbourhood *around, size_t index) {
    return around->sizes[index] + around->source->offset;
}
