/* A stream whose records are sorted into strata, one for each state and group, and which can be
 * gone through many times in flat memory. */
#ifndef CD_JOBS_STRATA_H
#define CD_JOBS_STRATA_H

#include "stats/multiset.h"
#include "stream/columns.h"
#include "stream/results.h"
#include "stream/spool.h"

#define CD_NO_STRATUM UINT32_MAX /* of a record whose state or group is missing */

typedef struct {
    cd_header *header;
    cd_columns *columns;
    size_t states, groups; /* a stream that was not decoded has one state */
    size_t count;          /* strata, numbered state * groups + group */
    size_t records;        /* in the stream */
    size_t *sizes;         /* [stratum] */
    size_t *sample_sizes;  /* [sample] */
    size_t state_column;   /* or CD_NONE */
    /* private: */
    size_t group_column;
    bool by_sample;
    char **labels;
    cd_spool *spool;
} cd_strata;

/* `by` is NULL, a 0/1 column or "sample". */
cd_strata *cd_strata_read(const char *path, const char *columns, const char *by);
void cd_strata_free(cd_strata *strata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_strata, cd_strata_free)

/* Calls `visit` on every block in turn, with the stratum of each of its records. */
typedef void cd_strata_visitor(void *context, cd_block *block, const uint32_t *strata);
bool cd_strata_visit(const cd_strata *strata, cd_strata_visitor *visit, void *context);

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
} cd_strata_tallier;

bool cd_strata_tally(const cd_strata *strata, const cd_strata_tallier *tallier);

const cd_column *cd_strata_column(const cd_strata *strata, size_t column);

/* Writes the cells state, label and group. CD_NONE stands for all records together. */
void cd_strata_write(const cd_strata *strata, size_t stratum, cd_results *results);

#endif
