#include "formats/tables/csv_dialect.h"

#include <math.h>
#include <string.h>

#include "formats/tables/titles.h"

#define MOST_ROWS 200
#define MOST_CELLS 50000 /* fewer rows of a wide table tell as much */
#define FEWEST_ROWS 8

static cd_sniffed_row keep_row(const cd_row *row, size_t offset, size_t line) {
    cd_sniffed_row kept = {row->count, g_new0(char *, row->count + 1), 0, cd_row_width(row), offset,
                           line};
    for (size_t i = 0; i < row->count; i++) {
        kept.cells[i] = g_strdup(row->cells[i]);
        kept.filled += row->lengths[i] > 0;
    }
    return kept;
}

static void keep_comment(cd_csv_dialect *dialect, cd_splitter *splitter, const char *text,
                         cd_cursor line) {
    cd_row row;
    line.at += strspn(line.at, "# ");
    if (cd_splitter_next(splitter, &line, &row) != CD_SPLIT_ROW) return;
    g_strfreev(dialect->comment.cells);
    dialect->comment = keep_row(&row, (size_t)(line.at - text), line.line);
}

static cd_csv_dialect *split_rows(const char *text, size_t size, char separator) {
    cd_csv_dialect *dialect = g_new0(cd_csv_dialect, 1);
    dialect->separator = separator;
    dialect->rows = g_new(cd_sniffed_row, MOST_ROWS);
    g_autoptr(cd_splitter) splitter = cd_splitter_new(separator);
    cd_cursor cursor = {text, text + size, 0};
    for (size_t cells = 0; cursor.at < cursor.end && dialect->count < MOST_ROWS &&
                           (cells < MOST_CELLS || dialect->count < FEWEST_ROWS);) {
        cd_cursor before = cursor;
        cd_row row;
        cd_split split = cd_splitter_next(splitter, &cursor, &row);
        if (split > CD_SPLIT_COMMENT) break;
        if (split == CD_SPLIT_COMMENT && !dialect->count && *before.at == '#')
            keep_comment(dialect, splitter, text, (cd_cursor){before.at, cursor.at, before.line});
        if (split != CD_SPLIT_ROW) continue;
        dialect->rows[dialect->count++] = keep_row(&row, (size_t)(cursor.at - text), cursor.line);
        cells += row.count;
    }
    return dialect;
}

/* Finds the table's width, and returns the number of rows that speak for its separator. */
static size_t score_separator(cd_csv_dialect *dialect) {
    size_t most = 0, split = 0;
    dialect->width = 1;
    for (size_t i = 0; i < dialect->count; i++) {
        size_t width = dialect->rows[i].count, alike = 0;
        if (width == 1) continue;
        split++;
        for (size_t j = 0; j < dialect->count; j++) alike += dialect->rows[j].count == width;
        if (alike < most || (alike == most && width < dialect->width)) continue;
        most = alike;
        dialect->width = width;
    }
    bool is_table = 2 * split >= dialect->count;
    if (!is_table) dialect->width = 1;
    for (size_t i = 0; i < dialect->count; i++)
        if (dialect->rows[i].count == dialect->width)
            dialect->used = MAX(dialect->used, dialect->rows[i].used);
    /* Tabs are seldom text, so they count even in rows of many lengths, as a GMT file has. */
    return !is_table ? 0 : dialect->separator == '\t' ? split : most;
}

static bool reads_as(const char *cell, cd_decimal decimal, double *value) {
    return cd_cell_number(cell, strlen(cell), decimal, value);
}

/* Semicolons come with decimal commas, so cells such as 1,234 are fractions, unless plain whole
 * numbers stand in their column, as 987 would among counts with marks between the thousands. */
static bool has_fixed_decimals(const cd_csv_dialect *dialect) {
    bool any = false;
    for (size_t column = 0; column < dialect->width; column++) {
        bool grouped = false, whole = false;
        for (const cd_sniffed_row *row = dialect->rows; row < dialect->rows + dialect->count;
             row++) {
            double value;
            const char *cell = column < row->count ? row->cells[column] : "";
            if (!reads_as(cell, CD_DECIMAL_COMMA, &value) || isnan(value)) continue;
            grouped |= cd_cell_is_grouped(cell);
            whole |= !cd_cell_is_grouped(cell);
        }
        if (grouped && whole) return false;
        any |= grouped;
    }
    return any;
}

static cd_decimal find_decimal(const cd_csv_dialect *dialect) {
    bool comma = false;
    for (size_t i = 0; i < dialect->count; i++) {
        for (char **cell = dialect->rows[i].cells; *cell; cell++) {
            double value;
            if (!strpbrk(*cell, ".,") || cd_cell_is_grouped(*cell)) continue;
            if (reads_as(*cell, CD_DECIMAL_POINT, &value) && !isnan(value)) return CD_DECIMAL_POINT;
            comma |= !g_str_has_suffix(*cell, ",") && reads_as(*cell, CD_DECIMAL_COMMA, &value) &&
                     !isnan(value);
        }
    }
    if (comma) return CD_DECIMAL_COMMA;
    if (dialect->separator != ';') return CD_DECIMAL_POINT;
    return has_fixed_decimals(dialect) ? CD_DECIMAL_COMMA : CD_DECIMAL_UNKNOWN;
}

cd_csv_dialect *cd_csv_dialect_sniff(const char *text, size_t size) {
    cd_csv_dialect *best = NULL;
    size_t best_score = 0;
    for (const char *separator = "\t;, "; *separator; separator++) {
        if (*separator == ' ' && best_score) break;
        g_autoptr(cd_csv_dialect) dialect = split_rows(text, size, *separator);
        size_t score = score_separator(dialect);
        if (best && score <= best_score) continue;
        cd_csv_dialect_free(best);
        best = g_steal_pointer(&dialect);
        best_score = score;
    }
    best->decimal = find_decimal(best);
    return best;
}

void cd_csv_dialect_free(cd_csv_dialect *dialect) {
    if (!dialect) return;
    for (size_t i = 0; i < dialect->count; i++) g_strfreev(dialect->rows[i].cells);
    g_strfreev(dialect->comment.cells);
    g_free(dialect->rows);
    g_free(dialect);
}

static cd_holds cell_holds(const cd_sniffed_row *row, size_t column) {
    return column < row->count ? cd_cell_holds(row->cells[column]) : CD_HOLDS_UNKNOWN;
}

cd_holds cd_csv_dialect_column(const cd_csv_dialect *dialect, size_t first, size_t column) {
    size_t votes[3] = {0};
    for (size_t i = first; i < dialect->count; i++) votes[cell_holds(&dialect->rows[i], column)]++;
    if (votes[CD_HOLDS_TEXT] > votes[CD_HOLDS_NUMBERS]) return CD_HOLDS_TEXT;
    return votes[CD_HOLDS_NUMBERS] ? CD_HOLDS_NUMBERS : CD_HOLDS_UNKNOWN;
}

/* What a row has in the columns that hold numbers below it: text, if it has any. */
static cd_holds above_numbers(const cd_csv_dialect *dialect, size_t index) {
    const cd_sniffed_row *row = &dialect->rows[index];
    cd_holds found = CD_HOLDS_UNKNOWN;
    for (size_t i = 0; i < row->count && found != CD_HOLDS_TEXT; i++)
        if (index + 1 == dialect->count ||
            cd_csv_dialect_column(dialect, index + 1, i) == CD_HOLDS_NUMBERS)
            found = MAX(found, cell_holds(row, i));
    return found;
}

static bool has_known_title(const cd_sniffed_row *row) {
    return cd_title_meaning(row->cells[0]) != CD_TITLE_UNKNOWN;
}

static bool is_title_row(const cd_csv_dialect *dialect, size_t index) {
    const cd_sniffed_row *row = &dialect->rows[index];
    if (index + 1 == dialect->count) return false;
    size_t named = row->filled + (!*row->cells[0] || row->count + 1 == dialect->width);
    if (row->count + 1 < dialect->used || 2 * named <= dialect->used) return true;
    /* It may lack just the title of the row names, unless a fuller header follows. */
    return row->filled < dialect->used && row[1].filled > row->filled &&
           index + 2 < dialect->count && above_numbers(dialect, index + 1) == CD_HOLDS_TEXT &&
           (row->filled == 1 || has_known_title(row + 1) || row->filled + 1 < dialect->used);
}

/* Such as NM_015665 or ENSG00000111640, above another: the sign of data in a table of only text. */
static bool has_accession(const cd_sniffed_row *row) {
    const char *pattern = "^(ENS[A-Z]+|[NX][MRP]_|GO:)[0-9]{6}";
    for (size_t i = 0; i < MIN(row[0].count, row[1].count); i++)
        if (g_regex_match_simple(pattern, row[0].cells[i], G_REGEX_RAW, 0) &&
            g_regex_match_simple(pattern, row[1].cells[i], G_REGEX_RAW, 0))
            return true;
    return false;
}

static bool is_data(const cd_csv_dialect *dialect, size_t index) {
    const cd_sniffed_row *row = &dialect->rows[index];
    if (!*row->cells[0] || row->count + 1 == dialect->used || has_known_title(row)) return false;
    if (index + 1 < dialect->count) {
        cd_holds found = above_numbers(dialect, index);
        return found == CD_HOLDS_NUMBERS || (found == CD_HOLDS_UNKNOWN && has_accession(row));
    }
    for (size_t i = 0; i < row->count; i++)
        if (cell_holds(row, i) == CD_HOLDS_NUMBERS) return true;
    return false;
}

const cd_sniffed_row *cd_csv_dialect_header(const cd_csv_dialect *dialect, size_t *first) {
    const cd_sniffed_row *comment = &dialect->comment;
    *first = 0;
    if (comment->count == dialect->width &&
        (is_data(dialect, 0) || (has_known_title(comment) && !has_known_title(dialect->rows) &&
                                 above_numbers(dialect, 0) != CD_HOLDS_TEXT)))
        return comment;
    while (is_title_row(dialect, *first)) ++*first;
    return is_data(dialect, *first) ? NULL : &dialect->rows[(*first)++];
}
