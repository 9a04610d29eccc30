#include "formats/tables/typed_piece.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "base/number.h"

#define PIECE_BYTES ((size_t)1 << 20)

cd_piece_of_table *cd_piece_new(const cd_typed *typed) {
    cd_piece_of_table *piece = g_new(cd_piece_of_table, 1);
    *piece = (cd_piece_of_table){.typed = typed,
                                 .text = g_string_new(NULL),
                                 .holds = g_new(cd_holds, typed->count),
                                 .block = cd_block_new(),
                                 .fractional = g_new(bool, typed->count),
                                 .splitter =
                                     cd_splitter_new(cd_delimited_glance(typed->file)->separator),
                                 .numbers = g_new(double *, typed->count + 1),
                                 .texts = g_new0(const char **, typed->count),
                                 .strings = g_string_chunk_new(1 << 16)};
    return piece;
}

void cd_piece_free(cd_piece_of_table *piece) {
    for (size_t i = 0; i < piece->typed->count; i++) g_free(piece->texts[i]);
    g_string_free(piece->text, TRUE);
    g_free(piece->holds);
    cd_block_free(piece->block);
    g_free(piece->fractional);
    g_free(piece->fault);
    cd_splitter_free(piece->splitter);
    g_free(piece->numbers);
    g_free(piece->texts);
    g_string_chunk_free(piece->strings);
    g_free(piece);
}

static size_t most_rows(const cd_typed *typed) {
    return MIN(CD_BLOCK_RECORDS, PIECE_BYTES / typed->count);
}

cd_read cd_piece_take(cd_piece_of_table *piece) {
    cd_delimited *file = piece->typed->file;
    cd_lines *lines = cd_delimited_lines(file);
    char *text;
    size_t size, count;
    cd_read status =
        cd_delimited_peek(file, PIECE_BYTES, most_rows(piece->typed), &text, &size, &count);
    if (status != CD_READ_OK) return status;
    g_string_append_len(g_string_truncate(piece->text, 0), text, (gssize)size);
    piece->lines_before = cd_lines_number(lines);
    piece->line_count = count;
    cd_lines_skip(lines, size, count);
    memcpy(piece->holds, piece->typed->holds, piece->typed->count * sizeof *piece->holds);
    return CD_READ_OK;
}

static const char **texts_of(cd_piece_of_table *piece, size_t column) {
    if (!piece->texts[column]) piece->texts[column] = g_new(const char *, most_rows(piece->typed));
    return piece->texts[column];
}

static inline void put_text(cd_piece_of_table *piece, size_t column, size_t row, const char *cell,
                            size_t length) {
    const char **texts = texts_of(piece, column);
    if (row > 0 && strcmp(cell, texts[row - 1]) == 0)
        texts[row] = texts[row - 1];
    else if (cd_cell_is_missing(cell))
        texts[row] = "";
    else
        texts[row] = g_string_chunk_insert_len(piece->strings, cell, (gssize)length);
}

static bool refuse_cell(cd_piece_of_table *piece, size_t column, const char *cell) {
    double value;
    bool marked = cd_cell_number(cell, strlen(cell), CD_DECIMAL_POINT, &value) ||
                  cd_cell_number(cell, strlen(cell), CD_DECIMAL_COMMA, &value);
    g_autofree char *valid = g_utf8_make_valid(cell, (gssize)MIN(strlen(cell), 60));
    piece->fault = g_strdup_printf(
        "column '%s': expected a number but found '%s'; %s",
        cd_names_at(piece->typed->titles, column), g_strdelimit(valid, "\n", ' '),
        cd_cell_is_grouped(cell) ? "remove marks between thousands, or give --decimal"
        : marked                 ? "use one decimal mark throughout, or give --decimal"
                                 : "correct it, or name the column in --text");
    return false;
}

/* An integer that is written out in full must come back with the same digits. */
static bool check_huge(cd_piece_of_table *piece, size_t column, const char *cell, double value) {
    piece->fractional[column] |= fabs(value) > CD_MAX_INTEGER;
    const char *digits = cell + strspn(cell, "+-0");
    if (digits[strspn(digits, "0123456789")]) return true;
    g_autofree char *exact = g_strdup_printf("%.0f", fabs(value));
    if (strcmp(exact, digits) == 0) return true;
    piece->fault = g_strdup_printf("column '%s': %.60s has too many digits to be held exactly; "
                                   "name the column in --text",
                                   cd_names_at(piece->typed->titles, column), cell);
    return false;
}

static inline bool put_number(cd_piece_of_table *piece, size_t column, size_t row, const char *cell,
                              size_t length) {
    double *value = &piece->numbers[column][row];
    if (!cd_cell_number(cell, length, piece->typed->decimal, value))
        return refuse_cell(piece, column, cell);
    if (G_UNLIKELY(fabs(*value) >= CD_MAX_INTEGER)) return check_huge(piece, column, cell, *value);
    if (!isnan(*value) && (double)(int64_t)*value != *value) piece->fractional[column] = true;
    return true;
}

/* The first value of a column that has had none settles what it holds. */
static void settle(cd_piece_of_table *piece, size_t column, size_t row, const char *cell) {
    piece->holds[column] = cd_cell_holds(cell);
    if (piece->holds[column] != CD_HOLDS_TEXT) return;
    const char **texts = texts_of(piece, column);
    for (size_t i = 0; i < row; i++) texts[i] = "";
}

static bool put_row(cd_piece_of_table *piece, size_t row, const cd_row *cells) {
    size_t count = piece->typed->count;
    if (cells->count != count) piece->fault = cd_delimited_misfit(piece->typed->file, cells);
    if (piece->fault) return false;
    for (size_t i = 0; i < count; i++) {
        if (G_UNLIKELY(piece->holds[i] == CD_HOLDS_UNKNOWN)) settle(piece, i, row, cells->cells[i]);
        if (piece->holds[i] == CD_HOLDS_TEXT)
            put_text(piece, i, row, cells->cells[i], cells->lengths[i]);
        else if (!put_number(piece, i, row, cells->cells[i], cells->lengths[i]))
            return false;
    }
    return true;
}

/* As people label the sums under a spreadsheet. */
static bool is_total(const cd_row *row) {
    static const char *const labels[] = {"total", "totals", "grand total",
                                         "sum",   "mean",   "average"};
    const char *cell = row->cells[!*row->cells[0] && row->count > 1];
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        if ((*cell | 0x20) == *labels[i] && g_ascii_strcasecmp(cell, labels[i]) == 0) return true;
    return false;
}

/* htseq-count and STAR list the reads that they gave to no gene as if those were genes. */
static bool is_tally(const cd_row *row) {
    static const char *const labels[] = {"__no_feature",
                                         "__ambiguous",
                                         "__too_low_aQual",
                                         "__not_aligned",
                                         "__alignment_not_unique",
                                         "N_unmapped",
                                         "N_multimapping",
                                         "N_noFeature",
                                         "N_ambiguous",
                                         NULL};
    const char *cell = row->cells[0];
    return *cell && cell[1] == '_' && g_strv_contains(labels, cell);
}

static size_t put_rows(cd_piece_of_table *piece) {
    cd_cursor cursor = {piece->text->str, piece->text->str + piece->text->len, piece->lines_before};
    size_t rows = 0;
    while (cursor.at < cursor.end && !piece->fault) {
        cd_row row;
        cd_split split = cd_splitter_next(piece->splitter, &cursor, &row);
        piece->comments += split == CD_SPLIT_COMMENT;
        if (split > CD_SPLIT_COMMENT) piece->fault = g_strdup(cd_split_fault(split));
        bool tally = split == CD_SPLIT_ROW && is_tally(&row);
        piece->tallies += tally;
        if (split != CD_SPLIT_ROW || tally || !put_row(piece, rows, &row)) continue;
        piece->total_line = is_total(&row) ? cursor.line : 0;
        piece->numbers[piece->typed->count][rows++] = (double)cursor.line;
    }
    piece->last_line = cursor.line;
    return rows;
}

void cd_piece_parse(cd_piece_of_table *piece) {
    size_t count = piece->typed->count;
    cd_block *block = piece->block;
    g_clear_pointer(&piece->fault, g_free);
    g_string_chunk_clear(piece->strings);
    memset(piece->fractional, 0, count * sizeof(bool));
    piece->comments = piece->tallies = 0;
    cd_block_reset(block, 0, 0, MIN(piece->line_count, most_rows(piece->typed)));
    for (size_t i = 0; i <= count; i++) piece->numbers[i] = cd_block_put_numbers(block, i);

    block->count = put_rows(piece);
    for (size_t i = 0; i < count && block->count && !piece->fault; i++) {
        if (piece->holds[i] == CD_HOLDS_TEXT) cd_block_put_texts(block, i, piece->texts[i]);
        cd_block_packed(block, i); /* now, while the threads are apart */
    }
}
