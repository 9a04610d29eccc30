/* Rows of a TSV or CSV file, as R, pandas, featureCounts, deepTools and spreadsheets write them.
 *
 * The separator (tab, comma, semicolon or spaces) is taken from the first lines. Quotes are
 * removed, cells are trimmed, and empty rows and comments are passed over. */
#ifndef CD_FORMATS_DELIMITED_H
#define CD_FORMATS_DELIMITED_H

#include "formats/tables/csv_dialect.h"
#include "formats/text/lines.h"

typedef struct cd_delimited cd_delimited;

cd_delimited *cd_delimited_open(const char *path); /* NULL or "-": standard input */
cd_delimited *cd_delimited_new(cd_lines *lines);   /* takes the lines; NULL gives NULL */
void cd_delimited_free(cd_delimited *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_delimited, cd_delimited_free)

/* Reads the header line, which may stand under title rows, and returns the distinct names of the
 * columns; they live as long as the table. A first column with no name, as R and pandas write it,
 * is called "id", or "row" if it numbers rows that have ids or coordinates of their own. From here
 * on every row has exactly that many cells, or is an error.
 *
 * For a file that may have no header, leave this out: rows then come as they are, of any length. */
const cd_names *cd_delimited_header(cd_delimited *table);

/* The same for a file with no header line, from a comma list of names. */
const cd_names *cd_delimited_name(cd_delimited *table, const char *list);

cd_read cd_delimited_next(cd_delimited *table, cd_row *row);

/* For cd_lines_fail(), cd_lines_name() and cd_lines_number(). */
cd_lines *cd_delimited_lines(const cd_delimited *table);

/* Reads a number, Inf, or NaN for a missing cell, with the file's decimal point or comma. False,
 * with no cd_fail(), for any other text. */
bool cd_delimited_number(const cd_delimited *table, const char *cell, double *value);

/* For a reader that splits the remaining lines itself, after the header: */

const cd_csv_dialect *cd_delimited_dialect(const cd_delimited *table);
cd_holds cd_delimited_holds(const cd_delimited *table, size_t column); /* in the first rows */

/* How many rows of data were sniffed, and a number in one of them; NaN for anything else. */
size_t cd_delimited_first_rows(const cd_delimited *table);
double cd_delimited_first_number(const cd_delimited *table, size_t row, size_t column);

/* What is wrong with a row's length, for a message, or NULL; g_free it. Empty cells at its end do
 * no harm. */
char *cd_delimited_width_fault(const cd_delimited *table, const cd_row *row);

#endif
