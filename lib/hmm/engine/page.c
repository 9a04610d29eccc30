#include "hmm/engine/page.h"

#include <glib.h>

#include "base/store.h"

#define MOST_DISTINCT (CD_PAGE_RECORDS / 3) /* with more, looking rows up saves little */
#define HASH_BITS 13
#define STAGGER                                                                       \
    576 /* bytes; columns a power of two apart would evict each other from the caches \
         */

static double *column_at(double *values, size_t column) {
    return values + column * CD_PAGE_RECORDS;
}

static void hash_rows(double *values, size_t columns, size_t count, uint64_t *hashes) {
    memset(hashes, 0, count * sizeof *hashes);
    for (size_t c = CD_PAGE_SAMPLE; c < columns; c++) {
        const double *column = column_at(values, c);
        for (size_t i = 0; i < count; i++) {
            uint64_t bits;
            memcpy(&bits, &column[i], sizeof bits);
            hashes[i] = ((hashes[i] ^ bits) >> 32 | (hashes[i] ^ bits) << 32) * 0x9e3779b97f4a7c15U;
        }
    }
}

/* Gives each record the code of its hash, and lists the first record of each; 0 if there are many.
 */
static size_t find_distinct(double *values, size_t columns, size_t count, uint16_t *codes,
                            uint16_t *firsts) {
    uint64_t hashes[CD_PAGE_RECORDS];
    uint16_t slots[1 << HASH_BITS] = {0}; /* code + 1 */
    hash_rows(values, columns, count, hashes);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        size_t slot = hashes[i] >> (64 - HASH_BITS);
        while (slots[slot] && hashes[firsts[slots[slot] - 1]] != hashes[i])
            slot = (slot + 1) % G_N_ELEMENTS(slots);
        if (!slots[slot]) {
            if (distinct >= MIN(MOST_DISTINCT, count / 3)) return 0;
            firsts[distinct++] = (uint16_t)i;
            slots[slot] = (uint16_t)distinct;
        }
        codes[i] = slots[slot] - 1;
    }
    return distinct;
}

/* Whether every record really equals the first one with its code. */
static bool codes_are_exact(double *values, size_t columns, size_t count, const uint16_t *codes,
                            const uint16_t *firsts) {
    bool differs = false;
    for (size_t c = CD_PAGE_SAMPLE; c < columns; c++) {
        const double *column = column_at(values, c);
        for (size_t i = 0; i < count; i++) {
            double first = column[firsts[codes[i]]];
            differs |= column[i] != first && (column[i] == column[i] || first == first); // NOLINT
        }
    }
    return !differs;
}

/* Packs the first `filled` of the columns. */
static void append_page(GByteArray *bytes, double *values, size_t columns, size_t filled,
                        size_t count) {
    size_t start = bytes->len;
    g_byte_array_set_size(
        bytes, (guint)(start + sizeof(cd_page) + columns * sizeof(((cd_page *)NULL)->columns[0])));
    *(cd_page *)(bytes->data + start) = (cd_page){.count = (uint32_t)count};
    for (size_t c = 0; c < filled; c++) {
        cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(column_at(values, c), count);
        size_t at = cd_round_up(bytes->len, extent.packing == CD_PACK_SERIES ? 8 : 64);
        if (extent.packing == CD_PACK_DOUBLE) at += STAGGER;
        g_byte_array_set_size(bytes, (guint)(at + cd_packing_size(extent.packing, count)));
        CD_SIMD_PICK(cd_packing_pack)
        (extent.packing, column_at(values, c), count, bytes->data + at);
        cd_page *page = (cd_page *)(bytes->data + start);
        page->columns[c].lent = NULL;
        page->columns[c].offset = (uint32_t)(at - start);
        page->columns[c].packing = (uint16_t)extent.packing;
        page->columns[c].has_missing = extent.missing;
    }
}

/* Moves the distinct rows to the front, padded to a multiple of 8, and returns how many that makes.
 */
static size_t keep_distinct(double *values, size_t columns, const uint16_t *firsts,
                            size_t distinct) {
    size_t count = cd_round_up(distinct, 8);
    for (size_t c = 0; c < columns; c++) {
        double *column = column_at(values, c);
        for (size_t i = 0; i < count; i++) column[i] = column[i < distinct ? firsts[i] : 0];
    }
    return count;
}

cd_page *cd_page_new(double *values, size_t columns, size_t count, bool seek_repeats,
                     size_t *size) {
    uint16_t codes[CD_PAGE_RECORDS], firsts[MOST_DISTINCT];
    size_t distinct = seek_repeats ? find_distinct(values, columns, count, codes, firsts) : 0;
    if (distinct && !codes_are_exact(values, columns, count, codes, firsts)) distinct = 0;
    for (size_t i = 0; i < count; i++) column_at(values, CD_PAGE_CODE)[i] = distinct ? codes[i] : 0;

    g_autoptr(GByteArray) bytes = g_byte_array_sized_new((guint)(columns * count * sizeof(double)));
    append_page(bytes, values, columns, columns, count);
    if (distinct) {
        ((cd_page *)bytes->data)->distinct = bytes->len;
        append_page(bytes, values, columns, columns,
                    keep_distinct(values, columns, firsts, distinct));
    }
    *size = bytes->len;
    return memcpy(cd_store_room(*size), bytes->data, *size);
}

cd_page *cd_page_new_empty(double *values, size_t columns, size_t *size) {
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    memset(column_at(values, CD_PAGE_CODE), 0, CD_PAGE_RECORDS * sizeof(double));
    append_page(bytes, values, columns, CD_PAGE_FIRST_INPUT, CD_PAGE_RECORDS);
    *size = bytes->len;
    return memcpy(cd_store_room(*size), bytes->data, *size);
}

void cd_page_lend(cd_page *page, size_t column, const cd_packed *packed, bool has_missing) {
    page->columns[column].lent = packed->bytes;
    page->columns[column].packing = (uint16_t)packed->packing;
    page->columns[column].has_missing = has_missing;
}
