/* A look at the first rows of a table, to learn how it was saved. */
#ifndef CD_FORMATS_GLANCE_H
#define CD_FORMATS_GLANCE_H

#include "formats/tables/cells.h"

typedef struct {
    size_t count;
    char **cells;
    size_t filled, used; /* cells that are not empty; cells up to the last of those */
    size_t offset, line; /* bytes and lines up to the row's end */
} cd_glance_row;

typedef struct {
    char separator;
    cd_decimal decimal;
    size_t count;
    cd_glance_row *rows;
    cd_glance_row comment; /* the last '#' line above the rows, without the '#'; or no cells */
    size_t width;          /* the commonest number of cells */
    size_t used;           /* the most that a row of that width uses */
} cd_glance;

cd_glance *cd_glance_new(const char *text, size_t size); /* of whole lines */
void cd_glance_free(cd_glance *glance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_glance, cd_glance_free)

/* What most cells of a column hold, from row `first` on; unknown when all are missing. */
cd_holds cd_glance_column(const cd_glance *glance, size_t first, size_t column);

/* The row with the columns' titles, and the index of the row after it. NULL when the table starts
 * with data; that row's index is then in `first`. */
const cd_glance_row *cd_glance_header(const cd_glance *glance, size_t *first);

#endif
