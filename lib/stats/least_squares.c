/* Over the terms z = (1, x - m), where m are the weighted means, the normal equations are H b = g
 * with the curvature H = sum w z z' = L L' and the gradient g = sum w (y - mean(y)) z. Centring
 * keeps them as well conditioned as the predictors' correlations. The coefficients vary as L^-T u,
 * for independent u of variance 1, which gives the root of their covariance.
 *
 * Under another link than the identity, this is repeated on the working response t + r / v with the
 * weights v, where r and v are the residual and the variance at the linear predictor t. That is
 * iteratively reweighted least squares, and for these links it is Newton's method. The logistic
 * plugin takes the same weights and the same step from chromdom/linear.h. */
#include "stats/least_squares.h"

#include <float.h>

#include "chromdom/linear.h"

/* LAPACK's eigenvalues. OpenBLAS has the routine but no header for it. */
void dsyev_(const char *job, const char *triangle, const int *size, double *matrix,
            const int *stride, double *values, double *work, const int *work_size, int *status,
            size_t job_length, size_t triangle_length);

#define CHUNK 256     /* rows in one product */
#define MOST_STEPS 40 /* Newton's method needs about 6, unless the data are separated */
#define SETTLED 1e-7  /* change in t; the step after it would be its square */

typedef struct {
    double weight;
    double *mean;                 /* of the predictors, then of the response */
    double *curvature, *gradient; /* the first in its lower triangle */
} normal_equations;

static void clear_equations(normal_equations *sums) {
    g_free(sums->mean);
    g_free(sums->curvature);
    g_free(sums->gradient);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(normal_equations, clear_equations)

static double weight_at(cd_rows rows, size_t i) { return rows.weight ? rows.weight[i] : 1; }

/* Measured from the first value, so that a constant column has exactly no spread. */
static double mean_of(const double *column, cd_rows rows, double weight) {
    if (weight == 0) return 0;
    double origin = column[rows.index[0]], sum = 0;
    for (size_t i = 0; i < rows.count; i++)
        sum += weight_at(rows, i) * (column[rows.index[i]] - origin);
    return origin + sum / weight;
}

static double weight_of(cd_rows rows) {
    double weight = 0;
    for (size_t i = 0; i < rows.count; i++) weight += weight_at(rows, i);
    return weight;
}

static const double *column_of(const cd_formula *formula, size_t j) {
    return j < formula->predictor_count ? formula->predictors[j] : formula->response;
}

static normal_equations equations_of(const cd_formula *formula, cd_rows rows) {
    size_t terms = formula->predictor_count + 1;
    normal_equations sums = {weight_of(rows), g_new(double, terms), g_new0(double, (terms * terms)),
                             g_new0(double, terms)};
    for (size_t j = 0; j < terms; j++)
        sums.mean[j] = mean_of(column_of(formula, j), rows, sums.weight);
    /* The terms and then the response, each times the roots of the weights. */
    g_autofree double *chunk = g_new(double, ((terms + 1) * CHUNK));
    for (size_t first = 0; first < rows.count; first += CHUNK) {
        size_t count = MIN(CHUNK, rows.count - first);
        for (size_t i = 0; i < count; i++) chunk[i] = sqrt(weight_at(rows, first + i));
        for (size_t j = 0; j < terms; j++) {
            const double *column = column_of(formula, j);
            double *row = chunk + (1 + j) * CHUNK, mean = sums.mean[j];
            for (size_t i = 0; i < count; i++)
                row[i] = chunk[i] * (column[rows.index[first + i]] - mean);
        }
        cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, (int)terms, (int)count, 1, chunk,
                    CHUNK, 1, sums.curvature, (int)terms);
        cblas_dgemv(CblasRowMajor, CblasNoTrans, (int)terms, (int)count, 1, chunk, CHUNK,
                    chunk + terms * CHUNK, 1, 1, sums.gradient, 1);
    }
    return sums;
}

/* Turns coefficients of the centred terms into those of the predictors as they are. */
static void uncentre(double *coefficients, const double *mean, size_t terms) {
    coefficients[0] -= cblas_ddot((int)terms - 1, coefficients + 1, 1, mean, 1);
}

/* Sets all but the deviance. */
static void solve(cd_least_squares *fit, const cd_formula *formula, cd_rows rows) {
    g_auto(normal_equations) sums = equations_of(formula, rows);
    if (sums.weight == 0) return;
    size_t terms = fit->terms;
    double *factor = sums.curvature;
    fit->rank = cd_normal_step(sums.curvature, sums.gradient, terms, 0, factor, fit->coefficients);
    fit->coefficients[0] += sums.mean[terms - 1];
    uncentre(fit->coefficients, sums.mean, terms);
    g_autofree double *column = g_new(double, terms);
    for (size_t j = 0; j < terms; j++) {
        if (cd_normal_aliased(factor, terms, j)) fit->coefficients[j] = NAN;
        for (size_t i = 0; i < terms; i++) column[i] = i == j;
        cd_normal_half_solve(factor, terms, j + 1, true, column);
        uncentre(column, sums.mean, terms);
        cblas_dcopy((int)terms, column, 1, fit->root + j, (int)terms);
    }
}

static double *linear_predictor(const cd_formula *formula, cd_rows rows,
                                const double *coefficients) {
    double *values = g_new(double, rows.count + CD_LANES);
    for (size_t i = 0; i < rows.count + CD_LANES; i++) values[i] = coefficients[0];
    for (size_t j = 0; j < formula->predictor_count; j++) {
        double slope = isnan(coefficients[1 + j]) ? 0 : coefficients[1 + j];
        const double *column = formula->predictors[j];
        for (size_t i = 0; i < rows.count; i++) values[i] += slope * column[rows.index[i]];
    }
    return values;
}

double *cd_least_squares_predict(const cd_formula *formula, cd_rows rows,
                                 const double *coefficients) {
    double *values = linear_predictor(formula, rows, coefficients);
    for (size_t i = 0; i < rows.count; i++) values[i] = cd_link_mean(formula->link, values[i]);
    return values;
}

static double log_ratio_times(double x, double y) { return x > 0 ? x * log(x / y) : 0; }

static inline double unit_deviance(cd_plugin_link link, double y, double mean) {
    if (link == CD_LINK_LOGIT)
        return 2 * (log_ratio_times(y, mean) + log_ratio_times(1 - y, 1 - mean));
    return link == CD_LINK_LOG ? 2 * (log_ratio_times(y, mean) - (y - mean))
                               : (y - mean) * (y - mean);
}

static cd_deviance deviance_of(const cd_formula *formula, cd_rows rows,
                               const double *coefficients) {
    g_autofree double *expected = cd_least_squares_predict(formula, rows, coefficients);
    cd_deviance deviance = {.weight = weight_of(rows)};
    deviance.mean = mean_of(formula->response, rows, deviance.weight);
    for (size_t i = 0; i < rows.count; i++) {
        double response = formula->response[rows.index[i]], weight = weight_at(rows, i);
        if (weight == 0) continue;
        double miss = response - expected[i];
        deviance.residual += weight * unit_deviance(formula->link, response, expected[i]);
        deviance.total += weight * unit_deviance(formula->link, response, deviance.mean);
        deviance.pearson += weight * (miss * miss) / cd_link_variance(formula->link, expected[i]);
    }
    return deviance;
}

cd_deviance cd_deviance_merge(cd_plugin_link link, cd_deviance a, cd_deviance b) {
    if (!(a.weight > 0) || !(b.weight > 0)) return a.weight > 0 ? a : b;
    double weight = a.weight + b.weight, mean = a.mean + (b.mean - a.mean) * b.weight / weight;
    double between =
        a.weight * unit_deviance(link, a.mean, mean) + b.weight * unit_deviance(link, b.mean, mean);
    return (cd_deviance){weight, a.residual + b.residual, a.total + b.total + between, mean,
                         a.pearson + b.pearson};
}

double cd_deviance_explained(cd_deviance deviance) {
    return deviance.total > 0 ? 1 - deviance.residual / deviance.total : NAN;
}

/* Replaces each response in `values` by its working response at t, and sets its weight. The arrays
 * have room for a last whole vector. */
static void linearize(cd_plugin_link link, const double *t, size_t count, double *values,
                      double *weight) {
    for (size_t i = 0; link == CD_LINK_LOG && i < count; i++) {
        weight[i] = MAX(exp(t[i]), DBL_MIN); /* a Poisson's variance is its mean */
        values[i] = t[i] + (values[i] - weight[i]) / weight[i];
    }
    const cd_vector most = cd_vector_of(CD_MOST_LOG_ODDS);
    for (size_t i = 0; link == CD_LINK_LOGIT && i < count; i += CD_LANES) {
        cd_vector at = cd_vector_load(t + i), held = cd_vector_min(cd_vector_max(at, -most), most);
        cd_logistic_weights newton =
            cd_logistic_weigh(cd_vector_load(values + i), held, cd_vector_of(1));
        cd_vector_store(weight + i, newton.curvature);
        cd_vector_store(values + i, at + newton.gradient / newton.curvature);
    }
}

/* One of Newton's steps, from the linear predictors of the rows. */
static void solve_reweighted(cd_least_squares *fit, const cd_formula *formula, cd_rows rows,
                             const double *t) {
    g_autofree double *values = g_new0(double, rows.count + CD_LANES);
    g_autofree double *weight = g_new(double, rows.count + CD_LANES);
    size_t length = 1;
    for (size_t i = 0; i < rows.count; i++) {
        values[i] = formula->response[rows.index[i]];
        length = MAX(length, (size_t)rows.index[i] + 1);
    }
    linearize(formula->link, t, rows.count, values, weight);
    g_autofree double *working = g_new(double, length);
    for (size_t i = 0; i < rows.count; i++) {
        working[rows.index[i]] = values[i];
        weight[i] *= weight_at(rows, i);
    }
    cd_formula linear = {working, formula->predictor_count, formula->predictors, CD_LINK_IDENTITY};
    solve(fit, &linear, (cd_rows){rows.count, rows.index, weight});
}

/* False when the steps do not settle. Counts start near their own logarithms, since from 0 the
 * first step would overshoot by their whole size. */
static bool iterate(cd_least_squares *fit, const cd_formula *formula, cd_rows rows) {
    g_autofree double *t = g_new0(double, rows.count + CD_LANES);
    for (size_t i = 0; formula->link == CD_LINK_LOG && i < rows.count; i++)
        t[i] = log(formula->response[rows.index[i]] + 0.1);
    for (int step = 0; step < MOST_STEPS; step++) {
        solve_reweighted(fit, formula, rows, t);
        g_autofree double *next = linear_predictor(formula, rows, fit->coefficients);
        double change = 0;
        for (size_t i = 0; i < rows.count; i++) {
            change = MAX(fabs(next[i] - t[i]), change);
            t[i] = next[i];
        }
        if (change < SETTLED) return true;
    }
    return false;
}

static void forget_coefficients(cd_least_squares *fit) {
    for (size_t term = 0; term < fit->terms; term++) fit->coefficients[term] = NAN;
}

static cd_least_squares *new_fit(size_t terms) {
    cd_least_squares *fit = g_new0(cd_least_squares, 1);
    fit->terms = terms;
    fit->coefficients = g_new(double, terms);
    fit->root = g_new0(double, (terms * terms));
    forget_coefficients(fit);
    return fit;
}

cd_least_squares *cd_least_squares_fit(const cd_formula *formula, cd_rows rows) {
    cd_least_squares *fit = new_fit(formula->predictor_count + 1);
    bool settled = true;
    if (formula->link != CD_LINK_IDENTITY)
        settled = iterate(fit, formula, rows);
    else
        solve(fit, formula, rows);
    fit->deviance = deviance_of(formula, rows, fit->coefficients);
    if (!settled) forget_coefficients(fit);
    return fit;
}

cd_least_squares *cd_least_squares_at(const cd_formula *formula, cd_rows rows,
                                      const double *coefficients) {
    cd_least_squares *fit = new_fit(formula->predictor_count + 1);
    if (formula->link == CD_LINK_IDENTITY) {
        solve(fit, formula, rows);
    } else {
        g_autofree double *t = linear_predictor(formula, rows, coefficients);
        solve_reweighted(fit, formula, rows, t);
    }
    for (size_t term = 0; term < fit->terms; term++)
        if (!isnan(fit->coefficients[term])) fit->coefficients[term] = coefficients[term];
    fit->deviance = deviance_of(formula, rows, coefficients);
    return fit;
}

/* Writes root root' z for the terms z of some rows, as [term][CHUNK]. */
static void find_influence(const cd_least_squares *fit, const cd_formula *formula,
                           const uint32_t *index, size_t count, double *chunk) {
    int size = (int)fit->terms;
    for (size_t j = 0; j < fit->terms; j++)
        for (size_t i = 0; i < count; i++)
            chunk[j * CHUNK + i] = j ? formula->predictors[j - 1][index[i]] : 1;
    for (int pass = 0; pass < 2; pass++)
        cblas_dtrmm(CblasRowMajor, CblasLeft, CblasUpper, pass ? CblasNoTrans : CblasTrans,
                    CblasNonUnit, size, (int)count, 1, fit->root, size, chunk, CHUNK);
}

/* A row with the influence u, the weight w, the variance v and the residual r adds w v u^2 to the
 * variances, and w r u to the coefficients. */
void cd_least_squares_split(const cd_least_squares *fit, const cd_formula *formula, cd_rows rows,
                            const uint8_t *group, size_t groups, double *parts, double *pulls) {
    g_autofree double *mean = cd_least_squares_predict(formula, rows, fit->coefficients);
    g_autofree double *chunk = g_new(double, (fit->terms * CHUNK));
    for (size_t i = 0; i < rows.count; i++) {
        if (i % CHUNK == 0)
            find_influence(fit, formula, rows.index + i, MIN(CHUNK, rows.count - i), chunk);
        size_t record = rows.index[i];
        double weight = weight_at(rows, i) * cd_link_variance(formula->link, mean[i]);
        double pull = weight_at(rows, i) * (formula->response[record] - mean[i]);
        for (size_t j = 0; j < fit->terms; j++) {
            double influence = chunk[j * CHUNK + i % CHUNK];
            parts[j * groups + group[record]] += weight * influence * influence;
            if (pulls) pulls[j * groups + group[record]] += pull * influence;
        }
    }
}

void cd_least_squares_free(cd_least_squares *fit) {
    if (!fit) return;
    g_free(fit->coefficients);
    g_free(fit->root);
    g_free(fit);
}

double cd_least_squares_condition(const cd_formula *formula, cd_rows rows) {
    g_auto(normal_equations) sums = equations_of(formula, rows);
    if (sums.weight == 0) return NAN;
    int size = (int)formula->predictor_count, stride = size + 1, status;
    double *products = sums.curvature + stride + 1; /* past the intercept's row and column */
    cblas_dsyr(CblasRowMajor, CblasLower, size, sums.weight, sums.mean, 1, products, stride);
    g_autofree double *work = g_new(double, 3 * formula->predictor_count);
    dsyev_("N", "U", &size, products, &stride, sums.mean, work, &(int){3 * size}, &status, 1, 1);
    if (status != 0) return NAN;
    double least = sums.mean[0], most = sums.mean[size - 1];
    return least > most * 1e-15 ? sqrt(most / least) : INFINITY;
}
