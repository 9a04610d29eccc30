#include "stream/table.h"

#include <math.h>

typedef struct {
    cd_block *block;
    size_t first; /* record */
} kept_block;

/* A column over all records. */
typedef struct {
    void *values;          /* doubles, or pointers to texts */
    GStringChunk *strings; /* behind texts that were put */
    bool changed;
} whole;

static void free_kept(gpointer kept) {
    cd_block_free(((kept_block *)kept)->block);
    g_free(kept);
}

static void clear_whole(gpointer pointer) {
    whole *column = pointer;
    g_free(column->values);
    if (column->strings) g_string_chunk_free(column->strings);
    *column = (whole){0};
}

cd_table *cd_table_new(const cd_header *header) {
    cd_table *table = g_new0(cd_table, 1);
    table->header = cd_header_copy(header);
    table->blocks = g_ptr_array_new_with_free_func(free_kept);
    table->wholes = g_array_new(false, true, sizeof(whole));
    g_array_set_clear_func(table->wholes, clear_whole);
    return table;
}

void cd_table_free(cd_table *table) {
    if (!table) return;
    cd_header_free(table->header);
    g_free(table->sequences);
    g_ptr_array_unref(table->blocks);
    g_array_unref(table->wholes);
    g_free(table);
}

static cd_sequence *sequence_of(cd_table *table, const cd_block *block) {
    size_t count = table->sequence_count;
    cd_sequence *last = count ? &table->sequences[count - 1] : NULL;
    if (last && last->sample == block->sample && last->chromosome == block->chromosome) return last;
    if ((count & (count + 1)) == 0) /* full at 0, 1, 3, 7, ... */
        table->sequences = g_renew(cd_sequence, table->sequences, 2 * count + 1);
    table->sequences[count] = (cd_sequence){block->sample, block->chromosome, table->count, 0};
    return &table->sequences[table->sequence_count++];
}

void cd_table_append(cd_table *table, cd_block *block) {
    if (!block->count) return;
    kept_block kept = {cd_block_copy(block), table->count};
    g_ptr_array_add(table->blocks, g_memdup2(&kept, sizeof kept));
    sequence_of(table, block)->count += block->count;
    table->count += block->count;
}

cd_table *cd_table_read(const char *path) {
    g_autoptr(cd_reader) reader = cd_reader_open(path);
    if (!reader) return NULL;
    g_autoptr(cd_table) table = cd_table_new(cd_reader_header(reader));
    g_autoptr(cd_block) block = cd_block_new();
    cd_read status;
    while ((status = cd_reader_next(reader, block)) == CD_READ_OK) cd_table_append(table, block);
    return status == CD_READ_END ? g_steal_pointer(&table) : NULL;
}

static whole *whole_at(cd_table *table, size_t column) {
    if (column >= table->wholes->len) g_array_set_size(table->wholes, (guint)column + 1);
    return &g_array_index(table->wholes, whole, column);
}

static const kept_block *kept_at(const cd_table *table, size_t index) {
    return table->blocks->pdata[index];
}

const double *cd_table_numbers(cd_table *table, size_t column) {
    g_assert(table->header->columns[column].type != CD_TEXT);
    whole *all = whole_at(table, column);
    if (all->values) return all->values;
    double *values = g_new(double, table->count + 1);
    for (size_t i = 0; i < table->blocks->len; i++) {
        const kept_block *kept = kept_at(table, i);
        const cd_packed *packed = cd_block_packed(kept->block, column);
        CD_SIMD_PICK(cd_packing_unpack)(packed, 0, packed->count, values + kept->first);
    }
    return all->values = values;
}

double *cd_table_edit_numbers(cd_table *table, size_t column) {
    cd_table_numbers(table, column);
    whole *all = whole_at(table, column);
    all->changed = true;
    return all->values;
}

const char *const *cd_table_texts(cd_table *table, size_t column) {
    whole *all = whole_at(table, column);
    if (all->values) return all->values;
    const char **texts = g_new(const char *, table->count + 1);
    for (size_t i = 0; i < table->blocks->len; i++) {
        const kept_block *kept = kept_at(table, i);
        memcpy(texts + kept->first, cd_block_texts(kept->block, column),
               kept->block->count * sizeof *texts);
    }
    return all->values = texts;
}

double *cd_table_positions(cd_table *table) {
    g_autofree double *positions = g_new(double, table->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; cd_table_block(table, i, block); i++)
        if (!cd_block_positions(block, table->header, positions + kept_at(table, i)->first))
            return NULL;
    return g_steal_pointer(&positions);
}

static void put_whole(cd_table *table, const char *name, cd_type type, cd_role role, whole column) {
    whole *all = whole_at(table, cd_header_put(table->header, name, type, role));
    clear_whole(all);
    *all = column;
}

double *cd_table_put_numbers(cd_table *table, const char *name, cd_type type, cd_role role) {
    double *values = g_new(double, table->count + 1);
    for (size_t i = 0; i < table->count; i++) values[i] = NAN;
    put_whole(table, name, type, role, (whole){values, NULL, true});
    return values;
}

void cd_table_put_texts(cd_table *table, const char *name, cd_role role, const char *const *texts) {
    GStringChunk *strings = g_string_chunk_new(1 << 16);
    const char **copies = g_new(const char *, table->count + 1);
    for (size_t i = 0; i < table->count; i++)
        copies[i] = i && texts[i] == texts[i - 1] ? copies[i - 1]
                                                  : g_string_chunk_insert_const(strings, texts[i]);
    put_whole(table, name, CD_TEXT, role, (whole){copies, strings, true});
}

bool cd_table_block(cd_table *table, size_t index, cd_block *block) {
    if (index >= table->blocks->len) return false;
    const kept_block *kept = kept_at(table, index);
    cd_block_reset(block, kept->block->sample, kept->block->chromosome, kept->block->count);
    for (size_t i = 0; i < table->header->column_count; i++) {
        const whole *all = whole_at(table, i);
        if (!all->changed)
            cd_block_put_from(block, i, kept->block, i, NULL);
        else if (all->strings)
            cd_block_put_texts(block, i, (const char *const *)all->values + kept->first);
        else
            memcpy(cd_block_put_numbers(block, i), (const double *)all->values + kept->first,
                   block->count * sizeof(double));
    }
    return true;
}

bool cd_table_write(cd_table *table, const cd_call *call) {
    g_autoptr(cd_writer) writer = cd_writer_open(call, table->header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; cd_table_block(table, i, block); i++)
        if (!cd_writer_put(writer, block)) return false;
    return cd_writer_finish(writer);
}
