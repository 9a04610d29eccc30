/* The pieces of a local background: how many reads a bin would get with no mark in it. None of them
 * knows the states, so a background is found once, and is the same for any model.
 *
 * Reads and expectations here are *effective* ones: divided by their library's noise. */
#ifndef CD_STATS_BACKGROUND_H
#define CD_STATS_BACKGROUND_H

#include <stdbool.h>
#include <stddef.h>

/* A library's noise is the variance of its counts over that of Poisson counts. It is measured
 * between neighbouring windows, which mostly share a state. The sums start as zeros. */
#define CD_NOISE_CLASSES 160
typedef struct {
    double pairs[CD_NOISE_CLASSES], squares[CD_NOISE_CLASSES]; /* by the size of the square */
    bool skip_ties; /* set for a track, whose windows are equal where neither has a read */
} cd_noise_sums;

void cd_noise_add(cd_noise_sums *sums, const double *counts, size_t count, size_t window);
double cd_noise_of(const cd_noise_sums *sums); /* 1 or more */

/* A tile is some kilobases of one library. */
typedef struct {
    float reads, bins; /* the latter leaves out those that are missing */
} cd_background_tile;

/* The median of the reads in a bin, over every `stride`th tile, where a bin counts `exposure[tile]`
 * times. Tiles whose exposure is NaN are passed over. 0 when no tile has a read. */
double cd_tiles_level(const cd_background_tile *tiles, size_t stride, const float *exposure,
                      size_t count);

/* Reads over expected reads, drawn towards 1 where both are few. */
static inline double cd_shrunken_ratio(double reads, double expected, double prior_reads) {
    return (reads + prior_reads) / (expected + prior_reads);
}

/* The departure from 1 that several marks' ratios share, as copy number would make them. Chromatin
 * raises some marks and not others, so a rise counts as far as all share it. A fall counts as far
 * as most do. Reorders the ratios. */
double cd_shared_ratio(double *ratios, size_t count);

/* Replaces each value by the median of those within `reach` of it that are not NaN, or by 1 if none
 * is. A median keeps the edges of a gain or a loss sharp. */
void cd_running_median(float *values, size_t count, size_t reach);

typedef struct {
    size_t first, end;
    double reads, expected;
} cd_excursion;

/* Finds the next stretch, from `found->end` on, whose reads are likelier at `fold` times their
 * expectation than at it by a log-likelihood of over `evidence` (Page's CUSUM). */
bool cd_excursion_next(const float *reads, const float *expected, size_t count, double fold,
                       double evidence, cd_excursion *found);

/* Sets each ratio to the shrunken one of the bins within `reach`. */
void cd_moving_ratio(const float *reads, const float *expected, size_t count, size_t reach,
                     double prior_reads, float *ratios);

#endif
