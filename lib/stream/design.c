#include "stream/design.h"

#include "base/error.h"

bool cd_design_has(const cd_header *header, const char *factor) {
    for (size_t sample = 0; sample < cd_names_count(header->samples); sample++)
        if (*cd_header_level(header, factor, sample)) return true;
    return false;
}

static void fail_lacking(const cd_header *header, const char *factor) {
    g_autoptr(GString) others = g_string_new(NULL);
    for (size_t f = 0; f < header->design->len; f++)
        if (cd_design_has(header, cd_design_factor(header, f)))
            g_string_append_printf(others, "%s%s", others->len ? ", " : "their design has ",
                                   cd_design_factor(header, f));
    cd_fail("the samples have no %s (%s); add that column to bin's sheet, or give a table of "
            "sample and %s to chromdom cat --design",
            factor, others->len ? others->str : "the stream has no design", factor);
}

cd_names *cd_design_groups(const cd_header *header, const char *factor, size_t *groups) {
    if (!cd_design_has(header, factor)) {
        fail_lacking(header, factor);
        return NULL;
    }
    cd_names *levels = cd_names_new();
    for (size_t sample = 0; sample < cd_names_count(header->samples); sample++) {
        const char *level = cd_header_level(header, factor, sample);
        groups[sample] = *level ? cd_names_add(levels, level) : CD_NONE;
    }
    return levels;
}

cd_names *cd_design_replicates(const cd_header *header, size_t *groups) {
    g_autoptr(cd_names) conditions = cd_design_groups(header, CD_CONDITION, groups);
    if (!conditions || !cd_design_has(header, CD_CELL_ORIGIN)) return g_steal_pointer(&conditions);
    bool mixed = false;
    g_autofree const char **cells = g_new0(const char *, cd_names_count(conditions));
    for (size_t sample = 0; sample < cd_names_count(header->samples); sample++) {
        if (groups[sample] == CD_NONE) continue;
        const char *own = cd_header_level(header, CD_CELL_GROUP, sample);
        mixed |= cells[groups[sample]] && cells[groups[sample]] != own;
        cells[groups[sample]] = own;
    }
    if (!mixed) return g_steal_pointer(&conditions);
    cd_names *sets = cd_names_new();
    for (size_t sample = 0; sample < cd_names_count(header->samples); sample++) {
        if (groups[sample] == CD_NONE) continue;
        g_autofree char *name = g_strconcat(cd_names_at(conditions, groups[sample]), "_",
                                            cd_header_level(header, CD_CELL_GROUP, sample), NULL);
        groups[sample] = cd_names_add(sets, name);
    }
    return sets;
}

void cd_design_copy(cd_header *header, size_t sample, const cd_header *from, size_t own) {
    for (size_t f = 0; f < from->design->len; f++) {
        const cd_factor *factor = &g_array_index(from->design, cd_factor, f);
        cd_header_set_level(header, factor->name, sample, factor->levels->pdata[own]);
    }
}

char *cd_design_titles(const cd_header *header, const char *first) {
    GString *titles = g_string_new(first);
    for (size_t f = 0; f < header->design->len; f++) {
        g_autofree char *title = g_strdelimit(g_strdup(cd_design_factor(header, f)), "\t\r\n", ' ');
        g_string_append_printf(titles, "\t%s", title);
    }
    return g_string_free(titles, false);
}
