/* Generalised linear models with an intercept, fitted by least squares on chosen rows of columns.
 * The errors are the link's usual ones: normal, Bernoulli or Poisson. The chosen values are never
 * missing. */
#ifndef CD_STATS_LEAST_SQUARES_H
#define CD_STATS_LEAST_SQUARES_H

#include <glib.h>
#include <math.h>

#include "chromdom/plugin.h"

#define CD_MOST_LOG_ODDS 36 /* beyond it, 1 - p rounds to 0 */

/* A response's mean at the linear predictor t, and its variance there for a dispersion of 1. */
static inline double cd_link_mean(cd_plugin_link link, double t) {
    if (link == CD_LINK_LOGIT) return 1 / (1 + exp(-CLAMP(t, -CD_MOST_LOG_ODDS, CD_MOST_LOG_ODDS)));
    return link == CD_LINK_LOG ? exp(t) : t;
}

static inline double cd_link_variance(cd_plugin_link link, double mean) {
    return link == CD_LINK_LOGIT ? mean * (1 - mean) : link == CD_LINK_LOG ? mean : 1;
}

typedef struct {
    size_t count;
    const uint32_t *index;
    const double *weight; /* by place in `index`; NULL gives each row 1 */
} cd_rows;

typedef struct {
    const double *response;
    size_t predictor_count;
    const double *const *predictors;
    cd_plugin_link link;
} cd_formula;

/* Twice the log-likelihood that is lost against a perfect fit; for normal errors, a sum of squares.
 */
typedef struct {
    double weight;
    double residual, total; /* about the fit, and about the mean */
    double mean;
    double pearson; /* the squared residuals over their variances */
} cd_deviance;

/* Terms are the intercept, then the predictors. As in R, a predictor that the earlier terms
 * determine is aliased: its coefficient is NaN, and its row and column of `root` are 0. */
typedef struct {
    size_t terms, rank;
    double *coefficients; /* all NaN with no rows, or when the maximum lies at infinity */
    double *root; /* [term][term]; root root' is their covariance at a residual variance of 1 */
    cd_deviance deviance;
} cd_least_squares;

cd_least_squares *cd_least_squares_fit(const cd_formula *formula, cd_rows rows);
void cd_least_squares_free(cd_least_squares *fit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_least_squares, cd_least_squares_free)

/* The same at given coefficients: `root` belongs to the curvature there. */
cd_least_squares *cd_least_squares_at(const cd_formula *formula, cd_rows rows,
                                      const double *coefficients);

/* Shares a fit out among groups of its rows; `group` is by record. Each coefficient's variance,
 * root root', is added to parts[term][group]. Unless it is NULL, pulls[term][group] gains how far
 * the group's residuals move the coefficient. */
void cd_least_squares_split(const cd_least_squares *fit, const cd_formula *formula, cd_rows rows,
                            const uint8_t *group, size_t groups, double *parts, double *pulls);

/* The response's expectation in each of the rows, for the caller to g_free. A NaN coefficient
 * counts as 0, and a missing predictor gives NaN. */
double *cd_least_squares_predict(const cd_formula *formula, cd_rows rows,
                                 const double *coefficients);

/* Of two parts of the rows together, each with its own fit. */
cd_deviance cd_deviance_merge(cd_plugin_link link, cd_deviance a, cd_deviance b);

/* R squared, which for the logit is McFadden's. NaN for a constant response. */
double cd_deviance_explained(cd_deviance deviance);

/* The square root of the ratio of the extreme eigenvalues of X'X, for the predictors as they are.
 */
double cd_least_squares_condition(const cd_formula *formula, cd_rows rows);

#endif
