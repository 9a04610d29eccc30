#include "formats/signal/sheet_samples.h"

#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"

/* Rows that differ only in such columns are one library, sequenced more than once. */
#define TECHNICAL                                                                                \
    "lane|run|flowcell|flow_cell|library|library_id|accession|run_accession|srr|sra|md5|md5sum|" \
    "reads|technical_replicate|tech_rep|techrep|note|notes|comment|comments"

/* A set of roles, as bits. */
#define ROLE(name) (1U << CD_SHEET_##name)

/* "None" and "null" are names of treatments and genotypes, so only these mean unknown. */
static const char *level_in(const cd_sheet_row *row, size_t column) {
    static const char *const unknown[] = {"NA", "N/A", "#N/A", "NaN", NULL};
    const char *cell = cd_sheet_cell(row, column);
    return g_strv_contains(unknown, cell) ? "" : cell;
}

static const char *title_of(const cd_sheet_rows *rows, size_t column) {
    return rows->header ? cd_sheet_cell(rows->header, column) : CD_CONDITION;
}

/* The row's cells in these roles, with a separator between those that are filled. */
static char *join_cells(const cd_sheet_rows *rows, const cd_sheet_row *row, unsigned roles,
                        const char *separator) {
    GString *text = g_string_new(NULL);
    for (size_t role = 0; role < CD_SHEET_ROLES; role++) {
        const char *cell = role == CD_SHEET_SAMPLE || role == CD_SHEET_CELL
                               ? cd_sheet_cell(row, rows->columns[role])
                               : level_in(row, rows->columns[role]);
        if (roles >> role & 1 && *cell)
            g_string_append_printf(text, "%s%s", text->len ? separator : "", cell);
    }
    return g_string_free(text, false);
}

/* The first row that agrees with an earlier one in these roles, and differs from it in the column;
 * or NULL. With CD_NONE for the column, any row that agrees. */
static const cd_sheet_row *first_to_differ(const cd_sheet_rows *rows, unsigned roles,
                                           size_t column) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < rows->all->len; i++) {
        const cd_sheet_row *row = cd_sheet_row_at(rows, i);
        const char *level = level_in(row, column);
        if (!*level && column != CD_NONE) continue;
        char *key = join_cells(rows, row, roles, "\n");
        const char *earlier = g_hash_table_lookup(seen, key);
        g_hash_table_insert(seen, key, (char *)level);
        if (earlier && (column == CD_NONE || !g_str_equal(earlier, level))) return row;
    }
    return NULL;
}

static bool varies(const cd_sheet_rows *rows, unsigned within, size_t column) {
    return column != CD_NONE && first_to_differ(rows, within, column);
}

/* A column such as group may also sort the marks, and then it is no condition. */
static void find_synonym(cd_sheet_rows *rows) {
    if (!rows->header || cd_sheet_rows_have(rows, CD_SHEET_CONDITION)) return;
    g_auto(GStrv) words = g_strsplit(CD_CONDITION_SYNONYMS, "|", -1);
    for (size_t i = 0; words[i]; i++) {
        size_t column = cd_sheet_title_find(rows->header, words[i]);
        if (!varies(rows, ROLE(MARK), column) ||
            (cd_sheet_rows_have(rows, CD_SHEET_SAMPLE) && varies(rows, ROLE(SAMPLE), column)))
            continue;
        rows->columns[CD_SHEET_CONDITION] = column;
        cd_say("%s: column '%s' is taken for the condition", rows->name, title_of(rows, column));
        return;
    }
}

/* DiffBind's SampleID is a library's. Marks that are no sample's together cannot make states. */
static void find_library_names(cd_sheet_rows *rows) {
    size_t mark = rows->columns[CD_SHEET_MARK];
    if (!rows->header || !cd_sheet_rows_have(rows, CD_SHEET_SAMPLE) ||
        !cd_sheet_rows_have(rows, CD_SHEET_CONDITION) || varies(rows, ROLE(SAMPLE), mark) ||
        !varies(rows, ROLE(CONDITION), mark))
        return;
    const char *title = title_of(rows, rows->columns[CD_SHEET_SAMPLE]);
    if (cd_sheet_rows_have(rows, CD_SHEET_REPLICATE) &&
        varies(rows, ROLE(CONDITION) | ROLE(REPLICATE), mark)) {
        cd_say("%s: column '%s' names libraries, and not samples", rows->name, title);
        rows->columns[CD_SHEET_SAMPLE] = CD_NONE;
    } else {
        cd_warn("%s: no sample has two marks; if '%s' names libraries, add a column called "
                "replicate that tells which belong together",
                rows->name, title);
    }
}

/* The roles whose cells name a sample. Without conditions, the rows of one cell type are pooled, as
 * in ChromHMM. A batch may differ between the marks of a sample, so it counts only where nothing
 * else tells two libraries of a mark apart. */
static unsigned naming_roles(const cd_sheet_rows *rows) {
    const size_t *columns = rows->columns;
    if (cd_sheet_rows_have(rows, CD_SHEET_SAMPLE)) return ROLE(SAMPLE);
    unsigned roles = cd_sheet_rows_have(rows, CD_SHEET_CELL) ? ROLE(CELL) : 0;
    if (!cd_sheet_rows_have(rows, CD_SHEET_CONDITION)) return roles;
    if (!roles || varies(rows, roles, columns[CD_SHEET_CONDITION]))
        roles = ROLE(CONDITION) | (varies(rows, 0, columns[CD_SHEET_CELL]) ? ROLE(CELL) : 0);
    if (cd_sheet_rows_have(rows, CD_SHEET_REPLICATE)) roles |= ROLE(REPLICATE);
    if (varies(rows, roles, columns[CD_SHEET_DONOR])) roles |= ROLE(DONOR);
    if (!(roles & ROLE(REPLICATE)) && varies(rows, roles | ROLE(MARK), columns[CD_SHEET_BATCH]))
        roles |= ROLE(BATCH);
    return roles;
}

static bool is_factor(const cd_sheet_rows *rows, size_t column) {
    for (size_t role = 0; role < CD_SHEET_CELL; role++)
        if (rows->columns[role] == column) return false;
    const char *title = title_of(rows, column);
    for (size_t earlier = 0; rows->header && earlier < column; earlier++)
        if (earlier != rows->columns[CD_SHEET_USE] &&
            g_ascii_strcasecmp(title_of(rows, earlier), title) == 0)
            return false;
    return *title;
}

static size_t width_of(const cd_sheet_rows *rows) {
    return rows->header                                   ? rows->header->width
           : cd_sheet_rows_have(rows, CD_SHEET_CONDITION) ? rows->columns[CD_SHEET_CONDITION] + 1
                                                          : 0;
}

/* Where samples are not named, libraries are pooled only if nothing hints at another sample. */
static bool check_pooling(const cd_sheet_rows *rows, unsigned roles) {
    bool has_condition = cd_sheet_rows_have(rows, CD_SHEET_CONDITION);
    if (cd_sheet_rows_have(rows, CD_SHEET_SAMPLE) || roles == ROLE(CELL)) return true;
    bool are_runs = !has_condition || roles & ROLE(REPLICATE);
    for (size_t column = 0; column < width_of(rows); column++) {
        if (!is_factor(rows, column) || column == rows->columns[CD_SHEET_REPLICATE]) continue;
        const char *title = title_of(rows, column);
        const cd_sheet_row *row = first_to_differ(rows, roles | ROLE(MARK), column);
        if (row && !cd_sheet_title_is(title, TECHNICAL))
            return cd_sheet_row_fail(rows, row,
                                     "%s comes again, with another %s; add a column called sample "
                                     "that tells which rows belong together",
                                     cd_sheet_cell(row, rows->columns[CD_SHEET_MARK]), title);
        are_runs |= row && cd_sheet_title_is(title, "lane|flowcell|flow_cell");
    }
    const cd_sheet_row *row = are_runs ? NULL : first_to_differ(rows, roles | ROLE(MARK), CD_NONE);
    return !row || cd_sheet_row_fail(rows, row,
                                     "%s comes again, as a replicate or in the same sample; add a "
                                     "column called replicate or sample that tells which",
                                     cd_sheet_cell(row, rows->columns[CD_SHEET_MARK]));
}

static bool check_row(const cd_sheet_rows *rows, const cd_sheet_row *row, unsigned roles) {
    if (rows->header && row->width > rows->header->count)
        return cd_sheet_row_fail(rows, row, "expected the header's columns, but found %zu columns",
                                 row->width);
    for (size_t role = 0; role < CD_SHEET_ROLES; role++) {
        size_t column = rows->columns[role];
        if ((roles | ROLE(CONDITION)) >> role & 1 &&
            !g_utf8_validate(cd_sheet_cell(row, column), -1, NULL))
            return cd_sheet_row_fail(
                rows, row,
                "column %zu is not UTF-8 text; save the file as UTF-8, which Excel calls CSV UTF-8",
                column + 1);
        if (roles >> role & 1 && !*cd_sheet_cell(row, column))
            return roles == ROLE(SAMPLE) || roles == ROLE(CELL)
                       ? cd_sheet_row_fail(rows, row, "expected a sample, but found none")
                       : cd_sheet_row_fail(rows, row, "expected a %s, which names the sample",
                                           title_of(rows, column));
    }
    return true;
}

/* That is how bin --list prints a lone sample with no name. */
static bool is_unnamed(const cd_sheet_rows *rows, unsigned roles) {
    if (roles != ROLE(SAMPLE) || !cd_sheet_rows_have(rows, CD_SHEET_USE)) return false;
    for (guint i = 0; i < rows->all->len; i++)
        if (*level_in(cd_sheet_row_at(rows, i), rows->columns[CD_SHEET_SAMPLE])) return false;
    return true;
}

static bool name_samples(const cd_sheet_rows *rows, unsigned roles, cd_names *samples) {
    g_autoptr(cd_names) keys = cd_names_new();
    for (guint i = 0; i < rows->all->len; i++) {
        cd_sheet_row *row = cd_sheet_row_at(rows, i);
        if (!check_row(rows, row, roles)) return false;
        g_autofree char *name = join_cells(rows, row, roles, "_");
        g_autofree char *key = join_cells(rows, row, roles, "\n");
        row->sample = cd_names_add(samples, name);
        if (row->sample != cd_names_add(keys, key))
            return cd_sheet_row_fail(
                rows, row, "two samples would be called %s; add a column called sample", name);
    }
    const cd_sheet_row *row = cd_sheet_rows_have(rows, CD_SHEET_CONDITION)
                                  ? first_to_differ(rows, roles, rows->columns[CD_SHEET_CONDITION])
                                  : NULL;
    return !row || cd_sheet_row_fail(rows, row,
                                     "sample %s comes again in another condition, %s; give the "
                                     "samples of each condition names of their own",
                                     cd_names_at(samples, row->sample),
                                     cd_sheet_cell(row, rows->columns[CD_SHEET_CONDITION]));
}

static int compare_levels(const void *first, const void *second, void *column) {
    const cd_sheet_row *a = *(cd_sheet_row *const *)first, *b = *(cd_sheet_row *const *)second;
    if (a->sample != b->sample) return a->sample < b->sample ? -1 : 1;
    return strcmp(level_in(a, *(size_t *)column), level_in(b, *(size_t *)column));
}

/* Returns whether the column varies within any sample. */
static bool put_factor(const cd_sheet_rows *rows, size_t column, const char *title,
                       cd_header *design) {
    g_autofree char *factor = g_utf8_make_valid(title, -1);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, rows->all, NULL, NULL);
    g_ptr_array_sort_with_data(sorted, compare_levels, &column);
    g_autoptr(GString) joined = g_string_new(NULL);
    bool several = false;
    for (guint i = 0; i < sorted->len; i++) {
        const cd_sheet_row *row = sorted->pdata[i];
        bool is_last = i + 1 == sorted->len;
        if (!is_last && compare_levels(&sorted->pdata[i], &sorted->pdata[i + 1], &column) == 0)
            continue;
        several |= joined->len > 0;
        g_string_append_printf(joined, "%s%s", joined->len ? "," : "", level_in(row, column));
        if (!is_last && ((cd_sheet_row *)sorted->pdata[i + 1])->sample == row->sample) continue;
        g_autofree char *level = g_utf8_make_valid(joined->str, -1);
        cd_header_set_level(design, factor, row->sample, level);
        g_string_truncate(joined, 0);
    }
    return several;
}

static void put_factors(const cd_sheet_rows *rows, unsigned roles, cd_header *design) {
    g_autoptr(GString) mixed = g_string_new(NULL);
    for (size_t column = 0; column < width_of(rows); column++) {
        if (roles == ROLE(CELL) && column == rows->columns[CD_SHEET_CELL]) continue;
        if (is_factor(rows, column) && put_factor(rows, column, title_of(rows, column), design))
            g_string_append_printf(mixed, "%s%s", mixed->len ? ", " : "", title_of(rows, column));
    }
    if (cd_sheet_rows_have(rows, CD_SHEET_CONDITION))
        put_factor(rows, rows->columns[CD_SHEET_CONDITION], CD_CONDITION, design);
    if (mixed->len)
        cd_say("%s: the rows of a sample differ in %s, so its design lists all their values",
               rows->name, mixed->str);
}

static void mention_naming(const cd_sheet_rows *rows, unsigned roles, const cd_names *samples) {
    if (roles == 0 || roles == ROLE(SAMPLE) || roles == ROLE(CELL) || rows->all->len == 0) return;
    g_autofree char *titles = join_cells(rows, rows->header, roles, " and ");
    cd_say("%s: no column names the samples, so each %s is one, such as %s", rows->name, titles,
           cd_names_at(samples, 0));
}

/* In nf-core's sheets a sample stands for all its replicates, and a study then seems to have none.
 */
static void mention_pooled_replicates(const cd_sheet_rows *rows, unsigned roles) {
    size_t column = rows->columns[CD_SHEET_REPLICATE];
    if (cd_sheet_rows_have(rows, CD_SHEET_CONDITION) && cd_sheet_rows_have(rows, CD_SHEET_MARK) &&
        varies(rows, roles | ROLE(MARK), column))
        cd_warn("%s: the replicates of a sample are added up; to compare conditions, give each "
                "replicate a sample name of its own, or leave out the column '%s'",
                rows->name, title_of(rows, rows->columns[CD_SHEET_SAMPLE]));
}

/* They may be genotypes, such as Aa and aa, but more often one is a slip. */
static void mention_letter_case(const cd_sheet_rows *rows) {
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < rows->all->len; i++) {
        const cd_sheet_row *row = cd_sheet_row_at(rows, i);
        const char *level = level_in(row, rows->columns[CD_SHEET_CONDITION]);
        char *key = g_ascii_strdown(level, -1);
        const char *earlier = g_hash_table_lookup(spellings, key);
        g_hash_table_insert(spellings, key, (char *)level);
        if (!earlier || g_str_equal(earlier, level)) continue;
        cd_warn(
            "%s, line %zu: %s and %s are two conditions, though they differ only in letter case",
            rows->name, row->line, earlier, level);
        return;
    }
}

cd_header *cd_sheet_samples(cd_sheet_rows *rows) {
    if (width_of(rows) > CD_MAX_COLUMNS / 2)
        return cd_fail_null("%s has more than %d columns", rows->name, CD_MAX_COLUMNS / 2);
    find_synonym(rows);
    find_library_names(rows);
    unsigned roles = naming_roles(rows);
    if (is_unnamed(rows, roles)) roles = 0;
    g_autoptr(cd_header) design = cd_header_new(CD_KIND_ROWS);
    if (!name_samples(rows, roles, design->samples) || !check_pooling(rows, roles)) return NULL;
    mention_naming(rows, roles, design->samples);
    put_factors(rows, roles, design);
    mention_pooled_replicates(rows, roles);
    mention_letter_case(rows);
    return g_steal_pointer(&design);
}
