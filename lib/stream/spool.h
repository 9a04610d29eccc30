/* Former names of what stream/source.h does. New code uses that. */
#ifndef CD_STREAM_SPOOL_H
#define CD_STREAM_SPOOL_H

#include "stream/source.h"

#define CD_SPOOL_MEMORY CD_SOURCE_MEMORY

typedef cd_source cd_spool;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_spool, cd_source_free)

static inline cd_spool *cd_spool_new(size_t memory) {
    cd_source *source = cd_source_new(NULL, memory);
    source->compress = true;
    return source;
}

static inline size_t cd_spool_count(const cd_spool *spool) { return spool->block_count; }

#define cd_spool_free cd_source_free
#define cd_spool_put cd_source_append
#define cd_spool_get cd_source_block

#endif
