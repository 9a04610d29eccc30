/* How far two groups of samples differ, from the distances between single samples. */
#ifndef CD_STATS_CONTRAST_H
#define CD_STATS_CONTRAST_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/simd.h"

/* A unit is what was assigned to a group, such as a donor, and may have several samples. Blocks,
 * such as batches, hold units of both groups. Units and levels are numbered from 0. */
typedef struct {
    size_t samples, units, factors;
    const size_t *unit;   /* [sample] */
    const bool *second;   /* [unit]: it is in the second group */
    const size_t *levels; /* [factor][unit]: its block; units trade places inside the first's */
} cd_contrast_layout;

/* The true assignment of the samples to the groups, and then the relabellings. */
typedef struct {
    size_t samples, labellings;
    bool *second;    /* [labelling][sample] */
    double *weights; /* [labelling][pair], with the pairs in the order (1, 0), (2, 0), (2, 1) ... */
    double *shares;  /* [sample]: its weight in the second group's mean less the first's */
    size_t *stratum; /* [sample]: its level of the first factor, or 0 */
    size_t strata;
} cd_contrast;

/* With up to `relabellings`, and none if no replicates are left to judge by. NULL, with no
 * cd_fail(), when the blocks account for the groups. */
cd_contrast *cd_contrast_new(const cd_contrast_layout *layout, size_t relabellings, uint64_t seed);
void cd_contrast_free(cd_contrast *contrast);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_contrast, cd_contrast_free)

static inline size_t cd_contrast_pairs(size_t samples) { return samples * (samples - 1) / 2; }

#define CD_CONTRAST_STEP 64

typedef struct {
    size_t states, rows, stride; /* the stride is a multiple of CD_CONTRAST_STEP */
    const float *posteriors;     /* [sample][state][stride]; all 0 where a sample has no state */
    const double *priors;        /* [state] */
} cd_contrast_rows;

/* Sets differences[labelling * stride + row]; see contrast_kernel.c. */
CD_SIMD_DECLARE(void, cd_contrast_differences,
                (const cd_contrast *contrast, const cd_contrast_rows *rows, double *differences));

#endif
