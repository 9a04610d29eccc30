/* Which columns of numbers hold amounts. The others place, name or classify their records, so their
 * mean says nothing: state 7.15 is no state. */
#ifndef CD_FORMATS_AMOUNTS_H
#define CD_FORMATS_AMOUNTS_H

#include "stream/columns.h"

bool cd_column_is_amount(const cd_header *header, size_t column);

/* As cd_columns_choose_numbers(), for columns that are to be averaged. Globs pass over those that
 * hold no amounts, and to name one is an error, which ends with `advice`. */
cd_columns *cd_amounts_choose(const cd_header *header, const char *list, const char *advice);

#endif
