/* Draws states and values from a model. */
#ifndef CD_HMM_SAMPLER_H
#define CD_HMM_SAMPLER_H

#include "base/random.h"
#include "hmm/model/model.h"

/* The state after `previous`, `gap` bases on; CD_NONE starts a sequence. */
size_t cd_sampler_state(const cd_model *model, size_t previous, double gap, cd_random *random);

/* As the plugin's `sample`: fills the responses at the front of `values`, whose predictors follow.
 * Real responses get `variance_scale` times their variance and keep their mean. */
void cd_sampler_values(const cd_emission *emission, size_t state, size_t sample,
                       double variance_scale, cd_random *random, double *values);

/* The emissions' indices, each after those that draw its predictors; g_free it. Fails when they
 * predict each other in a circle, or two draw one column. */
size_t *cd_sampler_order(const cd_model *model);

#endif
