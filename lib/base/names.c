#include "base/names.h"

struct cd_names {
    GPtrArray *list;
    GHashTable *index; /* name -> index + 1 */
};

cd_names *cd_names_new(void) {
    cd_names *names = g_new(cd_names, 1);
    names->list = g_ptr_array_new_with_free_func(g_free);
    names->index = g_hash_table_new(g_str_hash, g_str_equal);
    return names;
}

void cd_names_free(cd_names *names) {
    if (!names) return;
    g_hash_table_unref(names->index);
    g_ptr_array_unref(names->list);
    g_free(names);
}

size_t cd_names_add(cd_names *names, const char *name) {
    size_t index = cd_names_find(names, name);
    if (index != CD_NONE) return index;
    char *copy = g_strdup(name);
    g_ptr_array_add(names->list, copy);
    g_hash_table_insert(names->index, copy, GSIZE_TO_POINTER(names->list->len));
    return names->list->len - 1;
}

size_t cd_names_find(const cd_names *names, const char *name) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(names->index, name)) - 1;
}

size_t cd_names_count(const cd_names *names) { return names->list->len; }

const char *cd_names_at(const cd_names *names, size_t index) { return names->list->pdata[index]; }
