#include "stream/preview.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>

#define ROWS 10

struct cd_preview {
    cd_header *header;
    GPtrArray *cells; /* texts, row by row, the titles first */
    size_t columns, rows;
};

static void add_text(cd_preview *preview, const char *text) {
    char *cell = g_strdup(*text ? text : "NA");
    for (char *at = cell; *at; at++)
        if (g_ascii_iscntrl(*at)) *at = '?';
    g_ptr_array_add(preview->cells, cell);
}

static void add_place(cd_preview *preview, const char *sample, const char *chromosome) {
    const cd_header *header = preview->header;
    if (cd_names_count(header->samples) && *cd_names_at(header->samples, 0))
        add_text(preview, sample);
    if (header->sequence_name) add_text(preview, chromosome);
}

cd_preview *cd_preview_new(const cd_header *header) {
    cd_preview *preview = g_new0(cd_preview, 1);
    preview->header = cd_header_copy(header);
    preview->cells = g_ptr_array_new_with_free_func(g_free);
    add_place(preview, "sample", header->sequence_name);
    for (size_t i = 0; i < header->column_count; i++) add_text(preview, header->columns[i].name);
    preview->columns = preview->cells->len;
    return preview;
}

static void add_value(cd_preview *preview, cd_block *block, size_t column, size_t row) {
    cd_type type = preview->header->columns[column].type;
    if (type == CD_TEXT) {
        add_text(preview, cd_block_texts(block, column)[row]);
        return;
    }
    double value = cd_block_numbers(block, column)[row];
    char text[32] = "";
    if (!isnan(value)) snprintf(text, sizeof text, "%.*g", type == CD_INTEGER ? 17 : 6, value);
    add_text(preview, text);
}

void cd_preview_add(cd_preview *preview, cd_block *block) {
    const cd_header *header = preview->header;
    for (size_t row = 0; row < block->count && preview->rows < ROWS; row++, preview->rows++) {
        add_place(preview, cd_names_at(header->samples, block->sample),
                  cd_names_at(header->chromosomes, block->chromosome));
        for (size_t i = 0; i < header->column_count; i++) add_value(preview, block, i, row);
    }
}

static const char *cell(const cd_preview *preview, size_t row, size_t column) {
    return preview->cells->pdata[row * preview->columns + column];
}

/* Prints columns from `first` for as far as they fit, and returns the next one. */
static size_t print_panel(const cd_preview *preview, FILE *terminal, size_t first, size_t room) {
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

void cd_preview_print(const cd_preview *preview, FILE *terminal, uint64_t records) {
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

void cd_preview_free(cd_preview *preview) {
    if (!preview) return;
    cd_header_free(preview->header);
    g_ptr_array_unref(preview->cells);
    g_free(preview);
}
