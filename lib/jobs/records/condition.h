/* The conditions of select --where; chromdom-select(1) has their grammar. */
#ifndef CD_JOBS_CONDITION_H
#define CD_JOBS_CONDITION_H

#include "stream/block.h"

/* A comparison with a missing value is unknown. In this order "and" is the minimum, "or" the
 * maximum and "not" the mirror image: Kleene's logic, as in R and SQL. */
enum { CD_FALSE, CD_UNKNOWN, CD_TRUE };

typedef struct cd_condition cd_condition;

/* True where all of `texts`, which may be NULL, are. NULL after cd_fail(). */
cd_condition *cd_condition_parse(const GPtrArray *texts, const cd_header *header);
void cd_condition_free(cd_condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_condition, cd_condition_free)

void cd_condition_test(const cd_condition *condition, const cd_header *header, cd_block *block,
                       uint8_t *truths);

/* Whether the sample's name and design alone keep the condition from being true. */
bool cd_condition_excludes(const cd_condition *condition, const cd_header *header, size_t sample);

#endif
