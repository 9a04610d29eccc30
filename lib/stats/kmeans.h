/* k-means: Lloyd's iterations from a k-means++ start. */
#ifndef CD_STATS_KMEANS_H
#define CD_STATS_KMEANS_H

#include "base/random.h"

typedef struct {
    size_t count, dimensions;
    const double *values; /* [dimension][point], with none missing */
} cd_points;

/* Sets each point's label, from 0, and returns the within-cluster sum of squares. Clusters stay
 * empty only when there are fewer distinct points than clusters. Runs on the calling thread. */
double cd_kmeans(const cd_points *points, size_t clusters, size_t most_iterations,
                 cd_random *random, uint16_t *labels);

/* Only the sum of squares, and sooner: it stops once a step moves under one point in 500. There
 * must be some points and dimensions. */
double cd_kmeans_estimate(const cd_points *points, size_t clusters, cd_random *random);

/* The best of several starts, which run on all threads. */
double cd_kmeans_best(const cd_points *points, size_t clusters, size_t starts, uint64_t seed,
                      uint16_t *labels);

#endif
