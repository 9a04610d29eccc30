/* The splitter, against rows that are written by RFC 4180 from known cells. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/random.h"
#include "formats/tables/cells.h"

enum { ROWS = 2000, COLUMNS = 4, LONGEST = 20 };

/* It starts and ends with a letter or a quote, since padding there is dropped. */
static char *draw_cell(cd_random *random, const char *letters) {
    size_t length = 1 + cd_random_below(random, LONGEST);
    char *cell = g_malloc0(length + 1);
    for (size_t i = 0; i < length; i++) {
        const char *choices = i == 0 || i + 1 == length ? "ab\"" : letters;
        cell[i] = choices[cd_random_below(random, strlen(choices))];
    }
    return cell;
}

static void write_cell(GString *text, const char *cell, char separator, bool quoted) {
    if (!quoted && *cell != '"' && !strchr(cell, separator) && !strchr(cell, '\n')) {
        g_string_append(text, cell);
        return;
    }
    g_autoptr(GString) doubled = g_string_new(cell);
    g_string_replace(doubled, "\"", "\"\"", 0);
    g_string_append_printf(text, "\"%s\"", doubled->str);
}

/* Returns the cells, row by row. */
static char **draw_table(GString *text, char separator, const char *letters) {
    cd_random random = {(unsigned char)separator};
    char **cells = g_new0(char *, ROWS *COLUMNS + 1);
    for (size_t i = 0; i < ROWS * COLUMNS; i++) {
        cells[i] = draw_cell(&random, letters);
        write_cell(text, cells[i], separator, cd_random_below(&random, 4) == 0);
        g_string_append_c(text, (i + 1) % COLUMNS ? separator : '\n');
    }
    return cells;
}

Test(cells, rows_of_a_table_come_back_as_written) {
    for (const char *separator = "\t,; "; *separator; separator++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_auto(GStrv) cells = draw_table(text, *separator, "aaaaaaaaaaaaaaaaaaaaaaaa\"#,; \n");
        g_autoptr(cd_splitter) splitter = cd_splitter_new(*separator);
        cd_cursor cursor = {text->str, text->str + text->len, 0}, passed = cursor;
        for (char **cell = cells; *cell;) {
            cd_row row;
            cr_assert_eq(cd_splitter_next(splitter, &cursor, &row), CD_SPLIT_ROW);
            cr_assert_eq(row.count, COLUMNS);
            for (size_t i = 0; i < COLUMNS; i++, cell++) {
                cr_assert_str_eq(row.cells[i], *cell);
                cr_assert_eq(row.lengths[i], strlen(*cell));
            }
            cr_assert(cd_cursor_pass_row(&passed, *separator));
            cr_assert(passed.at == cursor.at && passed.line == cursor.line);
        }
        cr_assert_eq(cursor.at, cursor.end);
    }
}

Test(cells, lines_are_split_by_the_same_rules) {
    for (const char *separator = "\t "; *separator; separator++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_auto(GStrv) cells = draw_table(text, *separator, "aaaaaaaa\", ");
        char *rest = text->str, *found[COLUMNS + 1];
        size_t lengths[COLUMNS + 1];
        for (char **cell = cells; *cell;) {
            char *line = strsep(&rest, "\n");
            cr_assert_eq(cd_split_line(line, strlen(line), *separator, COLUMNS + 1, found, lengths),
                         COLUMNS);
            for (size_t i = 0; i < COLUMNS; i++) cr_assert_str_eq(found[i], *cell++);
        }
    }
}

static void expect_line(const char *text, char separator, const char *expected) {
    g_autofree char *line = g_strdup(text);
    char *cells[COLUMNS + 1] = {0};
    size_t lengths[COLUMNS];
    cd_split_line(line, strlen(line), separator, COLUMNS, cells, lengths);
    g_autofree char *found = g_strjoinv("|", cells);
    cr_expect_str_eq(found, expected);
}

Test(cells, malformed_quotes_in_a_line_are_text) {
    expect_line("\"a\tb\"\t\"\t\"c\" d", '\t', "\"a|b\"|\"|\"c\" d");
    expect_line("a\t\"gene_id \"b\";\"", '\t', "a|gene_id \"b\";");
    expect_line("a  \"b c", ' ', "a|\"b|c");
}

Test(cells, empty_cells_of_a_line_keep_their_place) {
    expect_line("\ta\t \t", '\t', "|a||");
    expect_line(" a  \"\" b c d", ' ', "a||b|c");
}
