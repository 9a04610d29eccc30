#include "stream/spool.h"

#include "base/error.h"
#include "base/store.h"
#include "stream/codec.h"

#define PLAIN_BYTES ((size_t)4 << 20) /* small inputs are not worth compressing */

struct cd_spool {
    cd_store *store;
    cd_codec *codec;
    size_t size;
};

cd_spool *cd_spool_new(size_t memory) {
    cd_spool *spool = g_new(cd_spool, 1);
    *spool = (cd_spool){cd_store_new(memory), cd_codec_new(), 0};
    return spool;
}

void cd_spool_free(cd_spool *spool) {
    if (!spool) return;
    cd_store_free(spool->store);
    cd_codec_free(spool->codec);
    g_free(spool);
}

bool cd_spool_put(cd_spool *spool, cd_block *block) {
    size_t count, size;
    const cd_piece *pieces =
        cd_codec_encode(spool->codec, block, spool->size > PLAIN_BYTES, &count, &size);
    char *bytes = cd_store_room(size), *at = bytes;
    for (size_t i = 0; i < count; i++) at = mempcpy(at, pieces[i].bytes, pieces[i].size);
    spool->size += size;
    return cd_store_add(spool->store, bytes, size);
}

size_t cd_spool_count(const cd_spool *spool) { return cd_store_count(spool->store); }

bool cd_spool_get(cd_spool *spool, size_t index, cd_block *block) {
    size_t size = cd_store_size(spool->store, index);
    const void *bytes = cd_store_peek(spool->store, index);
    if (!bytes) {
        void *room = cd_block_storage(block, size);
        if (!cd_store_read(spool->store, index, room)) return false;
        bytes = room;
    }
    return cd_codec_decode(spool->codec, bytes, size, block) ||
           cd_fail("a temporary file is damaged");
}
