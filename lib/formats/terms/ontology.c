#include "formats/terms/ontology.h"

#include "base/error.h"
#include "formats/tables/delimited.h"

#define TABLE_COLUMNS 8 /* the id and the name are looked for among the first few */

static uint32_t add_id(cd_ontology *ontology, const char *id) {
    size_t index = cd_names_add(ontology->ids, id);
    if (index == ontology->names->len) g_ptr_array_add(ontology->names, NULL);
    return (uint32_t)index;
}

static void set_name(cd_ontology *ontology, size_t term, const char *name) {
    if (!ontology->names->pdata[term]) ontology->names->pdata[term] = g_strdup(name);
}

/* The id after `tag`, if the line starts with that. */
static const char *tagged_id(char *line, const char *tag) {
    if (!g_str_has_prefix(line, tag)) return NULL;
    char *id = g_strchug(line + strlen(tag));
    id[strcspn(id, " \t")] = '\0';
    return id;
}

static void read_tag(cd_ontology *ontology, uint32_t term, char *line, GArray *links) {
    const char *id;
    if (g_str_has_prefix(line, "name:")) {
        set_name(ontology, term, g_strchug(line + strlen("name:")));
    } else if ((id = tagged_id(line, "is_a:")) ||
               (id = tagged_id(line, "relationship: part_of "))) {
        g_array_append_vals(links, &(cd_membership){term, add_id(ontology, id)}, 1);
    } else if ((id = tagged_id(line, "alt_id:"))) {
        g_array_append_vals(links, &(cd_membership){add_id(ontology, id), term}, 1);
    }
}

static bool read_obo(cd_ontology *ontology, cd_lines *lines) {
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(cd_membership));
    bool in_term = false;
    size_t term = CD_NONE, length;
    char *line;
    cd_read read;
    while ((read = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        const char *id;
        if (*g_strstrip(line) == '[') {
            in_term = strcmp(line, "[Term]") == 0;
            term = CD_NONE;
        } else if (in_term && (id = tagged_id(line, "id:"))) {
            term = add_id(ontology, id);
        } else if (term != CD_NONE) {
            read_tag(ontology, (uint32_t)term, line, links);
        }
    }
    size_t count = cd_names_count(ontology->ids);
    ontology->parents = cd_sets_new(count, count, (const void *)links->data, links->len);
    return read == CD_READ_END;
}

static size_t count_wanted(const GPtrArray *rows, size_t column, const cd_names *wanted) {
    size_t found = 0;
    for (size_t i = 0; i < rows->len; i++)
        found += cd_names_find(wanted, ((char **)rows->pdata[i])[column]) != CD_NONE;
    return found;
}

/* Names differ from term to term, as a column of kinds does not; row numbers have no letters. */
static size_t count_distinct_texts(const GPtrArray *rows, size_t column) {
    g_autoptr(cd_names) texts = cd_names_new();
    for (size_t i = 0; i < rows->len; i++) {
        const char *cell = ((char **)rows->pdata[i])[column];
        if (cell[strspn(cell, "0123456789.")]) cd_names_add(texts, cell);
    }
    return cd_names_count(texts);
}

static void take_names(cd_ontology *ontology, const GPtrArray *rows, const cd_names *wanted) {
    size_t id = 0, name = 0, most_ids = 0, most_names = 0;
    for (size_t column = 0; column < TABLE_COLUMNS; column++) {
        size_t found = count_wanted(rows, column, wanted);
        if (found > most_ids) id = column;
        most_ids = MAX(most_ids, found);
    }
    for (size_t column = 0; column < TABLE_COLUMNS; column++) {
        size_t distinct = column == id ? 0 : count_distinct_texts(rows, column);
        if (distinct > most_names) name = column;
        most_names = MAX(most_names, distinct);
    }
    for (size_t i = 0; most_names > 0 && i < rows->len; i++) {
        char **cells = rows->pdata[i];
        set_name(ontology, add_id(ontology, cells[id]), cells[name]);
    }
}

static bool read_names(cd_ontology *ontology, cd_lines *lines, const cd_names *wanted) {
    g_autoptr(cd_delimited) table = cd_delimited_new(lines);
    if (!table) return false;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    cd_row row;
    cd_read read;
    while ((read = cd_delimited_next(table, &row)) == CD_READ_OK) {
        char **cells = g_new0(char *, TABLE_COLUMNS + 1);
        for (size_t i = 0; i < TABLE_COLUMNS; i++)
            cells[i] = g_strdup(i < row.count ? row.cells[i] : "");
        g_ptr_array_add(rows, cells);
    }
    take_names(ontology, rows, wanted);
    return read == CD_READ_END;
}

static bool knows_any(const cd_ontology *ontology, const cd_names *wanted) {
    for (size_t i = 0; i < cd_names_count(wanted); i++)
        if (cd_names_find(ontology->ids, cd_names_at(wanted, i)) != CD_NONE) return true;
    return false;
}

cd_ontology *cd_ontology_read(const char *path, const cd_names *wanted) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    char *text = "";
    size_t size = 0;
    if (!lines || cd_lines_peek(lines, 1 << 20, &text, &size) == CD_READ_FAILED) return NULL;
    g_autoptr(cd_ontology) ontology = g_new(cd_ontology, 1);
    *ontology = (cd_ontology){cd_names_new(), g_ptr_array_new_with_free_func(g_free), NULL};
    bool read = g_strstr_len(text, (gssize)size, "[Term]")
                    ? read_obo(ontology, lines)
                    : read_names(ontology, g_steal_pointer(&lines), wanted);
    if (!read) return NULL;
    if (!knows_any(ontology, wanted))
        return cd_fail_null("%s names none of the terms, such as '%.80s'; expected OBO, or a table "
                            "of terms and names",
                            path, cd_names_count(wanted) ? cd_names_at(wanted, 0) : "");
    return g_steal_pointer(&ontology);
}

void cd_ontology_free(cd_ontology *ontology) {
    if (!ontology) return;
    cd_names_free(ontology->ids);
    g_ptr_array_unref(ontology->names);
    cd_sets_free(ontology->parents);
    g_free(ontology);
}
