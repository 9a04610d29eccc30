#include "stream/writer.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/output.h"
#include "stream/codec.h"
#include "stream/preview.h"

struct cd_writer {
    cd_output *output;
    cd_codec *codec;
    cd_preview *preview; /* on a terminal */
    bool compress;
    size_t column_count;
    cd_totals totals;
    uint64_t checksum;
};

static bool write_frame(cd_writer *writer, uint32_t type, const cd_piece *pieces, size_t count,
                        size_t size) {
    FILE *file = cd_output_file(writer->output);
    cd_frame frame = {type, (uint32_t)size};
    writer->checksum = CD_SIMD_PICK(cd_codec_checksum)(writer->checksum, &frame, pieces, count);
    fwrite_unlocked(&frame, sizeof frame, 1, file);
    for (size_t i = 0; i < count; i++) fwrite_unlocked(pieces[i].bytes, 1, pieces[i].size, file);
    fwrite_unlocked(&writer->checksum, sizeof writer->checksum, 1, file);
    return cd_output_check(writer->output);
}

static bool write_header(cd_writer *writer, const cd_header *header, const char *command) {
    g_autofree char *text = cd_header_text(header, command);
    size_t size = strlen(text);
    if (size > CD_MAX_HEADER) return cd_fail("the header is over %d bytes", CD_MAX_HEADER);

    cd_preamble preamble = {.version = CD_STREAM_VERSION};
    memcpy(preamble.magic, CD_STREAM_MAGIC, sizeof preamble.magic);
    fwrite(&preamble, sizeof preamble, 1, cd_output_file(writer->output));
    if (!write_frame(writer, CD_FRAME_HEADER, &(cd_piece){text, size}, 1, size)) return false;
    fflush(cd_output_file(writer->output)); /* the next stage can check its options at once */
    return cd_output_check(writer->output);
}

cd_writer *cd_writer_open(const cd_call *call, const cd_header *header) {
    if (!cd_header_check(header)) return NULL;
    g_autoptr(cd_writer) writer = g_new0(cd_writer, 1);
    writer->output = cd_output_open_stream(call->output);
    if (!writer->output) return NULL;
    writer->codec = cd_codec_new();
    writer->column_count = header->column_count;
    int descriptor = fileno(cd_output_file(writer->output));
    struct stat status;
    writer->compress = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    if (isatty(descriptor))
        writer->preview = cd_preview_new(header);
    else if (!write_header(writer, header, call->command))
        return NULL;
    return g_steal_pointer(&writer);
}

bool cd_writer_put(cd_writer *writer, cd_block *block) {
    if (!block->count) return true;
    g_assert(block->column_count == writer->column_count);
    writer->totals.blocks++;
    writer->totals.records += block->count;
    if (writer->preview) {
        cd_preview_add(writer->preview, block);
        return true;
    }
    size_t count, size;
    const cd_piece *pieces = cd_codec_encode(writer->codec, block, writer->compress, &count, &size);
    if (size > CD_MAX_BLOCK)
        return cd_fail("%zu records take over %d bytes", block->count, CD_MAX_BLOCK);
    return write_frame(writer, CD_FRAME_BLOCK, pieces, count, size);
}

bool cd_writer_finish(cd_writer *writer) {
    cd_piece totals = {&writer->totals, sizeof writer->totals};
    if (writer->preview)
        cd_preview_print(writer->preview, cd_output_file(writer->output), writer->totals.records);
    else if (!write_frame(writer, CD_FRAME_CLOSING, &totals, 1, totals.size))
        return false;
    return cd_output_commit(writer->output);
}

void cd_writer_free(cd_writer *writer) {
    if (!writer) return;
    cd_output_free(writer->output);
    cd_codec_free(writer->codec);
    cd_preview_free(writer->preview);
    g_free(writer);
}
