/* The rows of a sheet or a design, held as text, and what the titles of their columns mean. They
 * are held because a row's sample may depend on how the other rows differ from it. */
#ifndef CD_FORMATS_SHEET_ROWS_H
#define CD_FORMATS_SHEET_ROWS_H

#include "formats/tables/delimited.h"

typedef enum {
    /* These say what bin reads, and are no part of the design: */
    CD_SHEET_SAMPLE,
    CD_SHEET_MARK,
    CD_SHEET_PATH,
    CD_SHEET_CONTROL,
    CD_SHEET_FORMAT,
    CD_SHEET_USE, /* signal or control, as bin --list prints it */
    CD_SHEET_SPIKE_READS,
    CD_SHEET_SPIKE_FACTOR,
    CD_SHEET_SPIKE_BARE,
    /* These tell the samples apart where no column names them: */
    CD_SHEET_CELL,
    CD_SHEET_CONDITION,
    CD_SHEET_DONOR,
    CD_SHEET_BATCH,
    CD_SHEET_REPLICATE,
    CD_SHEET_ROLES
} cd_sheet_role;

typedef struct {
    char **cells;
    size_t width; /* without the empty cells at its end */
    size_t count; /* with them */
    size_t line;
    size_t sample; /* set by cd_sheet_samples() */
} cd_sheet_row;

typedef struct {
    cd_delimited *table;
    const char *name;
    GPtrArray *all;                 /* cd_sheet_row, without the title rows at the top */
    cd_sheet_row *header;           /* NULL when there is none */
    size_t columns[CD_SHEET_ROLES]; /* or CD_NONE; at first by the titles in the top row */
} cd_sheet_rows;

cd_sheet_rows *cd_sheet_rows_read(const char *path);
void cd_sheet_rows_free(cd_sheet_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_sheet_rows, cd_sheet_rows_free)

/* One or the other: takes the top row out as the header, or gives the first `count` roles to the
 * first columns. */
void cd_sheet_rows_take_header(cd_sheet_rows *rows);
void cd_sheet_rows_assume(cd_sheet_rows *rows, size_t count);

/* Puts an empty title in front of the header, since R gives its row names none. */
void cd_sheet_rows_shift_header(cd_sheet_rows *rows);

static inline cd_sheet_row *cd_sheet_row_at(const cd_sheet_rows *rows, size_t index) {
    return rows->all->pdata[index];
}

static inline bool cd_sheet_rows_have(const cd_sheet_rows *rows, cd_sheet_role role) {
    return rows->columns[role] != CD_NONE;
}

/* "" for CD_NONE, and beyond the row's end. */
static inline const char *cd_sheet_cell(const cd_sheet_row *row, size_t column) {
    return column < row->width ? row->cells[column] : "";
}

/* Whether the row's file is its mark's control, by the column called role. */
bool cd_sheet_row_is_control(const cd_sheet_rows *rows, const cd_sheet_row *row);

/* The role of the column that gives the spike-ins, or CD_SHEET_ROLES. */
cd_sheet_role cd_sheet_rows_spike_role(const cd_sheet_rows *rows);

/* Whether a title is one of "first|second", whatever its letter case and punctuation; and the
 * column with the earliest of those titles, or CD_NONE. */
bool cd_sheet_title_is(const char *title, const char *choices);
size_t cd_sheet_title_find(const cd_sheet_row *row, const char *choices);

/* cd_fail() with "FILE, line N: " in front. */
bool cd_sheet_row_fail(const cd_sheet_rows *rows, const cd_sheet_row *row, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

#endif
