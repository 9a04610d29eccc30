/* Are the records of some runs alike? The mean of a statistic over those runs is held against two
 * null hypotheses: one that keeps each record's state, and random runs of the same sizes anywhere.
 */
#ifndef CD_STATS_COHERENCE_H
#define CD_STATS_COHERENCE_H

#include <glib.h>
#include <stdint.h>

#include "stats/sets.h"

typedef struct {
    size_t first, count; /* records */
} cd_record_range;

typedef struct {
    /* NaN leaves the run out of the mean. Called from several threads. */
    double (*of_run)(const void *context, cd_record_range run, void *scratch);
    const void *context;
    size_t scratch_size; /* bytes; each thread's start as zeros */
    void (*fetch)(const void *context, cd_record_range run); /* starts to load it; may be NULL */
} cd_run_statistic;

typedef struct {
    const cd_record_range *runs;
    size_t run_count;
    const cd_record_range *regions; /* every run lies inside one, and so does every random run */
    size_t region_count;
    const uint16_t *states; /* of each record, and the same within a run; 0 outside the regions */
    size_t record_count;
} cd_run_layout;

/* A mean of no runs is NaN. */
typedef struct {
    double observed;
    double *in_states, *anywhere; /* the draws */
} cd_coherence;

/* Of the runs' variances, and of their kappas. The runs must be in order. g_free the result. */
cd_coherence *cd_coherence_of_values(cd_run_layout layout, const double *values, uint64_t seed,
                                     size_t draw_count);
cd_coherence *cd_coherence_of_sets(cd_run_layout layout, const cd_sets *sets, uint64_t seed,
                                   size_t draw_count);

/* Random runs anywhere. Returns the observed mean and fills `draws`. */
double cd_random_runs_compare(const cd_run_layout *layout, const cd_run_statistic *statistic,
                              uint64_t seed, double *draws, size_t draw_count);

/* The variance of any run of consecutive values, quickly even when the run is long. */
typedef struct cd_run_variance cd_run_variance;

/* Borrows the values; g_free it. */
cd_run_variance *cd_run_variance_new(const double *values, size_t count);

/* The sample variance of the run's finite values; NaN when it has fewer than two. */
double cd_run_variance_at(const cd_run_variance *index, size_t first, size_t count);

#endif
