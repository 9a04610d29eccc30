/* k-means: Lloyd's iterations from a k-means++ start, on the calling thread. */
#ifndef CD_STATS_KMEANS_H
#define CD_STATS_KMEANS_H

#include "base/random.h"

typedef struct {
    size_t count, dimensions;
    const double *values; /* [dimension][point], with none missing */
} cd_points;

/* Sets each point's label, from 0, and returns the within-cluster sum of squares. Clusters stay
 * empty only when there are fewer distinct points than clusters. */
double cd_kmeans(const cd_points *points, size_t clusters, size_t most_iterations,
                 cd_random *random, uint16_t *labels);

#endif
