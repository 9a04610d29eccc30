/* The cells of a TSV or CSV line, and what they hold. Nothing here calls cd_fail(). */
#ifndef CD_FORMATS_CELLS_H
#define CD_FORMATS_CELLS_H

#include <glib.h>
#include <stdbool.h>

typedef struct {
    size_t count;
    char **cells; /* NUL-terminated; they may be changed in place, and last until the next row */
    size_t *lengths;
} cd_row;

/* A place in a run of lines, each of which ends in '\n'. */
typedef struct {
    const char *at, *end;
    size_t line; /* the number of the last line passed */
} cd_cursor;

typedef enum {
    CD_SPLIT_ROW,
    CD_SPLIT_BLANK,   /* every cell is empty */
    CD_SPLIT_COMMENT, /* also a genome browser's lines */
    /* Faults, after which the cursor has passed the row's first line: */
    CD_SPLIT_OPEN_QUOTE, /* the run ends inside quotes */
    CD_SPLIT_STRAY_QUOTE,
    CD_SPLIT_TOO_WIDE
} cd_split;

typedef struct cd_splitter cd_splitter;

cd_splitter *cd_splitter_new(char separator); /* ' ' stands for runs of spaces */
void cd_splitter_free(cd_splitter *splitter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_splitter, cd_splitter_free)

/* Splits the row at the cursor, which is not at its end. Cells are trimmed copies. */
cd_split cd_splitter_next(cd_splitter *splitter, cd_cursor *cursor, cd_row *row);
const char *cd_split_fault(cd_split split); /* for a message */

typedef enum {
    CD_DECIMAL_UNKNOWN, /* either mark, but not 1.234 or 1,234, where it may group thousands */
    CD_DECIMAL_POINT,
    CD_DECIMAL_COMMA
} cd_decimal;

/* Whether a cell of text is empty, NA, NaN, #N/A or the like. */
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
