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

cd_header *cd_transform_header(const cd_header *header, const cd_columns *columns, cd_type type,
                               bool stay_counts) {
    cd_header *result = cd_header_copy(header);
    g_autoptr(cd_names) changed = cd_names_new();
    for (size_t i = 0; i < columns->count; i++) {
        cd_column *column = &result->columns[columns->index[i]];
        cd_names_add(changed, column->name);
        column->type = type;
        if (stay_counts) continue;
        cd_arrays_clear(&column->per_sample);
        column->attributes.control = NULL;
        column->attributes.peaks = false;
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
