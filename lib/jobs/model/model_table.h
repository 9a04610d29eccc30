/* A model together with a held source's records, ready for more training. */
#ifndef CD_JOBS_MODEL_TABLE_H
#define CD_JOBS_MODEL_TABLE_H

#include "hmm/engine/engine.h"

typedef struct {
    cd_spec **specs; /* the model's, which now describe the source's columns */
    size_t spec_count;
    cd_data *data;
} cd_model_table;

/* Copies the records as they stand, edits included. The model's emissions were made before their
 * specs knew the columns, so update a cd_model_copy() of it. The model must outlive the result. */
cd_model_table *cd_model_table_new(const cd_model *model, const cd_source *source);
void cd_model_table_free(cd_model_table *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_model_table, cd_model_table_free)

#endif
