/* What the filters that change numbers in place have in common. */
#ifndef CD_JOBS_TRANSFORM_H
#define CD_JOBS_TRANSFORM_H

#include "stream/columns.h"
#include "stream/source.h"

/* Below this many cells, waking the threads for a block costs more than they save. */
#define CD_THREADED_CELLS 32768

/* As cd_columns_choose_numbers(), but coordinates, ids and states are refused. */
cd_columns *cd_transform_columns(const cd_header *header, const char *list);

/* The header once the columns are changed to `type`. A model that was fitted to them goes. Unless
 * they `stay_counts` at the same depth, so do their library sizes and their ties to controls. */
cd_header *cd_transform_header(const cd_header *header, const cd_columns *columns, cd_type type,
                               bool stay_counts);

#endif
