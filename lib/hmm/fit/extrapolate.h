/* A leap along the path that EM is taking. */
#ifndef CD_HMM_EXTRAPOLATE_H
#define CD_HMM_EXTRAPOLATE_H

#include "hmm/model/model.h"

/* From three successive iterates, sets `out` to a guess at their limit. `*length` is the longest
 * step allowed and becomes the one taken, where 1 is the last iterate itself. False, with no
 * cd_fail(), when the step is no longer than that or gives no valid model. */
bool cd_extrapolate(cd_model *const iterates[3], double *length, cd_model *out);

#endif
