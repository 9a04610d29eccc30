#include "jobs/bin/bin_tally.h"

#include <string.h>

#define PAGE_BINS ((size_t)CD_BLOCK_RECORDS)
#define BASE 255 /* of a count's low digit, which is then never the stream's missing byte */

/* A bin's count is low + BASE * carries. Few pages ever need their carries. */
typedef struct {
    uint8_t *low;
    uint64_t *carries;
    size_t size;
} page;

struct cd_bin_tally {
    GPtrArray *chromosomes; /* a GArray of pages for each */
};

static void clear_page(void *data) {
    g_free(((page *)data)->low);
    g_free(((page *)data)->carries);
}

cd_bin_tally *cd_bin_tally_new(void) {
    cd_bin_tally *tally = g_new(cd_bin_tally, 1);
    tally->chromosomes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    return tally;
}

void cd_bin_tally_free(cd_bin_tally *tally) {
    if (!tally) return;
    g_ptr_array_unref(tally->chromosomes);
    g_free(tally);
}

static page *page_at(cd_bin_tally *tally, size_t chromosome, size_t number) {
    while (chromosome >= tally->chromosomes->len) {
        GArray *pages = g_array_new(false, true, sizeof(page));
        g_array_set_clear_func(pages, clear_page);
        g_ptr_array_add(tally->chromosomes, pages);
    }
    GArray *pages = tally->chromosomes->pdata[chromosome];
    if (number >= pages->len) g_array_set_size(pages, (guint)number + 1);
    return &g_array_index(pages, page, number);
}

static void *grown(void *bytes, size_t size, size_t new_size) {
    char *larger = g_realloc(bytes, new_size);
    memset(larger + size, 0, new_size - size);
    return larger;
}

static void grow_page(page *counts, size_t size) {
    counts->low = grown(counts->low, counts->size, size);
    if (counts->carries)
        counts->carries =
            grown(counts->carries, counts->size * sizeof(uint64_t), size * sizeof(uint64_t));
    counts->size = size;
}

void cd_bin_tally_add(cd_bin_tally *tally, size_t chromosome, int64_t bin) {
    size_t offset = (size_t)bin % PAGE_BINS;
    page *counts = page_at(tally, chromosome, (size_t)bin / PAGE_BINS);
    /* A draft genome has many contigs of a few bins, so a first page grows only as needed. */
    if (offset >= counts->size) grow_page(counts, MIN(2 * (size_t)bin + 16, PAGE_BINS));
    if (++counts->low[offset] < BASE) return;
    if (!counts->carries) counts->carries = g_new0(uint64_t, counts->size);
    counts->low[offset] = 0;
    counts->carries[offset]++;
}

static void fill_block(cd_block *block, const page *counts) {
    cd_block_reset(block, 0, 0, counts->size);
    if (!counts->carries) {
        cd_block_borrow(block, 0,
                        &(cd_packed){CD_PACK_UINT8, counts->size, counts->size, counts->low});
        return;
    }
    double *values = cd_block_put_numbers(block, 0);
    for (size_t i = 0; i < counts->size; i++)
        values[i] = (double)(counts->low[i] + BASE * counts->carries[i]);
}

bool cd_bin_tally_spool(cd_bin_tally *tally, cd_spool *spool, cd_bin_index *index) {
    g_autoptr(cd_block) block = cd_block_new();
    for (guint chromosome = 0; chromosome < tally->chromosomes->len; chromosome++) {
        GArray *pages = tally->chromosomes->pdata[chromosome];
        if (pages->len == 0) continue;
        GArray *sections = g_array_new(false, false, sizeof(cd_signal_section));
        cd_bin_index_set(index, chromosome, sections);
        for (size_t number = 0; number < pages->len; number++) {
            const page *counts = &g_array_index(pages, page, number);
            if (counts->size == 0) continue;
            int64_t first = (int64_t)(number * PAGE_BINS);
            cd_signal_section section = {first, first + (int64_t)counts->size,
                                         cd_spool_count(spool), 0};
            g_array_append_val(sections, section);
            fill_block(block, counts);
            if (!cd_spool_put(spool, block)) return false;
        }
        g_array_set_size(pages, 0);
    }
    return true;
}
