/* The rotation test of a difference between two strata, in a mean or in a correlation. */
#ifndef CD_JOBS_ROTATED_STRATA_H
#define CD_JOBS_ROTATED_STRATA_H

#include "jobs/summary/strata.h"

typedef struct {
    size_t first, second;
} cd_strata_pair;

/* Fills p[comparison][pair of columns], for the pairs of the sums. It is NaN where the data allow
 * no test, and between groups of samples, which lie at the same places. */
void cd_strata_rotate(const cd_strata_sums *sums, const cd_strata_pair *comparisons, size_t count,
                      uint64_t seed, double *p);

#endif
