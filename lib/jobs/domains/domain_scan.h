/* Walks a stream once, and sums up each run of one state as it ends. */
#ifndef CD_JOBS_DOMAIN_SCAN_H
#define CD_JOBS_DOMAIN_SCAN_H

#include "stats/moments.h"
#include "stream/columns.h"
#include "stream/reader.h"

/* What lrt repeats on every record of a run. */
enum { CD_TEST_DOMAIN = 0, CD_TEST_SIGNIFICANT = 6, CD_TESTS };

/* Columns of the stream, each CD_NONE when there is none. */
typedef struct {
    size_t state, label, id;
    size_t start, end; /* both are the tss when a record has no other coordinates */
    size_t tests[CD_TESTS];
    const cd_columns *values; /* whose moments are wanted; or NULL */
    bool members;             /* list every id of a run */
} cd_domain_columns;

/* `by` and `id` name columns, and are NULL for those with the roles of state and id. */
bool cd_domain_columns_find(cd_domain_columns *columns, const cd_header *header, const char *by,
                            const char *id);

typedef struct {
    size_t sample, chromosome;
    size_t state;      /* from 1 */
    size_t first;      /* records before it in its sequence */
    size_t size;       /* records */
    double start, end; /* cover all of its records */
    double tests[CD_TESTS];
    GString *label, *first_id, *last_id, *members;
    cd_moments *moments; /* for each of the values */
} cd_domain;

typedef bool cd_domain_visit(const cd_domain *domain, void *context);

/* Visits the runs in the stream's order. Records with no state are passed over, and counted. */
bool cd_domain_scan(cd_reader *reader, const cd_domain_columns *columns, cd_domain_visit *visit,
                    void *context);

#endif
