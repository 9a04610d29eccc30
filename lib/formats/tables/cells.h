/* The cells of a delimited line, and what they hold. Nothing here calls cd_fail().
 *
 * Every format is split by these rules:
 * - Spaces and tabs around a cell's text are dropped, inside quotes as well as outside.
 * - The separator ' ' stands for runs of spaces.
 * - A cell that starts with a quote ends at the next quote that is not doubled, and may hold
 *   separators (RFC 4180). Anywhere else a quote is text, as in 5". */
#ifndef CD_FORMATS_CELLS_H
#define CD_FORMATS_CELLS_H

#include <glib.h>
#include <stdbool.h>

typedef struct {
    size_t count;
    char **cells; /* NUL-terminated; they may be changed in place, and last until the next row */
    size_t *lengths;
} cd_row;

size_t cd_row_width(const cd_row *row); /* its cells, without the empty ones at the end */

/* Splits the first `most` cells off a line, in place, and returns their number. This is for BED,
 * GAF and other formats that define no quotes, but get some from R or a spreadsheet. So a tab
 * always ends a cell, and a cell with malformed quotes is text, less a pair around all of it. */
size_t cd_split_line(char *line, size_t length, char separator, size_t most, char **cells,
                     size_t *lengths);

/* A place in a run of lines, each of which ends in '\n'. */
typedef struct {
    const char *at, *end;
    size_t line; /* the number of the last line passed */
} cd_cursor;

/* Passes a row of a TSV or CSV table, which goes on over the line breaks in quoted cells. False
 * when the run ends inside quotes. */
bool cd_cursor_pass_row(cd_cursor *cursor, char separator);

typedef enum {
    CD_SPLIT_ROW,
    CD_SPLIT_BLANK,   /* every cell is empty */
    CD_SPLIT_COMMENT, /* also a genome browser's lines */
    /* Faults, after which the cursor has passed at least the row's first line: */
    CD_SPLIT_OPEN_QUOTE, /* the run ends inside quotes */
    CD_SPLIT_STRAY_QUOTE,
    CD_SPLIT_TOO_WIDE
} cd_split;

typedef struct cd_splitter cd_splitter;

cd_splitter *cd_splitter_new(char separator);
void cd_splitter_free(cd_splitter *splitter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_splitter, cd_splitter_free)

/* Splits the table's row at the cursor, which is not at its end. The cells are copies. */
cd_split cd_splitter_next(cd_splitter *splitter, cd_cursor *cursor, cd_row *row);
const char *cd_split_fault(cd_split split); /* for a message */

typedef enum {
    CD_DECIMAL_UNKNOWN, /* either mark, but not 1.234 or 1,234, where it may group thousands */
    CD_DECIMAL_POINT,
    CD_DECIMAL_COMMA
} cd_decimal;

/* Whether a cell of text is empty, NA, NaN, #N/A or the like; but "nan" is a fly's gene. */
bool cd_cell_is_missing(const char *cell);

/* Reads a number, Inf, TRUE or FALSE, and NaN for a missing cell. False for any other text. */
bool cd_cell_number(const char *cell, size_t length, cd_decimal decimal, double *value);

/* Whether a cell could be a number with marks between its thousands, as 1,234.5 or 12.000. */
bool cd_cell_is_grouped(const char *cell);

typedef enum { CD_HOLDS_UNKNOWN, CD_HOLDS_NUMBERS, CD_HOLDS_TEXT } cd_holds;

/* Unknown for a missing value. Numbers in a form that is refused count as numbers, so that their
 * column fails and is not taken for text. */
cd_holds cd_cell_holds(const char *cell);

#endif
