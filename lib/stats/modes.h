/* How many groups of points have valleys of density between them. */
#ifndef CD_STATS_MODES_H
#define CD_STATS_MODES_H

#include "stats/kmeans.h"

/* The evidence, as a deviance, from which a dip counts as a valley. */
#define CD_VALLEY 9.0

/* Returns the largest number of groups, up to `most`, in which every pair has a valley. Unless it
 * is NULL, valleys[k - 1] gets the evidence for the shallowest one among k groups: NaN for one
 * group, and for numbers so far past the answer that they were not tried. */
size_t cd_count_modes(const cd_points *points, size_t most, uint64_t seed, double *valleys);

#endif
