/* Holds blocks for a filter that needs more than one pass: compactly in memory up to a budget, and
 * in a nameless temporary file beyond it. */
#ifndef CD_STREAM_SPOOL_H
#define CD_STREAM_SPOOL_H

#include "stream/reader.h"

#define CD_SPOOL_MEMORY ((size_t)256 << 20) /* for filters that have no --memory */

typedef struct cd_spool cd_spool;

cd_spool *cd_spool_new(size_t memory);
void cd_spool_free(cd_spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_spool, cd_spool_free)

bool cd_spool_put(cd_spool *spool, cd_block *block);
size_t cd_spool_count(const cd_spool *spool); /* blocks */

/* The block may point into the spool, and is good for as long as that lives. */
bool cd_spool_get(cd_spool *spool, size_t index, cd_block *block);

#endif
