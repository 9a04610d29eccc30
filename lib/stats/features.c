#include "stats/features.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

#include "stats/ranks.h"

#define SKEWED 0.5       /* the skewness from which amounts are taken as logarithms */
#define PSEUDOCOUNT 0.05 /* of an amount's geometric mean, so that zeros stay near the rest */
#define FARTHEST 6.0     /* standard deviations */
#define DEPENDENT 1e-8   /* the share of a column's variance that the others leave unexplained */

void cd_features_clear(cd_feature_set *features) {
    g_clear_pointer(&features->values, g_free);
    features->dimensions = 0;
}

double *cd_features_add(cd_feature_set *features, const double *values) {
    size_t count = features->count;
    features->values = g_renew(double, features->values, (++features->dimensions * count + 1));
    double *added = cd_feature(features, features->dimensions - 1);
    return values ? memcpy(added, values, count * sizeof *added)
                  : memset(added, 0, count * sizeof *added);
}

void cd_features_add_all(cd_feature_set *features, const cd_feature_set *more) {
    for (size_t d = 0; d < more->dimensions; d++) cd_features_add(features, cd_feature(more, d));
}

void cd_features_keep(cd_feature_set *features, const bool *keep) {
    size_t kept = 0, count = features->count;
    for (size_t d = 0; d < features->dimensions; d++)
        for (size_t i = 0; i < count; i++)
            if (keep[i]) features->values[kept++] = features->values[d * count + i];
    for (size_t i = 0; i < count; i++) features->count -= !keep[i];
}

double cd_dot(const double *a, const double *b, size_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

void cd_add_scaled(double *to, double factor, const double *values, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) to[i] += factor * values[i];
}

/* By way of the first value, so that equal values give exact zeros. */
static void center(double *values, size_t count) {
    double origin = count ? values[0] : 0, sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i] -= origin;
    for (size_t i = 0; i < count; i++) values[i] -= sum / (double)count;
}

void cd_standardize(double *values, size_t count) {
    center(values, count);
    double spread = sqrt(cd_dot(values, values, count) / (double)count);
    bool varies = spread > 0 && isfinite(spread);
    for (size_t i = 0; i < count; i++) values[i] = varies ? values[i] / spread : 0;
}

static double normal_score(double value G_GNUC_UNUSED, double rank, size_t ties G_GNUC_UNUSED,
                           size_t total, void *context G_GNUC_UNUSED) {
    return gsl_cdf_ugaussian_Pinv((rank - 0.5) / (double)total);
}

void cd_normal_scores(double *values, size_t count) {
    cd_ranks_replace(values, count, normal_score, NULL);
}

static bool is_skewed_amount(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] < 0) return false;
    g_autofree double *scores = g_memdup2(values, count * sizeof *values);
    cd_standardize(scores, count);
    double cubes = 0;
    for (size_t i = 0; i < count; i++) cubes += scores[i] * scores[i] * scores[i];
    return cubes > SKEWED * (double)count;
}

static void take_logarithms(double *values, size_t count) {
    double sum = 0, positive = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] == 0) continue;
        sum += log(values[i]);
        positive++;
    }
    double offset = PSEUDOCOUNT * exp(sum / positive);
    for (size_t i = 0; i < count; i++) values[i] = log(values[i] + offset);
}

typedef struct {
    GArray *values; /* the distinct ones, rising */
    bool whole;
} value_levels;

static double note_level(double value, double rank G_GNUC_UNUSED, size_t ties G_GNUC_UNUSED,
                         size_t total G_GNUC_UNUSED, void *context) {
    value_levels *levels = context;
    levels->whole &= value == floor(value);
    return g_array_append_val(levels->values, value)->len - 1;
}

/* Counts have gaps between their values that are no valleys, even once they are scaled or logged.
 * Each value moves up into the gap that follows it: by up to 1, if all are whole. */
static void fill_gaps(double *values, size_t count, cd_random *random) {
    g_autoptr(GArray) distinct = g_array_new(false, false, sizeof(double));
    value_levels levels = {distinct, true};
    cd_ranks_replace(values, count, note_level, &levels);
    const double *level = &g_array_index(distinct, double, 0);
    bool fills = distinct->len > 1 && (levels.whole || 2 * (size_t)distinct->len < count);
    for (size_t i = 0; i < count; i++) {
        size_t own = (size_t)values[i], above = MIN(own + 1, distinct->len - 1);
        double gap = !fills ? 0 : levels.whole ? 1 : level[above] - level[above - 1];
        values[i] = level[own] + gap * (random ? cd_random_uniform(random) : 0.5);
    }
}

void cd_features_symmetrize(cd_feature_set *features, cd_random *random) {
    size_t count = features->count;
    for (size_t d = 0; d < features->dimensions; d++) {
        double *values = cd_feature(features, d);
        bool skewed = is_skewed_amount(values, count);
        fill_gaps(values, count, random);
        if (skewed) take_logarithms(values, count);
        cd_standardize(values, count);
        for (size_t i = 0; i < count; i++) values[i] = CLAMP(values[i], -FARTHEST, FARTHEST);
        cd_standardize(values, count);
    }
}

void cd_features_regress_out(const cd_feature_set *basis, double *values) {
    size_t count = basis->count;
    center(values, count);
    for (size_t d = 0; d < basis->dimensions; d++) {
        const double *column = cd_feature(basis, d);
        cd_add_scaled(values, -cd_dot(values, column, count) / (double)count, column, count);
    }
}

/* Modified Gram-Schmidt. */
void cd_features_whiten(cd_feature_set *features) {
    size_t count = features->count, given = features->dimensions;
    features->dimensions = 0;
    for (size_t d = 0; d < given; d++) {
        double *next = cd_feature(features, features->dimensions);
        memmove(next, cd_feature(features, d), count * sizeof *next);
        cd_standardize(next, count);
        cd_features_regress_out(features, next);
        if (cd_dot(next, next, count) <= DEPENDENT * (double)count) continue;
        cd_standardize(next, count);
        features->dimensions++;
    }
}

cd_feature_set cd_features_combine(const cd_feature_set *features, const double *weights,
                                   size_t stride, size_t wanted) {
    size_t count = features->count;
    cd_feature_set sums = {count, wanted, g_new0(double, (wanted * count + 1))};
#pragma omp parallel for if (count * wanted > 1 << 20)
    for (size_t j = 0; j < wanted; j++)
        for (size_t d = 0; d < features->dimensions; d++)
            cd_add_scaled(cd_feature(&sums, j), weights[d * stride + j], cd_feature(features, d),
                          count);
    return sums;
}

double *cd_features_products(const cd_feature_set *features) {
    size_t size = features->dimensions, count = features->count;
    double *products = g_new(double, (size * size + 1));
    for (size_t a = 0; a < size; a++)
        for (size_t b = 0; b <= a; b++)
            products[a * size + b] = products[b * size + a] =
                cd_dot(cd_feature(features, a), cd_feature(features, b), count) / (double)count;
    return products;
}
