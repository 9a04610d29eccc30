#include "jobs/model/model_table.h"

cd_model_table *cd_model_table_new(const cd_model *model, const cd_source *source) {
    g_autoptr(cd_model_table) records = g_new(cd_model_table, 1);
    *records = (cd_model_table){g_new(cd_spec *, model->emission_count), model->emission_count,
                                cd_data_for_model(source->header, model)};
    if (!records->data || !cd_data_fill(records->data, source)) return NULL;
    for (size_t e = 0; e < model->emission_count; e++)
        records->specs[e] = model->emissions[e]->spec;
    return g_steal_pointer(&records);
}

void cd_model_table_free(cd_model_table *records) {
    if (!records) return;
    g_free(records->specs);
    cd_data_free(records->data);
    g_free(records);
}
