/* What import makes of each column of a table. */
#ifndef CD_JOBS_IMPORT_PLAN_H
#define CD_JOBS_IMPORT_PLAN_H

#include "jobs/import/import.h"

typedef struct {
    cd_typed *typed; /* borrowed */
    /* The table's columns, or CD_NONE: */
    size_t sample, sequence, start, end, tss, strand, id, state, label;
    bool placed;    /* it has coordinates */
    bool one_based; /* and closed */
    bool exons;     /* featureCounts': a coordinate is a list, with an item for each exon */
    bool *signal;   /* for each column, if the user chose; otherwise NULL */

    cd_header *header; /* of the stream; start and end come first */
    size_t *sources;   /* for each of its columns, the table's; start and end may have none */
} cd_import_plan;

/* Also tells `typed` what the columns must hold. */
cd_import_plan *cd_import_plan_new(cd_typed *typed, const cd_import_settings *settings);
void cd_import_plan_free(cd_import_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_import_plan, cd_import_plan_free)

/* Gives the header's columns their types and roles, once the table is read. `states` tells whether
 * the state column held nothing but states. */
void cd_import_plan_finish(cd_import_plan *plan, bool states);
void cd_import_plan_say(const cd_import_plan *plan); /* which columns are signal */

/* Fills `records` with the stream's columns for a block of the table, and flags the rows that have
 * no coordinates. `records` borrows from `rows`. */
bool cd_import_place(const cd_import_plan *plan, cd_block *rows, cd_block *records, bool *unplaced);

#endif
