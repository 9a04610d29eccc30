/* chromdom predict. */
#ifndef CD_JOBS_PREDICT_H
#define CD_JOBS_PREDICT_H

#include "base/command.h"

#define CD_PREDICT_METHOD_NAMES "average|gate|shares"
#define CD_PREDICT_RIVAL_NAMES "single|cubic|curved|curved_single"
typedef enum {
    CD_PREDICT_AVERAGE, /* over the states, by the gate's probabilities */
    CD_PREDICT_GATE,    /* in the gate's likeliest state */
    CD_PREDICT_SHARES,  /* over the states, by their shares of the training records */
    /* Only in cross-validation: */
    CD_PREDICT_SINGLE,        /* by one regression for all records */
    CD_PREDICT_CUBIC,         /* by one cubic regression */
    CD_PREDICT_CURVED,        /* by the model with curves that its states share */
    CD_PREDICT_CURVED_SINGLE, /* by those curves with one state */
    CD_PREDICT_METHODS
} cd_predict_method;

typedef enum {
    CD_PREDICT_DEFAULT = -1, /* the accuracy when there are folds */
    CD_PREDICT_PREDICTIONS,
    CD_PREDICT_ACCURACY
} cd_predict_table;

typedef enum { CD_PREDICT_WEIGHTED, CD_PREDICT_ASSIGNED } cd_predict_gate;

typedef struct {
    int method; /* cd_predict_method */
    int table;  /* cd_predict_table */
    int gate;   /* cd_predict_gate */
    int64_t folds, repeats;
    const char *model;
    GPtrArray *plugins;
    int depth;
} cd_predict_settings;

bool cd_predict(const cd_call *call, const cd_predict_settings *settings);

#endif
