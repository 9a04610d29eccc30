/* A plain cubic regression, as a yardstick for models with states. */
#ifndef CD_STATS_CUBIC_H
#define CD_STATS_CUBIC_H

#include "stats/least_squares.h"

/* Fits the formula's response in the training rows, and returns its expectation in the wanted ones,
 * to g_free. The terms are all products of up to three predictors. Where those are too many, they
 * are each predictor's first three powers. All NaN when these are too many as well. */
double *cd_cubic_predict(const cd_formula *formula, cd_rows training, cd_rows wanted);

#endif
