/* Features: columns of numbers with a value for each point and none missing, and the linear algebra
 * that the counts of states and clusters do on them. */
#ifndef CD_STATS_FEATURES_H
#define CD_STATS_FEATURES_H

#include <glib.h>
#include <stdbool.h>

#include "stats/kmeans.h"

/* Start with only the count set. */
typedef struct {
    size_t count, dimensions;
    double *values; /* [dimension][point] */
} cd_feature_set;

void cd_features_clear(cd_feature_set *features);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_feature_set, cd_features_clear)

static inline double *cd_feature(const cd_feature_set *features, size_t dimension) {
    return features->values + dimension * features->count;
}

static inline cd_points cd_features_points(const cd_feature_set *features) {
    return (cd_points){features->count, features->dimensions, features->values};
}

/* These may move the values, so what they add must lie elsewhere. The first adds zeros for NULL,
 * and returns the new column. */
double *cd_features_add(cd_feature_set *features, const double *values);
void cd_features_add_all(cd_feature_set *features, const cd_feature_set *more);

void cd_features_keep(cd_feature_set *features, const bool *keep); /* [point] */

double cd_dot(const double *a, const double *b, size_t count);
void cd_add_scaled(double *to, double factor, const double *values, size_t count);

/* To mean 0 and variance 1, or to zeros if the values are all equal. */
void cd_standardize(double *values, size_t count);
void cd_normal_scores(double *values, size_t count);

/* Standardises each column, after taking logarithms of those that are skewed amounts and drawing in
 * the farthest values. With `random`, counts are first spread over the gaps between them. */
void cd_features_symmetrize(cd_feature_set *features, cd_random *random);

/* Gives uncorrelated columns of mean 0 and variance 1 with the same span, which may be fewer. */
void cd_features_whiten(cd_feature_set *features);

/* Leaves the residuals of `values` about their least-squares fit on a whitened basis. */
void cd_features_regress_out(const cd_feature_set *basis, double *values);

/* New column j is the sum of the columns, weighted by weights[dimension * stride + j]. */
cd_feature_set cd_features_combine(const cd_feature_set *features, const double *weights,
                                   size_t stride, size_t wanted);

/* The mean products of the columns, as a square matrix; g_free it. */
double *cd_features_products(const cd_feature_set *features);

#endif
