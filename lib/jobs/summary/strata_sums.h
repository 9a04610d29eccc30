/* Sums of squares and products for each stratum, pair of columns and stretch of the genome. */
#ifndef CD_JOBS_STRATA_SUMS_H
#define CD_JOBS_STRATA_SUMS_H

#include "jobs/summary/strata.h"
#include "stats/jackknife.h"

typedef struct {
    size_t first, second; /* indices into strata->columns */
} cd_column_pair;

typedef struct {
    const cd_strata *strata;
    size_t pair_count, stretches;
    cd_column_pair *pairs;
    /* private: */
    cd_pair_sums *sums; /* [stratum][pair][stretch] */
    double *origins;    /* [stratum][column]: the first value seen, taken off all others */
} cd_strata_sums;

/* With `crossed`, of every two columns; else of each column with itself. */
cd_strata_sums *cd_strata_sums_new(const cd_strata *strata, bool crossed, size_t stretches);
void cd_strata_sums_free(cd_strata_sums *sums);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_strata_sums, cd_strata_sums_free)

cd_stretched cd_strata_sums_of(const cd_strata_sums *sums, size_t stratum, size_t pair);

#endif
