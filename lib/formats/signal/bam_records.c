#include "formats/signal/bam_records.h"

#include <htslib/hts_endian.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/signal/alignment.h"
#include "formats/signal/bgzf.h"

/* Offsets in a record, from section 4.2 of the SAM specification. */
enum {
    SIZE_BYTES = 4,
    CHROMOSOME = 4,
    START = 8,
    NAME_LENGTH = 12,
    QUALITY = 13,
    CIGAR_COUNT = 16,
    FLAG = 18,
    BASE_COUNT = 20,
    MATE_CHROMOSOME = 24,
    MATE_START = 28,
    TEMPLATE_LENGTH = 32,
    NAME = 36
};

typedef struct {
    const cd_signal_file *file;
    const cd_signal_sink *sink;
    GByteArray *unfinished; /* the start of a record that the last batch ended in */
    size_t count;
} parser;

static bool fail_damaged(const parser *state) {
    return cd_fail("%s is damaged: record %zu is no BAM record", state->file->name,
                   state->count + 1);
}

static size_t record_size(const uint8_t *record) { return (size_t)le_to_u32(record) + SIZE_BYTES; }

static bool take_record(parser *state, const uint8_t *record, size_t size) {
    if (size < NAME) return fail_damaged(state);
    int32_t chromosome = le_to_i32(record + CHROMOSOME);
    size_t cigar = NAME + (size_t)record[NAME_LENGTH];
    size_t cigar_count = le_to_u16(record + CIGAR_COUNT), bases = le_to_u32(record + BASE_COUNT);
    if (cigar + 4 * cigar_count + (bases + 1) / 2 + bases > size || chromosome < -1 ||
        chromosome >= (int64_t)state->file->lengths->len)
        return fail_damaged(state);

    cd_alignment alignment = {.chromosome = chromosome < 0 ? CD_NONE : (size_t)chromosome,
                              .start = le_to_i32(record + START),
                              .flag = le_to_u16(record + FLAG),
                              .quality = record[QUALITY],
                              .cigar = record + cigar,
                              .cigar_count = cigar_count};
    bool mate_here = le_to_i32(record + MATE_CHROMOSOME) == chromosome;
    cd_alignment_complete(&alignment, mate_here ? le_to_i32(record + MATE_START) : -1,
                          le_to_i32(record + TEMPLATE_LENGTH));
    state->count++;
    return state->sink->alignment(state->sink->context, &alignment);
}

/* Moves bytes to the unfinished record until it has `goal` of them; false when they run out. */
static bool top_up(GByteArray *unfinished, size_t goal, const uint8_t **bytes, const uint8_t *end) {
    if (unfinished->len >= goal) return true;
    size_t moved = MIN(goal - unfinished->len, (size_t)(end - *bytes));
    g_byte_array_append(unfinished, *bytes, (guint)moved);
    *bytes += moved;
    return unfinished->len == goal;
}

static bool finish_record(parser *state, const uint8_t **bytes, const uint8_t *end) {
    GByteArray *unfinished = state->unfinished;
    if (!top_up(unfinished, SIZE_BYTES, bytes, end)) return true;
    size_t size = record_size(unfinished->data);
    if (size > CD_MAX_LINE) return fail_damaged(state);
    if (!top_up(unfinished, size, bytes, end)) return true;
    bool taken = take_record(state, unfinished->data, size);
    g_byte_array_set_size(unfinished, 0);
    return taken;
}

static bool take_bytes(void *context, const uint8_t *bytes, size_t size) {
    parser *state = context;
    const uint8_t *end = bytes + size;
    if (state->unfinished->len > 0 && !finish_record(state, &bytes, end)) return false;
    while (end - bytes >= SIZE_BYTES && record_size(bytes) <= (size_t)(end - bytes)) {
        if (!take_record(state, bytes, record_size(bytes))) return false;
        bytes += record_size(bytes);
    }
    g_byte_array_append(state->unfinished, bytes, (guint)(end - bytes));
    cd_progress("%s: %zu records", state->file->name, state->count);
    return true;
}

bool cd_bam_records_read(const cd_signal_file *file, BGZF *after_header,
                         const cd_signal_sink *sink) {
    g_autoptr(GByteArray) unfinished = g_byte_array_new();
    parser state = {.file = file, .sink = sink, .unfinished = unfinished};
    const uint8_t *block = after_header->uncompressed_block;
    size_t left = (size_t)(after_header->block_length - after_header->block_offset);
    return take_bytes(&state, block + after_header->block_offset, left) &&
           cd_bgzf_read(after_header->fp, file->name, take_bytes, &state) &&
           (unfinished->len == 0 || cd_fail("%s is cut short, inside a record", file->name));
}
