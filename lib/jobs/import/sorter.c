#include "jobs/import/sorter.h"

#include <math.h>

#include "formats/tables/typed.h"

#define BLOCK_CELLS ((size_t)1 << 22) /* a wide table gets shorter blocks */

typedef struct {
    size_t index, count; /* among the held blocks; records */
} held_fragment;

/* How the records so far lie, in the order in which they came. */
typedef struct {
    bool unsorted;
    bool irregular, touching; /* as bins of `width` */
    double position, end;     /* of the last record */
    double length;            /* likewise */
    double start, width;      /* of the first */
} record_spacing;

typedef struct {
    uint64_t key;
    size_t sample, chromosome;
    size_t count;
    GArray *fragments;
    record_spacing spacing;
} arriving_sequence;

struct cd_sorter {
    const cd_header *header;
    size_t block_records;
    cd_source *held;    /* the fragments of all sequences, in order of arrival */
    cd_header *columns; /* once sorted: the header without its samples and chromosomes */
    GPtrArray *sequences;
    GHashTable *by_key;
    cd_block *block;
    double positions[CD_BLOCK_RECORDS];
};

static void free_sequence(gpointer pointer) {
    g_array_unref(((arriving_sequence *)pointer)->fragments);
    g_free(pointer);
}

cd_sorter *cd_sorter_new(const cd_header *header) {
    cd_sorter *sorter = g_new0(cd_sorter, 1);
    sorter->header = header;
    sorter->block_records = MIN(CD_BLOCK_RECORDS, BLOCK_CELLS / MAX(header->column_count, 1));
    sorter->held = cd_source_new(NULL, CD_SOURCE_MEMORY);
    sorter->held->compress = true;
    sorter->sequences = g_ptr_array_new_with_free_func(free_sequence);
    sorter->by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    sorter->block = cd_block_new();
    return sorter;
}

void cd_sorter_free(cd_sorter *sorter) {
    if (!sorter) return;
    cd_source_free(sorter->held);
    cd_header_free(sorter->columns);
    g_hash_table_unref(sorter->by_key);
    g_ptr_array_unref(sorter->sequences);
    cd_block_free(sorter->block);
    g_free(sorter);
}

static arriving_sequence *sequence_of(cd_sorter *sorter, const cd_block *block) {
    /* GLib hashes only the low half, so the sample is spread over that as well. */
    uint64_t key = block->sample * 0x19e3779b1ULL + block->chromosome;
    arriving_sequence *found = g_hash_table_lookup(sorter->by_key, &key);
    if (found) return found;
    found = g_new(arriving_sequence, 1);
    *found = (arriving_sequence){.key = key,
                                 .sample = block->sample,
                                 .chromosome = block->chromosome,
                                 .fragments = g_array_new(false, false, sizeof(held_fragment))};
    g_ptr_array_add(sorter->sequences, found);
    g_hash_table_add(sorter->by_key, found);
    return found;
}

static void follow_spacing(cd_sorter *sorter, arriving_sequence *records, cd_block *block) {
    const double *positions = sorter->positions;
    if (!cd_block_positions(block, sorter->header, sorter->positions)) return;
    const double *starts = cd_block_numbers(block, cd_header_role(sorter->header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(sorter->header, CD_ROLE_END));
    record_spacing seen = records->spacing;
    for (size_t i = 0; i < block->count; i++) {
        double length = ends[i] - starts[i];
        if (records->count + i == 0) {
            seen = (record_spacing){.start = starts[i], .width = length, .irregular = length == 0};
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
    records->spacing = seen;
}

static bool add_fragment(cd_sorter *sorter, arriving_sequence *records, cd_block *block) {
    follow_spacing(sorter, records, block);
    held_fragment added = {sorter->held->block_count, block->count};
    g_array_append_val(records->fragments, added);
    records->count += block->count;
    return cd_source_append(sorter->held, block);
}

bool cd_sorter_put(cd_sorter *sorter, cd_block *block) {
    return add_fragment(sorter, sequence_of(sorter, block), block);
}

static void fetch(cd_sorter *sorter, const arriving_sequence *records, size_t index) {
    const held_fragment *wanted = &g_array_index(records->fragments, held_fragment, index);
    cd_source_block(sorter->held, wanted->index, sorter->block);
    cd_typed_retype(sorter->block, sorter->header);
    sorter->block->chromosome = records->chromosome;
}

static cd_source *fetch_all(cd_sorter *sorter, const arriving_sequence *records, size_t first,
                            size_t end) {
    g_autoptr(cd_source) table = cd_source_new(sorter->columns, CD_ANALYSIS_MEMORY);
    for (size_t i = first; i < end; i++) {
        fetch(sorter, records, i);
        if (!cd_source_append(table, sorter->block)) return NULL;
    }
    return g_steal_pointer(&table);
}

typedef struct {
    double position;
    size_t row;
} row_position;

/* Fills the sorter's block with rows of a table: those in `order`, or with NULL the first. */
static void gather(cd_sorter *sorter, cd_source *table, const row_position *order, size_t count) {
    cd_block *block = sorter->block;
    cd_block_reset(block, table->sequences->sample, table->sequences->chromosome, count);
    for (size_t column = 0; column < table->header->column_count; column++) {
        if (table->header->columns[column].type == CD_TEXT) {
            const char *texts[CD_BLOCK_RECORDS], *const *all = cd_source_texts(table, column);
            for (size_t i = 0; i < count; i++) texts[i] = all[order ? order[i].row : i];
            cd_block_put_texts(block, column, texts);
        } else {
            const double *all = cd_source_numbers(table, column);
            double *numbers = cd_block_put_numbers(block, column);
            for (size_t i = 0; i < count; i++) numbers[i] = all[order ? order[i].row : i];
        }
    }
}

static int compare_row_positions(const void *first, const void *second) {
    const row_position *a = first, *b = second;
    if (a->position != b->position) return a->position < b->position ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static bool sort_sequence(cd_sorter *sorter, arriving_sequence *records) {
    g_autoptr(cd_source) table = fetch_all(sorter, records, 0, records->fragments->len);
    if (!table) return false;
    g_autofree double *positions = cd_source_positions(table);
    g_autofree row_position *order = g_new(row_position, table->count);
    for (size_t i = 0; i < table->count; i++) order[i] = (row_position){positions[i], i};
    qsort(order, table->count, sizeof *order, compare_row_positions);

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
    const arriving_sequence *a = *(arriving_sequence *const *)first,
                            *b = *(arriving_sequence *const *)second;
    if (a->sample != b->sample) return a->sample < b->sample ? -1 : 1;
    return (a->chromosome > b->chromosome) - (a->chromosome < b->chromosome);
}

/* A source copies its header, which must not bring 100,000 chromosomes along each time. */
static cd_header *only_columns(const cd_header *header) {
    cd_header *columns = cd_header_new(header->kind);
    for (size_t i = 0; i < header->column_count; i++)
        cd_header_put(columns, header->columns[i].name, header->columns[i].type,
                      header->columns[i].role);
    return columns;
}

bool cd_sorter_sort(cd_sorter *sorter, const size_t *renumbered) {
    sorter->columns = only_columns(sorter->header);
    for (size_t i = 0; i < sorter->sequences->len; i++) {
        arriving_sequence *records = sorter->sequences->pdata[i];
        records->chromosome = renumbered[records->chromosome];
        if (records->spacing.unsorted && !sort_sequence(sorter, records)) return false;
    }
    g_ptr_array_sort(sorter->sequences, compare_sequences);
    return true;
}

int64_t cd_sorter_bin_width(const cd_sorter *sorter) {
    arriving_sequence *const *all = (arriving_sequence *const *)sorter->sequences->pdata;
    double width = 0;
    bool touching = false; /* peaks of one width are no bins */
    for (size_t i = 0; i < sorter->sequences->len; i++) {
        width = MAX(width, all[i]->spacing.width);
        touching |= all[i]->spacing.touching;
    }
    for (size_t i = 0; i < sorter->sequences->len; i++) {
        const record_spacing *seen = &all[i]->spacing;
        if (seen->irregular || (all[i]->count > 1 && seen->width != width) ||
            fmod(seen->start, width) != 0)
            return 0;
    }
    return touching ? (int64_t)width : 0;
}

/* Neighbouring fragments that fit in one block are written as one. */
static bool write_sequence(cd_sorter *sorter, const arriving_sequence *records, cd_writer *writer) {
    const held_fragment *fragments = (const held_fragment *)records->fragments->data;
    for (size_t first = 0, end = 0; first < records->fragments->len; first = end) {
        size_t count = fragments[end++].count;
        while (end < records->fragments->len &&
               count + fragments[end].count <= sorter->block_records)
            count += fragments[end++].count;
        if (end - first == 1) {
            fetch(sorter, records, first);
        } else {
            g_autoptr(cd_source) table = fetch_all(sorter, records, first, end);
            if (!table) return false;
            gather(sorter, table, NULL, count);
        }
        if (!cd_writer_put(writer, sorter->block)) return false;
    }
    return true;
}

bool cd_sorter_write(cd_sorter *sorter, cd_writer *writer) {
    for (size_t i = 0; i < sorter->sequences->len; i++)
        if (!write_sequence(sorter, sorter->sequences->pdata[i], writer)) return false;
    return true;
}
