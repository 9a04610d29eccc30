#include "formats/terms/terms.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/tables/ids.h"
#include "formats/tables/titles.h"
#include "formats/terms/annotation.h"
#include "formats/terms/ontology.h"
#include "formats/text/file_names.h"

struct cd_terms {
    cd_source *table;
    const char *id;
    cd_names *ids;
    GPtrArray *names;
    GArray *pairs; /* cd_membership: a term and a record */
};

/* A file, and each of its sides against the stream. */
typedef struct {
    cd_annotation *file;
    cd_id_match *match[CD_SIDES]; /* NULL for a side that cannot hold genes */
    size_t genes;                 /* the side that matches best */
} matched_file;

cd_terms *cd_terms_new(cd_source *table, const char *id) {
    cd_terms *terms = g_new(cd_terms, 1);
    *terms = (cd_terms){table, id, cd_names_new(), g_ptr_array_new_with_free_func(g_free),
                        g_array_new(FALSE, FALSE, sizeof(cd_membership))};
    return terms;
}

void cd_terms_free(cd_terms *terms) {
    if (!terms) return;
    cd_names_free(terms->ids);
    g_ptr_array_unref(terms->names);
    g_array_unref(terms->pairs);
    g_free(terms);
}

static uint32_t add_term(cd_terms *terms, const char *id, const char *name) {
    size_t term = cd_names_add(terms->ids, id);
    if (term == terms->names->len) g_ptr_array_add(terms->names, NULL);
    if (name) {
        g_free(terms->names->pdata[term]);
        terms->names->pdata[term] = g_strdup(name);
    }
    return (uint32_t)term;
}

static void add_pair(cd_terms *terms, size_t term, size_t record) {
    g_array_append_vals(terms->pairs, &(cd_membership){(uint32_t)term, (uint32_t)record}, 1);
}

static void matched_file_clear(matched_file *matched) {
    cd_annotation_free(matched->file);
    for (size_t side = 0; side < CD_SIDES; side++) cd_id_match_free(matched->match[side]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(matched_file, matched_file_clear)

static bool may_hold_genes(const cd_annotation *file, size_t side) {
    if (cd_names_count(file->words[side]) == 0) return false;
    if (file->format == CD_ANNOTATION_GMT) return side == 2;
    if (file->format == CD_ANNOTATION_GAF) return side != 2;
    return side > 0 || !cd_annotation_is_numbered(file);
}

static bool match_file(const cd_terms *terms, const char *path, matched_file *matched) {
    const cd_annotation *file = matched->file = cd_annotation_read(path);
    if (!file) return false;
    const cd_id_match *best = NULL;
    for (size_t side = 0; side < CD_SIDES; side++) {
        if (!may_hold_genes(file, side)) continue;
        matched->match[side] = cd_ids_try(terms->table, terms->id, file->words[side]);
        if (!matched->match[side]) return false;
        if (best && matched->match[side]->found <= best->found) continue;
        best = matched->match[side];
        matched->genes = side;
    }
    if (!best)
        return cd_fail("%s names no genes%s", file->source,
                       file->format == CD_ANNOTATION_GMT
                           ? "; GMT has them from the third tab-separated column on"
                           : "");
    return cd_ids_accept(best, terms->table, file->words[matched->genes], file->source);
}

/* For each of the file's genes, the records that it names. */
static cd_sets *records_of_genes(const cd_terms *terms, const matched_file *matched) {
    const size_t *index = matched->match[matched->genes]->index;
    g_autofree cd_membership *pairs = g_new(cd_membership, terms->table->count + 1);
    size_t count = 0, genes = cd_names_count(matched->file->words[matched->genes]);
    for (size_t record = 0; record < terms->table->count; record++)
        if (index[record] != CD_NONE)
            pairs[count++] = (cd_membership){(uint32_t)index[record], (uint32_t)record};
    return cd_sets_new(genes, terms->table->count, pairs, count);
}

/* GMT's second column is a description, a link or a stopgap. */
static const char *description_of(const matched_file *matched, const cd_entry *entry) {
    if (matched->genes != 2 || entry->cell[1] == CD_NO_CELL) return NULL;
    const char *text = cd_names_at(matched->file->words[1], entry->cell[1]);
    return strstr(text, "://") || g_ascii_strcasecmp(text, "na") == 0 ? NULL : text;
}

/* The terms that a cell names: one, or a list of GO's ids. */
static GArray *terms_of_cell(cd_terms *terms, const char *cell, const char *name) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    bool is_list = g_str_has_prefix(cell, "GO:") && strstr(cell + 1, "GO:");
    g_auto(GStrv) ids = g_strsplit_set(cell, is_list ? ",;| " : "", -1);
    for (char **id = ids; *id; id++) {
        if (**id == '\0') continue;
        uint32_t term = add_term(terms, *id, name);
        g_array_append_val(found, term);
    }
    return found;
}

static void free_array(void *array) {
    if (array) g_array_unref(array);
}

static void add_entries(cd_terms *terms, const matched_file *matched, size_t term_side) {
    const cd_annotation *file = matched->file;
    g_autoptr(cd_sets) records = records_of_genes(terms, matched);
    g_autoptr(GPtrArray) of_word = g_ptr_array_new_with_free_func(free_array);
    g_ptr_array_set_size(of_word, (gint)cd_names_count(file->words[term_side]));
    for (size_t i = 0; i < file->entries->len; i++) {
        const cd_entry *entry = &g_array_index(file->entries, cd_entry, i);
        uint32_t gene = entry->cell[matched->genes], word = entry->cell[term_side];
        if (gene == CD_NO_CELL || word == CD_NO_CELL) continue;
        if (!of_word->pdata[word]) {
            const char *gene_id = cd_names_at(file->words[matched->genes], gene);
            if (cd_sets_size(records, gene) == 0 && cd_title_meaning(gene_id) == CD_TITLE_ID)
                continue; /* a header line */
            of_word->pdata[word] =
                terms_of_cell(terms, cd_names_at(file->words[term_side], word),
                              term_side == 0 ? description_of(matched, entry) : NULL);
        }
        const GArray *own = of_word->pdata[word];
        for (size_t t = 0; t < own->len; t++)
            for (size_t r = 0; r < cd_sets_size(records, gene); r++)
                add_pair(terms, g_array_index(own, uint32_t, t), cd_sets_members(records, gene)[r]);
    }
}

static void report_genes(const cd_terms *terms, const cd_annotation *file, size_t found,
                         size_t named) {
    const char *reasons[] = {"genes matched", "not in the stream", "rows left out for their NOT"};
    uint64_t counts[] = {found, named - found, file->negated};
    cd_header_report(terms->table->header, file->source, reasons, counts, G_N_ELEMENTS(counts));
}

static bool fail_taken(const char *id) {
    return cd_fail_usage("two gene sets would be called '%s'; rename one", id);
}

/* A list may stand in rows, too: so every side counts that matches the same column. */
static bool add_as_list(cd_terms *terms, const matched_file *matched) {
    g_autofree char *title = cd_file_title(matched->file->source);
    if (cd_names_find(terms->ids, title) != CD_NONE) return fail_taken(title);
    size_t term = add_term(terms, title, NULL), found = 0, named = 0;
    for (size_t side = 0; side < CD_SIDES; side++) {
        const cd_id_match *match = matched->match[side];
        if (!match || !match->found || match->column != matched->match[matched->genes]->column)
            continue;
        for (size_t record = 0; record < terms->table->count; record++)
            if (match->index[record] != CD_NONE) add_pair(terms, term, record);
        found += match->found;
        named += cd_names_count(matched->file->words[side]);
    }
    report_genes(terms, matched->file, found, named);
    return true;
}

bool cd_terms_add_list(cd_terms *terms, const char *path) {
    g_auto(matched_file) matched = {0};
    return match_file(terms, path, &matched) && add_as_list(terms, &matched);
}

bool cd_terms_add_annotation(cd_terms *terms, const char *path) {
    g_auto(matched_file) matched = {0};
    if (!match_file(terms, path, &matched)) return false;
    const cd_annotation *file = matched.file;
    if (file->width == 1) return add_as_list(terms, &matched);
    size_t term_side = cd_annotation_term_side(file, matched.genes);
    if (term_side == CD_NONE) return false;
    if (file->format == CD_ANNOTATION_TABLE && file->width == CD_SIDES)
        cd_say("%s: genes from column %zu, and terms from column %zu", file->source,
               matched.genes + 1, term_side + 1);
    add_entries(terms, &matched, term_side);
    report_genes(terms, file, matched.match[matched.genes]->found,
                 cd_names_count(file->words[matched.genes]));
    return true;
}

bool cd_terms_add_column(cd_terms *terms, size_t column) {
    const char *title = terms->table->header->columns[column].name;
    if (cd_names_find(terms->ids, title) != CD_NONE) return fail_taken(title);
    size_t term = add_term(terms, title, NULL);
    const double *values = cd_source_numbers(terms->table, column);
    for (size_t record = 0; record < terms->table->count; record++) {
        if (values[record] == 1)
            add_pair(terms, term, record);
        else if (values[record] != 0)
            return cd_fail("column %s must hold only 0 and 1 to be a set, but has %s", title,
                           isnan(values[record]) ? "missing values" : "other numbers");
    }
    return true;
}

static void take_names(cd_terms *terms, const cd_ontology *ontology) {
    for (size_t term = 0; term < terms->names->len; term++) {
        const char *id = cd_names_at(terms->ids, term);
        size_t known = cd_names_find(ontology->ids, id);
        if (known != CD_NONE) add_term(terms, id, ontology->names->pdata[known]);
    }
}

bool cd_terms_add_names(cd_terms *terms, const char *path) {
    g_autoptr(cd_ontology) ontology = cd_ontology_read(path, terms->ids);
    if (ontology) take_names(terms, ontology);
    return ontology != NULL;
}

/* The parents of each term. They join the terms, so the loop comes to theirs in turn. */
static cd_sets *add_parents(cd_terms *terms, const cd_ontology *ontology) {
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(cd_membership));
    for (uint32_t term = 0; term < terms->names->len; term++) {
        size_t known = cd_names_find(ontology->ids, cd_names_at(terms->ids, term));
        for (size_t i = 0; known != CD_NONE && i < cd_sets_size(ontology->parents, known); i++) {
            size_t parent = cd_sets_members(ontology->parents, known)[i];
            cd_membership link = {term, add_term(terms, cd_names_at(ontology->ids, parent), NULL)};
            g_array_append_val(links, link);
        }
    }
    return cd_sets_new(terms->names->len, terms->names->len, (const void *)links->data, links->len);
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
                add_pair(terms, parent, record);
            }
        }
    }
}

bool cd_terms_add_ontology(cd_terms *terms, const char *path) {
    g_autoptr(cd_ontology) ontology = cd_ontology_read(path, terms->ids);
    if (!ontology) return false;
    if (!ontology->parents) return cd_fail("%s is no OBO file: it has no [Term]", path);
    g_autoptr(cd_sets) parents = add_parents(terms, ontology);
    take_names(terms, ontology);
    g_autoptr(cd_sets) records = cd_terms_records(terms);
    g_autoptr(cd_sets) direct = cd_sets_transpose(records);
    add_ancestors(terms, direct, parents);
    return true;
}

cd_sets *cd_terms_records(const cd_terms *terms) {
    return cd_sets_new(terms->names->len, terms->table->count, (const void *)terms->pairs->data,
                       terms->pairs->len);
}

const char *cd_terms_id(const cd_terms *terms, size_t term) {
    return cd_names_at(terms->ids, term);
}

const char *cd_terms_name(const cd_terms *terms, size_t term) { return terms->names->pdata[term]; }
