/* Splitting. Plain lines take one pass of our own, and those with a quoted cell go to libcsv. */
#include "formats/tables/cells.h"

#include <csv.h>
#include <stdint.h>
#include <string.h>

#define MOST_CELLS ((size_t)1 << 20)

struct cd_splitter {
    char separator;
    cd_row row;
    size_t capacity; /* of the row */
    size_t filled;   /* cells that are not empty */
    GString *text;   /* the cells, one after the other */
    struct csv_parser parser;
    bool row_ended;
};

static int is_padding(unsigned char letter) { return letter == ' ' || letter == '\t'; }

cd_splitter *cd_splitter_new(char separator) {
    cd_splitter *splitter = g_new0(cd_splitter, 1);
    splitter->separator = separator;
    splitter->text = g_string_new(NULL);
    csv_init(&splitter->parser, CSV_STRICT | CSV_EMPTY_IS_NULL);
    csv_set_delim(&splitter->parser, (unsigned char)separator);
    csv_set_blk_size(&splitter->parser, 1 << 16);
    return splitter;
}

void cd_splitter_free(cd_splitter *splitter) {
    if (!splitter) return;
    csv_free(&splitter->parser);
    g_string_free(splitter->text, TRUE);
    g_free(splitter->row.cells);
    g_free(splitter->row.lengths);
    g_free(splitter);
}

static inline void add_cell(cd_splitter *splitter, char *cell, size_t length) {
    cd_row *row = &splitter->row;
    if (G_UNLIKELY(row->count == splitter->capacity)) {
        if (row->count == MOST_CELLS) return;
        splitter->capacity = MAX(2 * row->count, 64);
        row->cells = g_renew(char *, row->cells, splitter->capacity);
        row->lengths = g_renew(size_t, row->lengths, splitter->capacity);
    }
    row->cells[row->count] = cell;
    row->lengths[row->count++] = length;
    splitter->filled += length > 0;
}

/* Narrows [*first, *last) to what lies between spaces and tabs, and drops the no-break space that
 * follows text copied from a web page. */
static inline void trim(char **first, char **last) {
    while (*first < *last && is_padding((unsigned char)**first)) ++*first;
    while (*first < *last && is_padding((unsigned char)(*last)[-1])) --*last;
    if (*last - *first >= 2 && memcmp(*last - 2, "\u00a0", 2) == 0) *last -= 2;
}

/* The first `letter` from `at` on. There is one, and eight bytes after it may be read. */
static inline char *find_letter(char *at, char letter) {
    const uint64_t ones = 0x0101010101010101;
    for (;; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= ones * (unsigned char)letter;
        uint64_t zeros = (word - ones) & ~word & ones << 7;
        if (zeros) return at + __builtin_ctzll(zeros) / 8;
    }
}

/* False on meeting a quoted cell. */
static bool split_plain(cd_splitter *splitter, const char *line, size_t length) {
    const char separator = splitter->separator;
    if (length + 16 > splitter->text->allocated_len) g_string_set_size(splitter->text, length + 16);
    char *at = memcpy(splitter->text->str, line, length), *end = at + length;
    memset(end, separator, 8);
    while (at <= end) {
        char *first = at, *last = find_letter(at, separator);
        at = last + 1;
        trim(&first, &last);
        if (*first == '"') return false;
        *last = '\0';
        if (last > first || separator != ' ') add_cell(splitter, first, (size_t)(last - first));
    }
    return true;
}

static void take_cell(void *cell, size_t length, void *context) {
    cd_splitter *splitter = context;
    if (!cell && splitter->separator == ' ') return;
    char *first = cell ? cell : "", *last = first + length;
    trim(&first, &last);
    g_string_append_len(splitter->text, first, last - first);
    g_string_append_c(splitter->text, '\0');
    add_cell(splitter, NULL, (size_t)(last - first));
}

static void end_row(G_GNUC_UNUSED int ending, void *context) {
    ((cd_splitter *)context)->row_ended = true;
}

/* `cursor` stands after the row's first line, and goes on to the end of a row that has more. */
static cd_split split_quoted(cd_splitter *splitter, const char *line, cd_cursor *cursor) {
    splitter->row.count = splitter->filled = 0;
    splitter->row_ended = false;
    g_string_truncate(splitter->text, 0);
    for (cd_cursor ahead = *cursor;; ahead.line++) {
        size_t size = (size_t)(ahead.at - line);
        bool sound = csv_parse(&splitter->parser, line, size, take_cell, end_row, splitter) == size;
        if (splitter->row_ended) {
            *cursor = ahead;
            break;
        }
        if (!sound || ahead.at == ahead.end) {
            csv_fini(&splitter->parser, NULL, NULL, NULL);
            return sound ? CD_SPLIT_OPEN_QUOTE : CD_SPLIT_STRAY_QUOTE;
        }
        line = ahead.at;
        ahead.at = (const char *)rawmemchr(line, '\n') + 1;
    }
    char *cell = splitter->text->str;
    for (size_t i = 0; i < splitter->row.count; cell += splitter->row.lengths[i++] + 1)
        splitter->row.cells[i] = cell;
    /* A table of one column quotes an empty cell, to tell it from an empty line. */
    return splitter->filled || splitter->row.count == 1 ? CD_SPLIT_ROW : CD_SPLIT_BLANK;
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

cd_split cd_splitter_next(cd_splitter *splitter, cd_cursor *cursor, cd_row *row) {
    const char *line = cursor->at;
    size_t length = (size_t)((const char *)rawmemchr(line, '\n') - line);
    cursor->at += length + 1;
    cursor->line++;
    if (is_comment(line, length)) return CD_SPLIT_COMMENT;
    splitter->row.count = splitter->filled = 0;
    cd_split split = !split_plain(splitter, line, length) ? split_quoted(splitter, line, cursor)
                     : splitter->filled                   ? CD_SPLIT_ROW
                                                          : CD_SPLIT_BLANK;
    *row = splitter->row;
    return row->count == MOST_CELLS ? CD_SPLIT_TOO_WIDE : split;
}

const char *cd_split_fault(cd_split split) {
    return split == CD_SPLIT_OPEN_QUOTE ? "a quote is never closed"
           : split == CD_SPLIT_STRAY_QUOTE
               ? "a quote stands in the middle of a cell; inside quotes, write it twice"
               : "the row has over a million cells";
}
