#include "formats/tables/typed.h"

#include <omp.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/tables/titles.h"
#include "formats/tables/typed_piece.h"
#include "stream/columns.h"

#define MOST_WORKERS 16 /* more would only wait for the one that reads */
#define ROUND 32        /* pieces for each worker between two looks at whether to stop */

bool *cd_typed_choose(const cd_typed *typed, const char *list) {
    g_autofree bool *flags = g_new0(bool, typed->count);
    if (!list) return g_steal_pointer(&flags);
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (size_t i = 0; i < typed->count; i++)
        cd_header_put(header, cd_names_at(typed->titles, i), CD_REAL, CD_ROLE_OTHER);
    g_autofree cd_columns *chosen = cd_columns_choose(header, list);
    if (!chosen) {
        cd_fail_context("%s", typed->name);
        return NULL;
    }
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
        hints->decimal ? (cd_decimal)hints->decimal : cd_delimited_glance(file)->decimal;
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
    cd_block_visit *visit;
    void *context;
    size_t total_line; /* of the last row so far, if it is headed "Total" */
    bool failed;
} reading;

static bool agrees(const cd_typed *typed, const cd_piece_of_table *piece) {
    for (size_t i = 0; i < typed->count; i++)
        if (typed->holds[i] != CD_HOLDS_UNKNOWN && typed->holds[i] != piece->holds[i]) return false;
    return true;
}

static bool hand_over(reading *self, cd_piece_of_table *piece) {
    cd_typed *typed = self->typed;
    /* An earlier piece may have settled a column while this one was being parsed. */
    if (!agrees(typed, piece)) {
        memcpy(piece->holds, typed->holds, typed->count * sizeof *typed->holds);
        cd_piece_parse(piece);
    }
    if (piece->fault)
        return cd_fail("%s, line %zu: %s", typed->name, piece->last_line, piece->fault);
    for (size_t i = 0; i < typed->count; i++) {
        typed->holds[i] = piece->holds[i];
        typed->fractional[i] |= piece->fractional[i];
    }
    typed->comments += piece->comments;
    typed->tallies += piece->tallies;
    if (piece->block->count == 0) return true;
    self->total_line = piece->total_line;
    cd_progress("%zu lines", piece->last_line);
    return self->visit(piece->block, self->context);
}

/* Hands over a worker's piece, if it has one, and gives it the next. False when there is none. */
static bool exchange(reading *self, cd_piece_of_table *piece, bool loaded) {
    if (loaded && !self->failed) self->failed = !hand_over(self, piece);
    cd_read status = self->failed ? CD_READ_FAILED : cd_piece_take(piece);
    self->failed = status == CD_READ_FAILED;
    return status == CD_READ_OK;
}

/* The workers take turns to exchange pieces, always in the same order, and parse in between. */
static void work(reading *self, int *busy) {
    g_autoptr(cd_piece_of_table) piece = cd_piece_new(self->typed);
    bool loaded = false;
    for (bool more = true; more;) {
#pragma omp for ordered schedule(static, 1)
        for (int turn = 0; turn < ROUND * omp_get_num_threads(); turn++) {
#pragma omp ordered
            {
                *busy -= loaded;
                loaded = exchange(self, piece, loaded);
                *busy += loaded;
            }
            if (loaded) cd_piece_parse(piece);
        }
        more = *busy > 0;
#pragma omp barrier
    }
}

bool cd_typed_read(cd_typed *typed, cd_block_visit *visit, void *context) {
    reading self = {.typed = typed, .visit = visit, .context = context};
    int busy = 0;
#pragma omp parallel num_threads(MIN(omp_get_max_threads(), MOST_WORKERS))
    work(&self, &busy);
    cd_progress_end();
    if (self.failed || !self.total_line) return !self.failed;
    return cd_fail("%s, line %zu: this looks like a row of totals, not a record; delete it",
                   typed->name, self.total_line);
}

cd_type cd_typed_type(const cd_typed *typed, size_t column) {
    if (typed->holds[column] == CD_HOLDS_TEXT) return CD_TEXT;
    return typed->fractional[column] || typed->holds[column] == CD_HOLDS_UNKNOWN ? CD_REAL
                                                                                 : CD_INTEGER;
}

void cd_typed_mend(cd_block *block, const cd_header *header) {
    static const uint16_t codes[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < header->column_count; i++)
        if (header->columns[i].type == CD_TEXT &&
            cd_block_packed(block, i)->packing < CD_PACK_STRINGS)
            cd_block_put_levels(block, i, (const char *const[]){""}, 1, codes);
}

static bool keep_block(cd_block *block, void *spool) { return cd_spool_put(spool, block); }

cd_table *cd_typed_table(cd_typed *typed) {
    g_autoptr(cd_spool) spool = cd_spool_new(CD_SPOOL_MEMORY);
    if (!cd_typed_read(typed, keep_block, spool)) return NULL;
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (size_t i = 0; i < typed->count; i++)
        cd_header_put(header, cd_names_at(typed->titles, i), cd_typed_type(typed, i),
                      CD_ROLE_OTHER);
    cd_header_put(header, "", CD_INTEGER, CD_ROLE_OTHER);
    g_autoptr(cd_table) table = cd_table_new(header);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; i < cd_spool_count(spool); i++) {
        if (!cd_spool_get(spool, i, block)) return NULL;
        cd_typed_mend(block, header);
        cd_table_append(table, block);
    }
    return g_steal_pointer(&table);
}
