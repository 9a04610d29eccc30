/* The groups of records that enrich tests and describe parts: states, or the values of any other
 * column. */
#ifndef CD_JOBS_GROUPS_H
#define CD_JOBS_GROUPS_H

#include "stream/block.h"
#include "stream/results.h"

#define CD_GROUP_MISSING UINT16_MAX       /* the record has no value, and counts nowhere */
#define CD_GROUP_OUTSIDE (UINT16_MAX - 1) /* it counts only as background */

typedef struct cd_groups cd_groups;

/* A NULL `by` means the state. With `significant`, records outside significant domains are
 * background. So are the genes that have no value because no region lies on them. Borrows the
 * header. */
cd_groups *cd_groups_new(const cd_header *header, const char *by, bool significant);
void cd_groups_free(cd_groups *groups);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_groups, cd_groups_free)

/* Sets each record's group. Groups are numbered as they turn up, up to CD_MAX_STATES of them. */
bool cd_groups_of_block(cd_groups *groups, cd_block *block, uint16_t *codes);

/* The groups in the order for printing, and then CD_GROUP_MISSING; g_free it. */
uint16_t *cd_groups_sorted(const cd_groups *groups);

const char *cd_groups_name(const cd_groups *groups, size_t group);

/* Adds two cells: the group's title, and its label if it is a state. */
void cd_groups_print(const cd_groups *groups, cd_results *results, size_t sample, size_t group);

/* `name`, or SAMPLE:name when the stream has several samples; g_free it. */
char *cd_groups_title(const cd_header *header, size_t sample, const char *name);

#endif
