/* Joining by id: finds the two columns that hold the same ids, and each record's row. */
#include "jobs/records/join.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/tables/ids.h"
#include "formats/tables/titles.h"
#include "jobs/records/join_file.h"

#define MOST_UNTITLED_KEYS 8

/* A column of the file, matched with the stream. */
typedef struct {
    size_t column;
    cd_names *ids;
    size_t *id_of_row; /* or CD_NONE */
    cd_id_match *match;
} key;

static void free_key(key *self) {
    if (!self) return;
    cd_names_free(self->ids);
    g_free(self->id_of_row);
    cd_id_match_free(self->match);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(key, free_key)

static key *try_key(cd_table *stream, const char *id, cd_table *file, size_t column) {
    g_autoptr(key) self = g_new(key, 1);
    *self = (key){column, cd_names_new(), g_new(size_t, file->count + 1), NULL};
    g_auto(GStrv) texts = cd_ids_of(file, column);
    for (size_t i = 0; i < file->count; i++)
        self->id_of_row[i] = *texts[i] ? cd_names_add(self->ids, texts[i]) : CD_NONE;
    self->match = cd_ids_try(stream, id, self->ids);
    return self->match ? g_steal_pointer(&self) : NULL;
}

static bool may_be_key(const cd_column *column, size_t index) {
    cd_title meaning = cd_title_meaning(column->name);
    return column->role == CD_ROLE_ID || meaning == CD_TITLE_ID ||
           (meaning == CD_TITLE_UNKNOWN && column->type == CD_TEXT && index < MOST_UNTITLED_KEYS);
}

static key *choose_key(cd_table *stream, const cd_join_file *file,
                       const cd_join_settings *settings) {
    const cd_header *offered = file->rows->header;
    if (settings->key) {
        size_t column = cd_header_require(offered, settings->key);
        if (column == CD_NONE) cd_fail_context("%s", file->name);
        return column == CD_NONE ? NULL : try_key(stream, settings->id, file->rows, column);
    }
    g_autoptr(key) best = NULL;
    for (size_t i = 0; i < offered->column_count; i++) {
        if (!may_be_key(&offered->columns[i], i)) continue;
        g_autoptr(key) tried = try_key(stream, settings->id, file->rows, i);
        if (!tried) return NULL;
        if (best && tried->match->found <= best->match->found) continue;
        free_key(best);
        best = g_steal_pointer(&tried);
    }
    return best ? g_steal_pointer(&best)
                : cd_fail_null("%s has no column of ids; name it with --key COL", file->name);
}

/* A table of nothing but text gives no other sign that its first line is data. */
static bool check_title(cd_table *stream, const cd_join_file *file, const key *chosen) {
    const char *title = file->rows->header->columns[chosen->column].name;
    if (!file->titled || cd_title_meaning(title) == CD_TITLE_ID) return true;
    g_auto(GStrv) ids = cd_ids_of(stream, chosen->match->column);
    for (char **id = ids; *id; id++)
        if (g_ascii_strcasecmp(*id, title) == 0)
            return cd_fail("%s has no header line: '%s' is one of the ids; name the columns with "
                           "--names, or give --format list",
                           file->name, title);
    return true;
}

/* For each row of the file, the stream's sample that it is for, or CD_NONE. Rows are for all
 * samples, and get 0, when `column` is CD_NONE. */
static size_t *find_samples(const cd_table *stream, const cd_join_file *file, size_t column) {
    g_autofree size_t *samples = g_new0(size_t, file->rows->count + 1);
    if (column == CD_NONE) return g_steal_pointer(&samples);
    const char *const *names = cd_table_texts(file->rows, column);
    bool any = false;
    for (size_t i = 0; i < file->rows->count; i++) {
        samples[i] = cd_names_find(stream->header->samples, names[i]);
        any |= samples[i] != CD_NONE;
    }
    if (any) return g_steal_pointer(&samples);
    return cd_fail_null("no sample of %s, such as '%s', is one of the stream's, such as '%s'",
                        file->name, names[0], cd_names_at(stream->header->samples, 0));
}

static size_t sample_column(const cd_table *stream, const cd_join_file *file, const key *chosen) {
    const cd_names *samples = stream->header->samples;
    if (cd_names_count(samples) == 0 || !*cd_names_at(samples, 0)) return CD_NONE;
    for (size_t i = 0; i < file->rows->header->column_count; i++) {
        const cd_column *column = &file->rows->header->columns[i];
        if (i != chosen->column && column->type == CD_TEXT &&
            cd_title_meaning(column->name) == CD_TITLE_SAMPLE)
            return i;
    }
    return CD_NONE;
}

enum { JOINED, UNMATCHED, UNUSED, REPEATED, TALLIES, REASONS };

/* For each record, its row of the file or CD_NONE. */
static size_t *find_rows(const cd_table *stream, const cd_join_file *file, const key *chosen,
                         size_t sample, cd_repeat_rule rule, uint64_t *counts) {
    g_autofree bool *left_out =
        cd_repeats_find(file->rows, chosen->column, sample, rule, file->name);
    g_autofree size_t *samples = left_out ? find_samples(stream, file, sample) : NULL;
    if (!samples) return NULL;
    size_t id_count = cd_names_count(chosen->ids);
    g_autoptr(GHashTable) row_of = g_hash_table_new(NULL, NULL); /* sample and id -> row + 1 */
    for (size_t i = 0; i < file->rows->count; i++) {
        counts[REPEATED] += left_out[i];
        if (left_out[i] || samples[i] == CD_NONE || chosen->id_of_row[i] == CD_NONE) continue;
        g_hash_table_insert(row_of, GSIZE_TO_POINTER(samples[i] * id_count + chosen->id_of_row[i]),
                            GSIZE_TO_POINTER(i + 1));
    }
    size_t *rows = g_new(size_t, stream->count + 1);
    for (size_t s = 0; s < stream->sequence_count; s++) {
        const cd_sequence *run = &stream->sequences[s];
        size_t base = sample == CD_NONE ? 0 : run->sample * id_count;
        for (size_t i = run->first; i < run->first + run->count; i++) {
            size_t id = chosen->match->index[i];
            rows[i] =
                id == CD_NONE
                    ? CD_NONE
                    : GPOINTER_TO_SIZE(g_hash_table_lookup(row_of, GSIZE_TO_POINTER(base + id))) -
                          1;
        }
    }
    return rows;
}

static bool add_flags(cd_table *stream, const cd_join_file *file, const key *chosen,
                      const size_t *rows, const cd_join_settings *settings) {
    g_autofree char *name = cd_join_flag_name(file, stream->header, settings);
    if (!name) return false;
    g_auto(GStrv) ids = cd_ids_of(stream, chosen->match->column);
    double *flags = cd_table_put_numbers(stream, name, CD_INTEGER, CD_ROLE_OTHER);
    for (size_t i = 0; i < stream->count; i++)
        flags[i] = *ids[i] ? (double)(rows[i] != CD_NONE) : NAN;
    return true;
}

static void report(cd_table *stream, const cd_join_file *file, const key *chosen,
                   const bool *matched, bool drop, uint64_t *counts) {
    for (size_t i = 0; i < stream->count; i++) counts[matched[i] ? JOINED : UNMATCHED]++;
    counts[TALLIES] = file->tallies;
    counts[UNUSED] = cd_names_count(chosen->ids) - chosen->match->found;
    const char *const reasons[REASONS] = {
        "records joined", drop ? "unmatched records dropped" : "records unmatched",
        "ids of the file unused", "rows with a repeated id", CD_TALLIES_REASON};
    const char *id = stream->header->columns[chosen->match->column].name;
    double share = 100 * (double)counts[JOINED] / (double)MAX(stream->count, 1);
    if (file->format == CD_JOIN_LIST)
        cd_say("%s: lists %.1f%% of the records, by '%s'", file->name, share, id);
    else
        cd_say("%s: %.1f%% of the records joined, by its '%s' and their '%s'", file->name, share,
               file->rows->header->columns[chosen->column].name, id);
    cd_header_report(stream->header, file->name, reasons, counts, REASONS);
}

static bool write_matched(const cd_call *call, cd_table *stream, const bool *matched) {
    g_autoptr(cd_writer) writer = cd_writer_open(call, stream->header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new(), part = cd_block_new();
    for (size_t i = 0; cd_table_block(stream, i, block); i++, matched += block->count)
        if (!cd_writer_put(writer, cd_join_kept(block, matched, part))) return false;
    return cd_writer_finish(writer);
}

static bool join_by_id(const cd_call *call, cd_table *stream, const cd_join_file *file,
                       const cd_join_settings *settings) {
    g_autoptr(key) chosen = choose_key(stream, file, settings);
    if (!chosen || !check_title(stream, file, chosen) ||
        !cd_ids_accept(chosen->match, stream, chosen->ids, file->name))
        return false;
    bool is_list = file->format == CD_JOIN_LIST, drop = settings->unmatched == CD_UNMATCHED_DROP;
    size_t sample = sample_column(stream, file, chosen), first = stream->header->column_count;
    uint64_t counts[REASONS] = {0};
    g_autofree size_t *rows =
        find_rows(stream, file, chosen, sample,
                  is_list ? CD_REPEAT_ALL : (cd_repeat_rule)settings->repeated, counts);
    if (!rows) return false;
    bool added = is_list ? add_flags(stream, file, chosen, rows, settings)
                         : cd_join_columns(stream, file, chosen->column, sample, rows, settings);
    if (!added || !cd_join_mark_signal(stream->header, first, settings)) return false;

    g_autofree bool *matched = g_new(bool, stream->count + 1);
    for (size_t i = 0; i < stream->count; i++) matched[i] = rows[i] != CD_NONE;
    report(stream, file, chosen, matched, drop, counts);
    return drop ? write_matched(call, stream, matched) : cd_table_write(stream, call);
}

/* An option that would do nothing means that the file is not what the user thinks. */
static bool check_options(const cd_join_file *file, const cd_join_settings *settings) {
    bool is_bed = file->format == CD_JOIN_BED, is_table = file->format == CD_JOIN_TABLE;
    const char *idle = !is_bed && settings->flank >= 0  ? "--flank"
                       : !is_bed && settings->region    ? "--region"
                       : is_table && settings->name     ? "--name"
                       : !is_table && settings->columns ? "--columns"
                       : is_bed && settings->id         ? "--id"
                       : is_bed && settings->key        ? "--key"
                                                        : NULL;
    return !idle || cd_fail_usage("%s has no use with %s, which is read as %s; see --format", idle,
                                  file->name,
                                  is_bed     ? "BED"
                                  : is_table ? "a table"
                                             : "a list");
}

bool cd_join(const cd_call *call, const cd_join_settings *settings) {
    const char *path = call->operand_count > 1 ? call->operands[1] : "-";
    if (strcmp(call->operands[0], "-") == 0 && strcmp(path, "-") == 0)
        return cd_fail_usage("the file and the stream cannot both be standard input");
    g_autoptr(cd_join_file) file = cd_join_file_read(call->operands[0], settings);
    if (!file || !check_options(file, settings)) return false;
    if (file->format == CD_JOIN_BED) return cd_join_overlap(call, path, file, settings);
    g_autoptr(cd_table) stream = cd_table_read(path);
    return stream && join_by_id(call, stream, file, settings);
}
