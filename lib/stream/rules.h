/* What the records of a stream must keep to, so that filters can rely on it. */
#ifndef CD_STREAM_RULES_H
#define CD_STREAM_RULES_H

#include "stream/block.h"

typedef struct cd_rules cd_rules;

cd_rules *cd_rules_new(const cd_header *header); /* borrows the header */
void cd_rules_free(cd_rules *rules);

/* Checks the next block against the header and the blocks before it. */
bool cd_rules_check(cd_rules *rules, cd_block *block);

#endif
