/* The mean of a statistic over some runs of records, and over random runs of the same sizes. */
#ifndef CD_STATS_RANDOM_RUNS_H
#define CD_STATS_RANDOM_RUNS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t first, count; /* records */
} cd_record_range;

typedef struct {
    /* NaN leaves the run out of the mean. Called from several threads. */
    double (*of_run)(const void *context, cd_record_range run, void *scratch);
    const void *context;
    size_t scratch_size; /* bytes; each thread's start as zeros */
} cd_run_statistic;

typedef struct {
    const cd_record_range *runs;
    size_t run_count;
    const cd_record_range *stretches; /* every run lies inside one, and so does every random run */
    size_t stretch_count;
} cd_run_layout;

/* Returns the observed mean and fills `draws`. A mean of no runs is NaN. */
double cd_random_runs_compare(const cd_run_layout *layout, const cd_run_statistic *statistic,
                              uint64_t seed, double *draws, size_t draw_count);

#endif
