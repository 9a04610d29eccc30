/* Deals a sample's records out again over its positions, for null checks. */
#ifndef CD_JOBS_SHUFFLE_H
#define CD_JOBS_SHUFFLE_H

#include "stream/block.h"

/* Whether the column says where a record lies: start, end, tss or strand. */
bool cd_column_is_place(const cd_column *column);

/* `blocks` are all the cd_blocks of one sample. Every column that is no place moves with its
 * record. */
bool cd_shuffle_blocks(const cd_header *header, GPtrArray *blocks, uint64_t seed);

#endif
