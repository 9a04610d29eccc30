/* Choosing the number of states. */
#ifndef CD_HMM_MODEL_SELECTION_H
#define CD_HMM_MODEL_SELECTION_H

#include "hmm/fit/fit.h"

typedef struct {
    size_t fewest, most; /* states */
    bool held_out;       /* choose by held-out likelihood, in place of BIC */
    size_t memory;       /* for the copies of the data that this needs */
} cd_model_selection;

/* Fits each number of states, and returns the best fit. Its note "fits" lists them all. */
cd_model *cd_select_model(const cd_data *data, cd_spec *const *specs, size_t spec_count,
                          const cd_fit_settings *settings, const cd_model_selection *selection);

#endif
