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
    cd_source *held; /* the fragments of all sequences, in order of arrival */
    GPtrArray *sequences;
    GHashTable *by_key;
    cd_block *block;
    double positions[CD_BLOCK_RECORDS];
    /* The fragments last unpacked: */
    GPtrArray *columns; /* for each, a GArray of doubles or of pointers into `strings` */
    GStringChunk *strings;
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
    sorter->columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    sorter->strings = g_string_chunk_new(1 << 16);
    return sorter;
}

void cd_sorter_free(cd_sorter *sorter) {
    if (!sorter) return;
    cd_source_free(sorter->held);
    g_ptr_array_unref(sorter->columns);
    g_string_chunk_free(sorter->strings);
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

typedef struct {
    double position;
    size_t row;
} row_position;

static void append_texts(GArray *all, GStringChunk *strings, const char *const *texts,
                         size_t count) {
    const char *copy = NULL;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || texts[i] != texts[i - 1]) copy = g_string_chunk_insert(strings, texts[i]);
        g_array_append_val(all, copy);
    }
}

/* Unpacks the fragments from `first` up to `end` into the sorter's columns, and notes each row's
 * position in `order` unless that is NULL. */
static void unpack(cd_sorter *sorter, const arriving_sequence *records, size_t first, size_t end,
                   row_position *order) {
    cd_block *block = sorter->block;
    g_string_chunk_clear(sorter->strings);
    for (size_t index = first, row = 0; index < end; index++, row += block->count) {
        fetch(sorter, records, index);
        for (size_t column = 0; column < sorter->columns->len; column++) {
            GArray *all = g_array_set_size(sorter->columns->pdata[column], (guint)row);
            if (sorter->header->columns[column].type == CD_TEXT)
                append_texts(all, sorter->strings, cd_block_texts(block, column), block->count);
            else
                g_array_append_vals(all, cd_block_numbers(block, column), (guint)block->count);
        }
        if (!order) continue;
        cd_block_positions(block, sorter->header, sorter->positions);
        for (size_t i = 0; i < block->count; i++)
            order[row + i] = (row_position){sorter->positions[i], row + i};
    }
}

/* Fills the sorter's block with unpacked rows: those in `order`, or with NULL the first. */
static void gather(cd_sorter *sorter, const arriving_sequence *records, const row_position *order,
                   size_t count) {
    cd_block *block = sorter->block;
    cd_block_reset(block, records->sample, records->chromosome, count);
    for (size_t column = 0; column < sorter->columns->len; column++) {
        const GArray *all = sorter->columns->pdata[column];
        if (sorter->header->columns[column].type == CD_TEXT) {
            const char *texts[CD_BLOCK_RECORDS];
            for (size_t i = 0; i < count; i++)
                texts[i] = g_array_index(all, const char *, order ? order[i].row : i);
            cd_block_put_texts(block, column, texts);
        } else {
            double *numbers = cd_block_put_numbers(block, column);
            for (size_t i = 0; i < count; i++)
                numbers[i] = g_array_index(all, double, order ? order[i].row : i);
        }
    }
}

static int compare_row_positions(const void *first, const void *second) {
    const row_position *a = first, *b = second;
    if (a->position != b->position) return a->position < b->position ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static bool sort_sequence(cd_sorter *sorter, arriving_sequence *records) {
    size_t total = records->count;
    g_autofree row_position *order = g_new(row_position, total);
    unpack(sorter, records, 0, records->fragments->len, order);
    qsort(order, total, sizeof *order, compare_row_positions);

    g_array_set_size(records->fragments, 0);
    records->count = 0;
    while (records->count < total) {
        size_t count = MIN(sorter->block_records, total - records->count);
        gather(sorter, records, order + records->count, count);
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

bool cd_sorter_sort(cd_sorter *sorter, const size_t *renumbered) {
    for (size_t i = 0; i < sorter->header->column_count; i++) {
        size_t size = sorter->header->columns[i].type == CD_TEXT ? sizeof(char *) : sizeof(double);
        g_ptr_array_add(sorter->columns, g_array_new(false, false, (guint)size));
    }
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
            unpack(sorter, records, first, end, NULL);
            gather(sorter, records, NULL, count);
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
