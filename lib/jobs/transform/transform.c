#include "jobs/transform/transform.h"

#include "base/error.h"
#include "base/message.h"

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
        json_object_del(column->attributes, "peaks");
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
