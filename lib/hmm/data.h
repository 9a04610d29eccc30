/* The engine's copy of the columns that a model uses: all sequences end to end, packed in pages, in
 * memory up to a budget and in a temporary file beyond it. */
#ifndef CD_HMM_DATA_H
#define CD_HMM_DATA_H

#include "hmm/model.h"
#include "stream/table.h"

typedef struct cd_data cd_data;

/* Takes the specs' columns from blocks that follow `header`. Append, then finish, then use.
 * Appending refuses values that a plugin does not support, and names their place. */
cd_data *cd_data_new(const cd_header *header, cd_spec *const *specs, size_t spec_count,
                     size_t memory);
cd_data *cd_data_for_model(const cd_header *header, const cd_model *model);
bool cd_data_append(cd_data *data, cd_block *block);
bool cd_data_append_table(cd_data *data, cd_table *table); /* with the table's edits; finishes */
bool cd_data_finish(cd_data *data);
void cd_data_free(cd_data *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_data, cd_data_free)

size_t cd_data_count(const cd_data *data);

/* Fills in the figures of the spec's columns, which plugins need for training. */
bool cd_data_describe(const cd_data *data, cd_spec *spec);

#endif
