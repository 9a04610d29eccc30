#include "formats/signal/sheet_rows.h"

#include <string.h>

#include "base/error.h"

/* Where a sheet has several for one role, the first wins. */
static const char *const titles[CD_SHEET_ROLES] = {
    [CD_SHEET_SAMPLE] = "sample|sample_name|sample_id|sampleid",
    [CD_SHEET_MARK] = "mark|target|factor|antibody|assay",
    [CD_SHEET_PATH] = "file|path|filename|file_name|bam|bamreads|bed|bigwig|signal",
    [CD_SHEET_CONTROL] = "control|control_file|controlfile|input|bamcontrol|control_bam",
    [CD_SHEET_FORMAT] = "format",
    [CD_SHEET_USE] = "role",
    [CD_SHEET_CELL] = "cell|cell_type|celltype|cell_line",
    [CD_SHEET_CONDITION] = "condition",
    [CD_SHEET_DONOR] =
        "donor|patient|subject|individual|animal|mouse|pair|donor_id|patient_id|subject_id",
    [CD_SHEET_BATCH] = "batch",
    [CD_SHEET_REPLICATE] = "replicate|rep|biological_replicate|bio_rep|biorep",
};

/* Titles of spike-ins, in lower case and with only their letters. */
#define SPIKE "(spike|spikein|spikeins|exogenous|ecoli|drosophila|dmel|yeast)"
static const char *const spike_titles[CD_SHEET_ROLES] = {
    [CD_SHEET_SPIKE_READS] =
        "^(n?" SPIKE "(reads?|counts?|readcounts?|fragments|depth)|(n|reads)" SPIKE ")$",
    [CD_SHEET_SPIKE_FACTOR] =
        "^(" SPIKE "(scale|scaling)?factor|" SPIKE "scale|(scale|scaling)factor)$",
    [CD_SHEET_SPIKE_BARE] = "^spike(ins?)?$",
};

bool cd_sheet_title_is(const char *title, const char *choices) {
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(title, -1), " -.", '_');
    return g_strv_contains((const char *const *)words, plain);
}

size_t cd_sheet_title_find(const cd_sheet_row *row, const char *choices) {
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (size_t word = 0; words[word]; word++)
        for (size_t i = 0; i < row->width; i++)
            if (cd_sheet_title_is(row->cells[i], words[word])) return i;
    return CD_NONE;
}

static size_t find_role(const cd_sheet_row *row, size_t role) {
    if (titles[role]) return cd_sheet_title_find(row, titles[role]);
    for (size_t i = 0; i < row->width; i++) {
        g_autoptr(GString) letters = g_string_new(NULL);
        for (const char *at = row->cells[i]; *at; at++)
            if (g_ascii_isalpha(*at) || *at == '%')
                g_string_append_c(letters, g_ascii_tolower(*at));
        if (g_regex_match_simple(spike_titles[role], letters->str, 0, 0)) return i;
    }
    return CD_NONE;
}

static void find_roles(cd_sheet_rows *rows, const cd_sheet_row *row) {
    for (size_t role = 0; role < CD_SHEET_ROLES; role++)
        rows->columns[role] = row ? find_role(row, role) : CD_NONE;
}

static void free_row(void *data) {
    if (data) g_strfreev(((cd_sheet_row *)data)->cells);
    g_free(data);
}

void cd_sheet_rows_free(cd_sheet_rows *rows) {
    if (!rows) return;
    cd_delimited_free(rows->table);
    g_ptr_array_unref(rows->all);
    free_row(rows->header);
    g_free(rows);
}

cd_sheet_rows *cd_sheet_rows_read(const char *path) {
    cd_delimited *table = cd_delimited_open(path);
    if (!table) return NULL;
    const cd_lines *lines = cd_delimited_lines(table);
    g_autoptr(cd_sheet_rows) rows = g_new(cd_sheet_rows, 1);
    *rows = (cd_sheet_rows){table, cd_lines_name(lines),
                            .all = g_ptr_array_new_with_free_func(free_row)};
    cd_row row;
    cd_read status;
    while ((status = cd_delimited_next(table, &row)) == CD_READ_OK) {
        size_t width = cd_row_width(&row);
        bool is_title = rows->all->len == 0 && width == 1;
        if (is_title) continue;
        cd_sheet_row held = {g_new0(char *, width + 1), width, row.count, cd_lines_number(lines),
                             CD_NONE};
        for (size_t i = 0; i < width; i++) held.cells[i] = g_strdup(row.cells[i]);
        g_ptr_array_add(rows->all, g_memdup2(&held, sizeof held));
    }
    if (status == CD_READ_FAILED) return NULL;
    find_roles(rows, rows->all->len ? cd_sheet_row_at(rows, 0) : NULL);
    return g_steal_pointer(&rows);
}

bool cd_sheet_row_is_control(const cd_sheet_rows *rows, const cd_sheet_row *row) {
    return cd_sheet_title_is(cd_sheet_cell(row, rows->columns[CD_SHEET_USE]), "control");
}

/* A column called role may as well tell cases from controls, or stand beside a mark called input.
 */
static bool roles_give_controls(const cd_sheet_rows *rows) {
    if (!cd_sheet_rows_have(rows, CD_SHEET_MARK)) return false;
    g_autoptr(cd_names) signals = cd_names_new(), all = cd_names_new();
    for (guint i = 0; i < rows->all->len; i++) {
        const cd_sheet_row *row = cd_sheet_row_at(rows, i);
        const char *mark = cd_sheet_cell(row, rows->columns[CD_SHEET_MARK]);
        cd_names_add(all, mark);
        if (cd_sheet_title_is(cd_sheet_cell(row, rows->columns[CD_SHEET_USE]), "signal"))
            cd_names_add(signals, mark);
        else if (!cd_sheet_row_is_control(rows, row))
            return false;
    }
    return cd_names_count(signals) == cd_names_count(all);
}

void cd_sheet_rows_take_header(cd_sheet_rows *rows) {
    rows->header = g_ptr_array_steal_index(rows->all, 0);
    if (!roles_give_controls(rows)) rows->columns[CD_SHEET_USE] = CD_NONE;
}

void cd_sheet_rows_shift_header(cd_sheet_rows *rows) {
    cd_sheet_row *header = rows->header;
    header->cells = g_renew(char *, header->cells, ++header->width + 1);
    memmove(header->cells + 1, header->cells, header->width * sizeof *header->cells);
    header->cells[0] = g_strdup("");
    header->count++;
    find_roles(rows, header);
    if (!roles_give_controls(rows)) rows->columns[CD_SHEET_USE] = CD_NONE;
}

void cd_sheet_rows_assume(cd_sheet_rows *rows, size_t count) {
    for (size_t role = 0; role < CD_SHEET_ROLES; role++)
        rows->columns[role] = role < count ? role : CD_NONE;
}

cd_sheet_role cd_sheet_rows_spike_role(const cd_sheet_rows *rows) {
    for (cd_sheet_role role = CD_SHEET_SPIKE_READS; role <= CD_SHEET_SPIKE_BARE; role++)
        if (cd_sheet_rows_have(rows, role)) return role;
    return CD_SHEET_ROLES;
}

bool cd_sheet_row_fail(const cd_sheet_rows *rows, const cd_sheet_row *row, const char *format,
                       ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return cd_fail("%s, line %zu: %s", rows->name, row->line, text);
}
