/* A fitted model's own coefficients, with errors that allow for the states being uncertain. */
#ifndef CD_JOBS_MODEL_ERRORS_H
#define CD_JOBS_MODEL_ERRORS_H

#include "jobs/model/model_table.h"
#include "jobs/regression/outcomes.h"
#include "stats/estimates.h"

typedef struct {
    cd_model *model;
    cd_outcomes *outcomes; /* the model's, bound to the records */
    cd_model_table *records;
    size_t record_count;
    double *posteriors; /* [state][record] */
} cd_fitted_regression;

/* The model's regression in a state, on the usable records weighted by their posteriors. */
cd_least_squares *cd_model_errors_weighted_fit(const cd_fitted_regression *fitted,
                                               const cd_outcome *outcome, size_t state);

/* A cd_estimates for each outcome. Where the model gives no errors, it warns and leaves them NaN.
 */
GPtrArray *cd_model_errors(const cd_fitted_regression *fitted);

#endif
