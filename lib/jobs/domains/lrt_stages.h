/* What the files of lrt share. lrt.c finds and scores the runs, and each of the others is one test,
 * which gives them their q. */
#ifndef CD_JOBS_LRT_STAGES_H
#define CD_JOBS_LRT_STAGES_H

#include "hmm/engine/engine.h"
#include "stats/fdr.h"

/* There can be millions of runs, so only this much is kept of each. */
typedef struct {
    size_t first, count; /* records */
    uint16_t state;      /* from 1; 0 for none */
    bool apart;          /* it would begin here even if the run before had its state */
} cd_tested_run;

/* One sample's part of the held records, and of the runs. */
typedef struct {
    size_t first_sequence, sequence_count, first_block, end_block;
    size_t first, count; /* records */
    size_t first_run, end_run;
} cd_tested_sample;

typedef struct {
    const cd_source *source;
    const cd_model *model;
    const cd_tested_run *runs;
    const cd_tested_sample *samples;
    size_t run_count, sample_count;
    double *log_shares; /* [state]: w, its share of the records that have a state */
    double *scores, *q; /* [run]; NaN for one with no state */
    size_t shuffles;
    uint64_t seed;
} cd_run_tests;

/* Sets `ratios`, which are [record][state], to log f_state - log sum of w_k f_k, and `mixtures` to
 * the second term unless it is NULL. The ratios are finite. */
bool cd_lrt_ratios(const cd_run_tests *tests, cd_block *block, double *ratios, double *mixtures);

bool cd_lrt_shuffle_test(const cd_run_tests *tests);
bool cd_lrt_local_test(const cd_run_tests *tests); /* replaces the scores by its own */
bool cd_lrt_background_test(const cd_run_tests *tests);

#endif
