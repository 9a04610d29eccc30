#include "formats/tables/glance.h"

#include <math.h>
#include <string.h>

#include "formats/tables/titles.h"

#define MOST_ROWS 200
#define MOST_CELLS 50000 /* fewer rows of a wide table tell as much */
#define FEWEST_ROWS 8

static cd_glance_row keep_row(const cd_row *row, size_t offset, size_t line) {
    cd_glance_row kept = {row->count, g_new0(char *, row->count + 1), 0, cd_row_width(row), offset,
                          line};
    for (size_t i = 0; i < row->count; i++) {
        kept.cells[i] = g_strdup(row->cells[i]);
        kept.filled += row->lengths[i] > 0;
    }
    return kept;
}

static void keep_comment(cd_glance *glance, cd_splitter *splitter, const char *text,
                         cd_cursor line) {
    cd_row row;
    line.at += strspn(line.at, "# ");
    if (cd_splitter_next(splitter, &line, &row) != CD_SPLIT_ROW) return;
    g_strfreev(glance->comment.cells);
    glance->comment = keep_row(&row, (size_t)(line.at - text), line.line);
}

static cd_glance *split_rows(const char *text, size_t size, char separator) {
    cd_glance *glance = g_new0(cd_glance, 1);
    glance->separator = separator;
    glance->rows = g_new(cd_glance_row, MOST_ROWS);
    g_autoptr(cd_splitter) splitter = cd_splitter_new(separator);
    cd_cursor cursor = {text, text + size, 0};
    for (size_t cells = 0; cursor.at < cursor.end && glance->count < MOST_ROWS &&
                           (cells < MOST_CELLS || glance->count < FEWEST_ROWS);) {
        cd_cursor before = cursor;
        cd_row row;
        cd_split split = cd_splitter_next(splitter, &cursor, &row);
        if (split > CD_SPLIT_COMMENT) break;
        if (split == CD_SPLIT_COMMENT && !glance->count && *before.at == '#')
            keep_comment(glance, splitter, text, (cd_cursor){before.at, cursor.at, before.line});
        if (split != CD_SPLIT_ROW) continue;
        glance->rows[glance->count++] = keep_row(&row, (size_t)(cursor.at - text), cursor.line);
        cells += row.count;
    }
    return glance;
}

/* Finds the table's width, and returns the number of rows that speak for its separator. */
static size_t weigh(cd_glance *glance) {
    size_t most = 0, split = 0;
    glance->width = 1;
    for (size_t i = 0; i < glance->count; i++) {
        size_t width = glance->rows[i].count, alike = 0;
        if (width == 1) continue;
        split++;
        for (size_t j = 0; j < glance->count; j++) alike += glance->rows[j].count == width;
        if (alike < most || (alike == most && width < glance->width)) continue;
        most = alike;
        glance->width = width;
    }
    bool is_table = 2 * split >= glance->count;
    if (!is_table) glance->width = 1;
    for (size_t i = 0; i < glance->count; i++)
        if (glance->rows[i].count == glance->width)
            glance->used = MAX(glance->used, glance->rows[i].used);
    /* Tabs are seldom text, so they count even in rows of many lengths, as a GMT file has. */
    return !is_table ? 0 : glance->separator == '\t' ? split : most;
}

static bool reads_as(const char *cell, cd_decimal decimal, double *value) {
    return cd_cell_number(cell, strlen(cell), decimal, value);
}

/* Semicolons come with decimal commas, so cells such as 1,234 are fractions, unless plain whole
 * numbers stand in their column, as 987 would among counts with marks between the thousands. */
static bool has_fixed_decimals(const cd_glance *glance) {
    bool any = false;
    for (size_t column = 0; column < glance->width; column++) {
        bool grouped = false, whole = false;
        for (const cd_glance_row *row = glance->rows; row < glance->rows + glance->count; row++) {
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

static cd_decimal find_decimal(const cd_glance *glance) {
    bool comma = false;
    for (size_t i = 0; i < glance->count; i++) {
        for (char **cell = glance->rows[i].cells; *cell; cell++) {
            double value;
            if (!strpbrk(*cell, ".,") || cd_cell_is_grouped(*cell)) continue;
            if (reads_as(*cell, CD_DECIMAL_POINT, &value) && !isnan(value)) return CD_DECIMAL_POINT;
            comma |= !g_str_has_suffix(*cell, ",") && reads_as(*cell, CD_DECIMAL_COMMA, &value) &&
                     !isnan(value);
        }
    }
    if (comma) return CD_DECIMAL_COMMA;
    if (glance->separator != ';') return CD_DECIMAL_POINT;
    return has_fixed_decimals(glance) ? CD_DECIMAL_COMMA : CD_DECIMAL_UNKNOWN;
}

cd_glance *cd_glance_new(const char *text, size_t size) {
    cd_glance *best = NULL;
    size_t best_weight = 0;
    for (const char *separator = "\t;, "; *separator; separator++) {
        if (*separator == ' ' && best_weight) break;
        g_autoptr(cd_glance) glance = split_rows(text, size, *separator);
        size_t weight = weigh(glance);
        if (best && weight <= best_weight) continue;
        cd_glance_free(best);
        best = g_steal_pointer(&glance);
        best_weight = weight;
    }
    best->decimal = find_decimal(best);
    return best;
}

void cd_glance_free(cd_glance *glance) {
    if (!glance) return;
    for (size_t i = 0; i < glance->count; i++) g_strfreev(glance->rows[i].cells);
    g_strfreev(glance->comment.cells);
    g_free(glance->rows);
    g_free(glance);
}

static cd_holds cell_holds(const cd_glance_row *row, size_t column) {
    return column < row->count ? cd_cell_holds(row->cells[column]) : CD_HOLDS_UNKNOWN;
}

cd_holds cd_glance_column(const cd_glance *glance, size_t first, size_t column) {
    size_t votes[3] = {0};
    for (size_t i = first; i < glance->count; i++) votes[cell_holds(&glance->rows[i], column)]++;
    if (votes[CD_HOLDS_TEXT] > votes[CD_HOLDS_NUMBERS]) return CD_HOLDS_TEXT;
    return votes[CD_HOLDS_NUMBERS] ? CD_HOLDS_NUMBERS : CD_HOLDS_UNKNOWN;
}

/* What a row has in the columns that hold numbers below it: text, if it has any. */
static cd_holds above_numbers(const cd_glance *glance, size_t index) {
    const cd_glance_row *row = &glance->rows[index];
    cd_holds found = CD_HOLDS_UNKNOWN;
    for (size_t i = 0; i < row->count && found != CD_HOLDS_TEXT; i++)
        if (index + 1 == glance->count ||
            cd_glance_column(glance, index + 1, i) == CD_HOLDS_NUMBERS)
            found = MAX(found, cell_holds(row, i));
    return found;
}

static bool has_known_title(const cd_glance_row *row) {
    return cd_title_meaning(row->cells[0]) != CD_TITLE_UNKNOWN;
}

static bool is_title_row(const cd_glance *glance, size_t index) {
    const cd_glance_row *row = &glance->rows[index];
    if (index + 1 == glance->count) return false;
    size_t named = row->filled + (!*row->cells[0] || row->count + 1 == glance->width);
    if (row->count + 1 < glance->used || 2 * named <= glance->used) return true;
    /* It may lack just the title of the row names, unless a fuller header follows. */
    return row->filled < glance->used && row[1].filled > row->filled && index + 2 < glance->count &&
           above_numbers(glance, index + 1) == CD_HOLDS_TEXT &&
           (row->filled == 1 || has_known_title(row + 1) || row->filled + 1 < glance->used);
}

/* Such as NM_015665 or ENSG00000111640, above another: the sign of data in a table of only text. */
static bool has_accession(const cd_glance_row *row) {
    const char *pattern = "^(ENS[A-Z]+|[NX][MRP]_|GO:)[0-9]{6}";
    for (size_t i = 0; i < MIN(row[0].count, row[1].count); i++)
        if (g_regex_match_simple(pattern, row[0].cells[i], G_REGEX_RAW, 0) &&
            g_regex_match_simple(pattern, row[1].cells[i], G_REGEX_RAW, 0))
            return true;
    return false;
}

static bool is_data(const cd_glance *glance, size_t index) {
    const cd_glance_row *row = &glance->rows[index];
    if (!*row->cells[0] || row->count + 1 == glance->used || has_known_title(row)) return false;
    if (index + 1 < glance->count) {
        cd_holds found = above_numbers(glance, index);
        return found == CD_HOLDS_NUMBERS || (found == CD_HOLDS_UNKNOWN && has_accession(row));
    }
    for (size_t i = 0; i < row->count; i++)
        if (cell_holds(row, i) == CD_HOLDS_NUMBERS) return true;
    return false;
}

const cd_glance_row *cd_glance_header(const cd_glance *glance, size_t *first) {
    const cd_glance_row *comment = &glance->comment;
    *first = 0;
    if (comment->count == glance->width &&
        (is_data(glance, 0) || (has_known_title(comment) && !has_known_title(glance->rows) &&
                                above_numbers(glance, 0) != CD_HOLDS_TEXT)))
        return comment;
    while (is_title_row(glance, *first)) ++*first;
    return is_data(glance, *first) ? NULL : &glance->rows[(*first)++];
}
