#include "stream/reader.h"

#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "stream/codec.h"
#include "stream/rules.h"

#define BUFFER_SIZE (64 << 10)
#define FIRST_READ (4 << 20)

struct cd_reader {
    FILE *file;
    char *name;
    cd_header *header;
    cd_rules *rules;
    cd_totals totals;
    uint64_t checksum;
    bool ended;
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
    if (frame->size == 0 || frame->size > (reader->header ? CD_MAX_BLOCK : CD_MAX_HEADER)) {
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

static bool read_header(cd_reader *reader) {
    g_autoptr(cd_block) room = cd_block_new();
    cd_frame frame;
    const char *text = read_frame(reader, &frame, room);
    if (!text) return false;
    g_autoptr(json_t) json = json_loadb(text, frame.size, 0, NULL);
    if (frame.type != CD_FRAME_HEADER || !json) return damaged("it has no header");
    reader->header = cd_header_from_json(json);
    if (reader->header) reader->rules = cd_rules_new(reader->header);
    return reader->header != NULL;
}

cd_reader *cd_reader_open_file(FILE *file, const char *name) {
    g_autoptr(cd_reader) reader = g_new0(cd_reader, 1);
    reader->file = file;
    reader->name = g_strdup(name);
    setvbuf(file, reader->buffer, _IOFBF, BUFFER_SIZE);
    if (read_preamble(reader) && read_header(reader)) return g_steal_pointer(&reader);
    cd_fail_context("%s", name);
    return NULL;
}

cd_reader *cd_reader_open(const char *path) {
    bool standard = !path || strcmp(path, "-") == 0;
    if (standard && isatty(STDIN_FILENO)) {
        cd_fail_usage("expected a stream, from a file or a pipe; try --help");
        return NULL;
    }
    const char *name = standard ? "standard input" : path;
    FILE *file = standard ? fdopen(dup(STDIN_FILENO), "rb") : fopen(path, "rbe");
    if (file) return cd_reader_open_file(file, name);
    cd_fail_errno("cannot open %s", name);
    return NULL;
}

void cd_reader_free(cd_reader *reader) {
    if (!reader) return;
    fclose(reader->file);
    cd_rules_free(reader->rules);
    cd_header_free(reader->header);
    g_free(reader->name);
    g_free(reader);
}

const cd_header *cd_reader_header(const cd_reader *reader) { return reader->header; }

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
    if (frame.type != CD_FRAME_BLOCK || !cd_codec_decode(bytes, frame.size, block))
        return damaged("a block is malformed");
    reader->totals.blocks++;
    reader->totals.records += block->count;
    return cd_rules_check(reader->rules, block);
}

cd_read cd_reader_next(cd_reader *reader, cd_block *block) {
    if (reader->ended || read_block(reader, block)) return reader->ended ? CD_READ_END : CD_READ_OK;
    cd_fail_context("%s", reader->name);
    return CD_READ_FAILED;
}
