/* A stream whose records are sorted into strata, one for each state and group, and which can be
 * gone through many times in flat memory. */
#ifndef CD_JOBS_STRATA_H
#define CD_JOBS_STRATA_H

#include "stats/jackknife.h"
#include "stats/multiset.h"
#include "stream/columns.h"
#include "stream/results.h"
#include "stream/source.h"

#define CD_NO_STRATUM UINT32_MAX /* of a record whose state or group is missing */

typedef struct {
    cd_source *source; /* held, with the chosen columns */
    cd_columns *columns;
    size_t states, groups; /* a stream that was not decoded has one state */
    size_t count;          /* strata, numbered state * groups + group */
    size_t *sizes;         /* [stratum] */
    size_t *sample_sizes;  /* [sample] */
    size_t state_column;   /* or CD_NONE */
    /* private: */
    size_t group_column;
    bool by_sample;
    char **labels;
} cd_strata;

/* `by` is NULL, a 0/1 column or "sample". */
cd_strata *cd_strata_read(const char *path, const char *columns, const char *by);
void cd_strata_free(cd_strata *strata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_strata, cd_strata_free)

/* Exact quantiles need all of a column's values, so columns take turns, as many at a time as fit
 * in memory. `add` puts a block's values of one column into that column's `width` multisets, after
 * the optional `prepare` has seen the block; `finish` gets them when they are complete. Both run
 * on many threads, and `column` is an index into strata->columns. */
typedef struct {
    size_t width;
    void (*prepare)(void *context, cd_block *block, const uint32_t *strata);
    void (*add)(void *context, size_t column, const double *values, const uint32_t *strata,
                size_t count, cd_multiset *multisets);
    void (*finish)(void *context, size_t column, cd_multiset *multisets);
    void *context;
} cd_strata_collector;

void cd_strata_collect(const cd_strata *strata, const cd_strata_collector *collector);

const cd_column *cd_strata_column(const cd_strata *strata, size_t column);

/* Writes the cells state, label and group. CD_NONE stands for all records together. */
void cd_strata_write(const cd_strata *strata, size_t stratum, cd_results *results);

typedef struct {
    size_t first, second; /* indices into strata->columns */
} cd_column_pair;

/* Sums of squares and products for each stratum, pair of columns and stretch of the genome. */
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
