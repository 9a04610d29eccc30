#include "stats/one_curve.h"

#include <math.h>

#include "stats/components.h"
#include "stats/persistence.h"

#define MOST_CURVED 8 /* predictors */
#define POINTS_PER_TERM 20
#define LARGEST_PRODUCT 2.5 /* of two scores, so that a few wild genes do not drown the rest */
#define CELLS 6             /* of one response's residuals */
#define LEAST_GAIN 0.01     /* of two groups' residual variance, for their regressions to differ */

void cd_one_curve_clear(cd_one_curve *curve) {
    cd_features_clear(&curve->predictors);
    cd_features_clear(&curve->residuals);
    cd_features_clear(&curve->scores);
    cd_features_clear(&curve->basis);
}

static void add_product(cd_feature_set *features, const double *a, const double *b) {
    double *product = cd_features_add(features, a);
    for (size_t i = 0; i < features->count; i++) product[i] *= b[i];
}

static void reduce(cd_feature_set *predictors) {
    size_t size = predictors->dimensions;
    g_autofree double *products = cd_features_products(predictors);
    g_autofree double *values = g_new(double, size), *vectors = g_new(double, (size * size));
    cd_symmetric_eigen(products, size, values, vectors);
    cd_feature_set components = cd_features_combine(predictors, vectors, size, MOST_CURVED);
    cd_features_clear(predictors);
    *predictors = components;
    for (size_t d = 0; d < MOST_CURVED; d++)
        cd_standardize(cd_feature(predictors, d), predictors->count);
}

/* Powers and three bumps of each predictor's normal scores, and the products of pairs. Few points
 * get only the first of these. */
static void add_curved_terms(cd_one_curve *curve) {
    cd_feature_set *basis = &curve->basis;
    size_t size = curve->scores.dimensions,
           most = basis->dimensions + basis->count / POINTS_PER_TERM;
    for (int term = 0; term < 6; term++) {
        for (size_t d = 0; d < size; d++) {
            double *values = cd_features_add(basis, cd_feature(&curve->scores, d));
            for (size_t i = 0; i < basis->count; i++) {
                double score = values[i], off = score - 0.8 * (term - 4);
                for (int power = 0; term < 3 && power < term; power++) values[i] *= score;
                if (term >= 3) values[i] = exp(-2 * off * off);
            }
            for (size_t other = 0; term == 2 && other < d; other++)
                add_product(basis, cd_feature(&curve->predictors, d),
                            cd_feature(&curve->predictors, other));
        }
    }
    basis->dimensions = MIN(basis->dimensions, most);
}

/* With no residuals yet. */
static cd_one_curve lay_curve(const cd_feature_set *predictors) {
    size_t count = predictors->count;
    cd_one_curve curve = {{.count = count}, {.count = count}, {.count = count}, {.count = count}};
    for (size_t d = 0; d < predictors->dimensions; d++)
        cd_standardize(cd_features_add(&curve.predictors, cd_feature(predictors, d)), count);
    cd_features_add_all(&curve.basis, &curve.predictors);
    if (predictors->dimensions > MOST_CURVED) reduce(&curve.predictors);
    for (size_t d = 0; d < curve.predictors.dimensions; d++)
        cd_normal_scores(cd_features_add(&curve.scores, cd_feature(&curve.predictors, d)), count);
    add_curved_terms(&curve);
    cd_features_whiten(&curve.basis);
    return curve;
}

cd_feature_set cd_one_curve_terms(const cd_feature_set *predictors) {
    g_auto(cd_one_curve) curve = lay_curve(predictors);
    cd_feature_set terms = curve.basis;
    curve.basis.values = NULL;
    return terms;
}

cd_one_curve cd_one_curve_fit(const cd_feature_set *responses, const cd_feature_set *predictors) {
    size_t count = responses->count;
    cd_one_curve curve = lay_curve(predictors);
    for (size_t r = 0; r < responses->dimensions; r++) {
        double *residuals = cd_features_add(&curve.residuals, cd_feature(responses, r));
        cd_standardize(residuals, count);
        cd_features_regress_out(&curve.basis, residuals);
        cd_standardize(residuals, count);
    }
    return curve;
}

/* Divides the residuals by their spread, whose logarithm is quadratic in each predictor. */
static void level_spread(const cd_feature_set *scores, double *residuals) {
    size_t count = scores->count;
    g_auto(cd_feature_set) basis = {.count = count};
    cd_features_add_all(&basis, scores);
    for (size_t d = 0; d < scores->dimensions; d++)
        add_product(&basis, cd_feature(scores, d), cd_feature(scores, d));
    cd_features_whiten(&basis);
    g_autofree double *sizes = g_new(double, count);
    for (size_t i = 0; i < count; i++) sizes[i] = log(fabs(residuals[i]) + 0.2);
    cd_features_regress_out(&basis, sizes);
    for (size_t i = 0; i < count; i++) residuals[i] *= exp(sizes[i]) / (fabs(residuals[i]) + 0.2);
}

void cd_one_curve_features(const cd_one_curve *curve, bool binary, bool slopes, size_t cells,
                           uint64_t seed, cd_feature_set *features) {
    size_t count = features->count, first = features->dimensions;
    g_auto(cd_feature_set) errors = {.count = count};
    for (size_t r = 0; r < curve->residuals.dimensions; r++) {
        double *own = cd_features_add(&errors, cd_feature(&curve->residuals, r));
        if (!binary) level_spread(&curve->scores, own);
        if (!binary) cd_normal_scores(own, count);
        for (size_t d = 0; slopes && d < curve->scores.dimensions; d++)
            add_product(features, own, cd_feature(&curve->scores, d));
    }
    for (size_t i = first * count; i < features->dimensions * count; i++)
        features->values[i] = CLAMP(features->values[i], -LARGEST_PRODUCT, LARGEST_PRODUCT);
    if (binary)
        cd_features_add_all(features, &errors);
    else
        cd_features_add_cells(features, &errors, errors.dimensions > 1 ? cells : CELLS, seed);
    for (size_t d = first; d < features->dimensions; d++)
        cd_features_regress_out(&curve->basis, cd_feature(features, d));
}

/* The share of all points' residual variance that two groups gain from having lines of their own:
 * Wald's statistic for each point. `inverse` is that of the mean products of all groups' terms. */
static double gain_of_pair(const double *coefficients, const double *inverse, size_t size,
                           size_t terms, size_t a, size_t b) {
    g_autofree double *matrix = g_new(double, (terms * terms)), *difference = g_new(double, terms);
    for (size_t i = 0; i < terms; i++) {
        const double *first = inverse + (a * terms + i) * size;
        const double *second = inverse + (b * terms + i) * size;
        difference[i] = coefficients[a * terms + i] - coefficients[b * terms + i];
        for (size_t j = 0; j < terms; j++)
            matrix[i * terms + j] = first[a * terms + j] - first[b * terms + j] -
                                    second[a * terms + j] + second[b * terms + j];
    }
    cd_symmetric_invert(matrix, terms, 1e-9);
    double gain = 0;
    for (size_t i = 0; i < terms; i++)
        gain += difference[i] * cd_dot(matrix + i * terms, difference, terms);
    return gain;
}

/* Each group's intercept and slopes, less what the shared curve can do of them. */
static cd_feature_set terms_of_groups(const cd_one_curve *curve, const uint16_t *labels,
                                      size_t groups, double *shares) {
    size_t count = curve->basis.count;
    cd_feature_set terms = {.count = count};
    g_autofree double *member = g_new(double, count);
    for (size_t k = 0; k < groups; k++) {
        for (size_t i = 0; i < count; i++) member[i] = labels[i] == k;
        shares[k] = cd_dot(member, member, count) / (double)count;
        cd_features_add(&terms, member);
        for (size_t d = 0; d < curve->predictors.dimensions; d++)
            add_product(&terms, member, cd_feature(&curve->predictors, d));
    }
    for (size_t d = 0; d < terms.dimensions; d++)
        cd_features_regress_out(&curve->basis, cd_feature(&terms, d));
    return terms;
}

/* Two groups differ if the gain is worth its terms by BIC, and is no trifle. The count is of the
 * groups that differ from all those counted before them. */
size_t cd_one_curve_regressions(const cd_one_curve *curve, const uint16_t *labels, size_t groups) {
    g_autofree double *shares = g_new(double, groups);
    g_auto(cd_feature_set) terms = terms_of_groups(curve, labels, groups, shares);
    size_t size = terms.dimensions, each = size / groups, count = terms.count, most = 1;
    g_autofree double *inverse = cd_features_products(&terms);
    cd_symmetric_invert(inverse, size, 1e-7);
    g_autofree double *products = g_new(double, size), *coefficients = g_new(double, size);
    g_autofree size_t *counted = g_new0(size_t, groups);
    double price = (double)each * log((double)count) / (double)count;
    for (size_t r = 0; r < curve->residuals.dimensions; r++) {
        for (size_t d = 0; d < size; d++)
            products[d] = cd_dot(cd_feature(&terms, d), cd_feature(&curve->residuals, r), count) /
                          (double)count;
        for (size_t d = 0; d < size; d++)
            coefficients[d] = cd_dot(inverse + d * size, products, size);
        double variance = fmax(1 - cd_dot(coefficients, products, size), 1e-9);
        size_t found = 1;
        for (size_t k = 1; k < groups; k++) {
            bool differs = true;
            for (size_t i = 0; differs && i < found; i++)
                differs = gain_of_pair(coefficients, inverse, size, each, counted[i], k) >
                          variance * fmax(price, LEAST_GAIN * (shares[k] + shares[counted[i]]));
            if (differs) counted[found++] = k;
        }
        most = MAX(most, found);
    }
    return most;
}
