#include "formats/signal/sheet.h"

#include <string.h>

#include "base/error.h"
#include "formats/tables/delimited.h"

enum { SAMPLE, MARK, PATH, CONTROL, FORMAT, ROLES };

/* Where a sheet has several for one role, the first wins. */
static const char *const titles[ROLES] = {
    "sample|sample_name|sample_id|sampleid|cell|cell_type|celltype|cell_line",
    "mark|target|factor|antibody|assay",
    "file|path|filename|file_name|bam|bamreads|bed|bigwig|signal",
    "control|control_file|controlfile|input|bamcontrol|control_bam",
    "format",
};

typedef struct {
    GArray *sheet;
    const cd_lines *lines;
    char *folder;
    size_t columns[ROLES];
    size_t width;          /* cells in the header; 0 when there is none */
    bool may_hide_samples; /* no column is called sample, but there are some of unknown meaning */
    cd_names *seen, *marks;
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

static bool take_header(sheet_parser *state, const cd_row *row) {
    if (find_title(row, titles[MARK]) == CD_NONE || find_title(row, titles[PATH]) == CD_NONE)
        return false;
    for (size_t role = 0; role < ROLES; role++)
        state->columns[role] = find_title(row, titles[role]);
    state->width = row->count;
    size_t understood = find_title(row, "replicate|rep") != CD_NONE;
    for (size_t role = 0; role < ROLES; role++) understood += state->columns[role] != CD_NONE;
    state->may_hide_samples = state->columns[SAMPLE] == CD_NONE && understood < cd_row_width(row);
    return true;
}

static const char *cell_for(const sheet_parser *state, const cd_row *row, size_t role) {
    return state->columns[role] < row->count ? row->cells[state->columns[role]] : "";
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
    g_autofree char *path = locate(state, cell);
    if (!path) return false;
    entry.path = path;
    g_autofree char *key =
        g_strdup_printf("%s\n%s\n%s\n%d", entry.sample, entry.mark, path, entry.is_control);
    if (cd_names_add(state->seen, key) == state->sheet->len) cd_sheet_add(state->sheet, entry);
    return true;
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
    if (!entry.mark[0] || !path[0] || (!entry.sample[0] && state->columns[SAMPLE] != CD_NONE))
        return cd_lines_fail(state->lines, "expected a sample, a mark and a file");
    if (state->may_hide_samples && cd_names_find(state->marks, entry.mark) != CD_NONE)
        return cd_lines_fail(state->lines,
                             "%s comes again, as a replicate or in another sample; add a column "
                             "called sample that tells which",
                             entry.mark);
    cd_names_add(state->marks, entry.mark);
    if (!cd_bed_layout_parse(cell_for(state, row, FORMAT), &entry.layout))
        entry.layout = CD_LAYOUT_AUTO; /* such as "bam", which needs no telling */
    if (!add_once(state, entry, path)) return false;
    if (cd_cell_is_missing(control) || g_str_equal(control, "-")) return true;
    entry.is_control = true;
    entry.layout = CD_LAYOUT_AUTO;
    return add_once(state, entry, control);
}

static int compare_marks(const void *first, const void *second) {
    return strcmp(((const cd_sheet_entry *)first)->mark, ((const cd_sheet_entry *)second)->mark);
}

bool cd_sheet_read(const char *path, GArray *sheet) {
    g_autoptr(cd_delimited) table = cd_delimited_open(path);
    if (!table) return false;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(cd_names) seen = cd_names_new(), marks = cd_names_new();
    sheet_parser state = {.sheet = sheet,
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
        if (!take_row(&state, &row)) return false;
    }
    if (status == CD_READ_FAILED) return false;
    if (state.width == 0) g_array_sort(sheet, compare_marks);
    return sheet->len > 0 ||
           cd_fail("%s lists no files; expected rows of sample, mark and file", path);
}
