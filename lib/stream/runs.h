/* Runs, or domains: maximal stretches of one state inside a sequence. In a stream of bins a run
 * also ends where bins are absent, so that it never covers bases that were not seen. */
#ifndef CD_STREAM_RUNS_H
#define CD_STREAM_RUNS_H

#include "stream/table.h"

typedef struct {
    size_t sequence;     /* index into the table's sequences */
    size_t first, count; /* records */
    size_t state;        /* from 1; 0 for a run of missing states */
} cd_run;

/* Finds where runs must end, block after block. Start with it zeroed. */
typedef struct {
    bool started;
    size_t sample, chromosome;
    double end;
} cd_breaks;

/* Sets breaks[i] where record i cannot continue a run, whatever its state. */
void cd_breaks_find(cd_breaks *seen, const cd_header *header, cd_block *block, bool *breaks);
bool *cd_breaks_of_table(cd_table *table); /* for every record, and one past the last; g_free it */

/* An array of cd_run, from a column of states; NULL after cd_fail() if it holds anything else. */
GArray *cd_runs_find(cd_table *table, size_t column);

#endif
