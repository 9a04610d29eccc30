/* One column at a time is unpacked, so that a whole genome stays packed in memory. */
#include "jobs/records/shuffle.h"

#include "base/error.h"
#include "base/random.h"

bool cd_column_is_place(const cd_column *column) {
    return column->role >= CD_ROLE_START && column->role <= CD_ROLE_STRAND;
}

static void shuffle_numbers(GPtrArray *blocks, size_t column, const uint32_t *order, size_t count) {
    g_autofree double *values = g_new(double, count);
    g_autoptr(cd_block) scratch = cd_block_new();
    for (size_t b = 0, done = 0; b < blocks->len; b++) {
        const cd_packed *packed = cd_block_packed(blocks->pdata[b], column);
        CD_SIMD_PICK(cd_packing_unpack)(packed, 0, packed->count, values + done);
        done += packed->count;
    }
    for (size_t b = 0; b < blocks->len; b++) {
        cd_block *block = blocks->pdata[b];
        cd_block_reset(scratch, 0, 0, block->count);
        double *dealt = cd_block_put_numbers(scratch, 0);
        for (size_t i = 0; i < block->count; i++) dealt[i] = values[*order++];
        cd_block_put_packed(block, column, cd_block_packed(scratch, 0));
    }
}

static void shuffle_texts(GPtrArray *blocks, size_t column, const uint32_t *order, size_t count) {
    g_autofree const char **values = g_new(const char *, count);
    g_autofree const char **dealt = g_new(const char *, CD_BLOCK_RECORDS);
    g_autoptr(GStringChunk) copies = g_string_chunk_new(1 << 16);
    for (size_t b = 0, done = 0; b < blocks->len; b++) {
        cd_block *block = blocks->pdata[b];
        const char *const *texts = cd_block_texts(block, column);
        for (size_t i = 0; i < block->count; i++, done++)
            values[done] = i > 0 && texts[i] == texts[i - 1]
                               ? values[done - 1]
                               : g_string_chunk_insert(copies, texts[i]);
    }
    for (size_t b = 0; b < blocks->len; b++) {
        cd_block *block = blocks->pdata[b];
        for (size_t i = 0; i < block->count; i++) dealt[i] = values[*order++];
        cd_block_put_texts(block, column, dealt);
    }
}

bool cd_shuffle_blocks(const cd_header *header, GPtrArray *blocks, uint64_t seed) {
    size_t count = 0;
    for (size_t b = 0; b < blocks->len; b++) count += ((cd_block *)blocks->pdata[b])->count;
    if (count == 0) return true;
    if (count > UINT32_MAX) return cd_fail("a sample has over 2^32 records, too many to shuffle");
    g_autofree uint32_t *order = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++) order[i] = (uint32_t)i;
    cd_random random = cd_random_stream(seed, ((cd_block *)blocks->pdata[0])->sample);
    cd_random_shuffle(&random, order, count, count);
    for (size_t column = 0; column < header->column_count; column++) {
        if (cd_column_is_place(&header->columns[column])) continue;
        if (header->columns[column].type == CD_TEXT)
            shuffle_texts(blocks, column, order, count);
        else
            shuffle_numbers(blocks, column, order, count);
    }
    return true;
}
