/* Reads ChromHMM's tables of bins: a line with cell and chromosome, one with the marks, and then a
 * row for each bin. */
#ifndef CD_FORMATS_CHROMHMM_TABLE_H
#define CD_FORMATS_CHROMHMM_TABLE_H

#include "formats/text/lines.h"
#include "stream/source.h"

/* Only the file's name tells whether a 2 is a count or a missing call. */
typedef enum {
    CD_TABLE_UNNAMED,
    CD_TABLE_BINARY, /* 0, 1, and 2 for missing */
    CD_TABLE_SIGNAL, /* counts, and -1 for missing */
    CD_TABLE_CONTROL /* likewise */
} cd_table_kind;

typedef struct {
    cd_table_kind kind; /* never CD_TABLE_UNNAMED once read */
    char *file, *cell, *chromosome;
    cd_names *marks;
    size_t bins;
    double *totals; /* of each mark's counts */
} cd_chromhmm_table;

cd_table_kind cd_chromhmm_table_kind(const char *path);

/* Hands `visit` the rows in full blocks, which have a column for each mark and nothing else. */
cd_chromhmm_table *cd_chromhmm_table_read(cd_lines *lines, cd_block_visit *visit, void *context);
void cd_chromhmm_table_free(cd_chromhmm_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_chromhmm_table, cd_chromhmm_table_free)

/* The non-empty fields of the next line that has any: split at tabs, or at spaces when it has no
 * tab. They replace those in `fields`, and last until the next line is read. */
cd_read cd_chromhmm_fields(cd_lines *lines, GPtrArray *fields);

#endif
