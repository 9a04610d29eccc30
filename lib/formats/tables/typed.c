#include "formats/tables/typed.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/pipeline.h"
#include "formats/tables/titles.h"
#include "stream/columns.h"

#define CHUNK_BYTES ((size_t)1 << 20)
#define MOST_THREADS 16 /* more would only wait for the one that reads */

bool *cd_typed_choose(const cd_typed *typed, const char *list) {
    g_autofree bool *flags = g_new0(bool, typed->count);
    if (!list) return g_steal_pointer(&flags);
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (size_t i = 0; i < typed->count; i++)
        cd_header_put(header, cd_names_at(typed->titles, i), CD_REAL, CD_ROLE_OTHER);
    g_autofree cd_columns *chosen = cd_columns_choose(header, list);
    if (!chosen) return cd_fail_context_null("%s", typed->name);
    for (size_t i = 0; i < chosen->count; i++) flags[chosen->index[i]] = true;
    return g_steal_pointer(&flags);
}

cd_typed *cd_typed_open(cd_delimited *file, const cd_table_hints *hints) {
    g_autoptr(cd_typed) typed = g_new0(cd_typed, 1);
    typed->file = file;
    if (!file) return NULL;
    typed->name = cd_lines_name(cd_delimited_lines(file));
    typed->titles =
        hints->names ? cd_delimited_name(file, hints->names) : cd_delimited_header(file);
    if (!typed->titles) return NULL;
    typed->count = cd_names_count(typed->titles);
    typed->named_as_text = cd_typed_choose(typed, hints->text);
    if (!typed->named_as_text) return NULL;

    typed->decimal =
        hints->decimal ? (cd_decimal)hints->decimal : cd_delimited_dialect(file)->decimal;
    if (!hints->decimal && typed->decimal == CD_DECIMAL_COMMA)
        cd_say("%s: reading commas as decimal marks", typed->name);
    typed->fractional = g_new0(bool, typed->count);
    typed->holds = g_new(cd_holds, typed->count);
    for (size_t i = 0; i < typed->count; i++) {
        cd_title meaning = cd_title_meaning(cd_names_at(typed->titles, i));
        bool is_text = typed->named_as_text[i] || meaning == CD_TITLE_ID ||
                       meaning == CD_TITLE_CHROMOSOME || meaning == CD_TITLE_SAMPLE;
        typed->holds[i] = is_text ? CD_HOLDS_TEXT : cd_delimited_holds(file, i);
    }
    return g_steal_pointer(&typed);
}

void cd_typed_free(cd_typed *typed) {
    if (!typed) return;
    cd_delimited_free(typed->file);
    g_free(typed->holds);
    g_free(typed->fractional);
    g_free(typed->named_as_text);
    g_free(typed);
}

typedef struct {
    cd_typed *typed;
    const cd_holds *first_holds; /* the table's, before any row was read */
    cd_block_visit *visit;
    void *context;
    size_t total_line; /* of the last row so far, if it is headed "Total" */
} table_pass;

/* A run of the table's rows, which one thread turns into one block. */
typedef struct {
    const cd_typed *typed;
    GString *text;
    size_t lines_before, line_count;
    cd_holds *holds; /* the table's after some earlier chunk, then with what these rows settle */

    /* From parsing: */
    cd_block *block;
    bool *fractional;
    size_t comments, unassigned;
    size_t total_line; /* of the last row, if it is headed "Total" */
    size_t last_line;
    char *fault; /* on the last line; or NULL */

    /* Working space: */
    cd_splitter *splitter;
    double **numbers;    /* for each column, in the block */
    const char ***texts; /* for each column that has had text */
    GStringChunk *strings;
} table_chunk;

static void *new_chunk(void *context) {
    const table_pass *pass = context;
    const cd_typed *typed = pass->typed;
    table_chunk *chunk = g_new(table_chunk, 1);
    *chunk = (table_chunk){
        .typed = typed,
        .text = g_string_new(NULL),
        .holds = g_memdup2(pass->first_holds, typed->count * sizeof(cd_holds)),
        .block = cd_block_new(),
        .fractional = g_new(bool, typed->count),
        .splitter = cd_splitter_new(cd_delimited_dialect(typed->file)->separator),
        .numbers = g_new(double *, typed->count + 1),
        .texts = g_new0(const char **, typed->count),
        .strings = g_string_chunk_new(1 << 16),
    };
    return chunk;
}

static void free_chunk(void *slot) {
    table_chunk *chunk = slot;
    for (size_t i = 0; i < chunk->typed->count; i++) g_free(chunk->texts[i]);
    g_string_free(chunk->text, TRUE);
    g_free(chunk->holds);
    cd_block_free(chunk->block);
    g_free(chunk->fractional);
    g_free(chunk->fault);
    cd_splitter_free(chunk->splitter);
    g_free(chunk->numbers);
    g_free(chunk->texts);
    g_string_chunk_free(chunk->strings);
    g_free(chunk);
}

static size_t most_rows(const cd_typed *typed) {
    return MIN(CD_BLOCK_RECORDS, CHUNK_BYTES / typed->count);
}

/* Takes whole rows: at least one, and no more than fit in about CHUNK_BYTES and in a block. */
static bool read_chunk(G_GNUC_UNUSED void *context, void *slot, bool *ended) {
    table_chunk *chunk = slot;
    cd_lines *lines = cd_delimited_lines(chunk->typed->file);
    char separator = cd_delimited_dialect(chunk->typed->file)->separator, *text;
    size_t size, most = most_rows(chunk->typed);
    cd_cursor whole = {0};
    for (size_t bytes = CHUNK_BYTES; whole.line == 0;
         bytes *= 4) { /* while the first row goes on */
        cd_read status = cd_lines_peek(lines, bytes, &text, &size);
        *ended = status == CD_READ_END;
        if (status != CD_READ_OK) return *ended;
        cd_cursor ahead = {text, text + size, 0};
        while (ahead.at < ahead.end && ahead.line < most && cd_cursor_pass_row(&ahead, separator) &&
               (ahead.line <= most || whole.line == 0))
            whole = ahead;
        if (whole.line == 0 && bytes >= CD_MAX_LINE)
            whole = ahead; /* the splitter names its fault */
    }
    g_string_append_len(g_string_truncate(chunk->text, 0), text, whole.at - text);
    chunk->lines_before = cd_lines_number(lines);
    chunk->line_count = whole.line;
    cd_lines_skip(lines, chunk->text->len, whole.line);
    return true;
}

static const char **texts_of(table_chunk *chunk, size_t column) {
    if (!chunk->texts[column]) chunk->texts[column] = g_new(const char *, most_rows(chunk->typed));
    return chunk->texts[column];
}

static inline void put_text(table_chunk *chunk, size_t column, size_t row, const char *cell,
                            size_t length) {
    const char **texts = texts_of(chunk, column);
    if (row > 0 && strcmp(cell, texts[row - 1]) == 0)
        texts[row] = texts[row - 1];
    else if (cd_cell_is_missing(cell))
        texts[row] = "";
    else
        texts[row] = g_string_chunk_insert_len(chunk->strings, cell, (gssize)length);
}

static bool refuse_cell(table_chunk *chunk, size_t column, const char *cell) {
    double value;
    bool marked = cd_cell_number(cell, strlen(cell), CD_DECIMAL_POINT, &value) ||
                  cd_cell_number(cell, strlen(cell), CD_DECIMAL_COMMA, &value);
    g_autofree char *valid = g_utf8_make_valid(cell, (gssize)MIN(strlen(cell), 60));
    chunk->fault = g_strdup_printf(
        "column '%s': expected a number but found '%s'; %s",
        cd_names_at(chunk->typed->titles, column), g_strdelimit(valid, "\n", ' '),
        cd_cell_is_grouped(cell) ? "remove marks between thousands, or give --decimal"
        : marked                 ? "use one decimal mark throughout, or give --decimal"
                                 : "correct it, or name the column in --text");
    return false;
}

/* An integer that is written out in full must come back with the same digits. */
static bool check_huge(table_chunk *chunk, size_t column, const char *cell, double value) {
    chunk->fractional[column] |= fabs(value) > CD_MAX_INTEGER;
    const char *digits = cell + strspn(cell, "+-0");
    if (digits[strspn(digits, "0123456789")]) return true;
    g_autofree char *exact = g_strdup_printf("%.0f", fabs(value));
    if (strcmp(exact, digits) == 0) return true;
    chunk->fault = g_strdup_printf("column '%s': %.60s has too many digits to be held exactly; "
                                   "name the column in --text",
                                   cd_names_at(chunk->typed->titles, column), cell);
    return false;
}

static inline bool put_number(table_chunk *chunk, size_t column, size_t row, const char *cell,
                              size_t length) {
    double *value = &chunk->numbers[column][row];
    if (!cd_cell_number(cell, length, chunk->typed->decimal, value))
        return refuse_cell(chunk, column, cell);
    if (G_UNLIKELY(fabs(*value) >= CD_MAX_INTEGER)) return check_huge(chunk, column, cell, *value);
    if (!isnan(*value) && (double)(int64_t)*value != *value) chunk->fractional[column] = true;
    return true;
}

/* The first value of a column that has had none settles what it holds. */
static void settle(table_chunk *chunk, size_t column, size_t row, const char *cell) {
    chunk->holds[column] = cd_cell_holds(cell);
    if (chunk->holds[column] != CD_HOLDS_TEXT) return;
    const char **texts = texts_of(chunk, column);
    for (size_t i = 0; i < row; i++) texts[i] = "";
}

static bool put_row(table_chunk *chunk, size_t row, const cd_row *cells) {
    size_t count = chunk->typed->count;
    if (cells->count != count) chunk->fault = cd_delimited_width_fault(chunk->typed->file, cells);
    if (chunk->fault) return false;
    for (size_t i = 0; i < count; i++) {
        if (G_UNLIKELY(chunk->holds[i] == CD_HOLDS_UNKNOWN)) settle(chunk, i, row, cells->cells[i]);
        if (chunk->holds[i] == CD_HOLDS_TEXT)
            put_text(chunk, i, row, cells->cells[i], cells->lengths[i]);
        else if (!put_number(chunk, i, row, cells->cells[i], cells->lengths[i]))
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
static bool counts_unassigned_reads(const cd_row *row) {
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

static size_t put_rows(table_chunk *chunk) {
    cd_cursor cursor = {chunk->text->str, chunk->text->str + chunk->text->len, chunk->lines_before};
    size_t rows = 0;
    while (cursor.at < cursor.end && !chunk->fault) {
        cd_row row;
        cd_split split = cd_splitter_next(chunk->splitter, &cursor, &row);
        chunk->comments += split == CD_SPLIT_COMMENT;
        if (split > CD_SPLIT_COMMENT) chunk->fault = g_strdup(cd_split_fault(split));
        bool unassigned = split == CD_SPLIT_ROW && counts_unassigned_reads(&row);
        chunk->unassigned += unassigned;
        if (split != CD_SPLIT_ROW || unassigned || !put_row(chunk, rows, &row)) continue;
        chunk->total_line = is_total(&row) ? cursor.line : 0;
        chunk->numbers[chunk->typed->count][rows++] = (double)cursor.line;
    }
    chunk->last_line = cursor.line;
    return rows;
}

/* A fault waits for the chunk's turn, when it is known what its columns should hold. */
static bool parse_chunk(G_GNUC_UNUSED void *context, void *slot) {
    table_chunk *chunk = slot;
    size_t count = chunk->typed->count;
    cd_block *block = chunk->block;
    g_clear_pointer(&chunk->fault, g_free);
    g_string_chunk_clear(chunk->strings);
    memset(chunk->fractional, 0, count * sizeof(bool));
    chunk->comments = chunk->unassigned = 0;
    cd_block_reset(block, 0, 0, MIN(chunk->line_count, most_rows(chunk->typed)));
    for (size_t i = 0; i <= count; i++) chunk->numbers[i] = cd_block_put_numbers(block, i);

    block->count = put_rows(chunk);
    for (size_t i = 0; i < count && block->count && !chunk->fault; i++) {
        if (chunk->holds[i] == CD_HOLDS_TEXT) cd_block_put_texts(block, i, chunk->texts[i]);
        cd_block_packed(block, i); /* now, while the threads are apart */
    }
    return true;
}

static bool agrees(const cd_typed *typed, const table_chunk *chunk) {
    for (size_t i = 0; i < typed->count; i++)
        if (typed->holds[i] != CD_HOLDS_UNKNOWN && typed->holds[i] != chunk->holds[i]) return false;
    return true;
}

static bool visit_chunk(void *context, void *slot) {
    table_pass *pass = context;
    table_chunk *chunk = slot;
    cd_typed *typed = pass->typed;
    /* An earlier chunk may have settled a column while this one was being parsed. */
    if (!agrees(typed, chunk)) {
        memcpy(chunk->holds, typed->holds, typed->count * sizeof *typed->holds);
        parse_chunk(pass, chunk);
    }
    if (chunk->fault)
        return cd_fail("%s, line %zu: %s", typed->name, chunk->last_line, chunk->fault);
    for (size_t i = 0; i < typed->count; i++) {
        typed->holds[i] = chunk->holds[i];
        typed->fractional[i] |= chunk->fractional[i];
    }
    typed->comments += chunk->comments;
    typed->unassigned += chunk->unassigned;
    if (chunk->block->count == 0) return true;
    pass->total_line = chunk->total_line;
    cd_progress("%zu lines", chunk->last_line);
    return pass->visit(chunk->block, pass->context);
}

bool cd_typed_read(cd_typed *typed, cd_block_visit *visit, void *context) {
    static const cd_pipeline stages = {.new_slot = new_chunk,
                                       .free_slot = free_chunk,
                                       .read = read_chunk,
                                       .work = parse_chunk,
                                       .write = visit_chunk,
                                       .most_threads = MOST_THREADS};
    g_autofree cd_holds *first_holds = g_memdup2(typed->holds, typed->count * sizeof(cd_holds));
    table_pass pass = {typed, first_holds, visit, context, 0};
    bool read = cd_pipeline_run(&stages, &pass);
    cd_progress_end();
    if (!read || !pass.total_line) return read;
    return cd_fail("%s, line %zu: this looks like a row of totals, not a record; delete it",
                   typed->name, pass.total_line);
}

cd_type cd_typed_type(const cd_typed *typed, size_t column) {
    if (typed->holds[column] == CD_HOLDS_TEXT) return CD_TEXT;
    return typed->fractional[column] || typed->holds[column] == CD_HOLDS_UNKNOWN ? CD_REAL
                                                                                 : CD_INTEGER;
}

void cd_typed_retype(cd_block *block, const cd_header *header) {
    static const uint16_t codes[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < header->column_count; i++)
        if (header->columns[i].type == CD_TEXT &&
            cd_block_packed(block, i)->packing < CD_PACK_STRINGS)
            cd_block_put_levels(block, i, (const char *const[]){""}, 1, codes);
}

static bool hold_block(cd_block *block, void *held) { return cd_source_append(held, block); }

/* The rows are held twice, since their types are known only at the end. */
cd_source *cd_typed_table(cd_typed *typed) {
    g_autoptr(cd_source) untyped = cd_source_new(NULL, CD_SOURCE_MEMORY);
    untyped->compress = true;
    if (!cd_typed_read(typed, hold_block, untyped)) return NULL;
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (size_t i = 0; i < typed->count; i++)
        cd_header_put(header, cd_names_at(typed->titles, i), cd_typed_type(typed, i),
                      CD_ROLE_OTHER);
    cd_header_put(header, "", CD_INTEGER, CD_ROLE_OTHER);
    g_autoptr(cd_source) table = cd_source_new(header, CD_ANALYSIS_MEMORY);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; cd_source_block(untyped, i, block); i++) {
        cd_typed_retype(block, header);
        if (!cd_source_append(table, block)) return NULL;
    }
    return g_steal_pointer(&table);
}
