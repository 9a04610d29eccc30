#include "jobs/import/sorter.h"

#include <math.h>

#include "formats/tables/typed.h"

#define BLOCK_CELLS ((size_t)1 << 22) /* a wide table gets shorter blocks */

typedef struct {
    size_t index, count; /* in the spool; records */
} fragment;

/* How the records so far lie, in the order in which they came. */
typedef struct {
    bool unsorted;
    bool irregular, touching; /* as bins of `width` */
    double position, end;     /* of the last record */
    double length;            /* likewise */
    double start, width;      /* of the first */
} layout;

typedef struct {
    uint64_t key;
    size_t sample, chromosome;
    size_t count;
    GArray *fragments;
    layout layout;
} sequence;

struct cd_sorter {
    const cd_header *header;
    size_t block_records;
    cd_spool *spool;
    GPtrArray *sequences;
    GHashTable *by_key;
    cd_block *block;
    double positions[CD_BLOCK_RECORDS];
};

static void free_sequence(gpointer pointer) {
    g_array_unref(((sequence *)pointer)->fragments);
    g_free(pointer);
}

cd_sorter *cd_sorter_new(const cd_header *header) {
    cd_sorter *sorter = g_new(cd_sorter, 1);
    sorter->header = header;
    sorter->block_records = MIN(CD_BLOCK_RECORDS, BLOCK_CELLS / MAX(header->column_count, 1));
    sorter->spool = cd_spool_new(CD_SPOOL_MEMORY);
    sorter->sequences = g_ptr_array_new_with_free_func(free_sequence);
    sorter->by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    sorter->block = cd_block_new();
    return sorter;
}

void cd_sorter_free(cd_sorter *sorter) {
    if (!sorter) return;
    cd_spool_free(sorter->spool);
    g_hash_table_unref(sorter->by_key);
    g_ptr_array_unref(sorter->sequences);
    cd_block_free(sorter->block);
    g_free(sorter);
}

static sequence *sequence_of(cd_sorter *sorter, const cd_block *block) {
    /* GLib hashes only the low half, so the sample is spread over that as well. */
    uint64_t key = block->sample * 0x19e3779b1ULL + block->chromosome;
    sequence *found = g_hash_table_lookup(sorter->by_key, &key);
    if (found) return found;
    found = g_new(sequence, 1);
    *found = (sequence){.key = key,
                        .sample = block->sample,
                        .chromosome = block->chromosome,
                        .fragments = g_array_new(false, false, sizeof(fragment))};
    g_ptr_array_add(sorter->sequences, found);
    g_hash_table_add(sorter->by_key, found);
    return found;
}

static void follow_layout(cd_sorter *sorter, sequence *records, cd_block *block) {
    const double *positions = sorter->positions;
    if (!cd_block_positions(block, sorter->header, sorter->positions)) return;
    const double *starts = cd_block_numbers(block, cd_header_role(sorter->header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(sorter->header, CD_ROLE_END));
    layout seen = records->layout;
    for (size_t i = 0; i < block->count; i++) {
        double length = ends[i] - starts[i];
        if (records->count + i == 0) {
            seen = (layout){.start = starts[i], .width = length, .irregular = length == 0};
        } else {
            seen.unsorted |= positions[i] < seen.position;
            seen.touching |= starts[i] == seen.end;
            seen.irregular = seen.irregular || seen.length != seen.width || length == 0 ||
                             length > seen.width || starts[i] < seen.end ||
                             (starts[i] > seen.end && fmod(starts[i], seen.width) != 0);
        }
        seen.position = positions[i];
        seen.end = ends[i];
        seen.length = length;
    }
    records->layout = seen;
}

static bool add_fragment(cd_sorter *sorter, sequence *records, cd_block *block) {
    follow_layout(sorter, records, block);
    fragment added = {cd_spool_count(sorter->spool), block->count};
    g_array_append_val(records->fragments, added);
    records->count += block->count;
    return cd_spool_put(sorter->spool, block);
}

bool cd_sorter_put(cd_sorter *sorter, cd_block *block) {
    return add_fragment(sorter, sequence_of(sorter, block), block);
}

static bool fetch(cd_sorter *sorter, const sequence *records, size_t index) {
    const fragment *wanted = &g_array_index(records->fragments, fragment, index);
    if (!cd_spool_get(sorter->spool, wanted->index, sorter->block)) return false;
    cd_typed_mend(sorter->block, sorter->header);
    sorter->block->chromosome = records->chromosome;
    return true;
}

static cd_table *fetch_all(cd_sorter *sorter, const sequence *records, const cd_header *columns,
                           size_t first, size_t end) {
    g_autoptr(cd_table) table = cd_table_new(columns);
    for (size_t i = first; i < end; i++) {
        if (!fetch(sorter, records, i)) return NULL;
        cd_table_append(table, sorter->block);
    }
    return g_steal_pointer(&table);
}

typedef struct {
    double position;
    size_t row;
} placed;

/* Fills the sorter's block with rows of a table: those in `order`, or with NULL the first. */
static void gather(cd_sorter *sorter, cd_table *table, const placed *order, size_t count) {
    cd_block *block = sorter->block;
    cd_block_reset(block, table->sequences->sample, table->sequences->chromosome, count);
    for (size_t column = 0; column < table->header->column_count; column++) {
        if (table->header->columns[column].type == CD_TEXT) {
            const char *texts[CD_BLOCK_RECORDS], *const *all = cd_table_texts(table, column);
            for (size_t i = 0; i < count; i++) texts[i] = all[order ? order[i].row : i];
            cd_block_put_texts(block, column, texts);
        } else {
            const double *all = cd_table_numbers(table, column);
            double *numbers = cd_block_put_numbers(block, column);
            for (size_t i = 0; i < count; i++) numbers[i] = all[order ? order[i].row : i];
        }
    }
}

static int compare_placed(const void *first, const void *second) {
    const placed *a = first, *b = second;
    if (a->position != b->position) return a->position < b->position ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static bool sort_sequence(cd_sorter *sorter, sequence *records, const cd_header *columns) {
    g_autoptr(cd_table) table = fetch_all(sorter, records, columns, 0, records->fragments->len);
    if (!table) return false;
    g_autofree double *positions = cd_table_positions(table);
    g_autofree placed *order = g_new(placed, table->count);
    for (size_t i = 0; i < table->count; i++) order[i] = (placed){positions[i], i};
    qsort(order, table->count, sizeof *order, compare_placed);

    g_array_set_size(records->fragments, 0);
    records->count = 0;
    while (records->count < table->count) {
        size_t count = MIN(sorter->block_records, table->count - records->count);
        gather(sorter, table, order + records->count, count);
        if (!add_fragment(sorter, records, sorter->block)) return false;
    }
    return true;
}

static int compare_sequences(const void *first, const void *second) {
    const sequence *a = *(sequence *const *)first, *b = *(sequence *const *)second;
    if (a->sample != b->sample) return a->sample < b->sample ? -1 : 1;
    return (a->chromosome > b->chromosome) - (a->chromosome < b->chromosome);
}

/* A table copies its header, which must not bring 100,000 chromosomes along each time. */
static cd_header *only_columns(const cd_header *header) {
    cd_header *columns = cd_header_new(header->kind);
    for (size_t i = 0; i < header->column_count; i++)
        cd_header_put(columns, header->columns[i].name, header->columns[i].type,
                      header->columns[i].role);
    return columns;
}

bool cd_sorter_sort(cd_sorter *sorter, const size_t *renumbered) {
    g_autoptr(cd_header) columns = only_columns(sorter->header);
    for (size_t i = 0; i < sorter->sequences->len; i++) {
        sequence *records = sorter->sequences->pdata[i];
        records->chromosome = renumbered[records->chromosome];
        if (records->layout.unsorted && !sort_sequence(sorter, records, columns)) return false;
    }
    g_ptr_array_sort(sorter->sequences, compare_sequences);
    return true;
}

int64_t cd_sorter_bin_width(const cd_sorter *sorter) {
    sequence *const *all = (sequence *const *)sorter->sequences->pdata;
    double width = 0;
    bool touching = false; /* peaks of one width are no bins */
    for (size_t i = 0; i < sorter->sequences->len; i++) {
        width = MAX(width, all[i]->layout.width);
        touching |= all[i]->layout.touching;
    }
    for (size_t i = 0; i < sorter->sequences->len; i++) {
        const layout *seen = &all[i]->layout;
        if (seen->irregular || (all[i]->count > 1 && seen->width != width) ||
            fmod(seen->start, width) != 0)
            return 0;
    }
    return touching ? (int64_t)width : 0;
}

/* Neighbouring fragments that fit in one block are written as one. */
static bool write_sequence(cd_sorter *sorter, const sequence *records, const cd_header *columns,
                           cd_writer *writer) {
    const fragment *fragments = (const fragment *)records->fragments->data;
    for (size_t first = 0, end = 0; first < records->fragments->len; first = end) {
        size_t count = fragments[end++].count;
        while (end < records->fragments->len &&
               count + fragments[end].count <= sorter->block_records)
            count += fragments[end++].count;
        if (end - first == 1) {
            if (!fetch(sorter, records, first)) return false;
        } else {
            g_autoptr(cd_table) table = fetch_all(sorter, records, columns, first, end);
            if (!table) return false;
            gather(sorter, table, NULL, count);
        }
        if (!cd_writer_put(writer, sorter->block)) return false;
    }
    return true;
}

bool cd_sorter_write(cd_sorter *sorter, cd_writer *writer) {
    g_autoptr(cd_header) columns = only_columns(sorter->header);
    for (size_t i = 0; i < sorter->sequences->len; i++)
        if (!write_sequence(sorter, sorter->sequences->pdata[i], columns, writer)) return false;
    return true;
}
