/* Stretches of genes in which all marks rise or fall together, as with a gain or a loss of copies.
 */
#ifndef CD_STATS_USUAL_COPIES_H
#define CD_STATS_USUAL_COPIES_H

#include "stats/features.h"

/* `marks` are in genome order, and have been through cd_features_symmetrize(). Sets usual[point] to
 * false in and beside such stretches, and to true elsewhere. Returns how many are false. */
size_t cd_find_usual_copies(const cd_feature_set *marks, uint64_t seed, bool *usual);

#endif
