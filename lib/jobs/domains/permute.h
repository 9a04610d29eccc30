/* What `permute` does, and what its statistics share. */
#ifndef CD_JOBS_PERMUTE_H
#define CD_JOBS_PERMUTE_H

#include "jobs/enrichment/term_sources.h"
#include "stats/contingency.h"
#include "stream/table.h"

typedef enum {
    CD_PERMUTE_VARIANCE,
    CD_PERMUTE_KAPPA,
    CD_PERMUTE_R2,
    CD_PERMUTE_R2_DIFFERENCE
} cd_permute_statistic;
typedef enum { CD_PERMUTE_TESTS, CD_PERMUTE_NULL } cd_permute_table;

typedef struct {
    int statistic;        /* cd_permute_statistic */
    int table;            /* cd_permute_table */
    cd_term_sources from; /* for the variance, its columns are those to test */
    const char *emission;
    GPtrArray *plugins;
    int64_t draws;
} cd_permute_settings;

bool cd_permute(const cd_call *call, const cd_permute_settings *settings);

typedef struct {
    const cd_permute_settings *settings;
    uint64_t seed;
    cd_table *table;
    size_t draw_count;
    double *draws; /* for each test to fill; NaN where a draw gave no value */
    /* private: */
    const char *output;
    struct cd_results *results;
} cd_permutation;

/* Prints one test from job->draws. `tail` is the side on which draws count as extreme; with both,
 * it is their absolute values that count. */
bool cd_permute_print(cd_permutation *job, const char *name, double observed, cd_tail tail);

/* The parts of that, for a statistic that prints more columns: the mean of the draws, the p-value,
 * and the job's table of tests, with `more_titles` after "p", each behind a tab. */
double cd_permute_expected(const cd_permutation *job);
double cd_permute_p(const cd_permutation *job, double observed, cd_tail tail);
struct cd_results *cd_permute_results(cd_permutation *job, const char *more_titles);

/* The statistics. Each prints its tests. */
bool cd_permute_variance(cd_permutation *job);
bool cd_permute_kappa(cd_permutation *job);

#endif
