#include "formats/tables/amounts.h"

#include "base/error.h"
#include "formats/tables/titles.h"

/* Those without a role are what simulate, cluster, compare and diff add, the states that were
 * joined, and those that made way for a new decoding. */
bool cd_column_holds_classes(const cd_header *header, size_t column) {
    const cd_column *own = &header->columns[column];
    if (own->role == CD_ROLE_STATE || own->role == CD_ROLE_DOMAIN || own->attributes.states)
        return true;
    if (own->role != CD_ROLE_OTHER || own->type != CD_INTEGER) return false;
    g_autofree char *labels = g_strconcat(own->name, "_label", NULL);
    return g_str_equal(own->name, "state") || g_str_has_suffix(own->name, "_state") ||
           g_str_equal(own->name, "cluster") || cd_header_find(header, labels) != CD_NONE;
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
        const char *name = header->columns[columns->index[i]].name;
        if (!cd_column_holds_classes(header, columns->index[i])) continue;
        if (columns->count == 1 || names_column(list, name))
            return cd_fail_null("column %s numbers states or other classes, which have no mean; %s",
                                name, advice);
        cd_columns_remove(columns, columns->index[i]);
    }
    return g_steal_pointer(&columns);
}

cd_columns *cd_amounts_all(const cd_header *header) {
    cd_columns *columns = g_malloc0(sizeof *columns + header->column_count * sizeof(size_t));
    for (size_t i = 0; i < header->column_count; i++) {
        const cd_column *own = &header->columns[i];
        cd_title meaning = cd_title_meaning(own->name);
        bool places = meaning >= CD_TITLE_CHROMOSOME && meaning <= CD_TITLE_ID;
        if (own->type != CD_TEXT && own->role <= CD_ROLE_SIGNAL && !own->attributes.derived &&
            !places && !cd_column_holds_classes(header, i))
            columns->index[columns->count++] = i;
    }
    return columns;
}
