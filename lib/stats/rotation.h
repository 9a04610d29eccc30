/* Rotation: the null hypothesis for two things that both come in clumps along the genome. The
 * genome is cut into circles, and on each of them one thing is moved past the other by a random
 * shift. */
#ifndef CD_STATS_ROTATION_H
#define CD_STATS_ROTATION_H

#include <glib.h>
#include <stdint.h>

#include "base/simd.h"
#include "stats/overlap.h"

/* Divides items, such as records or runs, into circles, and returns where each ends, as size_t.
 * `sequence_ends` rise to the number of items. A sequence of under `shortest` items shares a circle
 * with the next, and one of over `longest` is cut: where `groups` changes, unless that is NULL. */
GArray *cd_rotation_cut(const size_t *sequence_ends, size_t sequence_count, const uint16_t *groups,
                        size_t shortest, size_t longest);

/* The same for genes, with limits that suit cd_rotation_new(). */
GArray *cd_rotation_circles(const size_t *sequence_ends, size_t sequence_count,
                            const uint16_t *groups);

/* Any statistic that is a sum over the circles, from a sample of each circle's shifts. */

size_t cd_rotation_shift_count(size_t circles); /* how many to try on each */

/* Shift number 0 is none, and the others are random ones below `length`. */
size_t cd_rotation_shift(uint64_t seed, size_t circle, size_t number, size_t length);

typedef struct {
    double p;
    double mean, variance; /* of the sum, under the random shifts */
} cd_rotated_sum;

/* terms[circle][number] is what a circle adds to the statistic under that shift. */
cd_rotated_sum cd_rotation_sum(const double *terms, size_t circles, size_t shifts, cd_tail tail);

/* The overlap of a set of records with a group of them, from all shifts. */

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
