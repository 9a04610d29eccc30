/* Clusters of sets that say nearly the same. */
#ifndef CD_STATS_SIMILAR_SETS_H
#define CD_STATS_SIMILAR_SETS_H

#include "stats/sets.h"

/* Goes through the sets in order. One that is in no cluster yet leads a new one, and takes in every
 * later free set whose Cohen's kappa with it, over the universe, is at least `similarity`. Returns
 * each set's cluster, from 1; g_free it. */
size_t *cd_similar_sets_cluster(const cd_sets *sets, double similarity);

#endif
