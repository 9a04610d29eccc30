#include "formats/signal/sheet.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "formats/signal/sheet_samples.h"
#include "stream/library_sizes.h"
#include "stream/results.h"

/* Factors are near 1, and nobody scales by fewer reads than this. */
#define FEWEST_SPIKE_IN_READS 100

typedef struct {
    GArray *sheet;
    const cd_sheet_rows *rows;
    const cd_sheet_row *row; /* the one being read */
    bool has_files;          /* false when only the spike-ins and the design matter */
    const char *folder;
    cd_names *seen;
    cd_sheet_role spike_role; /* of the column that gives the spike-ins; or CD_SHEET_ROLES */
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

static const char *cell_for(const sheet_parser *state, cd_sheet_role role) {
    return cd_sheet_cell(state->row, state->rows->columns[role]);
}

static const char *spike_title(const sheet_parser *state) {
    return cd_sheet_cell(state->rows->header, state->rows->columns[state->spike_role]);
}

static bool looks_like_reads(double spike_in) {
    return spike_in == floor(spike_in) && spike_in >= FEWEST_SPIKE_IN_READS;
}

/* A bare title may head reads, factors, percentages or millions, of which only reads can be told by
 * their values; or the names of a species or of files, which say nothing of depth. */
static bool read_spike_in(const sheet_parser *state, cd_sheet_entry *entry) {
    cd_sheet_role role = state->spike_role;
    const char *cell = role == CD_SHEET_ROLES ? "" : cell_for(state, role);
    if (cd_cell_is_missing(cell) || g_str_equal(cell, "-")) return true;
    double value;
    bool is_number = cd_delimited_number(state->rows->table, cell, &value);
    if (role == CD_SHEET_SPIKE_BARE && !is_number && cell[strspn(cell, "0123456789.,' ")])
        return true;
    if (!is_number || !(value >= 1 / CD_MAX_INTEGER && value <= CD_MAX_INTEGER))
        return cd_sheet_row_fail(state->rows, state->row,
                                 "column '%s': expected a number above 0, or NA, but found '%.60s'",
                                 spike_title(state), cell);
    if (role == CD_SHEET_SPIKE_BARE && !looks_like_reads(value))
        return cd_sheet_row_fail(
            state->rows, state->row,
            "cannot tell what %s means in column '%s'; call the column spike_in_reads if it counts "
            "reads, or spike_in_factor if it multiplies the counts",
            cell, spike_title(state));
    if (role == CD_SHEET_SPIKE_FACTOR) entry->spike_factor = value;
    entry->spike_in = role == CD_SHEET_SPIKE_FACTOR ? 1 / value : value;
    return true;
}

static void say_spike_ins(const sheet_parser *state) {
    if (state->spike_role == CD_SHEET_ROLES) return;
    bool any = false;
    for (guint i = 0; i < state->sheet->len; i++)
        any |= g_array_index(state->sheet, cd_sheet_entry, i).spike_in > 0;
    cd_say("%s: column '%s' %s", state->rows->name, spike_title(state),
           !any ? "holds no numbers, and is passed over"
           : state->spike_role == CD_SHEET_SPIKE_FACTOR
               ? "is taken for spike-in factors that multiply the counts"
               : "is taken for counts of spike-in reads");
}

static bool is_sample_name(const cd_sheet_rows *rows, const char *cell) {
    for (guint i = 0; rows->header && i < rows->all->len; i++)
        if (g_str_equal(cd_sheet_cell(cd_sheet_row_at(rows, i), rows->columns[CD_SHEET_SAMPLE]),
                        cell))
            return true;
    return false;
}

/* A file that is not beside the sheet is looked for from the working folder, where a sheet made by
 * `ls` or read from a pipe has it. */
static char *locate(const sheet_parser *state, const char *cell) {
    if (!g_path_is_absolute(cell) && !g_str_equal(state->folder, ".")) {
        g_autofree char *beside = g_build_filename(state->folder, cell, NULL);
        if (g_file_test(beside, G_FILE_TEST_EXISTS)) return g_steal_pointer(&beside);
    }
    if (g_file_test(cell, G_FILE_TEST_EXISTS)) return g_strdup(cell);
    cd_sheet_row_fail(state->rows, state->row, "there is no file '%s'%s", cell,
                      is_sample_name(state->rows, cell)
                          ? "; give a control by its file, and not by its sample"
                      : state->rows->header || state->sheet->len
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
           cd_sheet_row_fail(state->rows, state->row, "%s comes again, with another spike-in",
                             cell);
}

static bool take_row(sheet_parser *state, const cd_names *samples) {
    cd_sheet_entry entry = {.sample = (char *)cd_names_at(samples, state->row->sample),
                            .mark = (char *)cell_for(state, CD_SHEET_MARK)};
    const char *path = cell_for(state, CD_SHEET_PATH), *control = cell_for(state, CD_SHEET_CONTROL);
    if (!state->rows->header && state->row->width > CD_SHEET_CONTROL + 1)
        return cd_sheet_row_fail(
            state->rows, state->row,
            "expected sample, mark, file and perhaps control, but found %zu columns%s",
            state->row->width,
            state->sheet->len ? ""
                              : "; if this line is a header, it needs a column called mark, and "
                                "one called file for the aligned reads");
    if ((!entry.mark[0] && cd_sheet_rows_have(state->rows, CD_SHEET_MARK)) ||
        (!path[0] && state->has_files))
        return cd_sheet_row_fail(state->rows, state->row, "expected a sample%s%s",
                                 state->has_files ? ", a mark and a file" : " and a mark",
                                 state->has_files && *path
                                     ? "; if this is a control, its file goes in the column "
                                       "control of the marks that it serves"
                                     : "");
    if (!cd_bed_layout_parse(cell_for(state, CD_SHEET_FORMAT), &entry.layout))
        entry.layout = CD_LAYOUT_AUTO; /* such as "bam", which needs no telling */
    if (cd_sheet_row_is_control(state->rows, state->row)) {
        entry.is_control = true;
        return !state->has_files || add_once(state, entry, path);
    }
    if (!read_spike_in(state, &entry) || !add_once(state, entry, path)) return false;
    if (!state->has_files || cd_cell_is_missing(control) || g_str_equal(control, "-")) return true;
    entry.is_control = true;
    entry.spike_in = entry.spike_factor = 0;
    entry.layout = CD_LAYOUT_AUTO;
    return add_once(state, entry, control);
}

static int compare_marks(const void *first, const void *second) {
    return strcmp(((const cd_sheet_entry *)first)->mark, ((const cd_sheet_entry *)second)->mark);
}

static bool lay_out(cd_sheet_rows *rows, bool has_files) {
    if (has_files
            ? cd_sheet_rows_have(rows, CD_SHEET_MARK) && cd_sheet_rows_have(rows, CD_SHEET_PATH)
            : cd_sheet_rows_spike_role(rows) != CD_SHEET_ROLES)
        cd_sheet_rows_take_header(rows);
    else if (!has_files && rows->all->len)
        return cd_sheet_row_fail(
            rows, cd_sheet_row_at(rows, 0),
            "expected a header with sample, mark, and spike_in_reads or spike_in_factor; a design "
            "alone goes to --design");
    else
        cd_sheet_rows_assume(rows, CD_SHEET_CONTROL + 1);
    return rows->all->len > 0 ||
           cd_fail("%s lists no %s; expected rows of sample, mark and %s", rows->name,
                   has_files ? "files" : "libraries", has_files ? "file" : "a spike-in");
}

static cd_header *read_sheet(const char *path, bool has_files, GArray *sheet) {
    g_autoptr(cd_sheet_rows) rows = cd_sheet_rows_read(path);
    g_autoptr(cd_header) design = rows && lay_out(rows, has_files) ? cd_sheet_samples(rows) : NULL;
    if (!design) return NULL;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(cd_names) seen = cd_names_new();
    sheet_parser state = {
        sheet, rows, NULL, has_files, folder, seen, cd_sheet_rows_spike_role(rows)};
    for (guint i = 0; i < rows->all->len; i++) {
        state.row = cd_sheet_row_at(rows, i);
        if (!take_row(&state, design->samples)) return NULL;
    }
    if (!rows->header) g_array_sort(sheet, compare_marks);
    say_spike_ins(&state);
    return g_steal_pointer(&design);
}

cd_header *cd_sheet_read(const char *path, GArray *sheet) { return read_sheet(path, true, sheet); }

cd_header *cd_sheet_read_spike_ins(const char *path, GArray *sheet) {
    return read_sheet(path, false, sheet);
}

/* The title under which the spike-ins read back as they are, or NULL when there are none. */
static const char *title_for_spike_ins(const GArray *sheet) {
    const char *title = NULL;
    for (guint i = 0; i < sheet->len; i++) {
        const cd_sheet_entry *entry = &g_array_index(sheet, cd_sheet_entry, i);
        if (entry->spike_in == 0) continue;
        if (entry->spike_factor > 0) return "spike_in_factor";
        if (!looks_like_reads(entry->spike_in)) return "spike_in_reads";
        title = CD_SPIKE_IN;
    }
    return title;
}

static bool has_formats(const GArray *sheet) {
    for (guint i = 0; i < sheet->len; i++)
        if (g_array_index(sheet, cd_sheet_entry, i).layout != CD_LAYOUT_AUTO) return true;
    return false;
}

static void write_spike_in(cd_results *table, const cd_sheet_entry *entry) {
    char text[CD_NUMBER_TEXT] = "";
    if (entry->spike_in > 0)
        cd_number_format(entry->spike_factor > 0 ? entry->spike_factor : entry->spike_in, text);
    cd_results_text(table, text);
}

bool cd_sheet_write(const char *path, const GArray *sheet, const cd_header *design,
                    const char *sample) {
    const char *spike_ins = title_for_spike_ins(sheet);
    g_auto(GStrv) formats = has_formats(sheet) ? g_strsplit(CD_BED_LAYOUTS, "|", -1) : NULL;
    g_autofree char *first = g_strconcat("sample\tmark\tfile\trole", formats ? "\tformat" : "",
                                         spike_ins ? "\t" : "", spike_ins, NULL);
    g_autofree char *titles = cd_design_titles(design, first);
    g_autoptr(cd_results) table = cd_results_open(path, titles);
    if (!table) return false;
    for (guint i = 0; i < sheet->len; i++) {
        const cd_sheet_entry *entry = &g_array_index(sheet, cd_sheet_entry, i);
        if (sample && !g_str_equal(entry->sample, sample)) continue;
        cd_results_text(table, entry->sample);
        cd_results_text(table, entry->mark);
        cd_results_text(table, entry->path);
        cd_results_text(table, entry->is_control ? "control" : "signal");
        if (formats) cd_results_text(table, formats[entry->layout]);
        if (spike_ins) write_spike_in(table, entry);
        size_t own = cd_names_find(design->samples, entry->sample);
        for (size_t f = 0; f < design->design->len; f++)
            cd_results_text(table, cd_header_level(design, cd_design_factor(design, f), own));
    }
    return cd_results_finish(table);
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
