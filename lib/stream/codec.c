#include "stream/codec.h"

#include <zstd.h>

#include "base/limits.h"

#define ZSTD_LEVEL 1 /* higher levels cost far more time than they save space */
#define SMALLEST_COMPRESSED 96
#define BLOCKS_TO_REST 31 /* before a column that did not shrink is tried again */

typedef struct {
    uint32_t sample, chromosome, count, columns;
} block_head;

typedef struct {
    uint32_t packing;
    uint32_t size;   /* unpacked from zstd */
    uint32_t stored; /* equal to size when stored plain */
} column_head;

struct cd_codec {
    ZSTD_CCtx *compressor;
    GArray *columns, *pieces, *rest;
    GByteArray *heads, *compressed;
};

cd_codec *cd_codec_new(void) {
    cd_codec *codec = g_new(cd_codec, 1);
    *codec = (cd_codec){.compressor = ZSTD_createCCtx(),
                        .columns = g_array_new(false, false, sizeof(cd_piece)),
                        .pieces = g_array_new(false, false, sizeof(cd_piece)),
                        .rest = g_array_new(false, true, sizeof(uint8_t)),
                        .heads = g_byte_array_new(),
                        .compressed = g_byte_array_new()};
    return codec;
}

void cd_codec_free(cd_codec *codec) {
    if (!codec) return;
    ZSTD_freeCCtx(codec->compressor);
    g_array_unref(codec->columns);
    g_array_unref(codec->pieces);
    g_array_unref(codec->rest);
    g_byte_array_unref(codec->heads);
    g_byte_array_unref(codec->compressed);
    g_free(codec);
}

static size_t add_piece(cd_codec *codec, cd_piece piece) {
    static const uint64_t zero;
    cd_piece both[] = {piece, {&zero, cd_codec_padded(piece.size) - piece.size}};
    g_array_append_vals(codec->pieces, both, both[1].size ? 2 : 1);
    return cd_codec_padded(piece.size);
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

const cd_piece *cd_codec_encode(cd_codec *codec, cd_block *block, bool compress, size_t *count,
                                size_t *size) {
    size_t columns = block->column_count;
    g_array_set_size(codec->columns, (guint)columns);
    cd_piece *stored = (cd_piece *)codec->columns->data;
    for (size_t i = 0; i < columns; i++) {
        const cd_packed *packed = cd_block_packed(block, i);
        stored[i] = (cd_piece){packed->bytes, packed->size};
    }
    if (compress) cd_codec_compress(codec, stored, columns);
    g_array_set_size(codec->pieces, 0);
    g_byte_array_set_size(codec->heads,
                          (guint)(sizeof(block_head) + columns * sizeof(column_head)));

    block_head *head = (block_head *)codec->heads->data;
    *head = (block_head){(uint32_t)block->sample, (uint32_t)block->chromosome,
                         (uint32_t)block->count, (uint32_t)columns};
    column_head *heads = (column_head *)(head + 1);
    *size = add_piece(codec, (cd_piece){head, codec->heads->len});
    for (size_t i = 0; i < columns; i++) {
        const cd_packed *packed = cd_block_packed(block, i);
        heads[i] = (column_head){packed->packing, (uint32_t)packed->size, (uint32_t)stored[i].size};
        *size += add_piece(codec, stored[i]);
    }
    *count = codec->pieces->len;
    return (const cd_piece *)codec->pieces->data;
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

static size_t count_strings(const uint8_t *bytes, size_t size) {
    uint32_t count = 0;
#pragma omp simd reduction(+ : count)
    for (size_t i = 0; i < size; i++) count += bytes[i] == 0;
    return size && bytes[size - 1] == 0 ? count : 0;
}

static bool is_well_formed(const cd_packed *packed) {
    const uint8_t *bytes = packed->bytes;
    if (packed->packing <= CD_PACK_DOUBLE) return true;
    if (packed->packing == CD_PACK_STRINGS)
        return count_strings(bytes, packed->size) == packed->count;
    uint8_t highest = 0;
#pragma omp simd reduction(max : highest)
    for (size_t i = 0; i < packed->count; i++) highest = MAX(highest, bytes[i]);
    size_t levels = count_strings(bytes + packed->count, packed->size - packed->count);
    return highest < levels && levels <= UINT8_MAX + 1;
}

static bool decode_column(const column_head *head, const void *stored, cd_block *block,
                          size_t column) {
    if (head->packing >= CD_PACKINGS || head->stored > head->size) return false;
    cd_packed packed = {(cd_packing)head->packing, block->count, head->size, stored};
    if (packed.packing <= CD_PACK_DOUBLE
            ? packed.size != cd_packing_size(packed.packing, packed.count)
            : packed.size < packed.count)
        return false;
    return cd_codec_expand(&packed, head->stored, block, column) &&
           is_well_formed(cd_block_packed(block, column));
}

bool cd_codec_decode(const void *bytes, size_t size, cd_block *block) {
    const block_head *head = bytes;
    if (size < sizeof *head || head->count > CD_BLOCK_RECORDS || head->columns > CD_MAX_COLUMNS)
        return false;
    const column_head *heads = (const column_head *)(head + 1);
    size_t at = cd_codec_padded(sizeof *head + head->columns * sizeof *heads), plain_size = 0;
    if (at > size) return false;
    cd_block_reset(block, head->sample, head->chromosome, head->count);
    for (size_t i = 0; i < head->columns; i++) {
        plain_size += heads[i].size;
        if (cd_codec_padded(heads[i].stored) > size - at || plain_size > CD_MAX_BLOCK ||
            !decode_column(&heads[i], (const char *)bytes + at, block, i))
            return false;
        at += cd_codec_padded(heads[i].stored);
    }
    return at == size;
}
