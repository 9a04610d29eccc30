/* An exact test of a set's overlap with a group, when both come in clumps along the genome. */
#ifndef CD_STATS_ROTATION_H
#define CD_STATS_ROTATION_H

#include "stats/contingency.h"
#include "stats/sets.h"

/* Divides the records into the circles that rotate, and returns where each ends, as size_t.
 * `sequence_ends` rise to the number of records, and `groups` has each record's group. */
GArray *cd_rotation_circles(const size_t *sequence_ends, size_t sequence_count,
                            const uint16_t *groups);

typedef struct cd_rotation cd_rotation;

/* Prepares the tests of one group. Borrows `circles`. */
cd_rotation *cd_rotation_new(const GArray *circles, const uint16_t *groups, uint16_t group);
void cd_rotation_free(cd_rotation *rotation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_rotation, cd_rotation_free)

/* The p-value of a set of records, given in rising order. Any thread may call it. */
double cd_rotation_test(const cd_rotation *rotation, const uint32_t *members, size_t count,
                        cd_tail tail);

#endif
