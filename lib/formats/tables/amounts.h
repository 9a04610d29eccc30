/* Which columns of numbers hold amounts. The others place or classify their records, and the mean
 * of classes says nothing: state 7.15 is no state. */
#ifndef CD_FORMATS_AMOUNTS_H
#define CD_FORMATS_AMOUNTS_H

#include "stream/columns.h"

/* Whether a column holds the numbers of states, clusters or domains. */
bool cd_column_holds_classes(const cd_header *header, size_t column);

/* As cd_columns_choose_numbers(), for columns that are to be averaged. Globs pass over classes, and
 * to name a column of them is an error, which ends with `advice`. */
cd_columns *cd_amounts_choose(const cd_header *header, const char *list, const char *advice);

/* All columns of numbers but classes, coordinates, controls and what decode and lrt add. There may
 * be none. */
cd_columns *cd_amounts_all(const cd_header *header);

#endif
