/* A collection of finite numbers, for exact quantiles. Small whole numbers are only counted, so
 * counts take no memory to speak of however many there are. Start with it zeroed, but for `limit`.
 */
#ifndef CD_STATS_TALLY_H
#define CD_STATS_TALLY_H

#include <stddef.h>

typedef struct {
    size_t limit; /* whole numbers below it may be counted; any other value makes it keep a list */
    size_t count;
    /* private: */
    size_t *times, time_count;
    double *values;
    size_t capacity;
} cd_tally;

/* All NaN without values. The variance divides by n - 1; quartiles are those of R's default. */
typedef struct {
    double mean, variance, minimum, lower_quartile, median, upper_quartile, maximum;
} cd_tally_summary;

typedef struct {
    double value, times;
} cd_tally_entry;

void cd_tally_add_slowly(cd_tally *tally, double value);

static inline void cd_tally_add(cd_tally *tally, double value) {
    if (value >= 0 && value < (double)tally->time_count && value == (double)(long)value) {
        tally->times[(long)value]++;
        tally->count++;
    } else {
        cd_tally_add_slowly(tally, value);
    }
}

cd_tally_summary cd_tally_summarize(cd_tally *tally);

/* The distinct values in ascending order; g_free it. */
cd_tally_entry *cd_tally_entries(cd_tally *tally, size_t *count);

void cd_tally_clear(cd_tally *tally);

#endif
