/* chromdom predict. */
#ifndef CD_JOBS_PREDICT_H
#define CD_JOBS_PREDICT_H

#include "base/command.h"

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

#endif
