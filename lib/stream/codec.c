#include "stream/codec.h"

#include <zstd.h>

#include "base/limits.h"

#define ZSTD_LEVEL 1 /* higher levels cost far more time than they save space */
#define SMALLEST_COMPRESSED 96
#define BLOCKS_TO_REST 31 /* before a column that did not shrink is tried again */

struct cd_codec {
    ZSTD_CCtx *compressor; /* NULL until it is needed */
    GArray *rest;          /* uint8_t for each column: blocks to pass over */
    GByteArray *compressed;
};

cd_codec *cd_codec_new(void) {
    cd_codec *codec = g_new(cd_codec, 1);
    *codec = (cd_codec){NULL, g_array_new(false, true, sizeof(uint8_t)), g_byte_array_new()};
    return codec;
}

void cd_codec_free(cd_codec *codec) {
    if (!codec) return;
    ZSTD_freeCCtx(codec->compressor);
    g_array_unref(codec->rest);
    g_byte_array_unref(codec->compressed);
    g_free(codec);
}

/* Continuous measurements hardly shrink and are slow to try, so a column stays plain unless zstd
 * saves a quarter, and is then left alone for a while. */
static cd_piece shrink(cd_codec *codec, size_t column, cd_piece plain, uint8_t *room) {
    uint8_t *rest = &g_array_index(codec->rest, uint8_t, column);
    if (plain.size < SMALLEST_COMPRESSED) return plain;
    if (*rest) {
        --*rest;
        return plain;
    }
    if (!codec->compressor && !(codec->compressor = ZSTD_createCCtx())) return plain;
    size_t size =
        ZSTD_compressCCtx(codec->compressor, room, plain.size, plain.bytes, plain.size, ZSTD_LEVEL);
    if (!ZSTD_isError(size) && size <= plain.size / 4 * 3) return (cd_piece){room, size};
    *rest = BLOCKS_TO_REST;
    return plain;
}

void cd_codec_compress(cd_codec *codec, cd_piece *columns, size_t count) {
    size_t plain_size = 0;
    for (size_t i = 0; i < count; i++) plain_size += columns[i].size;
    if (plain_size > CD_MAX_BLOCK) return; /* so that a writer sees that the block is too large */
    g_byte_array_set_size(codec->compressed, (guint)plain_size);
    g_array_set_size(codec->rest, (guint)count);
    for (size_t i = 0, used = 0; i < count; i++) {
        cd_piece piece = shrink(codec, i, columns[i], codec->compressed->data + used);
        if (piece.size < columns[i].size) used += piece.size;
        columns[i] = piece;
    }
}

static void free_expander(gpointer expander) { ZSTD_freeDCtx(expander); }

bool cd_codec_expand(const cd_packed *packed, size_t stored, cd_block *block, size_t column) {
    static GPrivate expander = G_PRIVATE_INIT(free_expander); /* one for each thread */
    if (stored == packed->size) {
        cd_block_borrow(block, column, packed);
        return true;
    }
    if (ZSTD_getFrameContentSize(packed->bytes, stored) != packed->size) return false;
    if (!g_private_get(&expander)) g_private_set(&expander, ZSTD_createDCtx());
    void *room = cd_block_reserve(block, column, packed->packing, packed->size);
    return ZSTD_decompressDCtx(g_private_get(&expander), room, packed->size, packed->bytes,
                               stored) == packed->size;
}
