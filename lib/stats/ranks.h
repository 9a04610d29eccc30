/* Replaces values by a function of their ranks. NaN takes no rank and stays NaN. */
#ifndef CD_STATS_RANKS_H
#define CD_STATS_RANKS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CD_MOST_RANKED UINT32_MAX

/* Called once for each distinct value, in ascending order. `rank` counts from 1 and is the mean
 * among the `ties` values that are equal, of `total` in all. */
typedef double cd_rank_score(double value, double rank, size_t ties, size_t total, void *context);

/* By sorting, in linear time. `count` is at most CD_MOST_RANKED. */
void cd_ranks_replace(double *values, size_t count, cd_rank_score *score, void *context);

/* The same for data with few distinct values, such as counts, without holding or sorting them: add
 * them all, score once, and then replace them piece by piece. */
typedef struct cd_value_counts cd_value_counts;

cd_value_counts *cd_value_counts_new(void);
void cd_value_counts_free(cd_value_counts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_value_counts, cd_value_counts_free)

/* False, with no cd_fail(), once the distinct values are too many; the counts are then useless. */
bool cd_value_counts_add(cd_value_counts *counts, const double *values, size_t count);
void cd_value_counts_score(cd_value_counts *counts, cd_rank_score *score, void *context);
void cd_value_counts_replace(const cd_value_counts *counts, double *values, size_t count);

/* Sorts by the upper 32 bits alone, and keeps the order of ties. `spare` is as long. */
void cd_sort_by_upper_half(uint64_t *items, uint64_t *spare, size_t count);

#endif
