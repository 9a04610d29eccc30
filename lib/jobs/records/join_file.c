#include "jobs/records/join_file.h"

#include <string.h>

#include "base/error.h"
#include "formats/genome/bed.h"
#include "formats/text/lines.h"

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

static bool read_text(cd_join_file *file, cd_lines *lines, const cd_join_settings *settings) {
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

static bool read_rows(cd_join_file *file, const cd_join_settings *settings) {
    cd_lines *text = NULL;
    if (!cd_stream_or_text_open(file->path, &file->rows, &text)) return false;
    if (text) return read_text(file, text, settings);
    if (file->format == CD_JOIN_AUTO) file->format = CD_JOIN_TABLE;
    if (!cd_source_hold(file->rows, CD_ANALYSIS_MEMORY)) return false;
    if (cd_names_count(file->rows->header->samples) > 1) add_sample_column(file->rows);
    return true;
}

cd_join_file *cd_join_file_read(const char *path, const cd_join_settings *settings) {
    g_autoptr(cd_join_file) file = g_new(cd_join_file, 1);
    *file = (cd_join_file){.path = path,
                           .name = strcmp(path, "-") == 0 ? "standard input" : path,
                           .format = (cd_join_format)settings->format};
    if (file->format == CD_JOIN_AUTO &&
        g_regex_match_simple("\\.(bed|narrowPeak|broadPeak)(\\.gz)?$", path,
                             G_REGEX_CASELESS | G_REGEX_RAW, 0))
        file->format = CD_JOIN_BED;
    return file->format == CD_JOIN_BED || read_rows(file, settings) ? g_steal_pointer(&file) : NULL;
}

void cd_join_file_free(cd_join_file *file) {
    if (!file) return;
    cd_source_free(file->rows);
    g_free(file);
}
