#include "wrap.h"

#include <htslib/bgzf.h>
#include <htslib/hts_endian.h>
#include <jansson.h>
#include <stdio.h>

#include "stream/codec.h"

#define BGZF_BLOCK 200 /* small, so that records straddle blocks and batches */

void fuzz_write_plain(const char *path, const uint8_t *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    g_assert(file);
    fwrite(bytes, 1, size, file);
    fclose(file);
}

typedef struct {
    GByteArray *stream;
    uint64_t checksum;
} sealer;

static void add_frame(sealer *seal, uint32_t type, const void *bytes, size_t size) {
    cd_frame frame = {type, (uint32_t)size};
    seal->checksum =
        CD_SIMD_PICK(cd_codec_checksum)(seal->checksum, &frame, &(cd_piece){bytes, size}, 1);
    g_byte_array_append(seal->stream, (const uint8_t *)&frame, sizeof frame);
    g_byte_array_append(seal->stream, bytes, frame.size);
    g_byte_array_append(seal->stream, (const uint8_t *)&seal->checksum, sizeof seal->checksum);
}

static size_t json_length(const uint8_t *bytes, size_t size) {
    json_error_t error;
    json_decref(json_loadb((const char *)bytes, size, JSON_DISABLE_EOF_CHECK, &error));
    return MIN((size_t)error.position, size);
}

void fuzz_write_sealed(const char *path, const uint8_t *bytes, size_t size) {
    sealer seal = {g_byte_array_new(), 0};
    cd_preamble preamble = {.version = CD_STREAM_VERSION};
    memcpy(preamble.magic, CD_STREAM_MAGIC, sizeof preamble.magic);
    g_byte_array_append(seal.stream, (const uint8_t *)&preamble, sizeof preamble);

    cd_totals totals = {0};
    for (size_t at = sizeof preamble; at + sizeof(cd_frame) < size;) {
        bool is_header = at == sizeof preamble;
        if (bytes[at] == CD_FRAME_CLOSING) break;
        size_t length = le_to_u32(bytes + at + offsetof(cd_frame, size));
        at += sizeof(cd_frame);
        length = is_header ? json_length(bytes + at, size - at) : MIN(length, size - at);
        add_frame(&seal, is_header ? CD_FRAME_HEADER : CD_FRAME_BLOCK, bytes + at, length);
        if (!is_header && length >= 3 * sizeof(uint32_t)) { /* sample, chromosome, count */
            totals.blocks++;
            totals.records += le_to_u32(bytes + at + 2 * sizeof(uint32_t));
        }
        at += length + sizeof seal.checksum;
    }
    add_frame(&seal, CD_FRAME_CLOSING, &totals, sizeof totals);
    fuzz_write_plain(path, seal.stream->data, seal.stream->len);
    g_byte_array_unref(seal.stream);
}

void fuzz_write_bgzf(const char *path, const uint8_t *bytes, size_t size) {
    BGZF *file = bgzf_open(path, "w0");
    g_assert(file);
    for (size_t at = 0; at < size; at += BGZF_BLOCK)
        if (bgzf_write(file, bytes + at, MIN(BGZF_BLOCK, size - at)) < 0 || bgzf_flush(file) < 0)
            abort();
    bgzf_close(file);
}
