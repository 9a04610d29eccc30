/* Tests of the overlap between a set of records and a group of them. */
#ifndef CD_STATS_OVERLAP_H
#define CD_STATS_OVERLAP_H

#include "base/simd.h"
#include "stats/sets.h"

typedef enum { CD_TAIL_GREATER, CD_TAIL_LESS, CD_TAIL_BOTH } cd_tail;

/* Two sets of sizes `a` and `b` among `total` items have `shared` in common. The tests of this
 * table take the items to be independent. */
typedef struct {
    size_t shared, a, b, total;
} cd_contingency;

double cd_contingency_fisher(cd_contingency table, cd_tail tail);

/* With Yates' correction. 1 when a set is empty or holds everything. */
double cd_contingency_chi_square(cd_contingency table, cd_tail tail);

/* The rotation test is exact when both come in clumps along the genome. */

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

/* The mean of that set's overlap with the group, over all shifts. */
double cd_rotation_mean(const cd_rotation *rotation, const uint32_t *members, size_t count);

/* For the kernel: a set's overlap with a group at every shift of a circle. */

#define CD_SHIFTS_LONGEST 4096 /* places on a circle */
#define CD_SHIFTS_SLACK 128    /* items that the kernel may touch past the end of an array */

typedef struct {
    size_t length;
    const int16_t *in_group; /* 0 or 1 for each place, twice over, and then the slack */
    const uint32_t *members; /* the set's places, each plus `origin` */
    size_t member_count, origin;
} cd_circle_overlap;

/* The overlaps that occur run from `least` to `most`, and overlap x occurs at shifts[x - least]
 * of the shifts. */
typedef struct {
    size_t observed, least, most;
    double shifts[CD_SHIFTS_LONGEST + 1];
} cd_shift_counts;

CD_SIMD_DECLARE(void, cd_shifts_count, (const cd_circle_overlap *circle, cd_shift_counts *counts));

#endif
