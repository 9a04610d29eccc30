/* A way out of the optima in which two states share one kind of record, while a third holds two. */
#ifndef CD_HMM_REGROUP_H
#define CD_HMM_REGROUP_H

#include "hmm/fit/starts.h"

#define CD_REGROUP_STARTS 4
#define CD_REGROUP_FEWEST_STATES 4

/* Makes CD_REGROUP_STARTS new models from the states that `model` finds in the records of `starts`.
 * In each, two states are merged and another is split. The caller frees them, even on failure. */
bool cd_regroup(const cd_starts *starts, const cd_model *model, cd_model **models);

#endif
