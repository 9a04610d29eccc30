#include "formats/chromhmm/chromhmm_writer.h"

#include <inttypes.h>

#include "base/error.h"
#include "formats/tables/row_writer.h"

typedef struct {
    const cd_header *header;
    const cd_columns *columns;
    bool binary;
} value_check;

static bool check_block(cd_block *block, void *context) {
    value_check *seen = context;
    for (size_t i = 0; i < seen->columns->count; i++) {
        size_t column = seen->columns->index[i];
        cd_extent extent =
            CD_SIMD_PICK(cd_packing_extent)(cd_block_numbers(block, column), block->count);
        if (!extent.whole || extent.minimum < 0 || extent.maximum > INT32_MAX)
            return cd_fail("ChromHMM's files hold counts or 0/1 calls, and %s has other values",
                           seen->header->columns[column].name);
        if (extent.maximum > 1) seen->binary = false;
    }
    return true;
}

bool cd_chromhmm_table_check(cd_source *source, const cd_columns *columns, bool *binary) {
    value_check seen = {source->header, columns, true};
    /* Shallow counts may never pass 1, and are still no calls. */
    for (size_t i = 0; i < columns->count; i++)
        if (cd_column_library_sizes(&source->header->columns[columns->index[i]]))
            seen.binary = false;
    cd_source_rewind(source);
    bool sound = cd_source_each(source, check_block, &seen);
    *binary = seen.binary;
    return sound;
}

typedef struct {
    const cd_layout *layout;
    cd_output *output;
    GString *text, *missing_row;
    double next_start; /* of the row to be written next */
} table_text;

static bool fill_gap(table_text *table, double start) {
    int64_t width = table->layout->header->bin_width, gap = (int64_t)(start - table->next_start);
    if (gap < 0 || gap % width != 0)
        return cd_fail("ChromHMM's bins start at multiples of %" PRId64 ", but one starts at %.0f",
                       width, start);
    for (; gap > 0; gap -= width) {
        g_string_append_len(table->text, table->missing_row->str, (gssize)table->missing_row->len);
        if (table->text->len > 1 << 20 && !cd_text_flush(table->text, table->output)) return false;
    }
    return true;
}

static bool write_block(cd_block *block, void *context) {
    table_text *table = context;
    const cd_header *header = table->layout->header;
    const double *starts = cd_block_numbers(block, cd_header_role(header, CD_ROLE_START));
    double width = (double)header->bin_width;
    for (size_t first = 0, end; first < block->count; first = end) {
        for (end = first + 1; end < block->count && starts[end] == starts[end - 1] + width;) end++;
        if (!fill_gap(table, starts[first])) return false;
        cd_layout_rows(table->layout, block, first, end - first, table->text);
        table->next_start = starts[end - 1] + width;
    }
    return cd_text_flush(table->text, table->output);
}

bool cd_chromhmm_table_write(cd_source *source, const cd_columns *columns, bool binary,
                             const char *cell, const char *chromosome, cd_output *output) {
    const char *missing = binary ? "2" : "-1";
    g_autoptr(cd_layout) layout = cd_layout_new(source->header, CD_DIALECT_BED);
    g_autoptr(GString) missing_row = g_string_new(NULL);
    for (size_t i = 0; i < columns->count; i++) {
        cd_layout_add_column(layout, columns->index[i], missing);
        g_string_append_printf(missing_row, "%s%c", missing, i + 1 < columns->count ? '\t' : '\n');
    }
    g_autoptr(GString) text = g_string_new(NULL);
    cd_dialect_escape(CD_DIALECT_BED, cell, text);
    g_string_append_c(text, '\t');
    cd_dialect_escape(CD_DIALECT_BED, chromosome, text);
    g_string_append_c(text, '\n');
    cd_layout_titles(layout, text);
    return cd_source_each(source, write_block, &(table_text){layout, output, text, missing_row, 0});
}
