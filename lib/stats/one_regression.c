/* A response is fitted + spread * z. The fit may be curved: a straight line through a curve is too
 * steep for some genes and too flat for others, and any set of those would differ from its draws.
 *
 * The logarithm of the spread is linear in the predictors and in
 * the square of the fitted value, and is fitted to the residuals' sizes. Known states each get a
 * term in that fit, and lose it in the draws: so only a trend that shows within the states can
 * excuse a difference between them. Each draw takes the trend from its sampling distribution.
 *
 * A response of 0 and 1 has no such form. There z is uniform over the values that would have given
 * the response, which is 1 when z is below its fitted chance (Dunn and Smyth 1996).
 *
 * Sampling follows a normal autoregression of order 1, whose values pick z by their quantiles. */
#include "stats/one_regression.h"

#include "base/order.h"
#include "base/variates.h"
#include "stats/one_curve.h"
#include "stats/rotation.h"

#define MOST_LOG_SPREAD 2.0 /* from its mean; the trend is not trusted at outlying predictors */

struct cd_one_regression {
    cd_rows rows;
    cd_plugin_link link;
    const GArray *circles;
    double *fitted, *z;
    double *sorted;     /* z */
    double correlation; /* of neighbours' normal scores */

    /* None of these for the logit. */
    cd_formula trend; /* without the states' terms */
    double *squares;  /* its last predictor */
    cd_least_squares *trend_fit;
};

/* Takes the curve in place of the straight fit, if it is worth its terms by Akaike's criterion.
 * Returns the number of terms of the one that holds. */
static size_t try_curve(cd_one_regression *null, const cd_formula *formula,
                        const cd_least_squares *straight) {
    size_t count = null->rows.count;
    g_auto(cd_feature_set) predictors = {.count = count};
    for (size_t j = 0; j < formula->predictor_count; j++) {
        double *values = cd_features_add(&predictors, NULL);
        for (size_t i = 0; i < count; i++) values[i] = formula->predictors[j][null->rows.index[i]];
    }
    g_auto(cd_feature_set) terms = cd_one_curve_terms(&predictors);
    g_autofree const double **columns = g_new(const double *, terms.dimensions);
    for (size_t j = 0; j < terms.dimensions; j++) columns[j] = cd_feature(&terms, j);
    g_autofree double *responses = g_new(double, count);
    g_autofree uint32_t *index = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        responses[i] = formula->response[null->rows.index[i]];
        index[i] = (uint32_t)i;
    }
    cd_formula curved = {responses, terms.dimensions, columns, formula->link};
    cd_rows all = {count, index, NULL};
    g_autoptr(cd_least_squares) fit = cd_least_squares_fit(&curved, all);
    double dispersion = fit->deviance.pearson / (double)(count - fit->rank);
    double gain = (straight->deviance.residual - fit->deviance.residual) / dispersion;
    if (fit->rank <= straight->rank || isnan(fit->coefficients[0]) ||
        !(gain > 2 * (double)(fit->rank - straight->rank)))
        return straight->rank;
    g_free(null->fitted);
    null->fitted = cd_least_squares_predict(&curved, all, fit->coefficients);
    return fit->rank;
}

/* Each row's spread under these coefficients, with a mean square of 1; g_free it. */
static double *find_spreads(const cd_one_regression *null, const double *coefficients) {
    double *spreads = cd_least_squares_predict(&null->trend, null->rows, coefficients);
    double count = (double)null->rows.count, mean = 0, squares = 0;
    for (size_t i = 0; i < null->rows.count; i++) mean += spreads[i] / count;
    for (size_t i = 0; i < null->rows.count; i++) {
        spreads[i] = exp(fmin(fmax(spreads[i] - mean, -MOST_LOG_SPREAD), MOST_LOG_SPREAD));
        squares += spreads[i] * spreads[i];
    }
    double scale = sqrt(count / squares);
    for (size_t i = 0; i < null->rows.count; i++) spreads[i] *= scale;
    return spreads;
}

/* From the residuals in z. */
static void fit_trend(cd_one_regression *null, const cd_formula *formula, const double *states) {
    cd_rows rows = null->rows;
    size_t records = rows.index[rows.count - 1] + (size_t)1, count = formula->predictor_count;
    size_t most = 0;
    for (size_t i = 0; states && i < rows.count; i++) most = (size_t)fmax((double)most, states[i]);
    g_autofree double *sizes = g_new(double, records), *in_state = g_new0(double, (most * records));
    null->squares = g_new(double, records);
    for (size_t i = 0; i < rows.count; i++) {
        sizes[rows.index[i]] = fabs(null->z[i]);
        null->squares[rows.index[i]] = pow(null->fitted[i] - null->fitted[0], 2);
        if (states && states[i] >= 1)
            in_state[((size_t)states[i] - 1) * records + rows.index[i]] = 1;
    }
    const double **predictors = g_new(const double *, count + 1 + most);
    memcpy(predictors, formula->predictors, count * sizeof *predictors);
    predictors[count] = null->squares;
    for (size_t i = 0; i < most; i++) predictors[count + 1 + i] = in_state + i * records;
    null->trend = (cd_formula){NULL, count + 1, predictors, CD_LINK_IDENTITY};
    null->trend_fit =
        cd_least_squares_fit(&(cd_formula){sizes, count + 1 + most, predictors, CD_LINK_LOG}, rows);
}

/* The residuals keep their sum of squares, and get back the share that the fit has taken. */
static void standardize(cd_one_regression *null, size_t terms) {
    g_autofree double *spreads = find_spreads(null, null->trend_fit->coefficients);
    double count = (double)null->rows.count, before = 0, after = 0;
    for (size_t i = 0; i < null->rows.count; i++) {
        before += null->z[i] * null->z[i];
        null->z[i] /= spreads[i];
        after += null->z[i] * null->z[i];
    }
    double scale = sqrt(before / after * count / fmax(count - (double)terms, 1));
    for (size_t i = 0; i < null->rows.count; i++)
        null->z[i] = isfinite(scale) ? null->z[i] * scale : 0;
}

static double correlation_of_neighbors(const double *values, size_t count) {
    g_autofree double *scores = g_memdup2(values, count * sizeof *values);
    cd_normal_scores(scores, count);
    double products = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += scores[i] * scores[i];
        if (i > 0) products += scores[i] * scores[i - 1];
    }
    return squares > 0 ? products / squares : 0;
}

cd_one_regression *cd_one_regression_new(const cd_formula *formula, cd_rows rows,
                                         const double *states, const GArray *circles) {
    g_autoptr(cd_least_squares) fit = cd_least_squares_fit(formula, rows);
    cd_one_regression *null = g_new(cd_one_regression, 1);
    *null = (cd_one_regression){rows, formula->link, circles,
                                cd_least_squares_predict(formula, rows, fit->coefficients),
                                .z = g_new(double, rows.count)};
    size_t terms = try_curve(null, formula, fit);
    cd_random random = {0};
    for (size_t i = 0; i < rows.count; i++) {
        double response = formula->response[rows.index[i]], fitted = null->fitted[i];
        double uniform = cd_random_uniform(&random);
        null->z[i] = null->link != CD_LINK_LOGIT ? response - fitted
                     : response == 1             ? uniform * fitted
                                                 : 1 - uniform * (1 - fitted);
    }
    if (null->link != CD_LINK_LOGIT) {
        fit_trend(null, formula, states);
        standardize(null, terms);
    }
    null->correlation = correlation_of_neighbors(null->z, rows.count);
    null->sorted = g_memdup2(null->z, rows.count * sizeof *null->z);
    qsort(null->sorted, rows.count, sizeof *null->sorted, cd_order_numbers);
    return null;
}

void cd_one_regression_free(cd_one_regression *null) {
    if (!null) return;
    g_free(null->fitted);
    g_free((void *)null->trend.predictors);
    g_free(null->squares);
    cd_least_squares_free(null->trend_fit);
    g_free(null->z);
    g_free(null->sorted);
    g_free(null);
}

/* Turns each row's z into its response. */
static void make_responses(const cd_one_regression *null, gsl_rng *source, double *z) {
    const cd_least_squares *fit = null->trend_fit;
    if (!fit) {
        for (size_t i = 0; i < null->rows.count; i++) z[i] = z[i] < null->fitted[i];
        return;
    }
    double deviation = sqrt(fit->deviance.pearson / (double)(null->rows.count - fit->rank));
    g_autofree double *trend = g_memdup2(fit->coefficients, fit->terms * sizeof *trend);
    for (size_t j = 0; isfinite(deviation) && j < fit->terms; j++) {
        double step = deviation * gsl_ran_gaussian_ziggurat(source, 1);
        for (size_t i = 0; i < fit->terms; i++) trend[i] += fit->root[i * fit->terms + j] * step;
    }
    g_autofree double *spreads = find_spreads(null, trend);
    for (size_t i = 0; i < null->rows.count; i++) z[i] = null->fitted[i] + spreads[i] * z[i];
}

void cd_one_regression_rotate(const cd_one_regression *null, uint64_t seed, size_t draw,
                              double *responses) {
    cd_random random = cd_random_stream(~seed, draw);
    gsl_rng source = cd_variates_gsl(&random);
    for (size_t circle = 0, first = 0; circle < null->circles->len; circle++) {
        size_t end = g_array_index(null->circles, size_t, circle);
        size_t shift = cd_rotation_shift(seed, circle, draw + 1, end - first);
        memcpy(responses + first, null->z + first + shift,
               (end - first - shift) * sizeof *responses);
        memcpy(responses + end - shift, null->z + first, shift * sizeof *responses);
        first = end;
    }
    make_responses(null, &source, responses);
}

void cd_one_regression_sample(const cd_one_regression *null, uint64_t seed, size_t draw,
                              double *responses) {
    cd_random random = cd_random_stream(~seed, draw);
    gsl_rng source = cd_variates_gsl(&random);
    size_t count = null->rows.count;
    double fresh = sqrt(fmax(1 - null->correlation * null->correlation, 0));
    double score = gsl_ran_gaussian_ziggurat(&source, 1);
    for (size_t i = 0; i < count; i++) {
        score = null->correlation * score + gsl_ran_gaussian_ziggurat(&source, fresh);
        size_t rank = (size_t)(erfc(-score / G_SQRT2) / 2 * (double)count);
        responses[i] = null->sorted[MIN(rank, count - 1)];
    }
    make_responses(null, &source, responses);
}
