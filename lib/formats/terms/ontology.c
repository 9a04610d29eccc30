/* An ontology, or a table of names, is read into terms of its own. The members of such a term are
 * not records but its parents, by is_a and part_of; an alt_id has its term as its parent. */
#include <string.h>

#include "base/error.h"
#include "formats/tables/delimited.h"
#include "formats/terms/terms_parts.h"

#define TABLE_COLUMNS 8 /* the id and the name are looked for among the first few */

static void name_once(cd_terms *ontology, size_t term, const char *name) {
    if (!ontology->names->pdata[term]) ontology->names->pdata[term] = g_strdup(name);
}

/* The id after `tag`, if the line starts with that. */
static const char *tagged_id(char *line, const char *tag) {
    if (!g_str_has_prefix(line, tag)) return NULL;
    char *id = g_strchug(line + strlen(tag));
    id[strcspn(id, " \t")] = '\0';
    return id;
}

static bool read_obo(cd_terms *ontology, cd_lines *lines) {
    bool in_term = false;
    size_t term = CD_NONE, length;
    char *line;
    cd_read read;
    while ((read = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        const char *id;
        if (*g_strstrip(line) == '[') {
            in_term = strcmp(line, "[Term]") == 0;
            term = CD_NONE;
        }
        if (in_term && (id = tagged_id(line, "id:"))) term = cd_terms_add(ontology, id, NULL);
        if (term == CD_NONE) continue;
        if (g_str_has_prefix(line, "name:"))
            name_once(ontology, term, g_strchug(line + strlen("name:")));
        else if ((id = tagged_id(line, "is_a:")) ||
                 (id = tagged_id(line, "relationship: part_of ")))
            cd_terms_add_pair(ontology, term, cd_terms_add(ontology, id, NULL));
        else if ((id = tagged_id(line, "alt_id:")))
            cd_terms_add_pair(ontology, cd_terms_add(ontology, id, NULL), term);
    }
    return read == CD_READ_END;
}

static size_t column_with_most(const size_t *counts) {
    size_t best = 0;
    for (size_t column = 1; column < TABLE_COLUMNS; column++)
        if (counts[column] > counts[best]) best = column;
    return best;
}

/* The ids are in the column that holds most of `wanted`. Names differ from term to term, as a
 * column of kinds does not; row numbers have no letters. */
static void name_from_cells(cd_terms *ontology, const GPtrArray *cells, const cd_names *wanted) {
    size_t ids[TABLE_COLUMNS] = {0}, names[TABLE_COLUMNS] = {0};
    for (size_t i = 0; i < cells->len; i++)
        ids[i % TABLE_COLUMNS] += cd_names_find(wanted, cells->pdata[i]) != CD_NONE;
    size_t id = column_with_most(ids);
    for (size_t column = 0; column < TABLE_COLUMNS; column++) {
        g_autoptr(cd_names) texts = cd_names_new();
        for (size_t i = column; column != id && i < cells->len; i += TABLE_COLUMNS) {
            const char *cell = cells->pdata[i];
            if (cell[strspn(cell, "0123456789.")]) cd_names_add(texts, cell);
        }
        names[column] = cd_names_count(texts);
    }
    size_t name = column_with_most(names);
    for (size_t i = 0; names[name] > 0 && i < cells->len; i += TABLE_COLUMNS)
        name_once(ontology, cd_terms_add(ontology, cells->pdata[i + id], NULL),
                  cells->pdata[i + name]);
}

static bool read_names(cd_terms *ontology, cd_lines *lines, const cd_names *wanted) {
    g_autoptr(cd_delimited) table = cd_delimited_new(lines);
    if (!table) return false;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    cd_row row;
    cd_read read;
    while ((read = cd_delimited_next(table, &row)) == CD_READ_OK)
        for (size_t i = 0; i < TABLE_COLUMNS; i++)
            g_ptr_array_add(cells, g_strdup(i < row.count ? row.cells[i] : ""));
    name_from_cells(ontology, cells, wanted);
    return read == CD_READ_END;
}

/* Returns how many of the terms the ontology knows. */
static size_t copy_names(cd_terms *terms, const cd_terms *ontology) {
    size_t count = 0;
    for (size_t term = 0; term < terms->names->len; term++) {
        const char *id = cd_names_at(terms->ids, term);
        size_t known = cd_names_find(ontology->ids, id);
        if (known == CD_NONE) continue;
        cd_terms_add(terms, id, ontology->names->pdata[known]);
        count++;
    }
    return count;
}

/* Reads OBO or a table, and names the terms from it. */
static cd_terms *read_ontology(cd_terms *terms, const char *path, bool obo_only) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    char *text = "";
    size_t size = 0;
    if (!lines || cd_lines_peek(lines, 1 << 20, &text, &size) == CD_READ_FAILED) return NULL;
    g_autoptr(cd_terms) ontology = cd_terms_new(NULL, NULL);
    bool obo = g_strstr_len(text, (gssize)size, "[Term]");
    bool read =
        obo ? read_obo(ontology, lines) : read_names(ontology, g_steal_pointer(&lines), terms->ids);
    if (!read) return NULL;
    if (copy_names(terms, ontology) == 0)
        return cd_fail_null("%s names none of the terms, such as '%.80s'; expected OBO, or a table "
                            "of terms and names",
                            path, terms->names->len ? cd_names_at(terms->ids, 0) : "");
    if (obo_only && !obo) return cd_fail_null("%s is no OBO file: it has no [Term]", path);
    return g_steal_pointer(&ontology);
}

bool cd_terms_take_names(cd_terms *terms, const char *path) {
    g_autoptr(cd_terms) ontology = read_ontology(terms, path, false);
    return ontology != NULL;
}

/* The parents of each term. They join the terms, so the loop comes to theirs in turn. */
static cd_sets *add_parents(cd_terms *terms, const cd_terms *ontology) {
    g_autoptr(cd_sets) parents = cd_terms_sets(ontology, ontology->pairs, ontology->names->len);
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(cd_membership));
    for (uint32_t term = 0; term < terms->names->len; term++) {
        size_t known = cd_names_find(ontology->ids, cd_names_at(terms->ids, term));
        for (size_t i = 0; known != CD_NONE && i < cd_sets_size(parents, known); i++) {
            size_t parent = cd_sets_members(parents, known)[i];
            cd_membership link = {term, cd_terms_add(terms, cd_terms_id(ontology, parent),
                                                     cd_terms_name(ontology, parent))};
            g_array_append_val(links, link);
        }
    }
    return cd_terms_sets(terms, links, terms->names->len);
}

static void add_ancestors(cd_terms *terms, const cd_sets *direct, const cd_sets *parents) {
    g_autofree size_t *reached_by = g_new0(size_t, parents->count); /* a record, from 1 */
    g_autofree uint32_t *queue = g_new(uint32_t, parents->count);
    for (size_t record = 0; record < direct->count; record++) {
        size_t count = cd_sets_size(direct, record);
        memcpy(queue, cd_sets_members(direct, record), count * sizeof *queue);
        for (size_t i = 0; i < count; i++) reached_by[queue[i]] = record + 1;
        for (size_t i = 0; i < count; i++) {
            for (size_t j = 0; j < cd_sets_size(parents, queue[i]); j++) {
                uint32_t parent = cd_sets_members(parents, queue[i])[j];
                if (reached_by[parent] == record + 1) continue;
                reached_by[parent] = record + 1;
                queue[count++] = parent;
                cd_terms_add_pair(terms, parent, record);
            }
        }
    }
}

bool cd_terms_take_ontology(cd_terms *terms, const char *path) {
    g_autoptr(cd_terms) ontology = read_ontology(terms, path, true);
    if (!ontology) return false;
    g_autoptr(cd_sets) parents = add_parents(terms, ontology);
    g_autoptr(cd_sets) direct = cd_terms_of_records(terms);
    add_ancestors(terms, direct, parents);
    return true;
}
