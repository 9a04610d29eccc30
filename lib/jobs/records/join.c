/* A table or a list is joined by the two columns that hold the same ids, and a BED file by overlap.
 */
#include "jobs/records/join.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/bed.h"
#include "formats/genome/intervals.h"
#include "formats/tables/ids.h"
#include "formats/tables/titles.h"
#include "formats/text/lines.h"
#include "stream/columns.h"

#define MOST_UNTITLED_KEYS 8

/* --- The file: a table, a list or BED, and which of them it is. --- */

typedef struct {
    const char *path, *name; /* the name is for messages */
    cd_join_format format;   /* never auto once it is read */
    /* NULL for a BED file. A stream's samples are a column "sample"; a text table has a column of
     * line numbers, named "". */
    cd_source *rows;
    bool titled;       /* the columns' names come from a header line */
    size_t unassigned; /* see cd_typed */
} join_file;

static void add_sample_column(cd_source *table) {
    g_autofree const char **samples = g_new(const char *, table->count + 1);
    for (const cd_sequence *each = table->sequences;
         each < table->sequences + table->sequence_count; each++)
        for (size_t i = each->first; i < each->first + each->count; i++)
            samples[i] = cd_names_at(table->header->samples, each->sample);
    cd_source_put_texts(table, "sample", CD_ROLE_OTHER, samples);
}

static bool is_headless(const cd_csv_dialect *dialect) {
    size_t first;
    return dialect->count > 0 && !cd_csv_dialect_header(dialect, &first);
}

static bool starts_like_bed(const cd_csv_dialect *dialect) {
    if (!is_headless(dialect) || dialect->rows->count < 3) return false;
    char *const *cells = dialect->rows->cells;
    int64_t start, end;
    return cd_bed_parse_coordinate(cells[1], strlen(cells[1]), &start) &&
           cd_bed_parse_coordinate(cells[2], strlen(cells[2]), &end) && start <= end;
}

/* One column, or only ids and no header; or what write.csv() makes of a vector. */
static bool starts_like_list(const cd_csv_dialect *dialect) {
    if (dialect->used <= 1) return true;
    if (dialect->used == 2 && !*dialect->rows->cells[0])
        return cd_csv_dialect_column(dialect, 1, 0) == CD_HOLDS_NUMBERS &&
               cd_csv_dialect_column(dialect, 1, 1) == CD_HOLDS_TEXT && dialect->count > 1 &&
               g_ascii_strtod(dialect->rows[1].cells[0], NULL) <= 1;
    for (size_t i = 0; i < dialect->used; i++)
        if (cd_csv_dialect_column(dialect, 0, i) != CD_HOLDS_TEXT) return false;
    return is_headless(dialect);
}

/* A list need have no header line, so its columns are numbered. If it has one, its titles are ids
 * that match nothing. */
static char *number_columns(const cd_csv_dialect *dialect) {
    GString *names = g_string_new(dialect->used > 1 && !*dialect->rows->cells[0] ? "row" : "1");
    for (size_t i = 2; i <= dialect->used; i++) g_string_append_printf(names, ",%zu", i);
    return g_string_free(names, FALSE);
}

static bool read_text(join_file *file, cd_lines *lines, const cd_join_settings *settings) {
    g_autoptr(cd_delimited) text = cd_delimited_new(lines);
    if (!text) return false;
    const cd_csv_dialect *dialect = cd_delimited_dialect(text);
    cd_table_hints hints = settings->hints;
    if (file->format == CD_JOIN_AUTO)
        file->format = hints.names                 ? CD_JOIN_TABLE
                       : starts_like_bed(dialect)  ? CD_JOIN_BED
                       : starts_like_list(dialect) ? CD_JOIN_LIST
                                                   : CD_JOIN_TABLE;
    if (file->format == CD_JOIN_BED)
        return g_file_test(file->path, G_FILE_TEST_IS_REGULAR) ||
               cd_fail_usage("%s looks like BED; from a pipe, give --format bed", file->name);
    g_autofree char *numbers = number_columns(dialect);
    if (file->format == CD_JOIN_LIST && !hints.names && !settings->key)
        hints = (cd_table_hints){.names = numbers, .text = "*", .decimal = CD_DECIMAL_POINT};
    file->titled = !hints.names;
    g_autoptr(cd_typed) typed = cd_typed_open(g_steal_pointer(&text), &hints);
    file->rows = typed ? cd_typed_table(typed) : NULL;
    if (typed) file->unassigned = typed->unassigned;
    return file->rows != NULL;
}

static bool read_file(join_file *file, const cd_join_settings *settings) {
    file->name = cd_input_name(file->path);
    if (file->format == CD_JOIN_AUTO &&
        g_regex_match_simple("\\.(bed|narrowPeak|broadPeak)(\\.gz)?$", file->path,
                             G_REGEX_CASELESS | G_REGEX_RAW, 0))
        file->format = CD_JOIN_BED;
    if (file->format == CD_JOIN_BED) return true;
    cd_lines *text = NULL;
    if (!cd_stream_or_text_open(file->path, &file->rows, &text)) return false;
    if (text) return read_text(file, text, settings);
    if (file->format == CD_JOIN_AUTO) file->format = CD_JOIN_TABLE;
    if (!cd_source_hold(file->rows, CD_ANALYSIS_MEMORY)) return false;
    if (cd_names_count(file->rows->header->samples) > 1) add_sample_column(file->rows);
    return true;
}

/* --- The new columns. --- */

static bool is_taken(const cd_header *header, const char *name) {
    return cd_header_find(header, name) != CD_NONE || g_strcmp0(name, header->sequence_name) == 0 ||
           strcmp(name, "sample") == 0;
}

/* The name of the 0/1 column that a list or a BED file adds; g_free it. NULL if it is taken. */
static char *flag_name(const join_file *file, const cd_header *header,
                       const cd_join_settings *settings) {
    g_autofree char *stem = g_path_get_basename(file->path);
    stem[strcspn(stem, ".")] = '\0';
    const char *own = g_file_test(file->path, G_FILE_TEST_IS_REGULAR) && *stem ? stem : "member";
    g_autofree char *name = g_strconcat(settings->prefix ? settings->prefix : "",
                                        settings->name ? settings->name : own, NULL);
    if (*name && !is_taken(header, name)) return g_steal_pointer(&name);
    return cd_fail_null("the new column cannot be called '%s': the name is taken or empty; give "
                        "another with --name",
                        name);
}

/* Gives the role of signal to those of the columns from `first` on that --signal names. */
static bool mark_signal(cd_header *header, size_t first, const cd_join_settings *settings) {
    if (!settings->signal) return true;
    g_autoptr(cd_header) added = cd_header_new(CD_KIND_ROWS);
    for (size_t i = first; i < header->column_count; i++)
        cd_header_put_like(added, &header->columns[i]);
    g_autofree cd_columns *chosen = cd_columns_choose_numbers(added, settings->signal);
    if (!chosen) return cd_fail_context("--signal, among the joined columns");
    for (size_t i = 0; i < chosen->count; i++)
        header->columns[first + chosen->index[i]].role = CD_ROLE_SIGNAL;
    return true;
}

static void copy_column(cd_source *stream, const char *name, cd_source *file, size_t column,
                        const size_t *rows) {
    cd_type type = file->header->columns[column].type;
    if (type == CD_TEXT) {
        const char *const *all = cd_source_texts(file, column);
        g_autofree const char **texts = g_new(const char *, stream->count + 1);
        for (size_t i = 0; i < stream->count; i++)
            texts[i] = rows[i] == CD_NONE ? "" : all[rows[i]];
        cd_source_put_texts(stream, name, CD_ROLE_OTHER, texts);
        return;
    }
    const double *all = cd_source_numbers(file, column);
    double *numbers = cd_source_put_numbers(stream, name, type, CD_ROLE_OTHER);
    for (size_t i = 0; i < stream->count; i++) numbers[i] = rows[i] == CD_NONE ? NAN : all[rows[i]];
}

/* Two files often both have a column "gene", and mean different ids by it; both are kept. A second
 * "rpkm" under a name of our making could be taken for the first, so the user must name that. */
static char *name_column(const cd_header *header, const join_file *file, size_t column,
                         const char *prefix) {
    const char *own = file->rows->header->columns[column].name;
    char *name = g_strconcat(prefix ? prefix : "", own, NULL);
    for (size_t number = 2; is_taken(header, name); number++) {
        g_free(name);
        if (prefix || cd_title_meaning(own) != CD_TITLE_ID)
            return cd_fail_null("the stream already has a column '%s%s'; rename those of %s with "
                                "--prefix, or choose among them with -c",
                                prefix ? prefix : "", own, file->name);
        name = g_strdup_printf("%s_%zu", own, number);
    }
    if (!prefix && strcmp(name, own) != 0)
        cd_say("%s: its column '%s' is added as '%s'", file->name, own, name);
    return name;
}

static bool is_wanted_by_default(const cd_header *stream, const char *name) {
    cd_title meaning = cd_title_meaning(name);
    bool places = meaning >= CD_TITLE_CHROMOSOME && meaning <= CD_TITLE_STRAND;
    return strcmp(name, "row") != 0 && meaning != CD_TITLE_SAMPLE &&
           !(places && cd_header_has(stream, CD_ROLE_START));
}

/* Adds the file's columns, but for its key and sample. `rows` has each record's row, or CD_NONE. */
static bool add_columns(cd_source *stream, const join_file *file, size_t key_column, size_t sample,
                        const size_t *rows, const cd_join_settings *settings) {
    const cd_header *offered = file->rows->header;
    g_autofree cd_columns *chosen =
        cd_columns_choose(offered, settings->columns ? settings->columns : "*");
    if (!chosen) return cd_fail_context("%s", file->name);
    size_t first = stream->header->column_count;
    for (size_t i = 0; i < chosen->count; i++) {
        size_t column = chosen->index[i];
        const char *own = offered->columns[column].name;
        if (!*own || column == sample ||
            (!settings->columns &&
             (column == key_column || !is_wanted_by_default(stream->header, own))))
            continue;
        g_autofree char *name = name_column(stream->header, file, column, settings->prefix);
        if (!name) return false;
        copy_column(stream, name, file->rows, column, rows);
    }
    return stream->header->column_count > first ||
           cd_fail("%s has no columns to add; for a 0/1 column of its ids, give --format list",
                   file->name);
}

/* The block itself when all of its records are `kept`; otherwise those records, in `part`. */
static cd_block *kept_records(cd_block *block, const bool *kept, cd_block *part) {
    uint32_t rows[CD_BLOCK_RECORDS];
    size_t count = 0;
    for (uint32_t i = 0; i < block->count; i++)
        if (kept[i]) rows[count++] = i;
    if (count == block->count) return block;
    cd_block_reset(part, block->sample, block->chromosome, count);
    for (size_t i = 0; count && i < block->column_count; i++)
        cd_block_put_from(part, i, block, i, rows);
    return part;
}

/* --- Joining by id. --- */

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

static key *try_key(cd_source *stream, const char *id, cd_source *file, size_t column) {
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

static key *choose_key(cd_source *stream, const join_file *file, const cd_join_settings *settings) {
    const cd_header *offered = file->rows->header;
    if (settings->key) {
        size_t column = cd_header_require(offered, settings->key);
        if (column == CD_NONE) return cd_fail_context_null("%s", file->name);
        return try_key(stream, settings->id, file->rows, column);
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
static bool check_title(cd_source *stream, const join_file *file, const key *chosen) {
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
static size_t *find_samples(const cd_source *stream, const join_file *file, size_t column) {
    g_autofree size_t *samples = g_new0(size_t, file->rows->count + 1);
    if (column == CD_NONE) return g_steal_pointer(&samples);
    const char *const *names = cd_source_texts(file->rows, column);
    bool any = false;
    for (size_t i = 0; i < file->rows->count; i++) {
        samples[i] = cd_names_find(stream->header->samples, names[i]);
        any |= samples[i] != CD_NONE;
    }
    if (any) return g_steal_pointer(&samples);
    return cd_fail_null("no sample of %s, such as '%s', is one of the stream's, such as '%s'",
                        file->name, names[0], cd_names_at(stream->header->samples, 0));
}

static size_t sample_column(const cd_source *stream, const join_file *file, const key *chosen) {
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

enum { JOINED, UNMATCHED, UNUSED, REPEATED, UNASSIGNED, REASONS };

/* For each record, its row of the file or CD_NONE. */
static size_t *find_rows(const cd_source *stream, const join_file *file, const key *chosen,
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
        const cd_sequence *sequence = &stream->sequences[s];
        size_t base = sample == CD_NONE ? 0 : sequence->sample * id_count;
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++) {
            size_t id = chosen->match->index[i];
            void *row =
                id == CD_NONE ? NULL : g_hash_table_lookup(row_of, GSIZE_TO_POINTER(base + id));
            rows[i] = row ? GPOINTER_TO_SIZE(row) - 1 : CD_NONE;
        }
    }
    return rows;
}

static bool add_flags(cd_source *stream, const join_file *file, const key *chosen,
                      const size_t *rows, const cd_join_settings *settings) {
    g_autofree char *name = flag_name(file, stream->header, settings);
    if (!name) return false;
    g_auto(GStrv) ids = cd_ids_of(stream, chosen->match->column);
    double *flags = cd_source_put_numbers(stream, name, CD_INTEGER, CD_ROLE_OTHER);
    for (size_t i = 0; i < stream->count; i++)
        flags[i] = *ids[i] ? (double)(rows[i] != CD_NONE) : NAN;
    return true;
}

static void report(cd_source *stream, const join_file *file, const key *chosen, const bool *matched,
                   bool drop, uint64_t *counts) {
    for (size_t i = 0; i < stream->count; i++) counts[matched[i] ? JOINED : UNMATCHED]++;
    counts[UNASSIGNED] = file->unassigned;
    counts[UNUSED] = cd_names_count(chosen->ids) - chosen->match->found;
    const char *const reasons[REASONS] = {
        "records joined", drop ? "unmatched records dropped" : "records unmatched",
        "ids of the file unused", "rows with a repeated id", CD_UNASSIGNED_REASON};
    const char *id = stream->header->columns[chosen->match->column].name;
    double share = 100 * (double)counts[JOINED] / (double)MAX(stream->count, 1);
    if (file->format == CD_JOIN_LIST)
        cd_say("%s: lists %.1f%% of the records, by '%s'", file->name, share, id);
    else
        cd_say("%s: %.1f%% of the records joined, by its '%s' and their '%s'", file->name, share,
               file->rows->header->columns[chosen->column].name, id);
    cd_header_report(stream->header, file->name, reasons, counts, REASONS);
}

static bool join_by_id(const cd_call *call, cd_source *stream, const join_file *file,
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
                         : add_columns(stream, file, chosen->column, sample, rows, settings);
    if (!added || !mark_signal(stream->header, first, settings)) return false;

    g_autofree bool *matched = g_new(bool, stream->count + 1);
    for (size_t i = 0; i < stream->count; i++) matched[i] = rows[i] != CD_NONE;
    report(stream, file, chosen, matched, drop, counts);
    if (!drop) return cd_source_write(stream, call);
    g_autoptr(cd_writer) writer = cd_writer_open(call, stream->header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new(), part = cd_block_new();
    for (size_t b = 0, done = 0; cd_source_block(stream, b, block); b++, done += block->count)
        if (!cd_writer_put(writer, kept_records(block, matched + done, part))) return false;
    return cd_writer_finish(writer);
}

/* --- Joining by overlap. --- */

typedef struct {
    const cd_header *header; /* with the new column last */
    const cd_intervals *intervals;
    bool around_tss, drop;
    int64_t flank;
    cd_block *part;
    uint64_t records, overlapping;
} overlap_job;

/* The windows of tss-window: on the minus strand they mirror those of the plus strand. */
static void find_sites(const overlap_job *job, cd_block *block, double *starts, double *ends) {
    size_t strand = cd_header_role(job->header, CD_ROLE_STRAND);
    const char *const *strands = cd_block_texts_or_null(block, strand);
    cd_block_positions(block, job->header, starts);
    for (size_t i = 0; i < block->count; i++) {
        starts[i] += job->flank > 0 && strands && *strands[i] == '-';
        ends[i] = starts[i] + (job->flank == 0);
    }
}

static cd_block *flag_block(cd_block *block, void *context) {
    overlap_job *job = context;
    double site_starts[CD_BLOCK_RECORDS], site_ends[CD_BLOCK_RECORDS];
    const double *starts = site_starts, *ends = site_ends;
    if (job->around_tss) {
        find_sites(job, block, site_starts, site_ends);
    } else {
        starts = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_START));
        ends = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_END));
    }
    bool overlaps[CD_BLOCK_RECORDS];
    double *flags = cd_block_put_numbers(block, job->header->column_count - 1);
    for (size_t i = 0; i < block->count; i++) {
        overlaps[i] = cd_intervals_overlap(job->intervals, block->chromosome,
                                           MAX((int64_t)starts[i] - job->flank, 0),
                                           (int64_t)ends[i] + job->flank) > 0;
        flags[i] = overlaps[i];
        job->overlapping += overlaps[i];
    }
    job->records += block->count;
    return job->drop ? kept_records(block, overlaps, job->part) : block;
}

static bool is_around_tss(const cd_header *header, int region) {
    if (region != CD_REGION_AUTO) return region == CD_REGION_TSS;
    return cd_header_has(header, CD_ROLE_TSS) || cd_header_has(header, CD_ROLE_STRAND);
}

static bool join_by_overlap(const cd_call *call, const char *stream, const join_file *file,
                            const cd_join_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(stream);
    if (!source) return false;
    cd_header *header = source->header;
    if (cd_header_require_role(header, CD_ROLE_START) == CD_NONE) return false;
    g_autofree char *name = flag_name(file, header, settings);
    g_autoptr(cd_intervals) intervals = name ? cd_intervals_read_for(file->path, header) : NULL;
    if (!intervals) return false;
    size_t column = cd_header_put(header, name, CD_INTEGER, CD_ROLE_OTHER);
    if (!mark_signal(header, column, settings)) return false;

    g_autoptr(cd_block) part = cd_block_new();
    overlap_job job = {header, intervals, .around_tss = is_around_tss(header, settings->region),
                       .drop = settings->unmatched == CD_UNMATCHED_DROP, .part = part};
    job.flank = settings->flank >= 0 ? settings->flank : job.around_tss ? CD_JOIN_FLANK : 0;
    if (!cd_source_map(call, header, source, flag_block, &job)) return false;
    cd_say("%s is 1 for %" PRIu64 " of %" PRIu64 " records, by overlap within %" PRId64
           " bases of the %s%s",
           name, job.overlapping, job.records, job.flank, job.around_tss ? "TSS" : "record",
           job.drop ? "; the others are dropped" : "");
    return true;
}

/* An option that would do nothing means that the file is not what the user thinks. */
static bool check_options(const join_file *file, const cd_join_settings *settings) {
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
    if (cd_path_is_standard(call->operands[0]) && cd_path_is_standard(path))
        return cd_fail_usage("the file and the stream cannot both be standard input");
    join_file file = {.path = call->operands[0], .format = (cd_join_format)settings->format};
    bool read = read_file(&file, settings);
    G_GNUC_UNUSED g_autoptr(cd_source) rows = file.rows;
    if (!read || !check_options(&file, settings)) return false;
    if (file.format == CD_JOIN_BED) return join_by_overlap(call, path, &file, settings);
    g_autoptr(cd_source) stream = cd_source_read(path);
    return stream && join_by_id(call, stream, &file, settings);
}
