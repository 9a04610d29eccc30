#include "jobs/import/repeats.h"

#include "base/error.h"
#include "formats/tables/ids.h"

static bool *fail_repeated(cd_table *table, size_t id_column, const char *id, size_t first,
                           size_t second, const char *source) {
    size_t line_column = cd_header_find(table->header, ""); /* see cd_typed_table() */
    const double *lines = line_column == CD_NONE ? NULL : cd_table_numbers(table, line_column);
    return cd_fail_null(
        "%s, %s %zu and %zu: '%.80s' is repeated in column '%s'; say which row to "
        "keep with --repeated first, last or drop",
        source, lines ? "lines" : "records", lines ? (size_t)lines[first] : first + 1,
        lines ? (size_t)lines[second] : second + 1, id, table->header->columns[id_column].name);
}

bool *cd_repeats_find(cd_table *table, size_t id_column, size_t sample_column, cd_repeat_rule rule,
                      const char *source) {
    g_auto(GStrv) ids = cd_ids_of(table, id_column);
    const char *const *samples =
        sample_column == CD_NONE ? NULL : cd_table_texts(table, sample_column);
    g_autoptr(cd_names) keys = cd_names_new();
    g_autofree size_t *latest = g_new(size_t, table->count + 1); /* row, for each key */
    g_autofree bool *left_out = g_new0(bool, table->count + 1);
    for (size_t row = 0; row < table->count; row++) {
        if (!*ids[row]) continue;
        g_autofree char *text = g_strjoin("\r", ids[row], samples ? samples[row] : NULL, NULL);
        size_t known = cd_names_count(keys), key = cd_names_add(keys, text);
        if (key < known) {
            if (rule == CD_REPEAT_ERROR)
                return fail_repeated(table, id_column, ids[row], latest[key], row, source);
            left_out[latest[key]] |= rule == CD_REPEAT_LAST || rule == CD_REPEAT_DROP;
            left_out[row] = rule == CD_REPEAT_FIRST || rule == CD_REPEAT_DROP;
        }
        latest[key] = row;
    }
    return g_steal_pointer(&left_out);
}
