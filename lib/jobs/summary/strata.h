/* A stream whose records are sorted into strata, one for each state and group, and which can be
 * gone through many times in flat memory. */
#ifndef CD_JOBS_STRATA_H
#define CD_JOBS_STRATA_H

#include "base/limits.h"
#include "jobs/summary/groups.h"
#include "stats/jackknife.h"
#include "stream/columns.h"
#include "stream/results.h"
#include "stream/stretches.h"

#define CD_NO_STRATUM UINT32_MAX /* of a record whose state or group is missing */

typedef struct {
    cd_source *source;       /* held, with the chosen columns */
    const cd_header *header; /* the source's */
    cd_columns *columns;
    size_t groups;
    size_t count;  /* strata, numbered state * groups + group; with no states, all have state 0 */
    size_t *sizes; /* [stratum] */
    size_t state_column; /* or CD_NONE */
    /* private: */
    size_t group_column;     /* or CD_NONE */
    GPtrArray *group_names;  /* as they are printed */
    double *group_of_sample; /* if the samples make the groups; NaN for one that is in none */
    cd_groups *values;       /* of the column, unless it is one of 0 and 1 */
    size_t group_of_value[CD_MAX_STATES];
    char *labels[CD_MAX_STATES];
} cd_strata;

/* `by` is NULL; a column of text, of classes or of 0 and 1; "sample"; or a factor of the design. */
cd_strata *cd_strata_read(const char *path, const char *columns, const char *by);
void cd_strata_free(cd_strata *strata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_strata, cd_strata_free)

/* As cd_source_block(), and sets the stratum of each of the block's records. */
bool cd_strata_block(const cd_strata *strata, size_t index, cd_block *block, uint32_t *found);

/* Here and below, a column is an index into strata->columns. */
const cd_column *cd_strata_column(const cd_strata *strata, size_t column);

/* Writes the cells state, label and group. CD_NONE stands for all records together. */
void cd_strata_write(const cd_strata *strata, size_t stratum, cd_results *results);

typedef struct {
    size_t first, second;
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

cd_jackknife_set cd_strata_sums_of(const cd_strata_sums *sums, size_t stratum, size_t pair);

#endif
