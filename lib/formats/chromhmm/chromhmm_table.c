#include "formats/chromhmm/chromhmm_table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "formats/tables/cells.h"
#include "formats/tables/row_writer.h"

enum { PEEK_SIZE = 128 << 10, MISSING_CALL = 255, MOST_MARKS = 4096 };

static cd_table_kind kind_by_name(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return strstr(name, "_binary")          ? CD_TABLE_BINARY
           : strstr(name, "_controlsignal") ? CD_TABLE_CONTROL
           : strstr(name, "_signal")        ? CD_TABLE_SIGNAL
                                            : CD_TABLE_UNNAMED;
}

static void split_fields(char *line, size_t length, GPtrArray *fields) {
    size_t most = MIN(length, CD_MAX_COLUMNS) + 1, filled = 0;
    g_autofree size_t *lengths = g_new(size_t, most);
    g_ptr_array_set_size(fields, (int)most);
    size_t count = cd_split_line(line, length, strchr(line, '\t') ? '\t' : ' ', most,
                                 (char **)fields->pdata, lengths);
    for (size_t i = 0; i < count; i++)
        if (lengths[i]) fields->pdata[filled++] = fields->pdata[i];
    g_ptr_array_set_size(fields, (int)filled);
}

cd_read cd_chromhmm_fields(cd_lines *lines, GPtrArray *fields) {
    char *line;
    size_t length;
    cd_read read;
    while ((read = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        split_fields(line, length, fields);
        if (fields->len > 0) break;
    }
    return read;
}

static bool read_names(cd_lines *lines, GPtrArray *fields, const char *expected) {
    cd_read read = cd_chromhmm_fields(lines, fields);
    if (read != CD_READ_OK)
        return read == CD_READ_END &&
               cd_fail("%s ends before its line with %s", cd_lines_name(lines), expected);
    for (size_t i = 0; i < fields->len; i++)
        if (strlen(fields->pdata[i]) > CD_MAX_NAME || !g_utf8_validate(fields->pdata[i], -1, NULL))
            return cd_lines_fail(lines, "expected %s, in UTF-8 and of at most %d bytes each",
                                 expected, CD_MAX_NAME);
    return true;
}

static bool read_titles(cd_lines *lines, GPtrArray *fields, cd_chromhmm_table *table) {
    if (!read_names(lines, fields, "a cell and a chromosome")) return false;
    if (fields->len != 2)
        return cd_lines_fail(lines, "expected a cell and a chromosome, separated by a tab");
    table->cell = g_strdup(fields->pdata[0]);
    table->chromosome = g_strdup(fields->pdata[1]);
    if (!read_names(lines, fields, "the marks")) return false;
    if (fields->len > MOST_MARKS) return cd_lines_fail(lines, "more than %d marks", MOST_MARKS);
    bool only_digits = true;
    for (size_t i = 0; i < fields->len; i++) {
        const char *mark = fields->pdata[i];
        only_digits = only_digits && g_ascii_isdigit(mark[0]) && !mark[1];
    }
    if (only_digits) return cd_lines_fail(lines, "expected the names of the marks");
    for (size_t i = 0; i < fields->len; i++)
        if (cd_names_add(table->marks, fields->pdata[i]) != i)
            return cd_lines_fail(lines, "two marks are named %s", (char *)fields->pdata[i]);
    return true;
}

/* A block in the making. Its cells start as zeros, so rows of zeros, most of a genome, are only
 * compared and counted. */
typedef struct {
    cd_lines *lines;
    cd_chromhmm_table *table;
    size_t marks, rows;
    uint8_t *calls;  /* [mark][row], of a binary table; or NULL */
    int32_t *counts; /* [mark][row], of the others */
    int32_t largest;
    bool some_missing;
    GString *zero_row;
    GPtrArray *fields;
} table_parser;

static inline void store(table_parser *parser, size_t mark, int32_t value) {
    size_t cell = mark * CD_BLOCK_RECORDS + parser->rows;
    if (parser->calls)
        parser->calls[cell] = value == 2 ? MISSING_CALL : (uint8_t)value;
    else
        parser->counts[cell] = value < 0 ? INT32_MIN : value;
}

/* Reads a row as ChromHMM writes it, and returns the next; NULL for any other spelling. */
static inline char *parse_plain_row(table_parser *parser, char *at) {
    uint32_t most = parser->calls ? 2 : 99999999;
    for (size_t mark = 0; mark < parser->marks; mark++) {
        if (!g_ascii_isdigit(*at)) return NULL;
        uint32_t value = (uint32_t)(*at++ - '0');
        while (*at >= '0' && *at <= '9' && value <= most)
            value = 10 * value + (uint32_t)(*at++ - '0');
        if (value > most || *at++ != (mark + 1 < parser->marks ? '\t' : '\n')) return NULL;
        store(parser, mark, (int32_t)value);
    }
    return at;
}

static bool parse_field(table_parser *parser, size_t mark) {
    const char *field = parser->fields->pdata[mark];
    double value;
    if (!cd_number_parse(field, strlen(field), &value) || value != floor(value) ||
        value < (parser->calls ? 0 : -1) || value > (parser->calls ? 2 : INT32_MAX))
        return cd_lines_fail(parser->lines, "expected %s for %s, not '%.40s'",
                             parser->calls ? "0, 1 or 2" : "a count or -1",
                             cd_names_at(parser->table->marks, mark), field);
    store(parser, mark, (int32_t)value);
    return true;
}

/* The slow path, which also explains what is wrong. */
static cd_read parse_any_row(table_parser *parser) {
    cd_read read = cd_chromhmm_fields(parser->lines, parser->fields);
    if (read != CD_READ_OK) return read;
    bool sound = parser->fields->len == parser->marks ||
                 cd_lines_fail(parser->lines, "expected a value for each of %zu marks, found %u",
                               parser->marks, parser->fields->len);
    for (size_t mark = 0; sound && mark < parser->marks; mark++) sound = parse_field(parser, mark);
    parser->rows++;
    return sound ? CD_READ_OK : CD_READ_FAILED;
}

static cd_read parse_rows(table_parser *parser) {
    char *text;
    size_t size, first = parser->rows, zero_size = parser->zero_row->len;
    cd_read read = cd_lines_peek(parser->lines, PEEK_SIZE, &text, &size);
    if (read != CD_READ_OK) return read;
    char *at = text, *end = text + size, *next = at;
    for (; at < end && parser->rows < CD_BLOCK_RECORDS; at = next, parser->rows++) {
        bool zeros =
            (size_t)(end - at) >= zero_size && memcmp(at, parser->zero_row->str, zero_size) == 0;
        next = zeros ? at + zero_size : parse_plain_row(parser, at);
        if (!next) break;
    }
    cd_lines_skip(parser->lines, (size_t)(at - text), parser->rows - first);
    return next ? CD_READ_OK : parse_any_row(parser);
}

static void put_counts(table_parser *parser, cd_block *block, size_t mark) {
    int32_t *counts = parser->counts + mark * CD_BLOCK_RECORDS;
    double *values = cd_block_put_numbers(block, mark);
    int64_t total = 0;
    for (size_t i = 0; i < block->count; i++) {
        values[i] = counts[i] < 0 ? NAN : (double)counts[i];
        total += MAX(counts[i], 0);
        parser->largest = MAX(parser->largest, counts[i]);
        parser->some_missing |= counts[i] < 0;
    }
    parser->table->totals[mark] += (double)total;
    memset(counts, 0, block->count * sizeof *counts);
}

static void take_block(table_parser *parser, cd_block *block) {
    size_t rows = parser->rows;
    cd_block_reset(block, 0, 0, rows);
    for (size_t mark = 0; mark < parser->marks; mark++) {
        if (parser->counts) {
            put_counts(parser, block, mark);
            continue;
        }
        uint8_t *calls = parser->calls + mark * CD_BLOCK_RECORDS;
        cd_block_put_packed(block, mark, &(cd_packed){CD_PACK_UINT8, rows, rows, calls});
        memset(calls, 0, rows);
    }
    parser->table->bins += rows;
    parser->rows = 0;
}

static bool infer_kind(const table_parser *parser) {
    bool counts = parser->largest > 2 || parser->some_missing;
    if (!counts && parser->largest == 2)
        return cd_fail("%s: a 2 may be a count or a missing call; put _signal or _binary in the "
                       "file's name",
                       parser->table->file);
    parser->table->kind = counts ? CD_TABLE_SIGNAL : CD_TABLE_BINARY;
    return true;
}

static bool read_rows(cd_lines *lines, GPtrArray *fields, cd_chromhmm_table *table,
                      cd_block_visit *visit, void *context) {
    size_t marks = cd_names_count(table->marks);
    bool binary = table->kind == CD_TABLE_BINARY;
    g_autofree uint8_t *calls = binary ? g_new0(uint8_t, marks * CD_BLOCK_RECORDS) : NULL;
    g_autofree int32_t *counts = binary ? NULL : g_new0(int32_t, marks * CD_BLOCK_RECORDS);
    g_autoptr(GString) zero_row = g_string_new(NULL);
    for (size_t i = 1; i <= marks; i++) g_string_append(zero_row, i < marks ? "0\t" : "0\n");
    g_autoptr(cd_block) block = cd_block_new();
    table->totals = g_new0(double, marks);
    table_parser parser = {lines, table, marks, 0, calls, counts, 0, false, zero_row, fields};
    for (cd_read read = CD_READ_OK; read == CD_READ_OK;) {
        if ((read = parse_rows(&parser)) == CD_READ_FAILED) return false;
        if (parser.rows == 0 || (read == CD_READ_OK && parser.rows < CD_BLOCK_RECORDS)) continue;
        take_block(&parser, block);
        if (!visit(block, context)) return false;
    }
    return table->kind != CD_TABLE_UNNAMED || infer_kind(&parser);
}

cd_chromhmm_table *cd_chromhmm_table_read(cd_lines *lines, cd_block_visit *visit, void *context) {
    g_autoptr(cd_chromhmm_table) table = g_new0(cd_chromhmm_table, 1);
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    table->file = g_strdup(cd_lines_name(lines));
    table->kind = kind_by_name(table->file);
    table->marks = cd_names_new();
    bool read =
        read_titles(lines, fields, table) && read_rows(lines, fields, table, visit, context);
    return read ? g_steal_pointer(&table) : NULL;
}

void cd_chromhmm_table_free(cd_chromhmm_table *table) {
    if (!table) return;
    g_free(table->file);
    g_free(table->cell);
    g_free(table->chromosome);
    cd_names_free(table->marks);
    g_free(table->totals);
    g_free(table);
}

bool cd_chromhmm_table_check(const cd_source *source, const cd_columns *columns, bool *binary) {
    *binary = true;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0; cd_source_block(source, b, block); b++) {
        for (size_t i = 0; i < columns->count; i++) {
            const cd_column *column = &source->header->columns[columns->index[i]];
            const double *values = cd_block_numbers(block, columns->index[i]);
            cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, block->count);
            if (!extent.whole || extent.minimum < 0 || extent.maximum > INT32_MAX)
                return cd_fail("ChromHMM's files hold counts or 0/1 calls, and %s has other values",
                               column->name);
            /* Shallow counts may never pass 1, and are still no calls. */
            if (extent.maximum > 1 || cd_column_library_sizes(column)) *binary = false;
        }
    }
    return true;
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
    g_autoptr(cd_layout) layout = cd_layout_new(source->header, CD_ROW_BED);
    g_autoptr(GString) missing_row = g_string_new(NULL);
    for (size_t i = 0; i < columns->count; i++) {
        cd_layout_add_column(layout, columns->index[i], missing);
        g_string_append_printf(missing_row, "%s%c", missing, i + 1 < columns->count ? '\t' : '\n');
    }
    g_autoptr(GString) text = g_string_new(NULL);
    cd_row_style_escape(CD_ROW_BED, cell, text);
    g_string_append_c(text, '\t');
    cd_row_style_escape(CD_ROW_BED, chromosome, text);
    g_string_append_c(text, '\n');
    cd_layout_titles(layout, text);
    return cd_source_each(source, write_block, &(table_text){layout, output, text, missing_row, 0});
}
