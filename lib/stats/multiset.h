/* A collection of finite numbers, for exact quantiles. Small whole numbers are only counted, so
 * counts take no memory to speak of however many there are. Start with it zeroed, but for `limit`.
 */
#ifndef CD_STATS_MULTISET_H
#define CD_STATS_MULTISET_H

#include <stddef.h>

typedef struct {
    size_t limit; /* whole numbers below it may be counted; any other value makes it keep a list */
    size_t count;
    /* private: */
    size_t *times, time_count;
    double *values;
    size_t capacity;
} cd_multiset;

/* All NaN without values. The variance divides by n - 1; quartiles are those of R's default. */
typedef struct {
    double mean, variance, minimum, lower_quartile, median, upper_quartile, maximum;
} cd_multiset_summary;

typedef struct {
    double value, times;
} cd_multiset_entry;

void cd_multiset_add_slowly(cd_multiset *multiset, double value);

static inline void cd_multiset_add(cd_multiset *multiset, double value) {
    if (value >= 0 && value < (double)multiset->time_count && value == (double)(long)value) {
        multiset->times[(long)value]++;
        multiset->count++;
    } else {
        cd_multiset_add_slowly(multiset, value);
    }
}

cd_multiset_summary cd_multiset_summarize(cd_multiset *multiset);

/* The distinct values in ascending order; g_free it. */
cd_multiset_entry *cd_multiset_entries(cd_multiset *multiset, size_t *count);

void cd_multiset_clear(cd_multiset *multiset);

/* Gaussian and Poisson fits of one set of whole numbers, as probabilities of the same events. */

typedef enum {
    CD_DISTRIBUTION_GAUSSIAN,
    CD_DISTRIBUTION_POISSON,
    CD_DISTRIBUTION_COUNT
} cd_distribution;

/* Borrows the entries: whole numbers in ascending order, at least one. */
typedef struct {
    const cd_multiset_entry *entries;
    size_t entry_count;
    double count, mean, variance; /* the variance divides by n */
} cd_distribution_fit;

cd_distribution_fit cd_distribution_fit_to(const cd_multiset_entry *entries, size_t entry_count);

/* Each is NaN for a Poisson fit of negative values. */
double cd_distribution_at_most(const cd_distribution_fit *fit, cd_distribution family,
                               double value);
double cd_distribution_log_likelihood(const cd_distribution_fit *fit, cd_distribution family);
double cd_distribution_distance(const cd_distribution_fit *fit,
                                cd_distribution family); /* Kolmogorov's */

#endif
