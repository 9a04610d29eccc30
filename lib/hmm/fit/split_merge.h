/* Starts that are made from a fit, by merging two of its states and splitting another. */
#ifndef CD_HMM_SPLIT_MERGE_H
#define CD_HMM_SPLIT_MERGE_H

#include "hmm/fit/starts.h"

#define CD_SPLIT_MERGE_STARTS 12
#define CD_SPLIT_MERGE_FEWEST_STATES 4

/* A way out of the optima in which two states share one kind of record, while a third holds two.
 * Makes up to CD_SPLIT_MERGE_STARTS new models from the states that `model` finds in the records.
 * In each, two states are merged and another is split. The caller frees them, even on failure. */
bool cd_split_merge(const cd_starts *starts, const cd_model *model, cd_model **models);

#endif
