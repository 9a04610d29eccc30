/* How many clusters: the gap statistic of Tibshirani, Walther and Hastie (2001). */
#ifndef CD_STATS_GAP_H
#define CD_STATS_GAP_H

#include "stats/kmeans.h"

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

#endif
