/* The richer form of a model's regressions, which their plugins name: with curves that the states
 * share, or with residuals of any shape. `wanted` holds bits of cd_plugin_richness. */
#ifndef CD_HMM_RICHER_H
#define CD_HMM_RICHER_H

#include "hmm/fit/fit.h"

/* False when the model has all of it that its plugins can give. */
bool cd_model_has_richer(const cd_model *model, unsigned wanted);

/* Described data under the richer specs, for cd_fit(). It borrows the records from `data`. */
cd_data *cd_data_richer(const cd_data *data, unsigned wanted);

/* Fits the richer form, from a model that was fitted to these described data. The states keep their
 * order, and the distance stays as it is. Unless `records` is NULL, it gets the new model's
 * cd_data_richer(). */
cd_model *cd_fit_richer(const cd_model *fitted, const cd_data *data, unsigned wanted,
                        cd_data **records);

#endif
