/* Errors that allow for the correlation of neighbours along a genome: of differences of means or
 * correlations between two sets of records, and of any estimate that its caller can repeat. */
#ifndef CD_STATS_JACKKNIFE_H
#define CD_STATS_JACKKNIFE_H

#include <stddef.h>

#define CD_MAX_STRETCHES 32

/* Sums over the records in which both x and y are observed. Means use only count, x and xx. */
typedef struct {
    double count, x, y, xx, yy, xy;
} cd_pair_sums;

static inline cd_pair_sums cd_pair_sums_add(cd_pair_sums a, cd_pair_sums b) {
    return (cd_pair_sums){a.count + b.count, a.x + b.x,   a.y + b.y,
                          a.xx + b.xx,       a.yy + b.yy, a.xy + b.xy};
}

/* One set of records: its sums in each stretch of the genome, with `origin` taken off every x,
 * and `other_origin` off every y. */
typedef struct {
    const cd_pair_sums *stretches;
    double origin, other_origin;
} cd_jackknife_set;

/* NaN where the data allow no answer. */
typedef struct {
    double difference, error;
    double p;             /* by the jackknife */
    double p_independent; /* as if records were independent: Welch's test, or Fisher's z */
} cd_jackknife_contrast;

cd_pair_sums cd_jackknife_total(cd_jackknife_set set, size_t stretches);
size_t cd_jackknife_stretches(size_t records); /* how many to cut the genome into */
double cd_pair_sums_correlation(const cd_pair_sums *sums);

cd_jackknife_contrast cd_jackknife_means(cd_jackknife_set first, cd_jackknife_set second,
                                         size_t stretches);
cd_jackknife_contrast cd_jackknife_correlations(cd_jackknife_set first, cd_jackknife_set second,
                                                size_t stretches);

/* An estimate, and what it becomes when each stretch is left out. */
typedef struct {
    double value, without[CD_MAX_STRETCHES];
} cd_jackknifed;

typedef struct {
    double low, high;
} cd_bounds;

/* A 95% interval inside `possible`, which may be infinite. NaN where the data allow none. */
cd_bounds cd_jackknife_interval(const cd_jackknifed *estimate, size_t stretches,
                                cd_bounds possible);

#endif
