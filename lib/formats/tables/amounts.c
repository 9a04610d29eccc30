#include "formats/tables/amounts.h"

#include <string.h>

#include "base/error.h"

/* Beside the states themselves, these are the ones that simulate, cluster, compare and diff add,
 * and those that made way for a new decoding. */
static bool holds_states(const cd_header *header, const cd_column *column) {
    if (column->role == CD_ROLE_STATE || column->attributes.states) return true;
    if (column->role != CD_ROLE_OTHER || column->type != CD_INTEGER) return false;
    g_autofree char *labels = g_strconcat(column->name, "_label", NULL);
    return g_str_has_suffix(column->name, "_state") || g_str_equal(column->name, "cluster") ||
           cd_header_find(header, labels) != CD_NONE;
}

bool cd_column_is_amount(const cd_header *header, size_t column) {
    const cd_column *own = &header->columns[column];
    return own->type != CD_TEXT && own->role < CD_ROLE_START && own->role != CD_ROLE_DOMAIN &&
           !holds_states(header, own);
}

static bool names_column(const char *list, const char *name) {
    g_auto(GStrv) items = g_strsplit(list, ",", 0);
    for (char **item = items; *item; item++)
        if (g_str_equal(g_strstrip(*item), name)) return true;
    return g_str_equal(list, name);
}

cd_columns *cd_amounts_choose(const cd_header *header, const char *list, const char *advice) {
    g_autofree cd_columns *columns = cd_columns_choose_numbers(header, list);
    for (size_t i = columns && list ? columns->count : 0; i-- > 0;) {
        const cd_column *column = &header->columns[columns->index[i]];
        if (cd_column_is_amount(header, columns->index[i])) continue;
        if (columns->count > 1 && !names_column(list, column->name))
            cd_columns_remove(columns, columns->index[i]);
        else if (holds_states(header, column))
            return cd_fail_null("column %s holds the numbers of states, which have no mean; %s",
                                column->name, advice);
        else
            return cd_fail_null(
                "column %s places or names the records, and is no amount to average", column->name);
    }
    return g_steal_pointer(&columns);
}
