#include "formats/genome/genes.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "formats/genome/chromosomes.h"
#include "formats/genome/intervals.h"
#include "formats/genome/transcripts.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void cd_genes_free(cd_genes *genes) {
    if (!genes) return;
    g_free(genes->source);
    g_free(genes->first);
    g_array_unref(genes->records);
    cd_names_free(genes->chromosomes);
    g_hash_table_unref(genes->aliases);
    g_string_chunk_free(genes->texts);
    g_free(genes);
}

static int64_t length_of(const cd_gene *gene) { return gene->body.end - gene->body.start; }

static void list_usable(cd_genes *genes) {
    genes->list = (cd_gene *)genes->records->data;
    for (size_t i = 0; i < genes->records->len; i++) {
        const cd_gene *own = &genes->list[i];
        genes->has_coding |= !cd_base_range_is_empty(own->coding);
        if (!own->name)
            genes->counts[CD_GENES_NAMELESS]++;
        else if (own->strand == '?')
            genes->counts[CD_GENES_UNKNOWN_STRAND]++;
        else
            genes->list[genes->count++] = *own;
    }
}

static int compare_places(const void *first, const void *second) {
    const cd_gene *a = first, *b = second;
    if (a->chromosome != b->chromosome) return ORDER(a->chromosome, b->chromosome);
    if (a->strand != b->strand) return ORDER(a->strand, b->strand);
    return a->body.start != b->body.start ? ORDER(a->body.start, b->body.start)
                                          : ORDER(a->line, b->line);
}

static int compare_named_places(const void *first, const void *second) {
    int order = strcmp(((const cd_gene *)first)->name, ((const cd_gene *)second)->name);
    return order ? order : compare_places(first, second);
}

/* A locus takes the name of its longest transcript, and codes if any of them does. */
static void merge_loci(cd_genes *genes, bool any_names) {
    qsort(genes->list, genes->count, sizeof(cd_gene),
          any_names ? compare_places : compare_named_places);
    cd_gene *locus = genes->list;
    int64_t longest = length_of(locus);
    for (size_t i = 1; i < genes->count; i++) {
        const cd_gene *next = &genes->list[i];
        if (next->chromosome != locus->chromosome || next->strand != locus->strand ||
            next->body.start >= locus->body.end ||
            !(any_names || strcmp(next->name, locus->name) == 0)) {
            *++locus = *next;
            longest = length_of(locus);
            continue;
        }
        if (length_of(next) > longest) {
            locus->name = next->name;
            locus->other_id = next->other_id;
        }
        if (!locus->type || g_strcmp0(next->type, CD_CODING_TYPE) == 0) locus->type = next->type;
        longest = MAX(longest, length_of(next));
        locus->body = cd_base_range_cover(locus->body, next->body);
        locus->coding = cd_base_range_cover(locus->coding, next->coding);
        locus->line = MIN(locus->line, next->line);
    }
    genes->count = (size_t)(locus - genes->list) + 1;
}

/* Whether the loci's names are those of transcripts. A file that says which gene each transcript
 * belongs to is believed. Otherwise, among genes a few in a hundred have about the extent of
 * another on their strand, or its TSS, and among transcripts a sixth to a half do. */
static bool names_transcripts(cd_genes *genes) {
    enum { ONE_IN = 10 };
    qsort(genes->list, genes->count, sizeof(cd_gene), compare_places);
    bool has_two_levels = g_strcmp0(genes->other_title, "other_id") != 0;
    size_t alike = 0;
    for (const cd_gene *gene = genes->list; gene < genes->list + genes->count; gene++) {
        if (has_two_levels && gene->other_id && strcmp(gene->other_id, gene->name) != 0)
            return false;
        alike += gene > genes->list && gene[-1].chromosome == gene->chromosome &&
                 gene[-1].strand == gene->strand &&
                 (cd_gene_tss(gene - 1) == cd_gene_tss(gene) ||
                  cd_base_ranges_alike(gene[-1].body, gene->body));
    }
    return alike * ONE_IN > genes->count;
}

/* BED12 and genePred have no types, but they do tell which genes code. */
static const char *type_of(const cd_genes *genes, const cd_gene *gene) {
    if (gene->type) return gene->type;
    if (!cd_base_range_is_empty(gene->coding)) return CD_CODING_TYPE;
    return genes->has_coding ? "non_coding" : "unknown";
}

static bool has_coding_type(const cd_genes *genes) {
    for (size_t i = 0; i < genes->count; i++)
        if (strcmp(type_of(genes, &genes->list[i]), CD_CODING_TYPE) == 0) return true;
    return false;
}

static bool fail_on_type(const cd_genes *genes, const char *type, const cd_names *present) {
    enum { SHOWN = 8 };
    g_autoptr(GString) list = g_string_new("");
    for (size_t i = 0; i < MIN(cd_names_count(present), SHOWN); i++)
        g_string_append_printf(list, "%s%.40s", i ? ", " : "", cd_names_at(present, i));
    return cd_fail("%s has no gene of type '%s'; its types are %s%s", genes->source, type,
                   list->str, cd_names_count(present) > SHOWN ? " and more" : "");
}

static bool keep_types(cd_genes *genes, const char *list) {
    g_auto(GStrv) types = g_strsplit(list, ",", -1);
    for (char **type = types; *type; type++) g_strstrip(*type);
    g_autoptr(cd_names) present = cd_names_new();
    size_t kept = 0;
    for (size_t i = 0; i < genes->count; i++) {
        const char *type = type_of(genes, &genes->list[i]);
        cd_names_add(present, type);
        if (g_strv_contains((const char *const *)types, type)) genes->list[kept++] = genes->list[i];
    }
    genes->counts[CD_GENES_OTHER_TYPE] = genes->count - kept;
    genes->count = kept;
    for (char **type = types; *type; type++)
        if (cd_names_find(present, *type) == CD_NONE) return fail_on_type(genes, *type, present);
    return true;
}

/* RefSeq's GTF files name chromosomes by accession alone. Human and mouse are numbered in order. */
static char *name_of_accession(const char *accession) {
    static const struct {
        unsigned long first, autosomes, mitochondrion;
    } species[] = {{1, 22, 12920}, {67, 19, 5089}};
    if (!g_str_has_prefix(accession, "NC_")) return NULL;
    unsigned long number = strtoul(accession + 3, NULL, 10);
    for (size_t i = 0; i < G_N_ELEMENTS(species); i++) {
        unsigned long rank = number + 1 - species[i].first, autosomes = species[i].autosomes;
        if (rank >= 1 && rank <= autosomes) return g_strdup_printf("%lu", rank);
        if (rank == autosomes + 1) return g_strdup("X");
        if (rank == autosomes + 2) return g_strdup("Y");
        if (number == species[i].mitochondrion) return g_strdup("MT");
    }
    return NULL;
}

static size_t *match_chromosomes(const cd_genes *genes, const cd_header *header) {
    g_autoptr(cd_names) names = cd_names_new();
    for (size_t i = 0; i < cd_names_count(genes->chromosomes); i++) {
        const char *name = cd_names_at(genes->chromosomes, i);
        g_autofree char *alias = g_strdup(g_hash_table_lookup(genes->aliases, name));
        if (!alias) alias = name_of_accession(name);
        bool renamed = alias && cd_names_find(header->chromosomes, name) == CD_NONE &&
                       cd_names_find(genes->chromosomes, alias) == CD_NONE &&
                       cd_names_find(names, alias) == CD_NONE;
        cd_names_add(names, renamed ? alias : name);
    }
    return cd_chromosomes_match(names, genes->source, header->chromosomes, "the stream");
}

static bool is_preferred(const cd_gene *a, const cd_gene *b, const cd_header *header) {
    const int64_t *lengths = (const int64_t *)header->lengths->data;
    if (lengths[a->chromosome] != lengths[b->chromosome])
        return lengths[a->chromosome] > lengths[b->chromosome];
    if (a->chromosome != b->chromosome)
        return cd_chromosomes_compare(cd_names_at(header->chromosomes, a->chromosome),
                                      cd_names_at(header->chromosomes, b->chromosome)) < 0;
    if (length_of(a) != length_of(b)) return length_of(a) > length_of(b);
    return compare_places(a, b) < 0;
}

static bool move_to_header(cd_genes *genes, const cd_header *header) {
    g_autofree size_t *matches = match_chromosomes(genes, header);
    if (!matches) return false;
    size_t kept = 0;
    for (size_t i = 0; i < genes->count; i++) {
        cd_gene gene = genes->list[i];
        gene.chromosome = matches[gene.chromosome];
        if (gene.chromosome == CD_NONE) {
            genes->counts[CD_GENES_ELSEWHERE]++;
            continue;
        }
        int64_t length = g_array_index(header->lengths, int64_t, gene.chromosome);
        if (length > 0 && cd_gene_tss(&gene) >= length)
            genes->counts[CD_GENES_PAST_END]++;
        else
            genes->list[kept++] = gene;
    }
    genes->count = kept;
    return cd_intervals_check_assembly(genes->source, "genes", genes->counts[CD_GENES_PAST_END],
                                       kept);
}

static void keep_one_locus(cd_genes *genes, const cd_header *header) {
    qsort(genes->list, genes->count, sizeof(cd_gene), compare_named_places);
    size_t kept = 0;
    for (size_t i = 0; i < genes->count; i++) {
        const cd_gene *locus = &genes->list[i];
        if (kept == 0 || strcmp(locus->name, genes->list[kept - 1].name) != 0)
            genes->list[kept++] = *locus;
        else if (is_preferred(locus, &genes->list[kept - 1], header))
            genes->list[kept - 1] = *locus;
    }
    genes->counts[CD_GENES_FURTHER_LOCUS] = genes->count - kept;
    genes->count = kept;
}

static int compare_positions(const void *first, const void *second) {
    const cd_gene *a = first, *b = second;
    if (a->chromosome != b->chromosome) return ORDER(a->chromosome, b->chromosome);
    if (cd_gene_tss(a) != cd_gene_tss(b)) return ORDER(cd_gene_tss(a), cd_gene_tss(b));
    return a->line != b->line ? ORDER(a->line, b->line) : strcmp(a->name, b->name);
}

static void index_chromosomes(cd_genes *genes, size_t chromosome_count) {
    qsort(genes->list, genes->count, sizeof(cd_gene), compare_positions);
    genes->first = g_new0(size_t, chromosome_count + 1);
    for (size_t i = 0; i < genes->count; i++) genes->first[genes->list[i].chromosome + 1]++;
    for (size_t i = 0; i < chromosome_count; i++) genes->first[i + 1] += genes->first[i];
}

const char *cd_genes_other_title(const cd_genes *genes) {
    enum { MOST_SHARING = 100 };
    g_autoptr(cd_names) others = cd_names_new();
    size_t count = 0;
    for (const cd_gene *gene = genes->list; gene < genes->list + genes->count; gene++) {
        if (!gene->other_id || strcmp(gene->other_id, gene->name) == 0) continue;
        cd_names_add(others, gene->other_id);
        count++;
    }
    return count < cd_names_count(others) * MOST_SHARING ? genes->other_title : NULL;
}

size_t cd_genes_column(const cd_header *header, const char *region) {
    for (size_t i = 0; i < header->column_count; i++)
        if (g_strcmp0(header->columns[i].attributes.region, region) == 0 &&
            (header->columns[i].type != CD_TEXT || !g_str_equal(region, CD_REGIONS_ON_GENE)))
            return i;
    return CD_NONE;
}

cd_genes *cd_genes_read(const char *path, const cd_gene_choice *choice) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    if (!lines) return NULL;
    g_autoptr(cd_genes) genes = g_new(cd_genes, 1);
    *genes = (cd_genes){
        .source = g_strdup(cd_lines_name(lines)),
        .records = g_array_new(false, false, sizeof(cd_gene)),
        .chromosomes = cd_names_new(),
        .aliases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .texts = g_string_chunk_new(1 << 16),
    };
    cd_bed_fields fields;
    cd_read status = cd_bed_next(lines, CD_BED_FIELDS, &fields);
    if (status == CD_READ_FAILED) return NULL;
    if (status == CD_READ_OK && !cd_transcripts_read(genes, lines, &fields, choice->id))
        return NULL;
    if (genes->records->len == 0) return cd_fail_null("%s holds no genes", genes->source);

    list_usable(genes);
    if (genes->count == 0)
        return cd_fail_null("%s has no gene with a strand and the identifier '%s'", genes->source,
                            choice->id ? choice->id : "gene_name");
    merge_loci(genes, false);
    size_t named = genes->count;
    if (choice->merge || (choice->merge_isoforms && names_transcripts(genes)))
        merge_loci(genes, true);
    genes->counts[CD_GENES_MERGED] = named - genes->count;
    const char *types = choice->coding && has_coding_type(genes) ? CD_CODING_TYPE : choice->types;
    if (types && !keep_types(genes, types)) return NULL;
    return g_steal_pointer(&genes);
}

bool cd_genes_match(cd_genes *genes, const cd_header *header) {
    if (!move_to_header(genes, header)) return false;
    if (genes->count == 0)
        return cd_fail("no gene of %s lies on the stream's chromosomes", genes->source);
    keep_one_locus(genes, header);
    index_chromosomes(genes, cd_names_count(header->chromosomes));
    genes->counts[CD_GENES_KEPT] = genes->count;
    return true;
}

void cd_genes_report(const cd_genes *genes, cd_header *header) {
    static const char *const reasons[CD_GENES_OUTCOMES] = {
        "genes kept",
        "masked",
        "outside the bins",
        "records without the identifier",
        "records of unknown strand",
        "of other types",
        "on other chromosomes",
        "past a chromosome's end",
        "further loci of a name",
        "transcripts merged into the genes that they overlap",
    };
    cd_header_report(header, genes->source, reasons, genes->counts, CD_GENES_OUTCOMES);
}
