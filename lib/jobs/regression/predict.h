/* What `predict` does, and what its parts share. */
#ifndef CD_JOBS_PREDICT_H
#define CD_JOBS_PREDICT_H

#include "jobs/regression/gate.h"
#include "stream/results.h"

#define CD_PREDICT_METHOD_NAMES "average|gate|shares"
typedef enum {
    CD_PREDICT_AVERAGE, /* over the states, by the gate's probabilities */
    CD_PREDICT_GATE,    /* in the gate's likeliest state */
    CD_PREDICT_SHARES,  /* over the states, by their shares of the training records */
    CD_PREDICT_SINGLE,  /* by one regression for all records; only in cross-validation */
    CD_PREDICT_METHODS
} cd_predict_method;

typedef enum {
    CD_PREDICT_DEFAULT = -1, /* the accuracy when there are folds */
    CD_PREDICT_PREDICTIONS,
    CD_PREDICT_ACCURACY
} cd_predict_table;

typedef struct {
    int method; /* cd_predict_method */
    int table;  /* cd_predict_table */
    int64_t folds;
    const char *model;
    GPtrArray *plugins;
} cd_predict_settings;

bool cd_predict(const cd_call *call, const cd_predict_settings *settings);
bool cd_predict_folds(const cd_call *call, const cd_predict_settings *settings, cd_table *table);

/* All NaN for a record with a missing predictor. */
typedef struct {
    double state, probability; /* the gate's likeliest, from 1 */
    double value[CD_PREDICT_METHODS];
} cd_prediction;

/* Fills predictions[index] for each of the rows, but for CD_PREDICT_SINGLE. */
void cd_predict_rows(const cd_outcome *outcome, const cd_gate *gate,
                     const double *const *predictors, cd_rows rows, cd_prediction *predictions);

#define CD_PREDICT_TITLES "record\tname\tresponse\tstate\tstate_probability\tpredicted"

/* The cells under those titles, for row `row` of a block that starts at record `first`. */
void cd_predict_put(cd_results *results, const cd_header *header, cd_block *block, size_t first,
                    size_t row, const char *response, const cd_prediction *prediction, int method);

#endif
