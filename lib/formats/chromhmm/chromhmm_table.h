/* ChromHMM's tables of bins, CELL_CHROM_binary.txt and CELL_CHROM_signal.txt: a line with cell and
 * chromosome, one with the marks, and then a row for each bin. */
#ifndef CD_FORMATS_CHROMHMM_TABLE_H
#define CD_FORMATS_CHROMHMM_TABLE_H

#include "formats/text/lines.h"
#include "stream/columns.h"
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

/* Hands `visit` the rows in full blocks, which have a column for each mark and nothing else. */
cd_chromhmm_table *cd_chromhmm_table_read(cd_lines *lines, cd_block_visit *visit, void *context);
void cd_chromhmm_table_free(cd_chromhmm_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_chromhmm_table, cd_chromhmm_table_free)

/* Goes through a held source to learn whether the columns are all 0/1 calls, or else counts. Fails
 * on values that are neither. */
bool cd_chromhmm_table_check(const cd_source *source, const cd_columns *columns, bool *binary);

/* Writes the source's remaining records, which are bins of one sequence. The format counts rows
 * from the chromosome's start, so bins that the stream lacks are written as missing. */
bool cd_chromhmm_table_write(cd_source *source, const cd_columns *columns, bool binary,
                             const char *cell, const char *chromosome, cd_output *output);

/* The non-empty fields of the next line that has any: split at tabs, or at spaces when it has no
 * tab. They replace those in `fields`, and last until the next line is read. */
cd_read cd_chromhmm_fields(cd_lines *lines, GPtrArray *fields);

#endif
