/* The inner loop of the rotation test: a set's overlap with a group at every shift of a circle. */
#ifndef CD_STATS_SHIFTS_H
#define CD_STATS_SHIFTS_H

#include <stddef.h>
#include <stdint.h>

#include "base/simd.h"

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
