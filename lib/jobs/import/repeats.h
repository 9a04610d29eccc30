/* Rows of a table that share an id. */
#ifndef CD_JOBS_REPEATS_H
#define CD_JOBS_REPEATS_H

#include "stream/table.h"

#define CD_REPEAT_RULES "error|first|last|drop"
typedef enum {
    CD_REPEAT_ERROR,
    CD_REPEAT_FIRST,
    CD_REPEAT_LAST,
    CD_REPEAT_DROP,
    CD_REPEAT_ALL
} cd_repeat_rule;

/* A flag for each row that `rule` leaves out; g_free it. Ids repeat only within a sample, when
 * `sample_column` is not CD_NONE, and missing ids never do. */
bool *cd_repeats_find(cd_table *table, size_t id_column, size_t sample_column, cd_repeat_rule rule,
                      const char *source);

#endif
