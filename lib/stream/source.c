#include "stream/source.h"

cd_source *cd_source_open(const char *path) {
    cd_reader *reader = cd_reader_open(path);
    if (!reader) return NULL;
    cd_source *source = g_new0(cd_source, 1);
    source->reader = reader;
    source->header = cd_reader_header(reader);
    source->only_sample = CD_NONE;
    source->scratch = cd_block_new();
    source->held = g_array_new(false, false, sizeof(cd_held_sequence));
    return source;
}

void cd_source_free(cd_source *source) {
    if (!source) return;
    cd_reader_free(source->reader);
    g_clear_pointer(&source->spool, cd_spool_free);
    g_array_unref(source->held);
    cd_block_free(source->scratch);
    g_free(source);
}

static cd_read next_arriving(cd_source *source, cd_block *block) {
    cd_read read;
    do read = cd_reader_next(source->reader, block);
    while (read == CD_READ_OK && source->only_sample != CD_NONE &&
           block->sample != source->only_sample);
    return read;
}

cd_read cd_source_next(cd_source *source, cd_block *block) {
    if (!source->spool) return next_arriving(source, block);
    if (source->next_block == source->end_block) return CD_READ_END;
    if (source->next_offset == source->sequences[source->sequence].count) {
        source->sequence++;
        source->next_offset = 0;
    }
    if (!cd_source_block(source, source->next_block++, block)) return CD_READ_FAILED;
    source->offset = source->next_offset;
    source->next_offset += block->count;
    return CD_READ_OK;
}

static void note_block(cd_source *source, const cd_block *block) {
    GArray *held = source->held;
    cd_held_sequence *last =
        held->len ? &g_array_index(held, cd_held_sequence, held->len - 1) : NULL;
    if (last && last->sample == block->sample && last->chromosome == block->chromosome) {
        last->block_count++;
        last->count += block->count;
    } else {
        cd_held_sequence sequence = {
            block->sample, block->chromosome, cd_spool_count(source->spool), 1,
            source->count, block->count};
        g_array_append_val(held, sequence);
    }
    source->count += block->count;
}

bool cd_source_hold(cd_source *source, size_t memory) {
    g_autoptr(cd_block) block = cd_block_new();
    source->spool = cd_spool_new(memory);
    cd_read read;
    while ((read = next_arriving(source, block)) == CD_READ_OK) {
        note_block(source, block);
        if (!cd_spool_put(source->spool, block)) return false;
    }
    source->sequences = (const void *)source->held->data;
    source->sequence_count = source->held->len;
    cd_source_rewind(source);
    return read == CD_READ_END;
}

void cd_source_seek(cd_source *source, size_t first_sequence, size_t count) {
    source->next_block = source->end_block = source->next_offset = 0;
    source->sequence = first_sequence;
    if (count == 0) return;
    const cd_held_sequence *last = &source->sequences[first_sequence + count - 1];
    source->next_block = source->sequences[first_sequence].first_block;
    source->end_block = last->first_block + last->block_count;
}

void cd_source_rewind(cd_source *source) { cd_source_seek(source, 0, source->sequence_count); }

size_t cd_source_sample_span(const cd_source *source, size_t first_sequence) {
    size_t sample = source->sequences[first_sequence].sample, end = first_sequence;
    while (end < source->sequence_count && source->sequences[end].sample == sample) end++;
    return end - first_sequence;
}

bool cd_source_block(cd_source *source, size_t index, cd_block *block) {
    return cd_spool_get(source->spool, index, block);
}

bool cd_source_gather(cd_source *source, size_t first_sequence, size_t count, const size_t *columns,
                      size_t column_count, double *const *values) {
    if (count == 0) return true;
    const cd_held_sequence *first = &source->sequences[first_sequence], *last = first + count - 1;
    cd_block *block = source->scratch;
    size_t done = 0;
    for (size_t index = first->first_block; index < last->first_block + last->block_count;
         index++) {
        if (!cd_source_block(source, index, block)) return false;
        for (size_t i = 0; i < column_count; i++) {
            const cd_packed *packed = cd_block_packed(block, columns[i]);
            CD_SIMD_PICK(cd_packing_unpack)(packed, 0, block->count, values[i] + done);
        }
        done += block->count;
    }
    return true;
}

bool cd_source_each(cd_source *source, cd_block_visit *visit, void *context) {
    g_autoptr(cd_block) block = cd_block_new();
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK)
        if (visit && !visit(block, context)) return false;
    return read == CD_READ_END;
}

typedef struct {
    cd_writer *writer;
    cd_block_map *map;
    void *context;
} mapping;

static bool write_mapped(cd_block *block, void *context) {
    const mapping *mapped = context;
    cd_block *result = mapped->map(block, mapped->context);
    return result && cd_writer_put(mapped->writer, result);
}

bool cd_source_map_into(cd_writer *writer, cd_source *source, cd_block_map *map, void *context) {
    return cd_source_each(source, write_mapped, &(mapping){writer, map, context});
}
