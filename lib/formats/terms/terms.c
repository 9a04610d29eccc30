#include "formats/terms/terms.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/tables/delimited.h"
#include "formats/tables/ids.h"
#include "formats/tables/titles.h"
#include "formats/terms/terms_parts.h"
#include "formats/text/file_names.h"
#include "stream/columns.h"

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

uint32_t cd_terms_add(cd_terms *terms, const char *id, const char *name) {
    size_t term = cd_names_add(terms->ids, id);
    if (term == terms->names->len) g_ptr_array_add(terms->names, NULL);
    if (name) {
        g_free(terms->names->pdata[term]);
        terms->names->pdata[term] = g_strdup(name);
    }
    return (uint32_t)term;
}

void cd_terms_add_pair(cd_terms *terms, size_t term, size_t member) {
    g_array_append_vals(terms->pairs, &(cd_membership){(uint32_t)term, (uint32_t)member}, 1);
}

cd_sets *cd_terms_sets(const cd_terms *terms, const GArray *pairs, size_t universe) {
    return cd_sets_new(terms->names->len, universe, (const void *)pairs->data, pairs->len);
}

/* Annotations put genes in sets: GAF, GMT, tables of genes and terms, and plain lists. Only GAF
 * says which column holds what. In the others, the genes are in the column that matches the stream.
 *
 * A file has three sides: its first column, its second, and all the others. Those of GAF are the
 * gene's id, its symbol and the term. */

#define NO_CELL UINT32_MAX

enum { SIDES = 3 };
enum { GAF_ID = 1, GAF_SYMBOL, GAF_QUALIFIER, GAF_TERM, GAF_ASPECT = 8, GAF_NEEDED };

/* A row gives one entry for each cell on its last side, or one if it has none. */
typedef struct {
    uint32_t cell[SIDES]; /* indices into the sides' words, or NO_CELL */
} term_entry;

typedef struct {
    char *source;
    enum { TABLE, GMT, GAF } format; /* TABLE unless the name or the first line tells */
    cd_names *words[SIDES];
    GArray *entries;
    size_t rows, width;
    uint64_t negated;          /* GAF rows left out for their NOT */
    cd_id_match *match[SIDES]; /* with the stream; NULL for a side that cannot hold genes */
    size_t genes;              /* the side that matches best */
} term_file;

static void term_file_clear(term_file *file) {
    g_free(file->source);
    g_clear_pointer(&file->entries, g_array_unref);
    for (size_t side = 0; side < SIDES; side++) {
        cd_names_free(file->words[side]);
        cd_id_match_free(file->match[side]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(term_file, term_file_clear)

static uint32_t add_word(term_file *file, size_t side, const char *word) {
    /* Files come sorted by gene or by term, so this spares half of the look-ups. */
    const term_entry *entries = (const void *)file->entries->data;
    uint32_t last = file->entries->len > 0 ? entries[file->entries->len - 1].cell[side] : NO_CELL;
    if (last != NO_CELL && strcmp(cd_names_at(file->words[side], last), word) == 0) return last;
    return cd_cell_is_missing(word) ? NO_CELL : (uint32_t)cd_names_add(file->words[side], word);
}

static void add_row(term_file *file, char **cells, size_t count) {
    while (count > 1 && *cells[count - 1] == '\0') count--;
    term_entry entry = {
        {add_word(file, 0, cells[0]), count > 1 ? add_word(file, 1, cells[1]) : NO_CELL, NO_CELL}};
    if (count < SIDES) g_array_append_val(file->entries, entry);
    for (size_t i = SIDES - 1; i < count; i++) {
        entry.cell[SIDES - 1] = add_word(file, SIDES - 1, cells[i]);
        g_array_append_val(file->entries, entry);
    }
    file->rows++;
    file->width = MAX(file->width, count);
}

static bool is_negated(const char *qualifier) {
    g_auto(GStrv) words = g_strsplit(qualifier, "|", -1);
    for (char **word = words; *word; word++)
        if (g_ascii_strcasecmp(g_strstrip(*word), "NOT") == 0) return true;
    return false;
}

/* GAF has no quoting, and its free text holds stray quotes; so it is not read as a table. */
static bool read_gaf(term_file *file, cd_lines *lines) {
    char *line;
    size_t length;
    cd_read read;
    while ((read = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        const char *first = line + strspn(line, " \t\"");
        if (*first == '\0' || *first == '!' || *first == '#') continue;
        char *cells[GAF_NEEDED];
        size_t lengths[GAF_NEEDED];
        size_t count = cd_split_line(line, length, '\t', GAF_NEEDED, cells, lengths);
        if (count < GAF_NEEDED)
            return cd_lines_fail(
                lines, "expected GAF's 15 or 17 tab-separated columns, but found %zu", count);
        if (is_negated(cells[GAF_QUALIFIER]))
            file->negated++;
        else
            add_row(file, (char *[]){cells[GAF_ID], cells[GAF_SYMBOL], cells[GAF_TERM]}, SIDES);
    }
    return read == CD_READ_END;
}

static bool read_table(term_file *file, cd_lines *lines) {
    g_autoptr(cd_delimited) table = cd_delimited_new(lines);
    if (!table) return false;
    cd_row row;
    cd_read read;
    while ((read = cd_delimited_next(table, &row)) == CD_READ_OK)
        add_row(file, row.cells, row.count);
    return read == CD_READ_END;
}

static bool holds_gaf(const char *text, size_t size) {
    g_autoptr(GRegex) gaf =
        g_regex_new("^(\"?!gaf-version|([^\t\n]*\t){4}[ \"]*[A-Za-z]+:\\d+[ \"]*(\t[^\t\n]*){4}\t)",
                    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    return g_regex_match_full(gaf, text, (gssize)size, 0, 0, NULL, NULL);
}

static bool read_annotation(term_file *file, const char *path) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    char *text = "";
    size_t size = 0;
    if (!lines || cd_lines_peek(lines, 1 << 16, &text, &size) == CD_READ_FAILED) return false;
    file->source = g_strdup(cd_lines_name(lines));
    file->entries = g_array_new(FALSE, FALSE, sizeof(term_entry));
    for (size_t side = 0; side < SIDES; side++) file->words[side] = cd_names_new();
    if (g_regex_match_simple("\\.gmt(\\.\\w+)?$", path, G_REGEX_RAW | G_REGEX_CASELESS, 0))
        file->format = GMT;
    else if (holds_gaf(text, size))
        file->format = GAF;
    bool read =
        file->format == GAF ? read_gaf(file, lines) : read_table(file, g_steal_pointer(&lines));
    return read && (file->rows > 0 || cd_fail("%s names no genes", file->source));
}

static const char *last_word(const term_file *file, size_t side) {
    size_t count = cd_names_count(file->words[side]);
    return count > 0 ? cd_names_at(file->words[side], count - 1) : "";
}

/* Whether the first column only numbers the rows, as in files from R and pandas. */
static bool is_numbered(const term_file *file) {
    size_t distinct = cd_names_count(file->words[0]), rows = file->rows;
    return file->width > 1 && rows > 2 && distinct + 1 >= rows &&
           g_ascii_string_to_unsigned(last_word(file, 0), 10, rows - 2, rows, NULL, NULL);
}

static bool holds_accessions(const term_file *file, size_t side) {
    return g_regex_match_simple("^(GO|HP|MP|DOID|PO):\\d", last_word(file, side), G_REGEX_RAW, 0);
}

/* GMT has a row for each term. A wide table with its genes far to the right repeats itself. */
static bool is_shaped_like_gmt(const term_file *file) {
    return file->genes == 2 && file->width > SIDES && !is_numbered(file) &&
           2 * cd_names_count(file->words[0]) > file->rows;
}

/* CD_NONE after cd_fail() if the side with the terms is unclear. */
static size_t find_term_side(const term_file *file) {
    if (file->format == GAF) return 2;
    if (file->format == GMT || is_shaped_like_gmt(file)) return 0;
    if (file->width > SIDES || (holds_accessions(file, 1) && holds_accessions(file, 2))) {
        cd_fail("%s has %zu columns and is neither GAF nor GMT; keep one column of genes and one "
                "of terms",
                file->source, file->width);
        return CD_NONE;
    }
    size_t first = file->genes == 0, second = file->genes == 2 ? 1 : 2;
    if (file->width < SIDES) return first;
    if (holds_accessions(file, first) != holds_accessions(file, second))
        return holds_accessions(file, first) ? first : second;
    /* A column with a value for every gene is another id of the genes, and not their terms. */
    size_t values = cd_names_count(file->words[first]);
    bool names_genes = values >= cd_names_count(file->words[file->genes]) &&
                       values > cd_names_count(file->words[second]) && file->genes != 2;
    return names_genes || (first == 0 && is_numbered(file)) ? second : first;
}

static bool may_hold_genes(const term_file *file, size_t side) {
    if (cd_names_count(file->words[side]) == 0) return false;
    if (file->format == GMT) return side == 2;
    if (file->format == GAF) return side != 2;
    return side > 0 || !is_numbered(file);
}

static bool match_file(const cd_terms *terms, const char *path, term_file *file) {
    if (!read_annotation(file, path)) return false;
    const cd_id_match *best = NULL;
    for (size_t side = 0; side < SIDES; side++) {
        if (!may_hold_genes(file, side)) continue;
        file->match[side] = cd_ids_try(terms->table, terms->id, file->words[side]);
        if (!file->match[side]) return false;
        if (best && file->match[side]->found <= best->found) continue;
        best = file->match[side];
        file->genes = side;
    }
    if (!best)
        return cd_fail("%s names no genes%s", file->source,
                       file->format == GMT ? "; GMT has them from the third tab-separated column on"
                                           : "");
    return cd_ids_accept(best, terms->table, file->words[file->genes], file->source);
}

/* For each of the file's genes, the records that it names. */
static cd_sets *records_of_genes(const cd_terms *terms, const term_file *file) {
    const size_t *index = file->match[file->genes]->index;
    g_autofree cd_membership *pairs = g_new(cd_membership, terms->table->count + 1);
    size_t count = 0, genes = cd_names_count(file->words[file->genes]);
    for (size_t record = 0; record < terms->table->count; record++)
        if (index[record] != CD_NONE)
            pairs[count++] = (cd_membership){(uint32_t)index[record], (uint32_t)record};
    return cd_sets_new(genes, terms->table->count, pairs, count);
}

/* GMT's second column is a description, a link or a placeholder. */
static const char *description_of(const term_file *file, const term_entry *entry) {
    if (file->genes != 2 || entry->cell[1] == NO_CELL) return NULL;
    const char *text = cd_names_at(file->words[1], entry->cell[1]);
    return strstr(text, "://") || g_ascii_strcasecmp(text, "na") == 0 ? NULL : text;
}

/* The terms that a cell names: one, or a list of GO's ids. */
static GArray *terms_of_cell(cd_terms *terms, const char *cell, const char *name) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    bool is_list = g_str_has_prefix(cell, "GO:") && strstr(cell + 1, "GO:");
    g_auto(GStrv) ids = g_strsplit_set(cell, is_list ? ",;| " : "", -1);
    for (char **id = ids; *id; id++) {
        if (**id == '\0') continue;
        uint32_t term = cd_terms_add(terms, *id, name);
        g_array_append_val(found, term);
    }
    return found;
}

static void free_array(void *array) {
    if (array) g_array_unref(array);
}

static void add_entries(cd_terms *terms, const term_file *file, size_t term_side) {
    g_autoptr(cd_sets) records = records_of_genes(terms, file);
    g_autoptr(GPtrArray) of_word = g_ptr_array_new_with_free_func(free_array);
    g_ptr_array_set_size(of_word, (gint)cd_names_count(file->words[term_side]));
    for (size_t i = 0; i < file->entries->len; i++) {
        const term_entry *entry = &g_array_index(file->entries, term_entry, i);
        uint32_t gene = entry->cell[file->genes], word = entry->cell[term_side];
        if (gene == NO_CELL || word == NO_CELL) continue;
        if (!of_word->pdata[word]) {
            const char *gene_id = cd_names_at(file->words[file->genes], gene);
            if (cd_sets_size(records, gene) == 0 && cd_title_meaning(gene_id) == CD_TITLE_ID)
                continue; /* a header line */
            of_word->pdata[word] =
                terms_of_cell(terms, cd_names_at(file->words[term_side], word),
                              term_side == 0 ? description_of(file, entry) : NULL);
        }
        const GArray *own = of_word->pdata[word];
        for (size_t t = 0; t < own->len; t++)
            for (size_t r = 0; r < cd_sets_size(records, gene); r++)
                cd_terms_add_pair(terms, g_array_index(own, uint32_t, t),
                                  cd_sets_members(records, gene)[r]);
    }
}

static void report_genes(const cd_terms *terms, const term_file *file, size_t found, size_t named) {
    const char *reasons[] = {"genes matched", "not in the stream", "rows left out for their NOT"};
    uint64_t counts[] = {found, named - found, file->negated};
    cd_header_report(terms->table->header, file->source, reasons, counts, G_N_ELEMENTS(counts));
}

static bool fail_taken(const char *id) {
    return cd_fail_usage("two gene sets would be called '%s'; rename one", id);
}

/* A list may stand in rows, too: so every side counts that matches the same column. */
static bool add_as_list(cd_terms *terms, const term_file *file) {
    g_autofree char *title = cd_file_title(file->source);
    if (cd_names_find(terms->ids, title) != CD_NONE) return fail_taken(title);
    size_t term = cd_terms_add(terms, title, NULL), found = 0, named = 0;
    for (size_t side = 0; side < SIDES; side++) {
        const cd_id_match *match = file->match[side];
        if (!match || !match->found || match->column != file->match[file->genes]->column) continue;
        for (size_t record = 0; record < terms->table->count; record++)
            if (match->index[record] != CD_NONE) cd_terms_add_pair(terms, term, record);
        found += match->found;
        named += cd_names_count(file->words[side]);
    }
    report_genes(terms, file, found, named);
    return true;
}

static bool take_list(cd_terms *terms, const char *path) {
    g_auto(term_file) file = {0};
    return match_file(terms, path, &file) && add_as_list(terms, &file);
}

/* Adds every term of the file, also those that hold none of the records. */
static bool take_annotation(cd_terms *terms, const char *path) {
    g_auto(term_file) file = {0};
    if (!match_file(terms, path, &file)) return false;
    if (file.width == 1) return add_as_list(terms, &file);
    size_t term_side = find_term_side(&file);
    if (term_side == CD_NONE) return false;
    if (file.format == TABLE && file.width == SIDES)
        cd_say("%s: genes from column %zu, and terms from column %zu", file.source, file.genes + 1,
               term_side + 1);
    add_entries(terms, &file, term_side);
    report_genes(terms, &file, file.match[file.genes]->found,
                 cd_names_count(file.words[file.genes]));
    return true;
}

static bool take_column(cd_terms *terms, size_t column) {
    const char *title = terms->table->header->columns[column].name;
    if (cd_names_find(terms->ids, title) != CD_NONE) return fail_taken(title);
    size_t term = cd_terms_add(terms, title, NULL);
    const double *values = cd_source_numbers(terms->table, column);
    for (size_t record = 0; record < terms->table->count; record++) {
        if (values[record] == 1)
            cd_terms_add_pair(terms, term, record);
        else if (values[record] != 0)
            return cd_fail("column %s must hold only 0 and 1 to be a set, but has %s", title,
                           isnan(values[record]) ? "missing values" : "other numbers");
    }
    return true;
}

cd_sets *cd_terms_of_records(const cd_terms *terms) {
    g_autoptr(cd_sets) records = cd_terms_sets(terms, terms->pairs, terms->table->count);
    return cd_sets_transpose(records, NULL, records->count);
}

const char *cd_terms_id(const cd_terms *terms, size_t term) {
    return cd_names_at(terms->ids, term);
}

const char *cd_terms_name(const cd_terms *terms, size_t term) { return terms->names->pdata[term]; }

static bool take_files(cd_terms *terms, const GPtrArray *paths,
                       bool (*add)(cd_terms *, const char *)) {
    for (size_t i = 0; paths && i < paths->len; i++)
        if (!add(terms, paths->pdata[i])) return false;
    return true;
}

static bool take_columns(cd_terms *terms, const cd_header *header, const char *list) {
    g_autofree cd_columns *columns = cd_columns_choose_numbers(header, list);
    for (size_t i = 0; columns && i < columns->count; i++)
        if (!take_column(terms, columns->index[i])) return false;
    return columns != NULL;
}

cd_terms *cd_terms_read(const cd_term_sources *sources, cd_source *stream) {
    g_autoptr(cd_terms) terms = cd_terms_new(stream, sources->id);
    bool read = take_files(terms, sources->terms, take_annotation) &&
                (!sources->ontology || cd_terms_take_ontology(terms, sources->ontology)) &&
                take_files(terms, sources->sets, take_list) &&
                (!sources->columns || take_columns(terms, stream->header, sources->columns)) &&
                (!sources->names || cd_terms_take_names(terms, sources->names));
    return read ? g_steal_pointer(&terms) : NULL;
}
