#include "stream/writer.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "stream/codec.h"

#define PREVIEW_ROWS 10

/* What a terminal gets in place of binary: the first records, as a table. */
typedef struct {
    cd_header *header;
    GPtrArray *cells; /* texts, row by row, the titles first */
    size_t columns, rows;
} preview_table;

struct cd_writer {
    cd_output *output;
    cd_codec *codec;       /* NULL unless the output is a file */
    preview_table preview; /* empty unless it is a terminal */
    size_t column_count;
    /* Room for a block: its columns, their heads, and all that its frame is written from. */
    cd_piece *stored, *pieces;
    cd_column_head *heads;
    cd_totals totals;
    uint64_t checksum;
};

static void add_cell(preview_table *preview, const char *text) {
    char *cell = g_strdup(*text ? text : "NA");
    for (char *at = cell; *at; at++)
        if (g_ascii_iscntrl(*at)) *at = '?';
    g_ptr_array_add(preview->cells, cell);
}

static void add_place(preview_table *preview, const char *sample, const char *chromosome) {
    const cd_header *header = preview->header;
    if (cd_names_count(header->samples) && *cd_names_at(header->samples, 0))
        add_cell(preview, sample);
    if (header->sequence_name) add_cell(preview, chromosome);
}

static void start_preview(preview_table *preview, const cd_header *header) {
    preview->header = cd_header_copy(header);
    preview->cells = g_ptr_array_new_with_free_func(g_free);
    add_place(preview, "sample", header->sequence_name);
    for (size_t i = 0; i < header->column_count; i++) add_cell(preview, header->columns[i].name);
    preview->columns = preview->cells->len;
}

static void preview_record(preview_table *preview, cd_block *block, size_t row) {
    const cd_header *header = preview->header;
    add_place(preview, cd_names_at(header->samples, block->sample),
              cd_names_at(header->chromosomes, block->chromosome));
    for (size_t i = 0; i < header->column_count; i++) {
        cd_type type = header->columns[i].type;
        double value = type == CD_TEXT ? NAN : cd_block_numbers(block, i)[row];
        char text[32] = "";
        if (!isnan(value)) snprintf(text, sizeof text, "%.*g", type == CD_INTEGER ? 17 : 6, value);
        add_cell(preview, type == CD_TEXT ? cd_block_texts(block, i)[row] : text);
    }
    preview->rows++;
}

static const char *cell(const preview_table *preview, size_t row, size_t column) {
    return preview->cells->pdata[row * preview->columns + column];
}

/* Prints columns from `first` for as far as they fit, and returns the next one. */
static size_t print_panel(const preview_table *preview, FILE *terminal, size_t first, size_t room) {
    g_autofree size_t *widths = g_new0(size_t, preview->columns);
    size_t last = first;
    for (size_t used = 0; last < preview->columns; last++) {
        for (size_t row = 0; row <= preview->rows; row++)
            widths[last] = MAX(widths[last], strlen(cell(preview, row, last)) + 2);
        used += widths[last];
        if (used > room && last > first) break;
    }
    for (size_t row = 0; row <= preview->rows; row++) {
        for (size_t i = first; i < last; i++)
            fprintf(terminal, "%*s", (int)widths[i], cell(preview, row, i));
        fputc('\n', terminal);
    }
    fputc('\n', terminal);
    return last;
}

static void print_preview(const preview_table *preview, FILE *terminal, uint64_t records) {
    struct winsize window = {0};
    ioctl(fileno(terminal), TIOCGWINSZ, &window);
    size_t shown = 0;
    for (int panel = 0; panel < 3 && shown < preview->columns; panel++)
        shown = print_panel(preview, terminal, shown, window.ws_col ? window.ws_col : 100);
    fprintf(terminal,
            "%zu of %" PRIu64 " records and %zu of %zu columns. Save the stream with -o FILE, or "
            "pipe it to chromdom view.\n",
            preview->rows, records, shown, preview->columns);
}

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

/* Adds a piece and the padding after it, and returns the size of both. */
static size_t add_padded(cd_piece *pieces, size_t *count, cd_piece piece) {
    static const uint64_t zero;
    size_t padded = cd_codec_padded(piece.size);
    pieces[(*count)++] = piece;
    if (padded > piece.size) pieces[(*count)++] = (cd_piece){&zero, padded - piece.size};
    return padded;
}

static bool write_block(cd_writer *writer, cd_block *block) {
    size_t columns = block->column_count;
    cd_piece *stored = writer->stored, *pieces = writer->pieces;
    cd_column_head *heads = writer->heads;
    for (size_t i = 0; i < columns; i++) {
        const cd_packed *packed = cd_block_packed(block, i);
        stored[i] = (cd_piece){packed->bytes, packed->size};
        heads[i] = (cd_column_head){packed->packing, (uint32_t)packed->size, 0};
    }
    if (writer->codec) cd_codec_compress(writer->codec, stored, columns);

    cd_block_head head = {(uint32_t)block->sample, (uint32_t)block->chromosome,
                          (uint32_t)block->count, (uint32_t)columns};
    size_t count = 0, size = add_padded(pieces, &count, (cd_piece){&head, sizeof head});
    size += add_padded(pieces, &count, (cd_piece){heads, columns * sizeof *heads});
    for (size_t i = 0; i < columns; i++) {
        heads[i].stored = (uint32_t)stored[i].size;
        size += add_padded(pieces, &count, stored[i]);
    }
    if (size > CD_MAX_BLOCK)
        return cd_fail("%zu records take over %d bytes", block->count, CD_MAX_BLOCK);
    return write_frame(writer, CD_FRAME_BLOCK, pieces, count, size);
}

cd_writer *cd_writer_open(const cd_call *call, const cd_header *header) {
    if (!cd_header_check(header)) return NULL;
    g_autoptr(cd_writer) writer = g_new0(cd_writer, 1);
    writer->output = cd_output_open(call->output);
    if (!writer->output) return NULL;
    size_t columns = writer->column_count = header->column_count;
    writer->stored = g_new(cd_piece, columns);
    writer->pieces = g_new(cd_piece, 2 * (columns + 2));
    writer->heads = g_new(cd_column_head, columns + 1);
    int descriptor = fileno(cd_output_file(writer->output));
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) writer->codec = cd_codec_new();
    if (isatty(descriptor))
        start_preview(&writer->preview, header);
    else if (!write_header(writer, header, call->command))
        return NULL;
    return g_steal_pointer(&writer);
}

bool cd_writer_put(cd_writer *writer, cd_block *block) {
    if (!block->count) return true;
    g_assert(block->column_count == writer->column_count);
    writer->totals.blocks++;
    writer->totals.records += block->count;
    if (!writer->preview.cells) return write_block(writer, block);
    for (size_t row = 0; row < block->count && writer->preview.rows < PREVIEW_ROWS; row++)
        preview_record(&writer->preview, block, row);
    return true;
}

bool cd_writer_finish(cd_writer *writer) {
    cd_piece totals = {&writer->totals, sizeof writer->totals};
    if (writer->preview.cells)
        print_preview(&writer->preview, cd_output_file(writer->output), writer->totals.records);
    else if (!write_frame(writer, CD_FRAME_CLOSING, &totals, 1, totals.size))
        return false;
    return cd_output_commit(writer->output);
}

void cd_writer_free(cd_writer *writer) {
    if (!writer) return;
    cd_output_free(writer->output);
    cd_codec_free(writer->codec);
    cd_header_free(writer->preview.header);
    if (writer->preview.cells) g_ptr_array_unref(writer->preview.cells);
    g_free(writer->stored);
    g_free(writer->pieces);
    g_free(writer->heads);
    g_free(writer);
}
