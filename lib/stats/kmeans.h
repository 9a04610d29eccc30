/* k-means: Lloyd's iterations from a k-means++ start. */
#ifndef CD_STATS_KMEANS_H
#define CD_STATS_KMEANS_H

#include "base/random.h"
#include "base/simd.h"

typedef struct {
    size_t count, dimensions;
    const double *values; /* [dimension][point], with none missing */
} cd_points;

/* Sets each point's label, from 0, and returns the within-cluster sum of squares. Clusters stay
 * empty only when there are fewer distinct points than clusters. Runs on the calling thread. */
double cd_kmeans(const cd_points *points, size_t clusters, size_t most_iterations,
                 cd_random *random, uint16_t *labels);

/* The best of several starts, which run on all threads. */
double cd_kmeans_best(const cd_points *points, size_t clusters, size_t starts, uint64_t seed,
                      uint16_t *labels);

/* How many clusters: the gap statistic of Tibshirani, Walther and Hastie (2001). */

typedef enum { CD_GAP_UNIFORM, CD_GAP_PERMUTED } cd_gap_null;
typedef enum { CD_GAP_ONE_ERROR, CD_GAP_LARGEST } cd_gap_rule;

typedef struct {
    size_t fewest, most; /* clusters */
    cd_gap_null null;
    size_t draws;                   /* reference sets */
    size_t restarts, null_restarts; /* of k-means, on the points and on each reference set */
    uint64_t seed;
} cd_gap_settings;

typedef struct {
    size_t clusters;
    double log_within, expected, gap, error; /* the last two are NaN when a reference has W = 0 */
} cd_gap;

/* An entry for each number of clusters; g_free it. There must be some points. */
cd_gap *cd_gap_curve(const cd_points *points, const cd_gap_settings *settings);

/* The index that the rule chooses. */
size_t cd_gap_choose(const cd_gap *curve, size_t count, cd_gap_rule rule);

/* For the kernel, which finds each point's nearest centre. */

#define CD_TILE_POINTS 32 /* a multiple of four vectors of any width */

typedef struct {
    size_t tile_count, dimensions;
    const double *tiles; /* [tile][dimension][point] */
    size_t centre_count;
    const double *centres; /* [centre][dimension] */
} cd_nearest_input;

typedef struct {
    size_t point;
    uint16_t from;
} cd_move;

/* Sets each point's label to its nearest centre, the first among equals, and lists the points whose
 * label changed. Returns their number; `moves` has room for one more than all points. */
CD_SIMD_DECLARE(size_t, cd_nearest_assign,
                (const cd_nearest_input *input, uint16_t *labels, cd_move *moves));

/* Lowers each of `distances` to the point's squared distance from its nearest centre. */
CD_SIMD_DECLARE(void, cd_nearest_lower, (const cd_nearest_input *input, double *distances));

#endif
