/* A regression model's coefficients and their standard errors, for the tables of `regress`. */
#ifndef CD_JOBS_MODEL_ERRORS_H
#define CD_JOBS_MODEL_ERRORS_H

#include "hmm/engine/data.h"
#include "jobs/regression/outcomes.h"
#include "jobs/regression/regress.h"
#include "stats/estimates.h"
#include "stream/stretches.h"

typedef struct {
    cd_source *source;
    cd_model *model;
    cd_outcomes *outcomes; /* the model's, bound to the source */
    size_t states;
    double *assigned; /* [record]: a state from 1, or NaN */
    cd_names *tested; /* the added or dropped columns */
    cd_regress_errors errors;
    cd_stretches *stretches;
    /* With --emission the model is not fitted, and these are NULL. */
    cd_data *records;
    double *posteriors; /* [state][record] */
} cd_regress_job;

/* Whether the response's variance follows from its mean, as a Bernoulli's or a Poisson's does. If
 * not, a factor of it is estimated from the residuals: the dispersion. */
bool cd_regress_knows_dispersion(const cd_outcome *outcome);

/* The residual degrees of freedom of a fit; infinite when the dispersion is known. */
double cd_regress_freedom(const cd_outcome *outcome, const cd_least_squares *fit);

/* The model's regression in a state, on rows that are weighted by their posteriors. */
cd_least_squares *cd_regress_weighted_fit(const cd_regress_job *job, const cd_outcome *outcome,
                                          const cd_formula *formula, cd_rows rows, size_t state);

/* A cd_estimates for each outcome, which is NaN wherever the model gives nothing. `of_records` has
 * the job's stretches in the order of its `records`. `at_maximum` tells whether the model is near
 * enough to a maximum of the likelihood to have any errors. */
GPtrArray *cd_regress_model_estimates(const cd_regress_job *job, const cd_stretches *of_records,
                                      bool *at_maximum);

/* The coefficients of `count` least-squares fits, on those rows, with the jackknife's errors. */
cd_estimates *cd_regress_fit_estimates(const cd_regress_job *job, const cd_outcome *outcome,
                                       cd_least_squares *const *fits, const cd_rows *rows,
                                       size_t count);

#endif
