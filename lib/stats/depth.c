/* The model is y_i ~ NB(mean f x_i, dispersion theta), which R writes y ~ offset(log(x)). The
 * likelihood is largest where, with m_i = f x_i,
 *
 *     sum (y_i - m_i) / (theta + m_i) = 0, and
 *     sum psi(theta + y_i) - psi(theta) - log(1 + m_i / theta) + (m_i - y_i) / (theta + m_i) = 0.
 *
 * The first gives f for a theta by reweighting, and Brent's method solves the second in log theta.
 *
 * The reference x is as noisy as y. A free slope on log x would be diluted below 1, and undoing it
 * would stretch the sample's range, so the slope is fixed. Noise still inflates f, by about
 * 1 + CV(x)^2, but it inflates the reverse regression's f' alike, so the depth is sqrt(f / f'). */
#include "stats/depth.h"

#include <glib.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_roots.h>
#include <gsl/gsl_sf_psi.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#define TOLERANCE 1e-10
#define NEIGHBOURS 3 /* on each side */
#define ROUNDS 4     /* the changes widen the first estimates of the spread */
#define MOST_STEPS 200
#define LEAST_THETA 1e-4
#define MOST_THETA 1e6 /* beyond it, rounding swamps the score */

typedef struct {
    const double *response, *exposure;
    size_t count;
    double ratio;
} rate_regression;

static void fit_ratio(rate_regression *fit, double theta) {
    for (int step = 0; step < MOST_STEPS; step++) {
        double observed = 0, exposed = 0, before = fit->ratio;
        for (size_t i = 0; i < fit->count; i++) {
            double weight = 1 / (1 + before * fit->exposure[i] / theta);
            observed += weight * fit->response[i];
            exposed += weight * fit->exposure[i];
        }
        fit->ratio = observed / exposed;
        if (!(fabs(fit->ratio - before) > TOLERANCE * before)) return;
    }
}

/* Times theta^2, which keeps it near a straight line as theta grows. */
static double theta_score(double log_theta, void *context) {
    rate_regression *fit = context;
    double theta = exp(log_theta), at_zero = gsl_sf_psi(theta), score = 0;
    fit_ratio(fit, theta);
    for (size_t i = 0; i < fit->count; i++) {
        double y = fit->response[i], mean = fit->ratio * fit->exposure[i];
        score +=
            gsl_sf_psi(theta + y) - at_zero - log1p(mean / theta) + (mean - y) / (theta + mean);
    }
    return score * theta * theta;
}

static double solve_theta(rate_regression *fit, double low, double high) {
    gsl_function function = {theta_score, fit};
    gsl_root_fsolver *solver = gsl_root_fsolver_alloc(gsl_root_fsolver_brent);
    gsl_root_fsolver_set(solver, &function, low, high);
    for (int step = 0; step < MOST_STEPS && high - low > 1e-7; step++) {
        if (gsl_root_fsolver_iterate(solver) != GSL_SUCCESS) break;
        low = gsl_root_fsolver_x_lower(solver);
        high = gsl_root_fsolver_x_upper(solver);
    }
    double root = gsl_root_fsolver_root(solver);
    gsl_root_fsolver_free(solver);
    return exp(root);
}

/* Starts from the moment estimate, and steps uphill until the score changes sign. */
static double fit_theta(rate_regression *fit) {
    double excess = 0, squares = 0;
    for (size_t i = 0; i < fit->count; i++) {
        double y = fit->response[i], mean = fit->ratio * fit->exposure[i];
        excess += (y - mean) * (y - mean) - y;
        squares += mean * mean;
    }
    if (!(excess > 0)) return INFINITY;
    double at = log(CLAMP(squares / excess, LEAST_THETA, MOST_THETA));
    bool rising = theta_score(at, fit) > 0;
    while (rising ? at < log(MOST_THETA) : at > log(LEAST_THETA)) {
        double next = rising ? at + 1 : at - 1;
        if ((theta_score(next, fit) > 0) != rising)
            return solve_theta(fit, MIN(at, next), MAX(at, next));
        at = next;
    }
    return rising ? INFINITY : LEAST_THETA;
}

/* The maximum-likelihood fit. There is a pair at least, and every exposure is positive. */
static cd_rate_fit fit_rate(const double *response, const double *exposure, size_t count) {
    rate_regression fit = {response, exposure, count, 1};
    fit_ratio(&fit, INFINITY);
    double theta = fit_theta(&fit);
    fit_ratio(&fit, theta);
    return (cd_rate_fit){fit.ratio, theta};
}

/* Sets aside the values far from the median of those still in use. Half of them always stay. */
static void trim_outliers(const double *values, size_t count, double trim, bool *used) {
    g_autofree double *kept = g_new(double, count);
    g_autofree double *work = g_new(double, count);
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++)
        if (used[i]) kept[kept_count++] = values[i];
    double reach = trim * gsl_stats_mad(kept, 1, kept_count, work) + TOLERANCE;
    double median = gsl_stats_median(kept, 1, kept_count);
    for (size_t i = 0; i < count; i++) used[i] &= fabs(values[i] - median) <= reach;
}

/* Marks change by domains, so a change that hides in one pair's noise shows in its neighbourhood.
 */
static void set_changes_aside(const double *sample, const double *reference, size_t count,
                              double trim, bool *used) {
    g_autofree double *logs = g_new(double, count);
    g_autofree double *means = g_new0(double, count);
    for (size_t i = 0; i < count; i++) logs[i] = log(sample[i]) - log(reference[i]);
    for (size_t i = 0; i < count; i++) {
        size_t first = i - MIN(i, NEIGHBOURS), end = MIN(i + NEIGHBOURS + 1, count);
        for (size_t j = first; j < end; j++) means[i] += logs[j] / (double)(end - first);
    }
    trim_outliers(means, count, trim, used);
    for (int round = 0; round < ROUNDS; round++) trim_outliers(logs, count, trim, used);
}

cd_depth cd_depth_estimate(const double *sample, const double *reference, size_t count, double trim,
                           bool *used) {
    g_assert(count > 0);
    for (size_t i = 0; i < count; i++) used[i] = true;
    if (trim > 0) set_changes_aside(sample, reference, count, trim, used);
    g_autofree double *y = g_new(double, count);
    g_autofree double *x = g_new(double, count);
    cd_depth depth = {0};
    for (size_t i = 0; i < count; i++) {
        y[depth.used] = sample[i];
        x[depth.used] = reference[i];
        depth.used += used[i];
    }
    depth.forward = fit_rate(y, x, depth.used);
    depth.reverse = fit_rate(x, y, depth.used);
    depth.factor = sqrt(depth.forward.ratio / depth.reverse.ratio);
    return depth;
}
