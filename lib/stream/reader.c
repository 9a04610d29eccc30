#include "stream/reader.h"

#include "base/error.h"
#include "base/limits.h"
#include "stream/codec.h"

#define BUFFER_SIZE (64 << 10)
#define FIRST_READ (4 << 20)

struct cd_reader {
    FILE *file;
    char *name;
    cd_header *layout; /* the kind and the columns, as they were read */
    size_t sample_count, chromosome_count;
    const cd_names *chromosomes; /* the caller's, for messages */
    cd_totals totals;
    uint64_t checksum;
    bool ended;
    size_t start, end;         /* columns */
    size_t sample, chromosome; /* of the last block */
    double reached;            /* the end of its last bin */
    bool *sample_seen;
    size_t *last_sample; /* for each chromosome, plus one */
    char buffer[BUFFER_SIZE];
};

static bool read_exactly(cd_reader *reader, void *bytes, size_t size) {
    if (fread(bytes, 1, size, reader->file) == size) return true;
    if (ferror(reader->file)) return cd_fail_errno("cannot read it");
    return cd_fail("the stream is cut short; an earlier stage failed, or the file is incomplete");
}

static bool damaged(const char *how) { return cd_fail("the stream is damaged (%s)", how); }

/* Reads a frame into the block's storage, which grows only as bytes really arrive. */
static const void *read_frame(cd_reader *reader, cd_frame *frame, cd_block *block) {
    if (!read_exactly(reader, frame, sizeof *frame)) return NULL;
    if (frame->size == 0 || frame->size > (reader->layout ? CD_MAX_BLOCK : CD_MAX_HEADER)) {
        damaged("a part of it claims an impossible size");
        return NULL;
    }
    char *bytes = NULL;
    for (size_t have = 0; have < frame->size;) {
        size_t want = MIN(frame->size, MAX(2 * have, FIRST_READ));
        bytes = cd_block_storage(block, want);
        if (!read_exactly(reader, bytes + have, want - have)) return NULL;
        have = want;
    }
    uint64_t stored;
    if (!read_exactly(reader, &stored, sizeof stored)) return NULL;
    reader->checksum = CD_SIMD_PICK(cd_codec_checksum)(reader->checksum, frame,
                                                       &(cd_piece){bytes, frame->size}, 1);
    return stored == reader->checksum || damaged("a checksum does not match") ? bytes : NULL;
}

static bool read_preamble(cd_reader *reader) {
    cd_preamble preamble;
    size_t size = fread(&preamble, 1, sizeof preamble, reader->file);
    if (size == 0 && !ferror(reader->file))
        return cd_fail(
            "it is empty, where a stream was expected; an earlier stage may have failed");
    if (memcmp(preamble.magic, CD_STREAM_MAGIC, MIN(size, sizeof preamble.magic)) != 0)
        return cd_fail("not a chromdom stream; make one with chromdom import or chromdom bin");
    if (!read_exactly(reader, (char *)&preamble + size, sizeof preamble - size)) return false;
    if (preamble.version != CD_STREAM_VERSION)
        return cd_fail("the stream has format %u, and this chromdom reads format %d",
                       preamble.version, CD_STREAM_VERSION);
    return preamble.reserved == 0 || damaged("its first bytes");
}

static cd_header *read_header(cd_reader *reader) {
    g_autoptr(cd_block) room = cd_block_new();
    cd_frame frame;
    const char *text = read_frame(reader, &frame, room);
    bool found = text && (frame.type == CD_FRAME_HEADER || damaged("it has no header"));
    return found ? cd_header_parse(text, frame.size) : NULL;
}

/* Notes what blocks are checked against. A copy of the whole header would be slow where there are
 * many sequences. */
static void expect_blocks(cd_reader *reader, const cd_header *header) {
    reader->layout = cd_header_new(header->kind);
    for (size_t i = 0; i < header->column_count; i++) {
        const cd_column *column = &header->columns[i];
        cd_header_put(reader->layout, column->name, column->type, column->role);
    }
    reader->sample_count = cd_names_count(header->samples);
    reader->chromosome_count = cd_names_count(header->chromosomes);
    reader->chromosomes = header->chromosomes;
    reader->start = cd_header_role(header, CD_ROLE_START);
    reader->end = cd_header_role(header, CD_ROLE_END);
    reader->sample = CD_NONE;
    reader->sample_seen = g_new0(bool, reader->sample_count);
    reader->last_sample = g_new0(size_t, reader->chromosome_count);
}

cd_reader *cd_reader_new(FILE *file, const char *name, cd_header **header) {
    g_autoptr(cd_reader) reader = g_new0(cd_reader, 1);
    reader->file = file;
    reader->name = g_strdup(name);
    setvbuf(file, reader->buffer, _IOFBF, BUFFER_SIZE);
    if (!read_preamble(reader) || !(*header = read_header(reader))) {
        cd_fail_context("%s", name);
        return NULL;
    }
    expect_blocks(reader, *header);
    return g_steal_pointer(&reader);
}

void cd_reader_free(cd_reader *reader) {
    if (!reader) return;
    fclose(reader->file);
    g_free(reader->sample_seen);
    g_free(reader->last_sample);
    cd_header_free(reader->layout);
    g_free(reader->name);
    g_free(reader);
}

static size_t count_strings(const uint8_t *bytes, size_t size) {
    uint32_t count = 0;
#pragma omp simd reduction(+ : count)
    for (size_t i = 0; i < size; i++) count += bytes[i] == 0;
    return size && bytes[size - 1] == 0 ? count : 0;
}

static bool is_well_formed(const cd_packed *packed) {
    const uint8_t *bytes = packed->bytes;
    if (packed->packing <= CD_PACK_DOUBLE) return true;
    if (packed->packing == CD_PACK_STRINGS)
        return count_strings(bytes, packed->size) == packed->count;
    uint8_t highest = 0;
#pragma omp simd reduction(max : highest)
    for (size_t i = 0; i < packed->count; i++) highest = MAX(highest, bytes[i]);
    size_t levels = count_strings(bytes + packed->count, packed->size - packed->count);
    return highest < levels && levels <= UINT8_MAX + 1;
}

static bool decode_column(const cd_column_head *head, const void *stored, cd_block *block,
                          size_t column) {
    if (head->packing >= CD_PACKINGS || head->stored > head->size) return false;
    cd_packed packed = {(cd_packing)head->packing, block->count, head->size, stored};
    if (packed.packing <= CD_PACK_DOUBLE
            ? packed.size != cd_packing_size(packed.packing, packed.count)
            : packed.size < packed.count)
        return false;
    return cd_codec_expand(&packed, head->stored, block, column) &&
           is_well_formed(cd_block_packed(block, column));
}

/* Fills the block, whose plain columns then point into `bytes`. False, with no cd_fail(), unless
 * every column is well formed. */
static bool decode_block(const void *bytes, size_t size, cd_block *block) {
    const cd_block_head *head = bytes;
    if (size < sizeof *head || head->count > CD_BLOCK_RECORDS || head->columns > CD_MAX_COLUMNS)
        return false;
    const cd_column_head *heads = (const cd_column_head *)(head + 1);
    size_t at = cd_codec_padded(sizeof *head + head->columns * sizeof *heads), plain_size = 0;
    if (at > size) return false;
    cd_block_reset(block, head->sample, head->chromosome, head->count);
    for (size_t i = 0; i < head->columns; i++) {
        plain_size += heads[i].size;
        if (cd_codec_padded(heads[i].stored) > size - at || plain_size > CD_MAX_BLOCK ||
            !decode_column(&heads[i], (const char *)bytes + at, block, i))
            return false;
        at += cd_codec_padded(heads[i].stored);
    }
    return at == size;
}

static bool check_sequence(cd_reader *reader, const cd_block *block) {
    if (block->sample == reader->sample && block->chromosome == reader->chromosome) return true;
    if (block->sample != reader->sample && reader->sample_seen[block->sample])
        return cd_fail("the records of a sample do not stand together");
    if (reader->last_sample[block->chromosome] == block->sample + 1)
        return cd_fail("the records of %s do not stand together",
                       cd_names_at(reader->chromosomes, block->chromosome));
    reader->sample_seen[block->sample] = true;
    reader->last_sample[block->chromosome] = block->sample + 1;
    reader->sample = block->sample;
    reader->chromosome = block->chromosome;
    reader->reached = 0;
    return true;
}

/* A series is linear up to its last record, so a rule that holds at these records holds throughout:
 * the first two and the last three. That spares regular bins all unpacking. */
#define OUTER_RECORDS 5

/* Returns a column's values, or only its outer ones. */
static const double *values_of(cd_block *block, size_t column, bool outer_only, double *room) {
    if (!outer_only) return cd_block_numbers(block, column);
    const cd_packed *packed = cd_block_packed(block, column);
    CD_SIMD_PICK(cd_packing_unpack)(packed, 0, 2, room);
    CD_SIMD_PICK(cd_packing_unpack)(packed, block->count - 3, 3, room + 2);
    return room;
}

static bool is_long_series(cd_block *block, size_t column) {
    return block->count > OUTER_RECORDS &&
           cd_block_packed(block, column)->packing == CD_PACK_SERIES;
}

static cd_extent extent_of(cd_block *block, size_t column) {
    const cd_packed *packed = cd_block_packed(block, column);
    if (packed->packing == CD_PACK_UINT8) { /* states; a missing one counts as 255 */
        uint8_t least = UINT8_MAX, most = 0;
        const uint8_t *bytes = packed->bytes;
#pragma omp simd reduction(min : least) reduction(max : most)
        for (size_t i = 0; i < packed->count; i++) {
            least = MIN(least, bytes[i]);
            most = MAX(most, bytes[i]);
        }
        return (cd_extent){least, most, .whole = true, .missing = most == UINT8_MAX};
    }
    double room[OUTER_RECORDS];
    bool outer_only = is_long_series(block, column);
    return CD_SIMD_PICK(cd_packing_extent)(values_of(block, column, outer_only, room),
                                           outer_only ? OUTER_RECORDS : block->count);
}

static bool check_column(const cd_column *column, cd_block *block, size_t index) {
    cd_packing packing = cd_block_packed(block, index)->packing;
    if ((column->type == CD_TEXT) != (packing >= CD_PACK_STRINGS))
        return cd_fail("column '%s' is not of its stated type", column->name);
    bool is_coordinate = column->role >= CD_ROLE_START && column->role <= CD_ROLE_TSS;
    bool is_state = column->role == CD_ROLE_STATE;
    bool surely_whole = packing >= CD_PACK_UINT8 && packing <= CD_PACK_INT32;
    if (column->type != CD_INTEGER || (surely_whole && !is_coordinate && !is_state)) return true;

    cd_extent extent = extent_of(block, index);
    if (!extent.whole) return cd_fail("column '%s' should hold whole numbers", column->name);
    if (is_coordinate &&
        (extent.missing || extent.minimum < 0 || extent.maximum > CD_MAX_COORDINATE))
        return cd_fail("column '%s' should hold coordinates from 0 to %lld", column->name,
                       CD_MAX_COORDINATE);
    if (is_state && (extent.minimum < 1 || extent.maximum > CD_MAX_STATES))
        return cd_fail("column '%s' should hold states from 1 to %d", column->name, CD_MAX_STATES);
    return true;
}

static bool check_intervals(cd_reader *reader, cd_block *block) {
    double room[2][OUTER_RECORDS];
    bool outer_only = is_long_series(block, reader->start) && is_long_series(block, reader->end);
    size_t count = outer_only ? OUTER_RECORDS : block->count;
    const double *starts = values_of(block, reader->start, outer_only, room[0]);
    const double *ends = values_of(block, reader->end, outer_only, room[1]);
    bool bins = reader->layout->kind == CD_KIND_BINS;
    double shortest = ends[0] - starts[0], closest = starts[0] - reader->reached;
#pragma omp simd reduction(min : shortest, closest)
    for (size_t i = 1; i < count; i++) {
        shortest = MIN(shortest, ends[i] - starts[i]);
        closest = MIN(closest, starts[i] - ends[i - 1]);
    }
    reader->reached = ends[count - 1];
    if (shortest < 0) return cd_fail("a record ends before it starts");
    return !bins || (shortest > 0 && closest >= 0) ||
           cd_fail("bins are empty, overlap or are out of order");
}

/* Checks the block against the header and the blocks before it. */
static bool check_block(cd_reader *reader, cd_block *block) {
    const cd_header *header = reader->layout;
    if (!block->count || block->column_count != header->column_count ||
        block->sample >= reader->sample_count || block->chromosome >= reader->chromosome_count)
        return cd_fail("a block does not fit the header");
    for (size_t i = 0; i < header->column_count; i++)
        if (!check_column(&header->columns[i], block, i)) return false;
    return check_sequence(reader, block) &&
           (reader->start == CD_NONE || check_intervals(reader, block));
}

static bool read_closing(cd_reader *reader, const void *bytes, size_t size) {
    if (size != sizeof reader->totals || memcmp(bytes, &reader->totals, size) != 0)
        return damaged("its totals do not match");
    if (getc(reader->file) != EOF)
        return cd_fail("there is more after the stream's end; chromdom cat puts streams together");
    reader->ended = true;
    return true;
}

static bool read_block(cd_reader *reader, cd_block *block) {
    cd_frame frame;
    const void *bytes = read_frame(reader, &frame, block);
    if (!bytes) return false;
    if (frame.type == CD_FRAME_CLOSING) return read_closing(reader, bytes, frame.size);
    if (frame.type != CD_FRAME_BLOCK || !decode_block(bytes, frame.size, block))
        return damaged("a block is malformed");
    reader->totals.blocks++;
    reader->totals.records += block->count;
    return check_block(reader, block);
}

cd_read cd_reader_next(cd_reader *reader, cd_block *block) {
    if (reader->ended || read_block(reader, block)) return reader->ended ? CD_READ_END : CD_READ_OK;
    cd_fail_context("%s", reader->name);
    return CD_READ_FAILED;
}
