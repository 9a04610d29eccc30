/* COLS: a comma list of column names and globs. */
#ifndef CD_STREAM_COLUMNS_H
#define CD_STREAM_COLUMNS_H

#include "stream/header.h"

typedef struct {
    size_t count;
    size_t index[];
} cd_columns; /* free with g_free */

/* Columns in the order named, each once; a glob gives its matches in the stream's order. NULL means
 * the signal columns. An exact name wins over a glob. An item that matches nothing is an error. */
cd_columns *cd_columns_choose(const cd_header *header, const char *list);

/* The same for arithmetic: naming a text column is an error, and globs pass over text, coordinates,
 * ids, states and, unless they match nothing else, controls and what decode and lrt add. A lone *
 * is the signal columns. */
cd_columns *cd_columns_choose_numbers(const cd_header *header, const char *list);

/* Takes a column out of the list, if it is there. */
void cd_columns_remove(cd_columns *columns, size_t column);

#endif
