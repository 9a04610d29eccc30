#include "formats/tables/expression.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/genome/bed.h"
#include "formats/genome/chromosomes.h"
#include "formats/genome/intervals.h"
#include "formats/tables/ids.h"
#include "formats/tables/titles.h"

#define MOST_SHOWN 6 /* samples in one message */

void cd_expression_free(cd_expression *expression) {
    if (!expression) return;
    g_free(expression->name);
    g_array_unref(expression->genes);
    g_free((void *)expression->values);
    cd_source_free(expression->table);
    g_free(expression);
}

static size_t line_of(const cd_expression *self, size_t row) {
    return (size_t)cd_source_numbers(self->table, cd_header_find(self->table->header, ""))[row];
}

/* --- Which column belongs to which sample --- */

static bool holds_values(const cd_column *column) {
    return *column->name && column->type != CD_TEXT &&
           cd_title_meaning(column->name) == CD_TITLE_UNKNOWN;
}

/* As K562 is in K562_RPKM, and not in K5620. */
static bool has_word(const char *title, const char *word) {
    for (const char *at = title; *word && (at = strcasestr(at, word)); at++)
        if ((at == title || !g_ascii_isalnum(at[-1])) && !g_ascii_isalnum(at[strlen(word)]))
            return true;
    return false;
}

/* The only column of values that has this word in its title, or with NULL the only one of all. */
static size_t only_column(const cd_header *table, const char *word) {
    size_t found = CD_NONE;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!holds_values(&table->columns[i]) || (word && !has_word(table->columns[i].name, word)))
            continue;
        if (found != CD_NONE) return CD_NONE;
        found = i;
    }
    return found;
}

static size_t column_named_for(const cd_header *table, const cd_names *titles, const char *name) {
    size_t column = *name ? cd_titles_find_name(titles, name) : CD_NONE;
    return column != CD_NONE ? column : only_column(table, name);
}

static size_t default_column(const cd_header *table, const cd_names *titles,
                             const cd_header *header, size_t sample) {
    size_t column = column_named_for(table, titles, cd_names_at(header->samples, sample));
    if (column == CD_NONE)
        column = column_named_for(table, titles, cd_header_level(header, "condition", sample));
    return column != CD_NONE ? column : only_column(table, NULL);
}

static bool take_choice(const cd_expression *self, const char *choice, const cd_header *header,
                        size_t *columns) {
    const cd_header *table = self->table->header;
    const char *mark = cd_header_find(table, choice) == CD_NONE ? strchr(choice, '=') : NULL;
    size_t column = cd_header_require(table, mark ? mark + 1 : choice);
    if (column == CD_NONE) return cd_fail_context("%s", self->name);
    if (!mark) {
        for (size_t i = 0; i < cd_names_count(header->samples); i++)
            if (columns[i] == CD_NONE) columns[i] = column;
        return true;
    }
    g_autofree char *name = g_strndup(choice, (size_t)(mark - choice));
    size_t sample = cd_names_find(header->samples, name);
    if (sample == CD_NONE)
        return cd_fail("--column %s: the stream has no sample '%s'", choice, name);
    columns[sample] = column;
    return true;
}

static bool take_values(cd_expression *self, size_t sample, size_t column) {
    const cd_column *own = &self->table->header->columns[column];
    if (own->type == CD_TEXT)
        return cd_fail("%s: column '%s' holds text, but expression is numbers", self->name,
                       own->name);
    const double *values = self->values[sample] = cd_source_numbers(self->table, column);
    for (size_t row = 0; row < self->table->count; row++)
        if (isinf(values[row]))
            return cd_fail("%s, line %zu: column '%s' is infinite; give expression without a "
                           "logarithm, such as TPM",
                           self->name, line_of(self, row), own->name);
    return true;
}

static bool choose_columns(cd_expression *self, const cd_names *titles, const GPtrArray *choices,
                           const cd_header *header) {
    const cd_header *table = self->table->header;
    size_t samples = cd_names_count(header->samples), lacking = 0, example = 0;
    g_autofree size_t *columns = g_new(size_t, samples);
    for (size_t i = 0; i < samples; i++) columns[i] = CD_NONE;
    for (size_t i = 0; choices && i < choices->len; i++) {
        g_auto(GStrv) list = g_strsplit(choices->pdata[i], ",", -1);
        for (char **choice = list; *choice; choice++)
            if (!take_choice(self, g_strstrip(*choice), header, columns)) return false;
    }
    g_autoptr(GString) guesses = g_string_new("");
    for (size_t i = 0, guessed = 0; i < samples; i++) {
        const char *name = cd_names_at(header->samples, i);
        size_t column =
            columns[i] != CD_NONE ? columns[i] : default_column(table, titles, header, i);
        if (column == CD_NONE) {
            if (lacking++ == 0) example = i;
            continue;
        }
        if (!take_values(self, i, column)) return false;
        const char *title = table->columns[column].name;
        if (columns[i] != CD_NONE || strcmp(name, title) == 0) continue;
        if (++guessed <= MOST_SHOWN)
            g_string_append_printf(guesses, "%s'%s'%s%s", guessed > 1 ? ", " : "", title,
                                   *name ? " for " : "", name);
        if (guessed == MOST_SHOWN + 1) g_string_append(guesses, " and so on");
    }
    if (guesses->len) cd_say("%s: taking %s", self->name, guesses->str);
    if (lacking == samples)
        return cd_fail("%s has no one column of numbers for the sample '%s'; name it with --column "
                       "[SAMPLE=]COLUMN",
                       self->name, cd_names_at(header->samples, 0));
    if (lacking)
        cd_warn("%s has no column for %zu of the samples, such as '%s'; name them with --column "
                "SAMPLE=COLUMN",
                self->name, lacking, cd_names_at(header->samples, example));
    return true;
}

/* --- Where the genes lie --- */

typedef struct {
    size_t chromosome, start, end, strand, tss; /* columns; one of the last two may be CD_NONE */
} gene_columns;

static size_t find_numbers(const cd_header *table, const cd_names *titles, cd_title meaning) {
    size_t column = cd_titles_find(titles, meaning);
    return column != CD_NONE && table->columns[column].type != CD_TEXT ? column : CD_NONE;
}

static bool find_places(const cd_header *table, const cd_names *titles, gene_columns *found) {
    *found = (gene_columns){
        cd_titles_find(titles, CD_TITLE_CHROMOSOME), find_numbers(table, titles, CD_TITLE_START),
        find_numbers(table, titles, CD_TITLE_END), cd_titles_find(titles, CD_TITLE_STRAND),
        find_numbers(table, titles, CD_TITLE_TSS)};
    return found->chromosome != CD_NONE && found->start != CD_NONE && found->end != CD_NONE &&
           (found->strand != CD_NONE || found->tss != CD_NONE);
}

static bool is_coordinate(double value) {
    return value >= 0 && value <= (double)CD_MAX_COORDINATE && value == floor(value);
}

static bool place_by_coordinates(cd_expression *self, gene_columns columns, const cd_header *header,
                                 const bool *kept) {
    cd_source *table = self->table;
    g_auto(GStrv) names = cd_ids_of(table, columns.chromosome);
    g_auto(GStrv) strands = columns.tss == CD_NONE ? cd_ids_of(table, columns.strand) : NULL;
    const double *starts = cd_source_numbers(table, columns.start);
    const double *ends = cd_source_numbers(table, columns.end);
    g_autoptr(cd_chromosome_matcher) matcher =
        cd_chromosome_matcher_new(self->name, header->chromosomes, "the stream");
    for (size_t row = 0; row < table->count; row++) {
        if (!kept[row]) continue;
        char strand = cd_bed_parse_strand(strands ? strands[row] : "");
        if (!strand)
            return cd_fail("%s, line %zu: expected a strand, + or -, not '%.40s'", self->name,
                           line_of(self, row), strands[row]);
        double tss = !strands        ? cd_source_numbers(table, columns.tss)[row]
                     : strand == '+' ? starts[row]
                     : strand == '-' ? ends[row] - 1
                                     : NAN;
        if (!*names[row] || isnan(starts[row] + ends[row] + tss)) {
            self->counts[CD_EXPRESSION_UNPLACED]++;
            continue;
        }
        if (!is_coordinate(starts[row]) || !is_coordinate(ends[row]) || !is_coordinate(tss) ||
            starts[row] >= ends[row])
            return cd_fail("%s, line %zu: expected whole coordinates from 0 to 2^40, and the start "
                           "before the end",
                           self->name, line_of(self, row));
        cd_expressed_gene gene = {cd_chromosome_matcher_find(matcher, names[row]),
                                  {(int64_t)starts[row], (int64_t)ends[row]},
                                  (int64_t)tss,
                                  row};
        if (gene.chromosome == CD_NONE)
            self->counts[CD_EXPRESSION_ELSEWHERE]++;
        else if (gene.tss >=
                 (g_array_index(header->lengths, int64_t, gene.chromosome) ?: INT64_MAX))
            self->counts[CD_EXPRESSION_PAST_END]++;
        else
            g_array_append_val(self->genes, gene);
    }
    return cd_chromosome_matcher_finish(matcher) &&
           cd_intervals_check_assembly(self->name, "genes", self->counts[CD_EXPRESSION_PAST_END],
                                       self->genes->len);
}

/* The genes' names or second identifiers, and for each the gene that has it; CD_NONE if several do.
 */
static cd_names *list_ids(const cd_genes *genes, bool second, size_t *owners) {
    cd_names *ids = cd_names_new();
    for (size_t i = 0; i < genes->count; i++) {
        const char *id = second ? genes->list[i].other_id : genes->list[i].name;
        if (!id) continue;
        size_t known = cd_names_count(ids), index = cd_names_add(ids, id);
        owners[index] = index < known ? CD_NONE : i;
    }
    return ids;
}

static size_t count_matches(const cd_expression *self, const cd_genes *genes, bool second) {
    g_autofree size_t *owners = g_new(size_t, genes->count);
    g_autoptr(cd_names) ids = list_ids(genes, second, owners);
    g_autoptr(cd_id_match) match = cd_ids_try(self->table, NULL, ids);
    return match ? match->found : 0;
}

static bool place_by_id(cd_expression *self, const cd_genes *genes, const bool *kept) {
    g_autofree size_t *owners = g_new(size_t, genes->count);
    g_autoptr(cd_names) ids = list_ids(
        genes, count_matches(self, genes, true) > count_matches(self, genes, false), owners);
    g_autoptr(cd_id_match) match = cd_ids_try(self->table, NULL, ids);
    if (!match) {
        cd_error_clear();
        return cd_fail("%s has neither coordinates nor a column of ids; title that column 'id'",
                       self->name);
    }
    if (!match->found) {
        g_auto(GStrv) own = cd_ids_of(self->table, match->column);
        return cd_fail("no id of %s, such as '%.80s', is one of %s, such as '%.80s'", self->name,
                       own[0], genes->source, cd_names_at(ids, 0));
    }
    if (!cd_ids_accept(match, self->table, ids, genes->source)) return false;

    g_autofree size_t *uses = g_new0(size_t, cd_names_count(ids));
    for (size_t row = 0; row < self->table->count; row++)
        if (kept[row] && match->index[row] != CD_NONE) uses[match->index[row]]++;
    for (size_t row = 0; row < self->table->count; row++) {
        size_t id = match->index[row];
        if (!kept[row]) continue;
        if (id == CD_NONE || uses[id] > 1 || owners[id] == CD_NONE) {
            self->counts[id == CD_NONE ? CD_EXPRESSION_UNMATCHED : CD_EXPRESSION_REPEATED]++;
            continue;
        }
        const cd_gene *own = &genes->list[owners[id]];
        cd_expressed_gene gene = {own->chromosome, own->body, cd_gene_tss(own), row};
        g_array_append_val(self->genes, gene);
    }
    return true;
}

/* The texts of the column that calls some gene protein-coding; or NULL. */
static const char *const *find_types(cd_source *table) {
    for (size_t i = 0; i < table->header->column_count; i++) {
        if (table->header->columns[i].type != CD_TEXT) continue;
        const char *const *texts = cd_source_texts(table, i);
        for (size_t row = 0; row < table->count; row++)
            if (strcmp(texts[row], CD_CODING_TYPE) == 0) return texts;
    }
    return NULL;
}

/* A flag for each row that has a value and, if the table tells, codes for a protein; g_free it. */
static bool *choose_rows(cd_expression *self, size_t samples) {
    const char *const *types = find_types(self->table);
    bool *kept = g_new0(bool, self->table->count);
    for (size_t row = 0; row < self->table->count; row++) {
        if (types && strcmp(types[row], CD_CODING_TYPE) != 0) {
            self->counts[CD_EXPRESSION_OTHER_TYPE]++;
            continue;
        }
        for (size_t i = 0; i < samples && !kept[row]; i++)
            kept[row] = self->values[i] && !isnan(self->values[i][row]);
        self->counts[CD_EXPRESSION_VALUELESS] += !kept[row];
    }
    return kept;
}

cd_expression *cd_expression_read(const char *path, const cd_table_hints *hints,
                                  const GPtrArray *columns, const cd_genes *genes,
                                  const cd_header *header) {
    g_autoptr(cd_typed) typed = cd_typed_open(cd_delimited_open(path), hints);
    if (!typed) return NULL;
    size_t samples = cd_names_count(header->samples);
    g_autoptr(cd_expression) self = g_new(cd_expression, 1);
    *self =
        (cd_expression){g_strdup(typed->name), g_array_new(false, false, sizeof(cd_expressed_gene)),
                        g_new0(const double *, samples), .table = cd_typed_table(typed)};
    if (!self->table) return NULL;
    if (self->table->count == 0) return cd_fail_null("%s holds no genes", self->name);
    if (cd_titles_find(typed->titles, CD_TITLE_SAMPLE) != CD_NONE)
        return cd_fail_null("%s has a column of samples; expected one row for each gene, and a "
                            "column for each sample",
                            self->name);
    self->counts[CD_EXPRESSION_UNASSIGNED] = typed->unassigned;
    if (!choose_columns(self, typed->titles, columns, header)) return NULL;

    g_autofree bool *kept = choose_rows(self, samples);
    gene_columns places;
    bool placed = find_places(self->table->header, typed->titles, &places)
                      ? place_by_coordinates(self, places, header, kept)
                  : genes ? place_by_id(self, genes, kept)
                          : cd_fail("%s lacks one of chrom, start, end and strand; say where its "
                                    "genes lie with --genes",
                                    self->name);
    self->counts[CD_EXPRESSION_KEPT] = self->genes->len;
    return placed ? g_steal_pointer(&self) : NULL;
}

void cd_expression_report(const cd_expression *expression, cd_header *header) {
    static const char *const reasons[CD_EXPRESSION_OUTCOMES] = {
        "genes kept",
        "outside the bins",
        "on other chromosomes",
        "past a chromosome's end",
        "without coordinates or a strand",
        "not among the genes kept",
        "with a repeated id",
        "of other types",
        "without a value",
        CD_UNASSIGNED_REASON,
    };
    cd_header_report(header, expression->name, reasons, expression->counts, CD_EXPRESSION_OUTCOMES);
}
