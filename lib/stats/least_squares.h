/* Least squares with an intercept, and logistic regression through it, on chosen rows of columns.
 * The chosen values are never missing. */
#ifndef CD_STATS_LEAST_SQUARES_H
#define CD_STATS_LEAST_SQUARES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    size_t count;
    const uint32_t *index;
    const double *weight; /* by place in `index`; NULL gives each row 1 */
} cd_rows;

typedef struct {
    const double *response;
    size_t predictor_count;
    const double *const *predictors;
    bool logistic;
} cd_formula;

/* Sums of squares, or for a logistic formula -2 log-likelihoods. */
typedef struct {
    double weight;
    double residual, total; /* about the fit, and about the mean */
    double mean;
} cd_deviance;

/* Terms are the intercept, then the predictors. As in R, a predictor that the earlier terms
 * determine is aliased: its coefficient is NaN, and its row and column of `root` are 0. */
typedef struct {
    size_t terms, rank;
    double *coefficients; /* all NaN with no rows, or when a logistic fit is separated */
    double *root; /* [term][term]; root root' is their covariance at a residual variance of 1 */
    cd_deviance deviance;
} cd_least_squares;

cd_least_squares *cd_least_squares_fit(const cd_formula *formula, cd_rows rows);
void cd_least_squares_free(cd_least_squares *fit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_least_squares, cd_least_squares_free)

/* The same at given coefficients: `root` belongs to the curvature there. */
cd_least_squares *cd_least_squares_at(const cd_formula *formula, cd_rows rows,
                                      const double *coefficients);

/* The response's expectation in each of the rows, for the caller to g_free. A NaN coefficient
 * counts as 0, and a missing predictor gives NaN. */
double *cd_least_squares_predict(const cd_formula *formula, cd_rows rows,
                                 const double *coefficients);

/* R squared; for a logistic formula McFadden's. NaN for a constant response. */
double cd_deviance_explained(cd_deviance deviance);

/* The square root of the ratio of the extreme eigenvalues of X'X, for the predictors as they are.
 */
double cd_least_squares_condition(const cd_formula *formula, cd_rows rows);

#endif
