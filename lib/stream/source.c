/* A held block is one piece of a store: its kept columns one after another, each packed and perhaps
 * compressed on its own. Where each lies is noted beside the store, so that one column can be read
 * back without the others. */
#include "stream/source.h"

#include <math.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"

#define PLAIN_BYTES ((size_t)4 << 20) /* small inputs are not worth compressing */
#define PREVIEW_MEMORY ((size_t)16 << 20)

typedef struct {
    bool kept;
    uint8_t packing;
    uint32_t size;           /* as packed */
    uint32_t offset, stored; /* in the piece; `stored` is less than `size` when it is compressed */
} held_column;

typedef struct {
    size_t sequence, first, count;
    size_t first_column, column_count; /* among those of all blocks */
} held_block;

typedef struct {
    void *values; /* doubles, or pointers to texts; NULL until they are asked for */
    bool changed;
} whole_column;

static void clear_whole_column(gpointer column) { g_free(((whole_column *)column)->values); }

/* Takes over the header. */
static cd_source *new_source(cd_header *header, cd_reader *reader) {
    cd_source *source = g_new(cd_source, 1);
    *source = (cd_source){.header = header,
                          .reader = reader,
                          .only_sample = CD_NONE,
                          .arrived = cd_block_new(),
                          .kept = g_array_new(false, true, sizeof(bool)),
                          .codec = cd_codec_new(),
                          .sequence_array = g_array_new(false, false, sizeof(cd_sequence)),
                          .blocks = g_array_new(false, false, sizeof(held_block)),
                          .columns = g_array_new(false, true, sizeof(held_column)),
                          .whole_columns = g_array_new(false, true, sizeof(whole_column)),
                          .strings = g_string_chunk_new(1 << 16)};
    g_array_set_clear_func(source->whole_columns, clear_whole_column);
    return source;
}

/* Releases whatever is held. */
static void start_holding(cd_source *source, size_t memory) {
    cd_store_free(source->store);
    g_clear_pointer(&source->added, cd_store_free);
    source->added_count = 0;
    g_array_set_size(source->sequence_array, 0);
    g_array_set_size(source->blocks, 0);
    g_array_set_size(source->columns, 0);
    g_array_set_size(source->whole_columns, 0);
    g_string_chunk_clear(source->strings);
    source->count = source->block_count = source->sequence_count = source->stored_size = 0;
    source->store = cd_store_new(memory);
    source->memory = memory;
    source->held = true;
    cd_source_rewind(source);
}

cd_source *cd_source_open_file(FILE *file, const char *name) {
    cd_header *header;
    cd_reader *reader = cd_reader_new(file, name, &header);
    if (!reader) return NULL;
    cd_source *source = new_source(header, reader);
    source->name = g_intern_string(name);
    return source;
}

cd_source *cd_source_open(const char *path) {
    bool standard = cd_path_is_standard(path);
    if (standard && isatty(STDIN_FILENO)) {
        cd_fail_usage("expected a stream, from a file or a pipe; try --help");
        return NULL;
    }
    const char *name = cd_input_name(path);
    FILE *file = standard ? fdopen(dup(STDIN_FILENO), "rb") : fopen(path, "rbe");
    if (!file) return cd_fail_errno("cannot open %s", name), NULL;
    cd_source *source = cd_source_open_file(file, name);
    if (source)
        source->is_file = !standard && !g_str_has_prefix(path, "/dev/") &&
                          g_file_test(path, G_FILE_TEST_IS_REGULAR);
    return source;
}

cd_source *cd_source_read(const char *path) {
    g_autoptr(cd_source) source = cd_source_open(path);
    return source && cd_source_hold(source, CD_ANALYSIS_MEMORY) ? g_steal_pointer(&source) : NULL;
}

cd_source *cd_source_new(const cd_header *header, size_t memory) {
    cd_source *source = new_source(header ? cd_header_copy(header) : NULL, NULL);
    start_holding(source, memory);
    return source;
}

void cd_source_free(cd_source *source) {
    if (!source) return;
    if (source->inspector.free) source->inspector.free(source->inspector.context);
    cd_header_free(source->header);
    cd_reader_free(source->reader);
    cd_source_free(source->ahead);
    cd_block_free(source->arrived);
    g_array_unref(source->kept);
    cd_codec_free(source->codec);
    cd_store_free(source->store);
    cd_store_free(source->added);
    g_array_unref(source->sequence_array);
    g_array_unref(source->blocks);
    g_array_unref(source->columns);
    g_array_unref(source->whole_columns);
    g_string_chunk_free(source->strings);
    g_free(source);
}

static cd_read next_arriving(cd_source *source, cd_block *block) {
    cd_read read;
    do
        read = source->ahead ? cd_source_next(source->ahead, block)
                             : cd_reader_next(source->reader, block);
    while (read == CD_READ_OK && source->only_sample != CD_NONE &&
           block->sample != source->only_sample);
    const cd_inspector *inspector = &source->inspector;
    if (!inspector->visit || read == CD_READ_FAILED) return read;
    bool passed = read == CD_READ_OK ? inspector->visit(block, inspector->context)
                                     : !inspector->finish || inspector->finish(inspector->context);
    return passed ? read : CD_READ_FAILED;
}

void cd_source_keep(cd_source *source, const size_t *columns, size_t count) {
    const cd_header *header = source->header;
    for (size_t i = source->kept->len; i < header->column_count; i++) {
        bool always =
            header->columns[i].role >= CD_ROLE_START || i == cd_header_segment_size(header);
        g_array_append_val(source->kept, always);
    }
    bool *kept = (bool *)source->kept->data;
    for (size_t i = 0; i < count; i++)
        if (columns[i] != CD_NONE) kept[columns[i]] = true;
}

void cd_source_watch(cd_source *source, cd_block_visit *visit, void *context) {
    source->visit = visit;
    source->visit_context = context;
}

/* Adds the block's kept columns to the store, and notes where they lie. */
static bool store_columns(cd_source *source, cd_block *block) {
    size_t count = block->column_count, size = 0;
    g_array_set_size(source->columns, source->columns->len + (guint)count);
    held_column *columns =
        &g_array_index(source->columns, held_column, source->columns->len - count);
    g_autofree cd_piece *pieces = g_new(cd_piece, count);
    for (size_t i = 0; i < count; i++) {
        pieces[i] = (cd_piece){0};
        if (i < source->kept->len && !g_array_index(source->kept, bool, i)) continue;
        const cd_packed *packed = cd_block_packed(block, i);
        columns[i] = (held_column){
            .kept = true, .packing = (uint8_t)packed->packing, .size = (uint32_t)packed->size};
        pieces[i] = (cd_piece){packed->bytes, packed->size};
        size += cd_codec_padded(packed->size);
    }
    if (size > CD_MAX_BLOCK)
        return cd_fail("%zu records take over %d bytes", block->count, CD_MAX_BLOCK);
    if (!source->plain &&
        source->stored_size + size > (source->compress ? PLAIN_BYTES : source->memory))
        cd_codec_compress(source->codec, pieces, count);
    size = 0;
    for (size_t i = 0; i < count; i++) {
        columns[i].offset = (uint32_t)size;
        columns[i].stored = (uint32_t)pieces[i].size;
        size += cd_codec_padded(pieces[i].size);
    }
    char *bytes = cd_store_room(size);
    for (size_t i = 0; i < count; i++)
        if (pieces[i].size)
            memset(mempcpy(bytes + columns[i].offset, pieces[i].bytes, pieces[i].size), 0,
                   cd_codec_padded(pieces[i].size) - pieces[i].size);
    source->stored_size += size;
    return cd_store_add(source->store, bytes, size);
}

static void extend_sequences(cd_source *source, const cd_block *block) {
    GArray *all = source->sequence_array;
    cd_sequence *last = all->len ? &g_array_index(all, cd_sequence, all->len - 1) : NULL;
    if (last && last->sample == block->sample && last->chromosome == block->chromosome) {
        last->count += block->count;
        last->block_count++;
        return;
    }
    cd_sequence added = {block->sample, block->chromosome,   source->count,
                         block->count,  source->block_count, 1};
    g_array_append_val(all, added);
    source->sequences = (const cd_sequence *)all->data;
    source->sequence_count = all->len;
}

bool cd_source_append(cd_source *source, cd_block *block) {
    if (block->count == 0 && source->header) return true;
    if (!store_columns(source, block)) return false;
    extend_sequences(source, block);
    held_block held = {source->sequence_count - 1, source->count, block->count,
                       source->columns->len - block->column_count, block->column_count};
    g_array_append_val(source->blocks, held);
    source->count += block->count;
    source->end_block = ++source->block_count;
    return true;
}

/* Holds whole samples until it has `least` records. Returns CD_READ_OK when more follow. */
static cd_read hold_arriving(cd_source *source, size_t memory, size_t least) {
    start_holding(source, memory);
    cd_block *block = source->arrived;
    cd_read read = source->waiting ? CD_READ_OK : next_arriving(source, block);
    for (; read == CD_READ_OK; read = next_arriving(source, block)) {
        source->waiting = source->count >= MAX(least, 1) &&
                          block->sample != source->sequences[source->sequence_count - 1].sample;
        if (source->waiting) break;
        if ((source->visit && !source->visit(block, source->visit_context)) ||
            !cd_source_append(source, block))
            return CD_READ_FAILED;
    }
    return read;
}

bool cd_source_hold(cd_source *source, size_t memory) {
    return hold_arriving(source, memory, SIZE_MAX) == CD_READ_END;
}

cd_read cd_source_hold_sample(cd_source *source, size_t memory) {
    if (hold_arriving(source, memory, source->least_held) == CD_READ_FAILED) return CD_READ_FAILED;
    return source->count > 0 ? CD_READ_OK : CD_READ_END;
}

static const held_block *held_at(const cd_source *source, size_t index) {
    return &g_array_index(source->blocks, held_block, index);
}

static const held_column *columns_of(const cd_source *source, const held_block *held) {
    return &g_array_index(source->columns, held_column, held->first_column);
}

size_t cd_source_block_size(const cd_source *source, size_t index) {
    return held_at(source, index)->count;
}

/* Puts into `block` the columns from `first` up to `end` of a held block, as they were stored. */
static void load_columns(const cd_source *source, size_t index, size_t first, size_t end,
                         cd_block *block) {
    const held_block *held = held_at(source, index);
    const cd_sequence *sequence = &source->sequences[held->sequence];
    cd_block_reset(block, sequence->sample, sequence->chromosome, held->count);
    end = MIN(end, held->column_count);
    if (first >= end) return;
    const held_column *columns = columns_of(source, held);
    const char *bytes = cd_store_peek(source->store, index);
    size_t skipped = bytes ? 0 : columns[first].offset;
    if (!bytes) {
        size_t size = columns[end - 1].offset + columns[end - 1].stored - skipped;
        char *room = cd_block_storage(block, size + 1);
        cd_store_read(source->store, index, skipped, size, room);
        bytes = room;
    }
    for (size_t i = first; i < end; i++) {
        cd_packed packed = {columns[i].packing, held->count, columns[i].size,
                            bytes + (columns[i].offset - skipped)};
        if (columns[i].kept && !cd_codec_expand(&packed, columns[i].stored, block, i))
            cd_store_die();
    }
}

static void load_added(const cd_source *source, size_t index, cd_block *block) {
    size_t size = cd_store_size(source->added, index);
    const uint8_t *piece = cd_store_peek(source->added, index);
    g_autofree uint8_t *room = piece ? NULL : g_malloc(size);
    if (room) cd_store_read(source->added, index, 0, size, room);
    if (room) piece = room;
    cd_block_put_packed(block, source->added_column,
                        &(cd_packed){piece[size - 1], block->count, size - 1, piece});
}

/* The same, with what was edited or put in place of what was stored. */
static void load_edited(const cd_source *source, size_t index, size_t first, size_t end,
                        cd_block *block) {
    load_columns(source, index, first, end, block);
    if (first <= source->added_column && source->added_column < end && index < source->added_count)
        load_added(source, index, block);
    size_t record = held_at(source, index)->first;
    for (size_t i = first; i < MIN(end, source->whole_columns->len); i++) {
        const whole_column *whole = &g_array_index(source->whole_columns, whole_column, i);
        if (!whole->changed) continue;
        if (source->header->columns[i].type == CD_TEXT)
            cd_block_put_texts(block, i, (const char *const *)whole->values + record);
        else
            memcpy(cd_block_put_numbers(block, i), (const double *)whole->values + record,
                   block->count * sizeof(double));
    }
}

bool cd_source_block(const cd_source *source, size_t index, cd_block *block) {
    if (index >= source->block_count) return false;
    load_edited(source, index, 0, source->header ? source->header->column_count : SIZE_MAX, block);
    return true;
}

void cd_source_gather_blocks(const cd_source *source, size_t column, size_t first_block,
                             size_t count, double *values) {
    /* Each thread keeps a block, since a job may call this for each of a million short sequences.
     */
    static GPrivate own_block = G_PRIVATE_INIT((GDestroyNotify)cd_block_free);
    if (!g_private_get(&own_block)) g_private_set(&own_block, cd_block_new());
    cd_block *block = g_private_get(&own_block);
    for (size_t i = first_block; i < first_block + count; i++, values += block->count) {
        load_edited(source, i, column, column + 1, block);
        CD_SIMD_PICK(cd_packing_unpack)(cd_block_packed(block, column), 0, block->count, values);
    }
}

void cd_source_gather(const cd_source *source, size_t column, size_t first_sequence, size_t count,
                      double *values) {
    for (size_t s = first_sequence; s < first_sequence + count; s++) {
        const cd_sequence *sequence = &source->sequences[s];
        cd_source_gather_blocks(source, column, sequence->first_block, sequence->block_count,
                                values);
        values += sequence->count;
    }
}

void cd_source_seek(cd_source *source, size_t first_sequence, size_t count) {
    source->next_block = source->end_block = 0;
    source->sequence = first_sequence;
    if (count == 0) return;
    const cd_sequence *last = &source->sequences[first_sequence + count - 1];
    source->next_block = source->sequences[first_sequence].first_block;
    source->end_block = last->first_block + last->block_count;
}

void cd_source_rewind(cd_source *source) { cd_source_seek(source, 0, source->sequence_count); }

size_t cd_source_sample_span(const cd_source *source, size_t first_sequence) {
    size_t sample = source->sequences[first_sequence].sample, end = first_sequence;
    while (end < source->sequence_count && source->sequences[end].sample == sample) end++;
    return end - first_sequence;
}

cd_read cd_source_next(cd_source *source, cd_block *block) {
    if (!source->held) return next_arriving(source, block);
    if (source->next_block == source->end_block) return CD_READ_END;
    const held_block *held = held_at(source, source->next_block);
    source->sequence = held->sequence;
    source->offset = held->first - source->sequences[held->sequence].first;
    cd_source_block(source, source->next_block++, block);
    return CD_READ_OK;
}

bool cd_source_each(cd_source *source, cd_block_visit *visit, void *context) {
    g_autoptr(cd_block) block = cd_block_new();
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK)
        if (visit && !visit(block, context)) return false;
    return read == CD_READ_END;
}

bool cd_source_preview(cd_source *source, cd_block_visit *visit, void *context) {
    g_autoptr(cd_block) block = cd_block_new();
    if (source->held) {
        for (size_t i = 0; cd_source_block(source, i, block); i++)
            if (!visit(block, context)) return false;
        return true;
    }
    if (source->is_file) {
        g_autoptr(cd_source) again = cd_source_open(source->name);
        if (again && !cd_header_equal(again->header, source->header))
            return cd_fail("%s changed while it was read", source->name);
        return again && cd_source_each(again, visit, context);
    }
    g_assert(!source->ahead);
    source->ahead = cd_source_new(source->header, PREVIEW_MEMORY);
    source->ahead->plain = true;
    cd_read read;
    while ((read = cd_reader_next(source->reader, block)) == CD_READ_OK)
        if (!visit(block, context) || !cd_source_append(source->ahead, block)) return false;
    return read == CD_READ_END;
}

bool cd_source_map_into(cd_writer *writer, cd_source *source, cd_block_map *map, void *context) {
    g_autoptr(cd_block) block = cd_block_new();
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK) {
        cd_block *result = map ? map(block, context) : block;
        if (!result || !cd_writer_put(writer, result)) return false;
    }
    return read == CD_READ_END;
}

bool cd_source_map(const cd_call *call, const cd_header *header, cd_source *source,
                   cd_block_map *map, void *context) {
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    return writer && cd_source_map_into(writer, source, map, context) && cd_writer_finish(writer);
}

bool cd_source_write(cd_source *source, const cd_call *call) {
    cd_source_rewind(source);
    return cd_source_map(call, source->header, source, NULL, NULL);
}

static whole_column *whole_at(cd_source *source, size_t column) {
    GArray *all = source->whole_columns;
    if (column >= all->len) g_array_set_size(all, (guint)column + 1);
    return &g_array_index(all, whole_column, column);
}

const double *cd_source_numbers(cd_source *source, size_t column) {
    g_assert(source->header->columns[column].type != CD_TEXT);
    whole_column *whole = whole_at(source, column);
    if (!whole->values) {
        whole->values = g_new(double, source->count + 1);
        cd_source_gather(source, column, 0, source->sequence_count, whole->values);
    }
    return whole->values;
}

double *cd_source_edit_numbers(cd_source *source, size_t column) {
    cd_source_numbers(source, column);
    whole_column *whole = whole_at(source, column);
    whole->changed = true;
    return whole->values;
}

const char *const *cd_source_texts(cd_source *source, size_t column) {
    whole_column *whole = whole_at(source, column);
    if (whole->values) return whole->values;
    const char **texts = g_new(const char *, source->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; i < source->block_count; i++) {
        const held_block *held = held_at(source, i);
        load_columns(source, i, column, column + 1, block);
        cd_packed packed = *cd_block_packed(block, column);
        /* Texts that were read back or expanded lie in the block, which is about to be reused. */
        if (!cd_store_peek(source->store, i) ||
            columns_of(source, held)[column].stored < packed.size) {
            packed.bytes =
                g_string_chunk_insert_len(source->strings, packed.bytes, (gssize)packed.size);
            cd_block_borrow(block, column, &packed);
        }
        memcpy(texts + held->first, cd_block_texts(block, column), held->count * sizeof *texts);
    }
    return whole->values = texts;
}

double *cd_source_positions(const cd_source *source) {
    g_autofree double *positions = g_new(double, source->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; cd_source_block(source, i, block); i++)
        if (!cd_block_positions(block, source->header, positions + held_at(source, i)->first))
            return NULL;
    return g_steal_pointer(&positions);
}

/* Takes over `values`, and returns them. */
static void *put_whole(cd_source *source, const char *name, cd_type type, cd_role role,
                       void *values) {
    whole_column *whole = whole_at(source, cd_header_put(source->header, name, type, role));
    g_free(whole->values);
    *whole = (whole_column){values, true};
    return values;
}

double *cd_source_put_numbers(cd_source *source, const char *name, cd_type type, cd_role role) {
    double *values = g_new(double, source->count + 1);
    for (size_t i = 0; i < source->count; i++) values[i] = NAN;
    return put_whole(source, name, type, role, values);
}

void cd_source_add_column(cd_source *source, size_t column, size_t memory) {
    cd_store_free(source->added);
    source->added = cd_store_new(memory);
    source->added_column = column;
    source->added_count = 0;
}

bool cd_source_add_values(cd_source *source, const double *values) {
    size_t count = held_at(source, source->added_count++)->count;
    cd_packing packing = CD_SIMD_PICK(cd_packing_extent)(values, count).packing;
    size_t size = cd_packing_size(packing, count);
    uint8_t *piece = cd_store_room(size + 1);
    CD_SIMD_PICK(cd_packing_pack)(packing, values, count, piece);
    piece[size] = (uint8_t)packing;
    return cd_store_add(source->added, piece, size + 1);
}

void cd_source_put_texts(cd_source *source, const char *name, cd_role role,
                         const char *const *texts) {
    const char **copies = g_new(const char *, source->count + 1);
    for (size_t i = 0; i < source->count; i++)
        copies[i] = i && texts[i] == texts[i - 1]
                        ? copies[i - 1]
                        : g_string_chunk_insert_const(source->strings, texts[i]);
    put_whole(source, name, CD_TEXT, role, copies);
}
