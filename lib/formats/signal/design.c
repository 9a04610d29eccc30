#include "formats/signal/design.h"

#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/signal/sheet_samples.h"

#define NAMES_LISTED 8

/* The only sample whose name is this one in other letter case, or begins with it as with a word. */
static size_t find_loosely(const cd_names *samples, const char *name) {
    size_t found = CD_NONE, length = strlen(name);
    for (size_t i = 0; length && i < cd_names_count(samples); i++) {
        const char *sample = cd_names_at(samples, i);
        if (g_ascii_strncasecmp(sample, name, length) != 0 || !strchr("_-. ", sample[length]))
            continue;
        if (found != CD_NONE) return CD_NONE;
        found = i;
    }
    return found;
}

static bool names_a_sample(const cd_header *header, const char *name) {
    return *name && (cd_names_find(header->samples, name) != CD_NONE ||
                     find_loosely(header->samples, name) != CD_NONE);
}

/* For each of the header's samples, the design's or CD_NONE. The longest name that fits wins. A
 * lone sample with no name is the design's only one. */
static size_t *match_samples(const cd_names *own, const cd_names *samples) {
    size_t count = cd_names_count(samples), *matches = g_new(size_t, count + 1);
    for (size_t i = 0; i < count; i++) matches[i] = cd_names_find(own, cd_names_at(samples, i));
    for (size_t k = 0; k < cd_names_count(own); k++) {
        const char *name = cd_names_at(own, k);
        size_t i = cd_names_find(samples, name) == CD_NONE ? find_loosely(samples, name) : CD_NONE;
        if (i != CD_NONE &&
            (matches[i] == CD_NONE || strlen(cd_names_at(own, matches[i])) < strlen(name)))
            matches[i] = k;
    }
    if (count == 1 && !*cd_names_at(samples, 0) && cd_names_count(own) == 1) matches[0] = 0;
    return matches;
}

/* The first few names that are not matched; g_free it. */
static char *list_unmatched(const cd_names *names, const bool *matched) {
    GString *list = g_string_new(NULL);
    for (size_t i = 0, listed = 0; i < cd_names_count(names) && listed <= NAMES_LISTED; i++) {
        if (matched[i]) continue;
        const char *name = *cd_names_at(names, i) ? cd_names_at(names, i) : "one with no name";
        g_string_append(list, listed == NAMES_LISTED ? " and more" : listed ? ", " : "");
        if (listed++ < NAMES_LISTED) g_string_append(list, name);
    }
    return g_string_free(list, false);
}

bool cd_design_apply(const cd_header *design, const char *name, cd_header *header) {
    size_t samples = cd_names_count(header->samples), rows = cd_names_count(design->samples);
    g_autofree size_t *matches = match_samples(design->samples, header->samples);
    g_autofree bool *given = g_new0(bool, samples + 1), *used = g_new0(bool, rows + 1);
    size_t count = 0, loose = CD_NONE;
    for (size_t i = 0; i < samples; i++) {
        for (size_t f = 0; f < design->design->len; f++)
            cd_header_set_level(header, cd_design_factor(design, f), i, "");
        if (matches[i] == CD_NONE) continue;
        cd_design_copy(header, i, design, matches[i]);
        given[i] = used[matches[i]] = true;
        count++;
        const char *sample = cd_names_at(header->samples, i);
        if (loose == CD_NONE && *sample && cd_names_find(design->samples, sample) == CD_NONE)
            loose = i;
    }
    g_autofree char *lacking = list_unmatched(header->samples, given);
    g_autofree char *unused = list_unmatched(design->samples, used);
    if (count == 0)
        return cd_fail("%s names none of the stream's samples: it has %s, and the stream has %s",
                       name, unused, lacking);
    cd_header_report(header, name,
                     (const char *const[]){"samples matched", "not in the stream", "not listed"},
                     (uint64_t[]){count, rows - count, samples - count}, 3);
    if (loose != CD_NONE)
        cd_say("%s: names are matched by their beginnings, such as %s with %s", name,
               cd_names_at(design->samples, matches[loose]), cd_names_at(header->samples, loose));
    if (count < rows) cd_say("%s: the stream has no sample %s", name, unused);
    if (count < samples) cd_warn("%s has no row for %s", name, lacking);
    return true;
}

static bool column_names_samples(const cd_sheet_rows *rows, size_t column,
                                 const cd_header *header) {
    for (guint i = 0; i < rows->all->len; i++)
        if (names_a_sample(header, cd_sheet_cell(cd_sheet_row_at(rows, i), column))) return true;
    return false;
}

static bool has_header(const cd_sheet_rows *rows, const cd_header *header) {
    const cd_sheet_row *top = cd_sheet_row_at(rows, 0);
    if (cd_sheet_rows_have(rows, CD_SHEET_SAMPLE) && cd_sheet_rows_have(rows, CD_SHEET_CONDITION))
        return true;
    if (*top->cells[0] && cd_names_find(header->samples, top->cells[0]) != CD_NONE) return false;
    for (cd_sheet_role role = 0; role < CD_SHEET_ROLES; role++)
        if (cd_sheet_rows_have(rows, role) && role != CD_SHEET_CONTROL) return true;
    if (names_a_sample(header, top->cells[0])) return false;
    return top->width > 2 || !*top->cells[0] ||
           cd_sheet_title_find(top, CD_CONDITION_SYNONYMS) != CD_NONE;
}

static bool lay_out_bare(cd_sheet_rows *rows) {
    cd_sheet_rows_assume(rows, 1);
    rows->columns[CD_SHEET_CONDITION] = 1;
    for (guint i = 0; i < rows->all->len; i++)
        if (cd_sheet_row_at(rows, i)->width > 2)
            return cd_sheet_row_fail(rows, cd_sheet_row_at(rows, i),
                                     "expected only a sample and its condition; more columns need "
                                     "a header, such as sample, condition and batch");
    return true;
}

/* With no column called sample, the first one may name them, as row names do in R and pandas. Only
 * a table of libraries has marks and files, so elsewhere such titles are factors like any other. */
static void lay_out_titled(cd_sheet_rows *rows, const cd_header *header) {
    cd_sheet_rows_take_header(rows);
    if (rows->all->len && cd_sheet_row_at(rows, 0)->width == rows->header->width + 1)
        cd_sheet_rows_shift_header(rows);
    size_t *columns = rows->columns;
    if (!cd_sheet_rows_have(rows, CD_SHEET_MARK))
        columns[CD_SHEET_CONTROL] = columns[CD_SHEET_FORMAT] = CD_NONE;
    if (cd_sheet_rows_have(rows, CD_SHEET_SAMPLE) || cd_sheet_rows_have(rows, CD_SHEET_MARK) ||
        columns[CD_SHEET_CONDITION] == 0 ||
        cd_sheet_title_find(rows->header, CD_CONDITION_SYNONYMS) == 0)
        return;
    bool others_name =
        cd_sheet_rows_have(rows, CD_SHEET_CELL) || cd_sheet_rows_have(rows, CD_SHEET_REPLICATE);
    if (!others_name || column_names_samples(rows, 0, header)) columns[CD_SHEET_SAMPLE] = 0;
}

bool cd_design_read(const char *path, cd_header *header) {
    g_autoptr(cd_sheet_rows) rows = cd_sheet_rows_read(path);
    if (!rows) return false;
    if (rows->all->len && has_header(rows, header))
        lay_out_titled(rows, header);
    else if (!lay_out_bare(rows))
        return false;
    g_autoptr(cd_header) design = cd_sheet_samples(rows);
    if (!design) return false;
    if (design->design->len == 0)
        return cd_fail("%s holds no design; expected rows of a sample, its condition and perhaps "
                       "more",
                       rows->name);
    return cd_design_apply(design, rows->name, header);
}
