#include "jobs/bin/bin_table.h"

#include <string.h>

#define CHUNK_BINS ((size_t)CD_BLOCK_RECORDS)
#define BASE 255 /* of a count's low digit, which is then never the stream's missing byte */

/* Counts of up to CHUNK_BINS neighbouring bins, in little more than a byte each. A bin's count is
 * its low digit, and BASE more for each time that it is listed among the carries. */
typedef struct {
    uint8_t *low;
    size_t size;
    GArray *carries; /* uint16_t; NULL until there is one */
} count_chunk;

static void clear_chunk(void *data) {
    g_free(((count_chunk *)data)->low);
    g_clear_pointer(&((count_chunk *)data)->carries, g_array_unref);
}

/* The table has a GArray of chunks for each chromosome. */
GPtrArray *cd_bin_table_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
}

static count_chunk *chunk_at(GPtrArray *table, size_t chromosome, size_t number) {
    while (chromosome >= table->len) {
        GArray *chunks = g_array_new(false, true, sizeof(count_chunk));
        g_array_set_clear_func(chunks, clear_chunk);
        g_ptr_array_add(table, chunks);
    }
    GArray *chunks = table->pdata[chromosome];
    if (number >= chunks->len) g_array_set_size(chunks, (guint)number + 1);
    return &g_array_index(chunks, count_chunk, number);
}

void cd_bin_table_add(GPtrArray *table, size_t chromosome, int64_t bin) {
    uint16_t offset = (size_t)bin % CHUNK_BINS;
    count_chunk *counts = chunk_at(table, chromosome, (size_t)bin / CHUNK_BINS);
    if (offset >= counts->size) {
        /* A draft genome has many contigs of a few bins, so a first chunk grows only as needed. */
        size_t size = MIN(2 * (size_t)bin + 16, CHUNK_BINS);
        counts->low = g_realloc(counts->low, size);
        memset(counts->low + counts->size, 0, size - counts->size);
        counts->size = size;
    }
    if (++counts->low[offset] < BASE) return;
    counts->low[offset] = 0;
    if (!counts->carries) counts->carries = g_array_new(false, false, sizeof offset);
    g_array_append_val(counts->carries, offset);
}

static void fill_block(cd_block *block, const count_chunk *counts) {
    cd_block_reset(block, 0, 0, counts->size);
    cd_block_borrow(block, 0, &(cd_packed){CD_PACK_UINT8, counts->size, counts->size, counts->low});
    for (guint i = 0; counts->carries && i < counts->carries->len; i++)
        cd_block_edit_numbers(block, 0)[g_array_index(counts->carries, uint16_t, i)] += BASE;
}

bool cd_bin_table_hold(GPtrArray *table, cd_source *held, cd_bin_index *index) {
    g_autoptr(cd_block) block = cd_block_new();
    for (guint chromosome = 0; chromosome < table->len; chromosome++) {
        GArray *chunks = table->pdata[chromosome];
        for (size_t number = 0; number < chunks->len; number++) {
            const count_chunk *counts = &g_array_index(chunks, count_chunk, number);
            if (counts->size == 0) continue;
            int64_t first = (int64_t)(number * CHUNK_BINS);
            fill_block(block, counts);
            if (!cd_bin_index_hold(index, chromosome, first, first + (int64_t)counts->size, block,
                                   held))
                return false;
        }
        g_array_set_size(chunks, 0);
    }
    return true;
}

static void clear_part(void *data) {
    cd_waiting_part *part = data;
    cd_bin_library_clear(&part->library);
    g_array_unref(part->reads);
    g_array_unref(part->blocks);
}

GArray *cd_waiting_parts_new(size_t count) {
    GArray *parts = g_array_new(false, false, sizeof(cd_waiting_part));
    g_array_set_clear_func(parts, clear_part);
    while (parts->len < count) {
        cd_waiting_part part = {cd_bin_library_start(true), 0,
                                g_array_new(false, false, sizeof(cd_waiting_read)),
                                g_array_new(false, false, sizeof(size_t))};
        g_array_append_val(parts, part);
    }
    return parts;
}

bool cd_waiting_part_put_away(cd_waiting_part *part, cd_source *waiting) {
    g_autoptr(cd_block) block = cd_block_new();
    const cd_waiting_read *reads = (const void *)part->reads->data;
    size_t done = 0;
    for (; part->reads->len - done >= CD_BLOCK_RECORDS; done += CD_BLOCK_RECORDS) {
        cd_block_reset(block, 0, 0, CD_BLOCK_RECORDS);
        double *chromosomes = cd_block_put_numbers(block, 0),
               *bins = cd_block_put_numbers(block, 1);
        for (size_t i = 0; i < CD_BLOCK_RECORDS; i++) {
            chromosomes[i] = (double)reads[done + i].chromosome;
            bins[i] = (double)reads[done + i].bin;
        }
        g_array_append_val(part->blocks, waiting->block_count);
        if (!cd_source_append(waiting, block)) return false;
    }
    g_array_remove_range(part->reads, 0, (guint)done);
    return true;
}

void cd_waiting_part_count(const cd_waiting_part *part, const cd_source *waiting,
                           GPtrArray *table) {
    g_autoptr(cd_block) block = cd_block_new();
    for (guint k = 0; k < part->blocks->len; k++) {
        cd_source_block(waiting, g_array_index(part->blocks, size_t, k), block);
        const double *chromosomes = cd_block_numbers(block, 0), *bins = cd_block_numbers(block, 1);
        for (size_t i = 0; i < block->count; i++)
            cd_bin_table_add(table, (size_t)chromosomes[i], (int64_t)bins[i]);
    }
    const cd_waiting_read *reads = (const void *)part->reads->data;
    for (guint i = 0; i < part->reads->len; i++)
        cd_bin_table_add(table, reads[i].chromosome, reads[i].bin);
}
