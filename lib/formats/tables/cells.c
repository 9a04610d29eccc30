#include "formats/tables/cells.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/number.h"

#define MOST_CELLS ((size_t)1 << 20)

static inline bool is_padding(char letter) { return letter == ' ' || letter == '\t'; }

/* Narrows [*first, *last) to what lies between spaces and tabs, and drops the no-break space that
 * follows text copied from a web page. */
static inline void trim(char **first, char **last) {
    while (*first < *last && is_padding(**first)) ++*first;
    while (*first < *last && is_padding((*last)[-1])) --*last;
    if (*last - *first >= 2 && memcmp(*last - 2, "\u00a0", 2) == 0) *last -= 2;
}

/* The first `letter` in [at, end), or `end`. In short cells this beats a call of memchr(). */
static inline char *find_letter(char *at, char *end, char letter) {
    const uint64_t ones = 0x0101010101010101;
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= ones * (unsigned char)letter;
        uint64_t zeros = (word - ones) & ~word & ones << 7;
        if (zeros) return at + __builtin_ctzll(zeros) / 8;
    }
    while (at < end && *at != letter) at++;
    return at;
}

/* The first quote after `opening` that is not doubled, or NULL if there is none before `end`. */
static inline char *closing_quote(const char *opening, const char *end) {
    for (char *at = (char *)opening + 1;; at += 2) {
        at = find_letter(at, (char *)end, '"');
        if (at == end) return NULL;
        if (at + 1 == end || at[1] != '"') return at;
    }
}

/* Makes [*first, *last) the text of the quoted cell that starts at *first, and returns the cell's
 * end: a separator, or `end`. Returns NULL, and changes nothing, if the quotes are malformed. */
static char *unquote(char **first, char **last, char *end, char separator) {
    char *closing = closing_quote(*first, end);
    if (!closing) return NULL;
    char *after = closing + 1;
    while (after < end && *after != separator && is_padding(*after)) after++;
    if (after < end && *after != separator) return NULL;
    char *to = find_letter(++*first, closing, '"');
    for (const char *from = to; from < closing; from += 1 + (*from == '"')) *to++ = *from;
    *last = to;
    return after;
}

/* Splits the first `most` cells off [at, end), in place. False if one has malformed quotes. */
static inline __attribute__((always_inline)) bool split_cells(char *at, char *end, char separator,
                                                              bool quotes_hide_separators,
                                                              size_t most, cd_row *row) {
    bool sound = true;
    size_t count = 0;
    while (at <= end && count < most) {
        char *first = at, *last = find_letter(at, end, separator), *stop = last;
        /* Most cells have no padding, quote or byte past ASCII at either end. */
        bool bare = first < last && (signed char)*first > '"' && (signed char)last[-1] > '"';
        if (!bare) trim(&first, &last);
        bool quoted = !bare && first < last && *first == '"';
        if (quoted) {
            char *after = unquote(&first, &last, quotes_hide_separators ? end : stop, separator);
            sound &= after != NULL;
            if (after) {
                stop = after;
            } else if (last - first >= 2 && last[-1] == '"') {
                first++;
                last--;
            }
            trim(&first, &last);
        }
        at = stop + 1;
        if (first == last && !quoted && separator == ' ') continue;
        *last = '\0';
        row->cells[count] = first;
        row->lengths[count++] = (size_t)(last - first);
    }
    row->count = count;
    return sound;
}

size_t cd_split_line(char *line, size_t length, char separator, size_t most, char **cells,
                     size_t *lengths) {
    cd_row row = {0, cells, lengths};
    split_cells(line, line + length, separator, separator != '\t', most, &row);
    return row.count;
}

static bool starts_with(const char *line, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(line, prefix, strlen(prefix)) == 0;
}

static bool is_comment(const char *line, size_t length) {
    switch (*line) {
    case '#': /* but not a spreadsheet's error */
        return !starts_with(line, length, "#N/A") && !starts_with(line, length, "#NAME?") &&
               !starts_with(line, length, "#REF!") && !starts_with(line, length, "#VALUE!");
    case 't': return starts_with(line, length, "track ") && memchr(line, '=', length);
    case 'b':
        return starts_with(line, length, "browser position ") ||
               starts_with(line, length, "browser hide ");
    case 's': return length == 5 && starts_with(line, length, "sep="); /* a hint to Excel */
    default: return false;
    }
}

static bool starts_cell(const char *line, const char *at, char separator) {
    while (at > line && at[-1] != separator && is_padding(at[-1])) at--;
    return at == line || at[-1] == separator;
}

/* Passes the first line of a row or a comment, and tells which it is. */
static inline cd_split pass_line(cd_cursor *cursor) {
    const char *line = cursor->at;
    cursor->at = (const char *)rawmemchr(line, '\n') + 1;
    cursor->line++;
    return is_comment(line, (size_t)(cursor->at - 1 - line)) ? CD_SPLIT_COMMENT : CD_SPLIT_ROW;
}

/* Passes the further lines of the row that starts at `line`, which only quoted cells can make. */
static inline bool pass_quoted_lines(cd_cursor *cursor, const char *line, char separator) {
    for (const char *at = line; (at = memchr(at, '"', (size_t)(cursor->at - at))); at++) {
        if (!starts_cell(line, at, separator)) continue;
        if (!(at = closing_quote(at, cursor->end))) return false;
        while (cursor->at <= at) pass_line(cursor);
    }
    return true;
}

bool cd_cursor_pass_row(cd_cursor *cursor, char separator) {
    const char *line = cursor->at;
    return pass_line(cursor) == CD_SPLIT_COMMENT || pass_quoted_lines(cursor, line, separator);
}

struct cd_splitter {
    char separator;
    char *text; /* a copy of the row, which its cells point into */
    cd_row row;
    size_t capacity; /* bytes of text; the row has room for as many cells, up to MOST_CELLS */
};

cd_splitter *cd_splitter_new(char separator) {
    cd_splitter *splitter = g_new0(cd_splitter, 1);
    splitter->separator = separator;
    return splitter;
}

void cd_splitter_free(cd_splitter *splitter) {
    if (!splitter) return;
    g_free(splitter->text);
    g_free(splitter->row.cells);
    g_free(splitter->row.lengths);
    g_free(splitter);
}

/* Splits a copy of the lines from `line` up to `end`. False if they have malformed quotes. */
static inline bool split_copy(cd_splitter *splitter, const char *line, const char *end,
                              cd_row *row) {
    size_t length = (size_t)(end - 1 - line);
    if (length >= splitter->capacity) {
        splitter->capacity = 2 * length + 1;
        size_t cells = MIN(splitter->capacity, MOST_CELLS);
        splitter->text = g_realloc(splitter->text, splitter->capacity);
        splitter->row.cells = g_renew(char *, splitter->row.cells, cells);
        splitter->row.lengths = g_renew(size_t, splitter->row.lengths, cells);
    }
    char *text = memcpy(splitter->text, line, length);
    *row = splitter->row;
    return split_cells(text, text + length, splitter->separator, true, MOST_CELLS, row);
}

size_t cd_row_width(const cd_row *row) {
    size_t width = row->count;
    while (width > 0 && !row->lengths[width - 1]) width--;
    return width;
}

cd_split cd_splitter_next(cd_splitter *splitter, cd_cursor *cursor, cd_row *row) {
    const char *line = cursor->at;
    if (pass_line(cursor) == CD_SPLIT_COMMENT) return CD_SPLIT_COMMENT;
    if (!split_copy(splitter, line, cursor->at, row)) { /* a quote may close on a later line */
        cd_cursor after = *cursor;
        if (!pass_quoted_lines(&after, line, splitter->separator)) return CD_SPLIT_OPEN_QUOTE;
        if (!split_copy(splitter, line, after.at, row)) return CD_SPLIT_STRAY_QUOTE;
        *cursor = after;
    }
    if (row->count == MOST_CELLS) return CD_SPLIT_TOO_WIDE;
    /* A table of one column quotes an empty cell, to tell it from an empty line. */
    bool is_row = cd_row_width(row) > 0 ||
                  (row->count == 1 && memchr(line, '"', (size_t)(cursor->at - line)));
    return is_row ? CD_SPLIT_ROW : CD_SPLIT_BLANK;
}

const char *cd_split_fault(cd_split split) {
    return split == CD_SPLIT_OPEN_QUOTE ? "a quote is never closed"
           : split == CD_SPLIT_STRAY_QUOTE
               ? "a quote stands in the middle of a cell; inside quotes, write it twice"
               : "the row has over a million cells";
}

/* Missing values and numbers, as R, pandas and spreadsheets spell them. */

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
static bool is_formatted_number(const char *cell) {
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
    if (cd_cell_is_grouped(cell) || is_formatted_number(cell)) return CD_HOLDS_NUMBERS;
    if (g_str_has_suffix(cell, ",") ||
        !cd_cell_number(cell, strlen(cell), CD_DECIMAL_UNKNOWN, &value))
        return CD_HOLDS_TEXT;
    return isnan(value) ? CD_HOLDS_UNKNOWN : CD_HOLDS_NUMBERS;
}
