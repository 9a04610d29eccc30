/* What `regress` does, and what its parts share. */
#ifndef CD_JOBS_REGRESS_H
#define CD_JOBS_REGRESS_H

#include "jobs/model/model_table.h"
#include "jobs/regression/outcomes.h"
#include "stats/estimates.h"

typedef enum {
    CD_REGRESS_DEFAULT = -1, /* the tests when columns are added or dropped, else the summary */
    CD_REGRESS_SUMMARY,
    CD_REGRESS_COEFFICIENTS,
    CD_REGRESS_DIFFERENCES,
    CD_REGRESS_MARGINAL,
    CD_REGRESS_TESTS
} cd_regress_table;

typedef struct {
    int table; /* cd_regress_table */
    const char *add, *drop;
    const char *emission, *model;
    GPtrArray *plugins;
} cd_regress_settings;

bool cd_regress(const cd_call *call, const cd_regress_settings *settings);

typedef struct {
    cd_table *table;
    cd_model *model;
    cd_outcomes *outcomes;
    size_t states;
    double *assigned;        /* [record]: a state from 1, or NaN */
    cd_names *tested;        /* the added or dropped columns */
    cd_model_table *records; /* NULL with --emission, where there is no fitted model */
    double *posteriors;      /* [state][record]; likewise */
} cd_regression;

/* Least squares on the records assigned to each state. */
typedef struct {
    size_t states;
    cd_rows *rows;
    cd_least_squares **fits;
} cd_assigned_fits;

cd_assigned_fits cd_regress_assigned(const cd_regression *job, const cd_outcome *outcome);
void cd_assigned_fits_clear(cd_assigned_fits *assigned);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_assigned_fits, cd_assigned_fits_clear)

/* The residual degrees of freedom and variance of a fit: infinite and 1 for a logistic one. */
double cd_regress_freedom(const cd_outcome *outcome, const cd_least_squares *fit);
double cd_regress_dispersion(const cd_outcome *outcome, const cd_least_squares *fit);

/* Conditional on the assignment. `pooled` takes one residual variance for all states. */
cd_estimates *cd_regress_conditional(const cd_outcome *outcome, const cd_assigned_fits *assigned,
                                     bool pooled);

/* The model's regression in a state, on the usable records weighted by their posteriors. */
cd_least_squares *cd_regress_weighted(const cd_regression *job, const cd_outcome *outcome,
                                      size_t state);

/* A cd_estimates for each outcome, that allows for uncertain states. Where the model gives no
 * errors, it warns and leaves them NaN. */
GPtrArray *cd_regress_estimates(const cd_regression *job);

bool cd_regress_print(const cd_regression *job, cd_regress_table table, const char *path);

#endif
