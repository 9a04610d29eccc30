/* A page of the engine's data: some thousands of records by column, packed in one piece of memory.
 *
 * Discrete data repeat, so a page may also hold its distinct rows as a page of their own, with a
 * code for each record. A pass then evaluates each distinct row once, whatever the plugin. */
#ifndef CD_HMM_PAGE_H
#define CD_HMM_PAGE_H

#include <stdint.h>

#include "stream/packing.h"

#define CD_PAGE_RECORDS 8192

/* The columns of a page. The gap is the distance from the record before, and is missing where a
 * sequence starts. */
enum { CD_PAGE_GAP, CD_PAGE_CODE, CD_PAGE_SAMPLE, CD_PAGE_FIRST_INPUT };

typedef struct {
    uint32_t count;    /* records, with the padding */
    uint32_t distinct; /* offset of the page of distinct rows; 0 when there is none */
    struct {
        const void *lent; /* the column's bytes, if they lie outside the page */
        uint32_t offset;
        uint16_t packing, has_missing;
    } columns[];
} cd_page;

/* Packs `values`, which are [column][CD_PAGE_RECORDS], with `count` a multiple of 8. The code
 * column is scratch. The result is for cd_store_add(). */
cd_page *cd_page_new(double *values, size_t columns, size_t count, bool seek_repeats, size_t *size);

/* A full page with the engine's own columns from `values`, to which the inputs must then be lent.
 */
cd_page *cd_page_new_empty(double *values, size_t columns, size_t *size);
void cd_page_lend(cd_page *page, size_t column, const cd_packed *packed, bool has_missing);

static inline cd_packed cd_page_column(const cd_page *page, size_t column) {
    return (cd_packed){.packing = (cd_packing)page->columns[column].packing,
                       .count = page->count,
                       .bytes = page->columns[column].lent
                                    ? page->columns[column].lent
                                    : (const char *)page + page->columns[column].offset};
}

static inline const cd_page *cd_page_distinct(const cd_page *page) {
    return page->distinct ? (const cd_page *)((const char *)page + page->distinct) : NULL;
}

static inline void cd_page_read(const cd_page *page, size_t column, size_t first, size_t count,
                                double *values) {
    cd_packed packed = cd_page_column(page, column);
    CD_SIMD_PICK(cd_packing_unpack)(&packed, first, count, values);
}

/* The least multiple of `unit` that holds `count`. */
static inline size_t cd_round_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit * unit;
}

#endif
