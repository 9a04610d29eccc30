/* Merging the states of a fit that the records cannot tell apart. */
#ifndef CD_HMM_MERGE_H
#define CD_HMM_MERGE_H

#include "hmm/fit/fit.h"

/* Takes over a model that cd_fit() made from these data, and merges its likest states for as long
 * as a penalised likelihood gains by it. Sets state_of[k] to what has become of state k. */
cd_model *cd_merge_alike(cd_model *fitted, const cd_data *data, double tolerance, size_t *state_of);

#endif
