/* A table's dialect is how it was saved: its separator, its decimal mark and the place of its
 * header. It is sniffed, that is, inferred from the first rows, which it keeps. */
#ifndef CD_FORMATS_CSV_DIALECT_H
#define CD_FORMATS_CSV_DIALECT_H

#include "formats/tables/cells.h"

typedef struct {
    size_t count;
    char **cells;
    size_t filled, used; /* cells that are not empty; cells up to the last of those */
    size_t offset, line; /* bytes and lines up to the row's end */
} cd_sniffed_row;

typedef struct {
    char separator;
    cd_decimal decimal;
    size_t count;
    cd_sniffed_row *rows;
    cd_sniffed_row comment; /* the last '#' line above the rows, without the '#'; or no cells */
    size_t width;           /* the commonest number of cells */
    size_t used;            /* the most that a row of that width uses */
} cd_csv_dialect;

cd_csv_dialect *cd_csv_dialect_sniff(const char *text, size_t size); /* of whole lines */
void cd_csv_dialect_free(cd_csv_dialect *dialect);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_csv_dialect, cd_csv_dialect_free)

/* What most cells of a column hold, from row `first` on; unknown when all are missing. */
cd_holds cd_csv_dialect_column(const cd_csv_dialect *dialect, size_t first, size_t column);

/* The row with the columns' titles, and the index of the row after it. NULL when the table starts
 * with data; that row's index is then in `first`. */
const cd_sniffed_row *cd_csv_dialect_header(const cd_csv_dialect *dialect, size_t *first);

#endif
