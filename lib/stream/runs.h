/* Runs, which are also called domains, and the one rule for where they end. A run ends
 *
 *   1. at the end of its sequence;
 *   2. in a stream of bins, where bins are absent, so that it covers only bases that were seen;
 *   3. where the state changes. Records with no state form runs too, of state 0;
 *   4. where lrt's domain number changes, so that two tested runs stay apart when the records
 *      between them have been dropped. If the numbers have been dropped too, it ends where any of
 *      lrt's other results changes. A run's results are therefore those of each of its records.
 *
 * Rule 4 holds for lrt too: run again, it tests the same runs. Each record of a stream of segments
 * is a whole run. Labels and lrt's results describe the decoded states, so the runs of any other
 * column have neither, and rule 4 does not hold for them.
 *
 * The scanner takes one block at a time, and keeps only the run that is still open. */
#ifndef CD_STREAM_RUNS_H
#define CD_STREAM_RUNS_H

#include "stream/source.h"

/* The first of the four rules that parts a run from the one before it. */
typedef enum { CD_RUN_SEQUENCE, CD_RUN_GAP, CD_RUN_STATE, CD_RUN_DOMAIN } cd_run_boundary;

typedef struct {
    size_t sample, chromosome;
    cd_run_boundary boundary;
    double value; /* of the column, if that holds numbers; otherwise NaN */
    size_t state; /* the value, if that is a whole number from 1 to CD_MAX_STATES; otherwise 0 */
    size_t first, offset; /* records scanned before it: in all, and in its sequence */
    size_t count;         /* records */
    size_t size;          /* the same, but for a segment the genes or bins that it stands for */
    /* These cover its records. A record with only a tss covers that base, and one with no
     * coordinates covers its number in the sequence, from 0. */
    double start, end;
    const char *label; /* of its first record, or ""; it lasts until the visit returns */
    double results[CD_TEST_ROLES]; /* lrt's, in the order of their roles; NaN where there is none */
} cd_run;

static inline double cd_run_result(const cd_run *run, cd_role role) {
    return run->results[role - CD_ROLE_DOMAIN];
}

static inline bool cd_run_is_significant(const cd_run *run) {
    return cd_run_result(run, CD_ROLE_SIGNIFICANT) == 1;
}

/* The column with this role, a label or one of lrt's, that describes the runs of `column`; or
 * CD_NONE. The runs have been tested when there is one for CD_ROLE_SIGNIFICANT. */
size_t cd_runs_column(const cd_header *header, size_t column, cd_role role);

/* What to scan, and whom to tell. A visit stops the scan by returning false after cd_fail(). */
typedef struct {
    size_t column; /* of states, or of any numbers or text; CD_NONE if the states were dropped */
    bool (*visit)(const cd_run *run, void *context); /* for each run, once it has ended */

    /* May be NULL. It gets each run's records, a block's share at a time, before the run is
     * visited. They are not counted in the run yet, so its count is 0 in the first call. */
    void (*visit_records)(const cd_run *run, cd_block *block, size_t first, size_t end,
                          void *context);
    void *context;
    bool touching; /* rule 2 holds for genes and other rows too, as a track needs */
} cd_run_scan;

/* Scans the source's remaining blocks. */
bool cd_runs_each(cd_source *source, cd_run_scan scan);

/* The same, for a caller with its own loop over blocks, or for cd_source_watch(). The scanner
 * borrows the header. */
typedef struct cd_run_scanner cd_run_scanner;
cd_run_scanner *cd_run_scanner_new(const cd_header *header, cd_run_scan scan);
bool cd_run_scanner_add(cd_block *block, void *scanner); /* a cd_block_visit */
bool cd_run_scanner_finish(cd_run_scanner *scanner);     /* visits the last run */
void cd_run_scanner_free(cd_run_scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_run_scanner, cd_run_scanner_free)

#endif
