/* The null hypothesis that one regression, perhaps curved, holds for all records. Each record keeps
 * its predictors, and so its fitted value and the spread that they imply. Only the residuals are
 * drawn anew. */
#ifndef CD_STATS_ONE_REGRESSION_H
#define CD_STATS_ONE_REGRESSION_H

#include <stdint.h>

#include "stats/least_squares.h"

typedef struct cd_one_regression cd_one_regression;

/* `states` has each row's, from 1, or is NULL; the response must have had no part in them.
 * `circles` are those of stats/rotation.h, counted along the rows. They, the rows and the formula's
 * columns are borrowed. */
cd_one_regression *cd_one_regression_new(const cd_formula *formula, cd_rows rows,
                                         const double *states, const GArray *circles);
void cd_one_regression_free(cd_one_regression *null);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_one_regression, cd_one_regression_free)

/* Each fills a response for every row, and may run on many threads at once. The first rotates the
 * residuals. The second samples them, and keeps only the correlation of neighbours: it leaves no
 * stretches that a model could find again as states. */
void cd_one_regression_rotate(const cd_one_regression *null, uint64_t seed, size_t draw,
                              double *responses);
void cd_one_regression_sample(const cd_one_regression *null, uint64_t seed, size_t draw,
                              double *responses);

#endif
