/* What permute.c shares with permute_r2.c. */
#ifndef CD_JOBS_PERMUTE_STAGES_H
#define CD_JOBS_PERMUTE_STAGES_H

#include "jobs/domains/permute.h"
#include "stats/overlap.h"
#include "stream/results.h"

typedef struct {
    const cd_permute_settings *settings;
    uint64_t seed;
    cd_source *source; /* each statistic holds what it needs of it */
    size_t draw_count;
    const char *output;
    cd_results *results;
} cd_permutation;

/* How some draws lie about an observed value. Start with it zeroed. */
typedef struct {
    double used, sum;
    double smaller, larger; /* both include ties */
} cd_null_tally;

/* A draw that gave no value is NaN, and is passed over. */
void cd_null_tally_add(cd_null_tally *tally, double observed, const double *draws, size_t count);

/* The two-sided one is twice the smaller tail. NaN if the observed value is. */
double cd_null_tally_p(const cd_null_tally *tally, double observed, cd_tail tail);

/* Opens the table that was asked for, unless that is done. It is put off until there is a result,
 * so that a failure leaves no header line behind. `more_titles` go after p, each behind a tab. */
cd_results *cd_permutation_open(cd_permutation *job, const char *more_titles);

/* Adds one test to the table of draws. */
bool cd_permutation_print_draws(cd_permutation *job, const char *name, double observed,
                                const double *draws, const double *anywhere);

bool cd_permute_r2(cd_permutation *job);

#endif
