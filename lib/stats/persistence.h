/* How many states show in the resemblance between records that lie a few places apart. */
#ifndef CD_STATS_PERSISTENCE_H
#define CD_STATS_PERSISTENCE_H

#include "stats/features.h"

/* A pattern is a combination of the features. There are as many as features, the most persistent
 * first, and k states make k - 1 of them persist. */
typedef struct {
    cd_feature_set patterns;
    double *persistence; /* [pattern]: its correlation with later records, less noise's own part */
    double *needed;      /* [pattern]: the persistence from which it counts */
    size_t states;
} cd_persistence;

void cd_persistence_clear(cd_persistence *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_persistence, cd_persistence_clear)

/* The features are in genome order, and are used up. Neighbours with one value of `sequences` are
 * in one chain. A pattern counts only if it has some share of the strongest one's persistence, or
 * of `strongest` if that is more. */
cd_persistence cd_persistence_of(cd_feature_set *features, const double *sequences,
                                 double strongest);

/* Adds each point's degrees of membership in up to `cells` clusters of the points. */
void cd_features_add_cells(cd_feature_set *features, const cd_feature_set *points, size_t cells,
                           uint64_t seed);

#endif
