#include "formats/tables/delimited.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/tables/titles.h"

#define SNIFF_SIZE ((size_t)1 << 20)

struct cd_delimited {
    cd_lines *lines;
    cd_csv_dialect *dialect;
    cd_splitter *splitter;
    cd_names *titles; /* NULL until the header is read */
    size_t first;     /* the first sniffed row that holds data */
};

cd_delimited *cd_delimited_new(cd_lines *lines) {
    if (!lines) return NULL;
    g_autoptr(cd_delimited) table = g_new0(cd_delimited, 1);
    table->lines = lines;
    char *text = "";
    size_t size = 0;
    if (cd_lines_peek(lines, SNIFF_SIZE, &text, &size) == CD_READ_FAILED) return NULL;
    table->dialect = cd_csv_dialect_sniff(text, size);
    table->splitter = cd_splitter_new(table->dialect->separator);
    return g_steal_pointer(&table);
}

cd_delimited *cd_delimited_open(const char *path) { return cd_delimited_new(cd_lines_open(path)); }

void cd_delimited_free(cd_delimited *table) {
    if (!table) return;
    cd_lines_free(table->lines);
    cd_csv_dialect_free(table->dialect);
    cd_splitter_free(table->splitter);
    cd_names_free(table->titles);
    g_free(table);
}

static bool add_title(cd_delimited *table, const char *title) {
    size_t count = cd_names_count(table->titles);
    if (count == CD_MAX_COLUMNS)
        return cd_lines_fail(table->lines, "more than %d columns", CD_MAX_COLUMNS);
    if (!g_utf8_validate(title, -1, NULL))
        return cd_lines_fail(
            table->lines, "the name of column %zu is not UTF-8; save the file as UTF-8", count + 1);
    if (strpbrk(title, "\t\n"))
        return cd_lines_fail(table->lines, "the name of column %zu holds a tab or a line break",
                             count + 1);
    return cd_names_add(table->titles, title) == count ||
           cd_lines_fail(table->lines, "two columns are named '%.80s'", title);
}

/* Whether the first column counts 0, 1, 2 or 1, 2, 3, beside a column of text. */
static bool numbers_texts(const cd_delimited *table) {
    const cd_csv_dialect *dialect = table->dialect;
    double first = g_ascii_strtod(dialect->rows[table->first].cells[0], NULL);
    bool counts = first <= 1, text = false;
    for (size_t i = table->first; i < dialect->count; i++)
        counts &= g_ascii_strtod(dialect->rows[i].cells[0], NULL) == first++;
    for (size_t i = 1; i < dialect->width; i++)
        text |= cd_delimited_holds(table, i) == CD_HOLDS_TEXT;
    return counts && text;
}

static const char *name_row_names(const cd_delimited *table, const cd_sniffed_row *header) {
    const char *const *titles = (const char *const *)header->cells;
    if (g_strv_contains(titles, "id")) return "row";
    if (cd_delimited_holds(table, 0) != CD_HOLDS_NUMBERS) return "id";
    for (; *titles; titles++) {
        cd_title meaning = cd_title_meaning(*titles);
        if (meaning == CD_TITLE_ID || meaning == CD_TITLE_CHROMOSOME) return "row";
    }
    return numbers_texts(table) ? "row" : "id";
}

/* A header that is one name short is R's, unless the first column cannot be its row names. */
static bool has_row_names(const cd_delimited *table, const cd_sniffed_row *header) {
    static const char *const texts[] = {"gene", "symbol", "name", NULL};
    const cd_csv_dialect *dialect = table->dialect;
    g_autoptr(cd_names) names = cd_names_new();
    for (size_t i = table->first; i < dialect->count; i++)
        if (cd_names_add(names, dialect->rows[i].cells[0]) != i - table->first) return false;
    /* Decimal commas, with commas between the cells as well, also make a cell too many. */
    if (cd_delimited_holds(table, 0) == CD_HOLDS_NUMBERS)
        return dialect->separator != ',' || header->count > 1;
    g_autofree char *title = g_ascii_strdown(header->cells[0], -1);
    return !g_strv_contains(texts, title) || cd_delimited_holds(table, 1) != CD_HOLDS_NUMBERS;
}

static bool add_titles(cd_delimited *table, const cd_sniffed_row *header) {
    const cd_csv_dialect *dialect = table->dialect;
    bool is_short = header->count + 1 == dialect->width && dialect->used == dialect->width;
    if (is_short && !has_row_names(table, header))
        return cd_lines_fail(
            table->lines, "the header has %zu cells but the rows have %zu; a name is missing%s",
            header->count, dialect->width,
            dialect->separator == ',' ? ", or the numbers have decimal commas" : "");
    if ((is_short || !*header->cells[0]) && !add_title(table, name_row_names(table, header)))
        return false;
    for (size_t i = !is_short && !*header->cells[0]; i < header->used; i++) {
        const char *cell = header->cells[i];
        size_t length = strlen(cell);
        bool in_apostrophes = length > 2 && cell[0] == '\'' && cell[length - 1] == '\'';
        g_autofree char *title = !length          ? g_strdup_printf("column_%zu", i + 1 + is_short)
                                 : in_apostrophes ? g_strndup(cell + 1, length - 2) /* deepTools */
                                                  : g_strdup(cell);
        if (!add_title(table, title)) return false;
    }
    return true;
}

const cd_names *cd_delimited_header(cd_delimited *table) {
    const char *name = cd_lines_name(table->lines);
    if (table->dialect->count == 0) {
        cd_row row;
        cd_delimited_next(table, &row); /* for its message, if the first row is at fault */
        return cd_fail_null("%s is empty: expected a table with a header line", name);
    }
    const cd_sniffed_row *header = cd_csv_dialect_header(table->dialect, &table->first);
    if (!header)
        return cd_fail_null("%s, line %zu: expected a header line with the names of the columns, "
                            "but this looks like data",
                            name, table->dialect->rows[table->first].line);
    cd_lines_skip(table->lines, header->offset, header->line);
    if (table->first > 1)
        cd_say("%s: the header is line %zu; the rows above it are left out", name, header->line);
    table->titles = cd_names_new();
    return add_titles(table, header) ? table->titles : NULL;
}

const cd_names *cd_delimited_name(cd_delimited *table, const char *list) {
    g_auto(GStrv) titles = g_strsplit(list, ",", -1);
    table->titles = cd_names_new();
    bool distinct = *titles != NULL;
    for (size_t i = 0; distinct && titles[i]; i++)
        distinct = *g_strstrip(titles[i]) && cd_names_add(table->titles, titles[i]) == i;
    if (distinct) return table->titles;
    return cd_fail_usage_null("the names of the columns must be distinct and not empty: '%s'",
                              list);
}

char *cd_delimited_width_fault(const cd_delimited *table, const cd_row *row) {
    size_t width = cd_names_count(table->titles);
    size_t count = MAX(cd_row_width(row), MIN(row->count, width));
    if (count == width) return NULL;
    if (count > width)
        return g_strdup_printf("expected %zu cells, as in the header, but found %zu", width, count);
    return g_strdup_printf("expected %zu cells but found %zu: none for column '%s'", width, count,
                           cd_names_at(table->titles, count));
}

/* Nearly every row is one line, so more are looked at only while a quote is left open. */
static cd_read split_next(cd_delimited *table, cd_row *row, cd_split *split) {
    char *text;
    for (size_t wanted = 1, size;; wanted = 4 * MAX(wanted, size)) {
        cd_read status = cd_lines_peek(table->lines, MIN(wanted, CD_MAX_LINE), &text, &size);
        if (status != CD_READ_OK) return status;
        cd_cursor cursor = {text, text + size, 0};
        *split = cd_splitter_next(table->splitter, &cursor, row);
        if (*split == CD_SPLIT_OPEN_QUOTE && wanted < CD_MAX_LINE) continue;
        cd_lines_skip(table->lines, (size_t)(cursor.at - text), cursor.line);
        return CD_READ_OK;
    }
}

cd_read cd_delimited_next(cd_delimited *table, cd_row *row) {
    cd_split split;
    do {
        cd_read status = split_next(table, row, &split);
        if (status != CD_READ_OK) return status;
    } while (split == CD_SPLIT_BLANK || split == CD_SPLIT_COMMENT);
    g_autofree char *fault = split != CD_SPLIT_ROW ? g_strdup(cd_split_fault(split))
                             : table->titles       ? cd_delimited_width_fault(table, row)
                                                   : NULL;
    if (table->titles) row->count = cd_names_count(table->titles);
    return !fault || cd_lines_fail(table->lines, "%s", fault) ? CD_READ_OK : CD_READ_FAILED;
}

cd_lines *cd_delimited_lines(const cd_delimited *table) { return table->lines; }

bool cd_delimited_number(const cd_delimited *table, const char *cell, double *value) {
    return cd_cell_number(cell, strlen(cell), table->dialect->decimal, value);
}

const cd_csv_dialect *cd_delimited_dialect(const cd_delimited *table) { return table->dialect; }

cd_holds cd_delimited_holds(const cd_delimited *table, size_t column) {
    return cd_csv_dialect_column(table->dialect, table->first, column);
}

size_t cd_delimited_first_rows(const cd_delimited *table) {
    return table->dialect->count - table->first;
}

double cd_delimited_first_number(const cd_delimited *table, size_t row, size_t column) {
    const cd_sniffed_row *cells = &table->dialect->rows[table->first + row];
    double value;
    return column < cells->count && cd_delimited_number(table, cells->cells[column], &value) ? value
                                                                                             : NAN;
}
