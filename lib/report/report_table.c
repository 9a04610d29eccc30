#include "report/report_table.h"

#include <math.h>

#include "base/message.h"
#include "formats/tables/delimited.h"
#include "formats/tables/titles.h"

#define MOST_CELLS 8000000 /* that are held */
#define MOST_COLUMNS 60    /* on the page */
#define MOST_ROWS 5000
#define ROWS_UNDER_FIGURE 600

typedef struct {
    const char *text; /* "" when missing */
    double number;    /* NaN when missing, or no number */
} report_cell;

static void add_row(cd_report_table *table, const cd_delimited *file, const cd_row *row) {
    for (size_t i = 0; i < cd_names_count(table->titles); i++) {
        const char *text = row->cells[i];
        /* "null" is the label of a state, so only the filters' own mark means missing. */
        report_cell cell = {
            strcmp(text, "NA") == 0 ? "" : g_string_chunk_insert(table->texts, text), NAN};
        if (!cd_delimited_number(file, text, &cell.number)) cell.number = NAN;
        g_array_append_val(table->cells, cell);
    }
    table->rows++;
}

cd_report_table *cd_report_table_read(const char *path) {
    g_autoptr(cd_delimited) file = cd_delimited_open(path);
    const cd_names *titles = file ? cd_delimited_header(file) : NULL;
    if (!titles) return NULL;
    g_autoptr(cd_report_table) table = g_new(cd_report_table, 1);
    *table = (cd_report_table){.name = g_path_get_basename(path),
                               .titles = cd_names_new(),
                               .misread = g_hash_table_new(NULL, NULL),
                               .cells = g_array_new(false, false, sizeof(report_cell)),
                               .texts = g_string_chunk_new(1 << 16)};
    for (size_t i = 0; i < cd_names_count(titles); i++)
        cd_names_add(table->titles, cd_names_at(titles, i));
    cd_row row;
    cd_read status;
    for (; (status = cd_delimited_next(file, &row)) == CD_READ_OK; table->all_rows++)
        if (table->cells->len < MOST_CELLS) add_row(table, file, &row);
    return status == CD_READ_END ? g_steal_pointer(&table) : NULL;
}

void cd_report_table_free(cd_report_table *table) {
    if (!table) return;
    g_free(table->name);
    cd_names_free(table->titles);
    g_hash_table_unref(table->misread);
    g_array_unref(table->cells);
    g_string_chunk_free(table->texts);
    g_free(table);
}

bool cd_report_table_has(const cd_report_table *table, const char *titles) {
    g_auto(GStrv) wanted = g_strsplit(titles, " ", -1);
    for (char **title = wanted; *title; title++)
        if (cd_titles_find_name(table->titles, *title) == CD_NONE) return false;
    return true;
}

static report_cell cell_at(const cd_report_table *table, size_t row, size_t column) {
    if (column == CD_NONE) return (report_cell){"", NAN};
    return g_array_index(table->cells, report_cell, row * cd_names_count(table->titles) + column);
}

const char *cd_report_table_text(const cd_report_table *table, size_t row, const char *title) {
    return cell_at(table, row, cd_titles_find_name(table->titles, title)).text;
}

double cd_report_table_number(const cd_report_table *table, size_t row, const char *title) {
    report_cell cell = cell_at(table, row, cd_titles_find_name(table->titles, title));
    if (*cell.text && isnan(cell.number)) g_hash_table_add(table->misread, (char *)cell.text);
    return cell.number;
}

void cd_report_table_mention_misread(const cd_report_table *table, cd_html_page *page) {
    guint count = g_hash_table_size(table->misread);
    if (!count) return;
    const report_cell *cells = (const report_cell *)table->cells->data;
    size_t first = 0, width = cd_names_count(table->titles);
    while (!g_hash_table_contains(table->misread, cells[first].text)) first++;
    g_autofree char *notice = g_strdup_printf(
        "%s: the figure leaves out %u cell%s with no number, such as '%s' in row %zu of %s",
        table->name, count, count == 1 ? "" : "s", cd_phrase_cut(cells[first].text, 40).text,
        first / width + 1, cd_names_at(table->titles, first % width));
    cd_warn("%s", notice);
    cd_html_notice(page, CD_TEXT_OF("%s.", notice));
}

typedef enum { EMPTY, NUMBERS, TEXT } column_content;

/* Numbers that only name something, such as ids, are shown as they were written. */
static column_content content_of(const cd_report_table *table, size_t column) {
    const char *title = cd_names_at(table->titles, column);
    bool names = g_strv_contains((const char *[]){"id", "name", "term", "entrez", NULL}, title);
    column_content found = EMPTY;
    for (size_t row = 0; row < table->rows; row++) {
        report_cell cell = cell_at(table, row, column);
        if (!*cell.text) continue;
        if (names || isnan(cell.number)) return TEXT;
        found = NUMBERS;
    }
    return found;
}

static const char *title_of_p(const cd_report_table *table) {
    return cd_report_table_has(table, "p") ? "p" : "q";
}

static int compare_p(const void *first, const void *second, void *table) {
    double a = cd_report_table_number(table, *(const size_t *)first, title_of_p(table));
    double b = cd_report_table_number(table, *(const size_t *)second, title_of_p(table));
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

void cd_report_table_add_rows(const cd_report_table *table, cd_html_page *page, const char *name,
                              bool folded, const char *note) {
    const char *titles[MOST_COLUMNS + 1] = {0};
    size_t columns[MOST_COLUMNS], count = 0, next = 0;
    column_content contents[MOST_COLUMNS];
    for (; next < cd_names_count(table->titles) && count < MOST_COLUMNS; next++) {
        contents[count] = content_of(table, next);
        if (contents[count] == EMPTY && table->rows) continue;
        titles[count] = cd_names_at(table->titles, next);
        columns[count++] = next;
    }
    size_t most = folded ? ROWS_UNDER_FIGURE : MOST_ROWS;
    bool by_p = table->rows > most && cd_report_table_has(table, title_of_p(table));
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(size_t));
    for (size_t row = 0; row < table->rows; row++) g_array_append_val(order, row);
    if (by_p) g_array_sort_with_data(order, compare_p, (void *)table);

    cd_html_table(page, name, titles, folded);
    for (size_t i = 0; i < MIN(table->rows, most) && cd_html_row(page); i++) {
        for (size_t j = 0; j < count; j++) {
            report_cell cell = cell_at(table, g_array_index(order, size_t, i), columns[j]);
            if (contents[j] == NUMBERS)
                cd_html_cell_number(page, cell.number);
            else
                cd_html_cell(page, cell.text);
        }
    }
    cd_html_table_end(
        page, table->all_rows,
        CD_TEXT_OF("%s%sFrom %s%s%s%s.", note, *note ? " " : "", table->name,
                   by_p ? ", by rising " : "", by_p ? title_of_p(table) : "",
                   next < cd_names_count(table->titles) ? ", without its last columns" : ""));
}
