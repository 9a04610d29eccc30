/* One column's values for spans of bins. Each thread has a cursor of its own for each column, which
 * keeps the section that it read last. */
#ifndef CD_JOBS_BIN_VALUES_H
#define CD_JOBS_BIN_VALUES_H

#include "jobs/bin/bin_genome.h"
#include "stream/spool.h"

typedef struct {
    size_t chromosome;
    int64_t first; /* bin */
    size_t count;  /* at most CD_BLOCK_RECORDS */
} cd_bin_span;

typedef struct cd_bin_cursor cd_bin_cursor;

/* A NULL group gives missing values. Its tracks must be open while the cursor is used. */
cd_bin_cursor *cd_bin_cursor_new(const cd_bin_group *group, const cd_bin_genome *genome,
                                 cd_spool *spool);
void cd_bin_cursor_free(cd_bin_cursor *cursor);

/* Puts the spans' values as a column of the block. All columns should share one `scratch`, whose
 * numbers then stay in the cache. */
bool cd_bin_cursor_put(cd_bin_cursor *cursor, const cd_bin_span *spans, size_t span_count,
                       cd_block *scratch, cd_block *block, size_t column);

#endif
