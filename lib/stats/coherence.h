/* Are the records of some runs alike? The mean of a statistic over those runs is held against its
 * mean over random runs of the same sizes. */
#ifndef CD_STATS_COHERENCE_H
#define CD_STATS_COHERENCE_H

#include <glib.h>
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
    const cd_record_range *regions; /* every run lies inside one, and so does every random run */
    size_t region_count;
} cd_run_layout;

/* Returns the observed mean and fills `draws`. A mean of no runs is NaN. */
double cd_random_runs_compare(const cd_run_layout *layout, const cd_run_statistic *statistic,
                              uint64_t seed, double *draws, size_t draw_count);

/* The variance of any run of consecutive values, quickly even when the run is long. */
typedef struct cd_run_variance cd_run_variance;

/* Borrows the values; g_free it. */
cd_run_variance *cd_run_variance_new(const double *values, size_t count);

/* The sample variance of the run's finite values; NaN when it has fewer than two. */
double cd_run_variance_at(const cd_run_variance *index, size_t first, size_t count);

#endif
