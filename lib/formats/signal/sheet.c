#include "formats/signal/sheet.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/tables/delimited.h"
#include "stream/library_sizes.h"

/* Factors are near 1, and nobody scales by fewer reads than this. */
#define FEWEST_SPIKE_IN_READS 100

enum { SAMPLE, MARK, PATH, CONTROL, FORMAT, SPIKE_READS, SPIKE_FACTOR, SPIKE_BARE, ROLES };

/* Where a sheet has several for one role, the first wins. */
static const char *const titles[ROLES] = {
    "sample|sample_name|sample_id|sampleid|cell|cell_type|celltype|cell_line",
    "mark|target|factor|antibody|assay",
    "file|path|filename|file_name|bam|bamreads|bed|bigwig|signal",
    "control|control_file|controlfile|input|bamcontrol|control_bam",
    "format",
};

/* Titles of spike-ins, in lower case and with only their letters. */
#define SPIKE "(spike|spikein|spikeins|exogenous|ecoli|drosophila|dmel|yeast)"
static const char *const spike_titles[ROLES] = {
    [SPIKE_READS] =
        "^(n?" SPIKE "(reads?|counts?|readcounts?|fragments|depth)|(n|reads)" SPIKE ")$",
    [SPIKE_FACTOR] = "^(" SPIKE "(scale|scaling)?factor|" SPIKE "scale|(scale|scaling)factor)$",
    [SPIKE_BARE] = "^spike(ins?)?$",
};

typedef struct {
    GArray *sheet;
    const cd_delimited *table;
    const cd_lines *lines;
    bool has_files; /* false when only the spike-ins matter */
    char *folder;
    size_t columns[ROLES];
    size_t width;          /* cells in the header; 0 when there is none */
    bool may_hide_samples; /* no column is called sample, but there are some of unknown meaning */
    cd_names *seen, *marks;
    size_t spike_role;       /* of the column that gives the spike-ins; or CD_NONE */
    const char *spike_title; /* interned */
} sheet_parser;

static void clear_entry(void *data) {
    cd_sheet_entry *entry = data;
    g_free(entry->sample);
    g_free(entry->mark);
    g_free(entry->path);
}

GArray *cd_sheet_new(void) {
    GArray *sheet = g_array_new(false, false, sizeof(cd_sheet_entry));
    g_array_set_clear_func(sheet, clear_entry);
    return sheet;
}

void cd_sheet_add(GArray *sheet, cd_sheet_entry entry) {
    entry.sample = g_strdup(entry.sample);
    entry.mark = g_strdup(entry.mark);
    entry.path = g_strdup(entry.path);
    g_array_append_val(sheet, entry);
}

static size_t find_title(const cd_row *row, const char *choices) {
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (size_t word = 0; words[word]; word++) {
        for (size_t i = 0; i < row->count; i++) {
            g_autofree char *title = g_strdelimit(g_strdup(row->cells[i]), " -.", '_');
            if (g_ascii_strcasecmp(title, words[word]) == 0) return i;
        }
    }
    return CD_NONE;
}

static size_t find_role(const cd_row *row, size_t role) {
    if (titles[role]) return find_title(row, titles[role]);
    for (size_t i = 0; i < row->count; i++) {
        g_autoptr(GString) letters = g_string_new(NULL);
        for (const char *at = row->cells[i]; *at; at++)
            if (g_ascii_isalpha(*at) || *at == '%')
                g_string_append_c(letters, g_ascii_tolower(*at));
        if (g_regex_match_simple(spike_titles[role], letters->str, 0, 0)) return i;
    }
    return CD_NONE;
}

static bool take_header(sheet_parser *state, const cd_row *row) {
    size_t spike = SPIKE_READS;
    while (spike < ROLES && find_role(row, spike) == CD_NONE) spike++;
    if (state->has_files ? find_role(row, MARK) == CD_NONE || find_role(row, PATH) == CD_NONE
                         : spike == ROLES)
        return false;
    for (size_t role = 0; role < ROLES; role++) state->columns[role] = find_role(row, role);
    if (spike < ROLES) {
        state->spike_role = spike;
        state->spike_title = g_intern_string(row->cells[state->columns[spike]]);
    }
    state->width = row->count;
    size_t understood = find_title(row, "replicate|rep") != CD_NONE;
    for (size_t role = 0; role < ROLES; role++) understood += state->columns[role] != CD_NONE;
    state->may_hide_samples = state->columns[SAMPLE] == CD_NONE && understood < cd_row_width(row);
    return true;
}

static const char *cell_for(const sheet_parser *state, const cd_row *row, size_t role) {
    return state->columns[role] < row->count ? row->cells[state->columns[role]] : "";
}

/* A bare title may head reads, factors, percentages or millions, of which only reads can be told by
 * their values; or the names of a species or of files, which say nothing of depth. */
static bool read_spike_in(const sheet_parser *state, const cd_row *row, double *spike_in) {
    size_t role = state->spike_role;
    const char *cell = role == CD_NONE ? "" : cell_for(state, row, role);
    if (cd_cell_is_missing(cell) || g_str_equal(cell, "-")) return true;
    double value;
    bool is_number = cd_delimited_number(state->table, cell, &value);
    if (role == SPIKE_BARE && !is_number && cell[strspn(cell, "0123456789.,' ")]) return true;
    if (!is_number || !(value >= 1 / CD_MAX_INTEGER && value <= CD_MAX_INTEGER))
        return cd_lines_fail(state->lines,
                             "column '%s': expected a number above 0, or NA, but found '%.60s'",
                             state->spike_title, cell);
    if (role == SPIKE_BARE && (value != floor(value) || value < FEWEST_SPIKE_IN_READS))
        return cd_lines_fail(
            state->lines,
            "cannot tell what %s means in column '%s'; call the column spike_in_reads if it counts "
            "reads, or spike_in_factor if it multiplies the counts",
            cell, state->spike_title);
    *spike_in = role == SPIKE_FACTOR ? 1 / value : value;
    return true;
}

static void say_spike_ins(const sheet_parser *state) {
    if (state->spike_role == CD_NONE) return;
    bool any = false;
    for (guint i = 0; i < state->sheet->len; i++)
        any |= g_array_index(state->sheet, cd_sheet_entry, i).spike_in > 0;
    cd_say("%s: column '%s' %s", cd_lines_name(state->lines), state->spike_title,
           !any ? "holds no numbers, and is passed over"
           : state->spike_role == SPIKE_FACTOR
               ? "is taken for spike-in factors that multiply the counts"
               : "is taken for counts of spike-in reads");
}

/* A file that is not beside the sheet is looked for from the working folder, where a sheet made by
 * `ls` or read from a pipe has it. */
static char *locate(const sheet_parser *state, const char *cell) {
    if (!g_path_is_absolute(cell) && !g_str_equal(state->folder, ".")) {
        g_autofree char *beside = g_build_filename(state->folder, cell, NULL);
        if (g_file_test(beside, G_FILE_TEST_EXISTS)) return g_steal_pointer(&beside);
    }
    if (g_file_test(cell, G_FILE_TEST_EXISTS)) return g_strdup(cell);
    cd_lines_fail(state->lines, "there is no file '%s'%s", cell,
                  state->width || state->sheet->len
                      ? ""
                      : "; if this line is a header, call its columns sample, mark and file");
    return NULL;
}

/* Rows repeat a control for each replicate, and a file for each control. */
static bool add_once(sheet_parser *state, cd_sheet_entry entry, const char *cell) {
    g_autofree char *path = state->has_files ? locate(state, cell)
                            : *cell          ? g_strdup(cell)
                                             : g_strdup_printf("row %u", state->sheet->len);
    if (!path) return false;
    entry.path = path;
    g_autofree char *key =
        g_strdup_printf("%s\n%s\n%s\n%d", entry.sample, entry.mark, path, entry.is_control);
    size_t index = cd_names_add(state->seen, key);
    if (index == state->sheet->len) cd_sheet_add(state->sheet, entry);
    return g_array_index(state->sheet, cd_sheet_entry, index).spike_in == entry.spike_in ||
           cd_lines_fail(state->lines, "%s comes again, with another spike-in", cell);
}

static bool take_row(sheet_parser *state, const cd_row *row) {
    cd_sheet_entry entry = {.sample = (char *)cell_for(state, row, SAMPLE),
                            .mark = (char *)cell_for(state, row, MARK)};
    const char *path = cell_for(state, row, PATH), *control = cell_for(state, row, CONTROL);
    if (cd_row_width(row) > (state->width ? state->width : CONTROL + 1))
        return cd_lines_fail(state->lines, "expected %s, but found %zu columns",
                             state->width ? "the header's columns"
                                          : "sample, mark, file and perhaps control",
                             cd_row_width(row));
    if ((!entry.sample[0] && state->columns[SAMPLE] != CD_NONE) ||
        (!entry.mark[0] && state->columns[MARK] != CD_NONE) || (!path[0] && state->has_files))
        return cd_lines_fail(state->lines, "expected a sample%s",
                             state->has_files ? ", a mark and a file" : " and a mark");
    if (state->may_hide_samples && cd_names_find(state->marks, entry.mark) != CD_NONE)
        return cd_lines_fail(state->lines,
                             "%s comes again, as a replicate or in another sample; add a column "
                             "called sample that tells which",
                             entry.mark);
    cd_names_add(state->marks, entry.mark);
    if (!cd_bed_layout_parse(cell_for(state, row, FORMAT), &entry.layout))
        entry.layout = CD_LAYOUT_AUTO; /* such as "bam", which needs no telling */
    if (!read_spike_in(state, row, &entry.spike_in) || !add_once(state, entry, path)) return false;
    if (!state->has_files || cd_cell_is_missing(control) || g_str_equal(control, "-")) return true;
    entry.is_control = true;
    entry.spike_in = 0;
    entry.layout = CD_LAYOUT_AUTO;
    return add_once(state, entry, control);
}

static int compare_marks(const void *first, const void *second) {
    return strcmp(((const cd_sheet_entry *)first)->mark, ((const cd_sheet_entry *)second)->mark);
}

static bool read_sheet(const char *path, bool has_files, GArray *sheet) {
    g_autoptr(cd_delimited) table = cd_delimited_open(path);
    if (!table) return false;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(cd_names) seen = cd_names_new(), marks = cd_names_new();
    sheet_parser state = {.sheet = sheet,
                          .table = table,
                          .has_files = has_files,
                          .spike_role = CD_NONE,
                          .lines = cd_delimited_lines(table),
                          .folder = folder,
                          .columns = {SAMPLE, MARK, PATH, CONTROL, CD_NONE},
                          .seen = seen,
                          .marks = marks};
    cd_row row;
    cd_read status;
    while ((status = cd_delimited_next(table, &row)) == CD_READ_OK) {
        bool at_top = sheet->len == 0 && state.width == 0;
        bool is_title = at_top && cd_row_width(&row) == 1;
        if (is_title || (at_top && take_header(&state, &row))) continue;
        if (!has_files && state.width == 0)
            return cd_lines_fail(
                state.lines,
                "expected a header with sample, mark, and spike_in_reads or spike_in_factor");
        if (!take_row(&state, &row)) return false;
    }
    if (status == CD_READ_FAILED) return false;
    if (state.width == 0) g_array_sort(sheet, compare_marks);
    say_spike_ins(&state);
    return true;
}

bool cd_sheet_read(const char *path, GArray *sheet) {
    return read_sheet(path, true, sheet) &&
           (sheet->len > 0 ||
            cd_fail("%s lists no files; expected rows of sample, mark and file", path));
}

bool cd_sheet_read_spike_ins(const char *path, GArray *sheet) {
    return read_sheet(path, false, sheet) &&
           (sheet->len > 0 ||
            cd_fail("%s lists no libraries; expected rows of sample, mark and a spike-in", path));
}

static size_t put_column(const GArray *sheet, cd_header *header, size_t column) {
    const char *mark = header->columns[column].name;
    size_t samples = cd_names_count(header->samples), known = 0;
    g_autofree double *sums = g_new0(double, samples);
    g_autofree bool *lacking = g_new0(bool, samples);
    for (guint i = 0; i < sheet->len; i++) {
        const cd_sheet_entry *entry = &g_array_index(sheet, cd_sheet_entry, i);
        if (entry->is_control || (*entry->mark && !g_str_equal(entry->mark, mark))) continue;
        size_t sample = cd_names_find(header->samples, entry->sample);
        if (sample == CD_NONE) continue;
        sums[sample] += entry->spike_in;
        lacking[sample] |= entry->spike_in == 0;
    }
    for (size_t sample = 0; sample < samples; sample++) {
        const char *name = cd_names_at(header->samples, sample);
        if (sums[sample] > 0 && lacking[sample]) {
            cd_warn("only some rows of %s%s%s have a spike-in, so their sum has none", mark,
                    *name ? " in " : "", name);
            sums[sample] = 0;
        }
        known += sums[sample] > 0;
    }
    if (known && !cd_column_may_be_counts(&header->columns[column])) {
        cd_warn("%s holds no counts of reads, so its spike-ins are not used", mark);
        return 0;
    }
    if (known)
        memcpy(cd_header_put_per_sample(header, column, CD_SPIKE_IN), sums, samples * sizeof *sums);
    return known;
}

size_t cd_sheet_put_spike_ins(const GArray *sheet, cd_header *header) {
    size_t known = 0;
    for (size_t column = 0; column < header->column_count; column++)
        if (header->columns[column].role == CD_ROLE_SIGNAL)
            known += put_column(sheet, header, column);
    return known;
}
