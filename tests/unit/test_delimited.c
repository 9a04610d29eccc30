/* The row-by-row reader; tests/cli/tables.bats has the many ways of saving a table. */
#include <criterion/criterion.h>
#include <math.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/tables/delimited.h"

static cd_delimited *open_text(const char *text) {
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    close(ends[1]);
    return cd_delimited_new(cd_lines_open_descriptor(ends[0], "text", text, strlen(text)));
}

static void expect_row(cd_delimited *table, const char *expected, size_t line) {
    cd_row row;
    cr_assert_eq(cd_delimited_next(table, &row), CD_READ_OK, "%s", cd_error_message());
    g_autoptr(GString) cells = g_string_new(NULL);
    for (size_t i = 0; i < row.count; i++) g_string_append_printf(cells, "[%s]", row.cells[i]);
    cr_expect_str_eq(cells->str, expected);
    cr_expect_eq(cd_lines_number(cd_delimited_lines(table)), line);
}

Test(delimited, rows_without_a_header_have_any_length) {
    g_autoptr(cd_delimited) table = open_text("# note\na, b\tx \n\n\"c\nd\"\t\ty\r\ne\tf\tg\th");
    expect_row(table, "[a, b][x]", 2);
    expect_row(table, "[c\nd][][y]", 5);
    expect_row(table, "[e][f][g][h]", 6);
    cr_expect_eq(cd_delimited_next(table, &(cd_row){0}), CD_READ_END);
}

Test(delimited, rows_under_a_header_have_its_length) {
    g_autoptr(cd_delimited) table = open_text("gene;x\nA;1,5;\nB;2\nC\n");
    cr_assert_eq(cd_names_count(cd_delimited_header(table)), 2);
    expect_row(table, "[A][1,5]", 2);
    expect_row(table, "[B][2]", 3);
    double value;
    cr_expect(cd_delimited_number(table, "1,5", &value) && value == 1.5);
    cr_expect(cd_delimited_number(table, "NA", &value) && isnan(value));
    cr_expect_eq(cd_delimited_next(table, &(cd_row){0}), CD_READ_FAILED);
    cr_expect(g_str_has_prefix(cd_error_message(), "text, line 4: expected 2 cells"));
}
