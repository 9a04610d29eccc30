/* Missing values and numbers, as R, pandas and spreadsheets spell them. */
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "formats/tables/cells.h"

bool cd_cell_is_missing(const char *cell) {
    static const char *const words[] = {"NA", "NaN", "N/A", "n/a", "#N/A", "<NA>", NULL};
    return !*cell || (strchr("Nn#<", *cell) && g_strv_contains(words, cell));
}

/* Several of these are gene symbols too, so they count only among numbers. */
static bool read_word(const char *cell, double *value) {
    static const struct {
        const char *word;
        double value;
    } words[] = {{"", NAN},
                 {"NA", NAN},
                 {"NaN", NAN},
                 {"-NaN", NAN},
                 {".", NAN},
                 {"N/A", NAN},
                 {"<NA>", NAN},
                 {"NULL", NAN},
                 {"None", NAN},
                 {"#N/A", NAN},
                 {"#DIV/0!", NAN},
                 {"#NUM!", NAN},
                 {"TRUE", 1},
                 {"FALSE", 0},
                 {"Inf", INFINITY},
                 {"+Inf", INFINITY},
                 {"-Inf", -INFINITY},
                 {"Infinity", INFINITY},
                 {"-Infinity", -INFINITY}};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        *value = words[i].value;
        if (g_ascii_strcasecmp(cell, words[i].word) == 0) return true;
    }
    return false;
}

static const char *after_digits(const char *at) { return at + strspn(at, "0123456789"); }

static size_t group_mark_length(const char *at) {
    if (g_str_has_prefix(at, "\u00a0")) return 2;
    if (g_str_has_prefix(at, "\u202f")) return 3;
    return *at && strchr(",.' ", *at);
}

bool cd_cell_is_grouped(const char *cell) {
    const char *first = cell + (*cell == '-' || *cell == '+'), *at = after_digits(first);
    size_t mark = group_mark_length(at);
    if (at == first || at - first > 3 || *first == '0' || !mark) return false;
    const char *first_mark = at;
    while (strncmp(at, first_mark, mark) == 0 && after_digits(at + mark) == at + mark + 3)
        at += mark + 3;
    if (at == first_mark) return false;
    if ((*at == '.' || *at == ',') && *at != *first_mark) at = after_digits(at + 1);
    return *at == '\0';
}

static bool read_with_comma(const char *cell, size_t length, cd_decimal decimal, double *value) {
    char copy[128];
    if (decimal == CD_DECIMAL_UNKNOWN && cd_cell_is_grouped(cell)) return false;
    if (memchr(cell, '.', length))
        return decimal == CD_DECIMAL_UNKNOWN && cd_number_parse(cell, length, value);
    if (length > sizeof copy) return false;
    for (size_t i = 0; i < length; i++) copy[i] = (char)(cell[i] == ',' ? '.' : cell[i]);
    return cd_number_parse(copy, length, value);
}

bool cd_cell_number(const char *cell, size_t length, cd_decimal decimal, double *value) {
    return (decimal == CD_DECIMAL_POINT ? cd_number_parse(cell, length, value)
                                        : read_with_comma(cell, length, decimal, value)) ||
           read_word(cell, value);
}

/* As a spreadsheet shows numbers: 12%, (3.5), 3.5-, or with a typographic minus. */
static bool is_dressed(const char *cell) {
    size_t front = g_str_has_prefix(cell, "\u2212") ? 3 : *cell == '(',
           length = strlen(cell + front);
    size_t back = length > 0 && strchr(")%-", cell[front + length - 1]);
    double value;
    return front + back > 0 &&
           (cd_number_parse(cell + front, length - back, &value) ||
            read_with_comma(cell + front, length - back, CD_DECIMAL_COMMA, &value));
}

cd_holds cd_cell_holds(const char *cell) {
    double value;
    if (cd_cell_is_grouped(cell) || is_dressed(cell)) return CD_HOLDS_NUMBERS;
    if (g_str_has_suffix(cell, ",") ||
        !cd_cell_number(cell, strlen(cell), CD_DECIMAL_UNKNOWN, &value))
        return CD_HOLDS_TEXT;
    return isnan(value) ? CD_HOLDS_UNKNOWN : CD_HOLDS_NUMBERS;
}
