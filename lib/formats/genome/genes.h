/* Genes from an annotation file: one for each name, on a stream's chromosomes. Coordinates are
 * zero-based and half-open, whatever the file's.
 *
 * Transcripts of one name that overlap on one strand make a locus, which spans them all, so its TSS
 * is their most 5'. Of a name's loci the gene is that on the longest chromosome (which prefers
 * chr6 to its haplotypes, and X to Y), then the longest, then the first. */
#ifndef CD_FORMATS_GENES_H
#define CD_FORMATS_GENES_H

#include "stream/header.h"

#define CD_CODING_TYPE "protein_coding"

typedef struct {
    int64_t start, end; /* empty when they are equal */
} cd_base_range;

static inline bool cd_base_range_is_empty(cd_base_range range) { return range.start == range.end; }

static inline cd_base_range cd_base_range_cover(cd_base_range first, cd_base_range second) {
    if (cd_base_range_is_empty(first)) return second;
    if (cd_base_range_is_empty(second)) return first;
    return (cd_base_range){MIN(first.start, second.start), MAX(first.end, second.end)};
}

/* Whether each covers at least half of the other, as isoforms mostly do and distinct genes seldom.
 */
static inline bool cd_base_ranges_alike(cd_base_range first, cd_base_range second) {
    int64_t shared = MIN(first.end, second.end) - MAX(first.start, second.start);
    return shared > 0 && 2 * shared >= MAX(first.end - first.start, second.end - second.start);
}

/* A transcript or a gene record while the file is read, and then a locus. One that is kept has a
 * name and a strand and, once it is matched, the header's chromosome. */
typedef struct {
    const char *name;     /* NULL when the file gives it none of the kind asked for */
    const char *other_id; /* a second identifier; or NULL */
    const char *type;     /* such as protein_coding; or NULL */
    size_t chromosome;
    cd_base_range body;
    cd_base_range coding; /* from the start codon through the stop codon, introns included */
    char strand;          /* '+' or '-'; '?' where a GFF3 file says that it is unknown */
    size_t line;          /* where it first appears */
} cd_gene;

typedef struct {
    /* What names a transcript: NULL or "gene_name", "gene_id", "transcript_id", another attribute
     * of GTF or GFF3, or in the other formats a column's number. */
    const char *id;
    const char *types;   /* a comma list of types to keep; NULL keeps all */
    bool coding;         /* keeps only protein-coding genes, if the file tells of any */
    bool merge;          /* overlapping transcripts are one gene whatever their names */
    bool merge_isoforms; /* so too if the file's names turn out to be those of transcripts */
} cd_gene_choice;

// clang-format off
#define CD_GENE_OPTIONS(choice) \
    {"id", 0, "NAME", "what names a gene: gene_name (the default), gene_id, transcript_id, " \
     "another attribute, or a column's number", .text = &(choice).id}, \
    {"gene-type", 0, "TYPES", "keep only these types, such as protein_coding,lncRNA", \
     .text = &(choice).types}, \
    {"merge", 0, NULL, "make one gene of transcripts that overlap, whatever their names", \
     .flag = &(choice).merge}
// clang-format on

/* What became of the genes. Only the caller can count those that are masked or outside the bins.
 * Those without a name or a strand are transcripts or gene records. */
typedef enum {
    CD_GENES_KEPT,
    CD_GENES_MASKED,
    CD_GENES_OUTSIDE_BINS,
    CD_GENES_NAMELESS,
    CD_GENES_UNKNOWN_STRAND,
    CD_GENES_OTHER_TYPE,
    CD_GENES_ELSEWHERE,
    CD_GENES_PAST_END,
    CD_GENES_FURTHER_LOCUS,
    CD_GENES_MERGED,
    CD_GENES_OUTCOMES
} cd_gene_outcome;

typedef struct {
    char *source;
    cd_gene *list; /* by chromosome, then by TSS, then in the file's order */
    size_t count;
    size_t *first;   /* for each chromosome and one more, its first gene */
    bool has_coding; /* the file marks some coding region */
    uint64_t counts[CD_GENES_OUTCOMES];
    /* From the readers: */
    GArray *records; /* cd_gene; `list` is made in their place */
    cd_names *chromosomes;
    GHashTable *aliases;     /* the plain names that a GFF3 file gives to RefSeq accessions */
    const char *other_title; /* what the second identifiers are */
    GStringChunk *texts;
} cd_genes;

/* Reading makes the loci of GTF, GFF3, BED, genePred, refGene or refFlat. Matching moves them to
 * the header's chromosomes, keeps one for each name and puts them in order. Both fail when no gene
 * is left. */
cd_genes *cd_genes_read(const char *path, const cd_gene_choice *choice);
bool cd_genes_match(cd_genes *genes, const cd_header *header);
void cd_genes_report(const cd_genes *genes, cd_header *header); /* their counts */
void cd_genes_free(cd_genes *genes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_genes, cd_genes_free)

/* A title for the genes' second identifiers. NULL when they have none, or when so many share each
 * that they are kinds of gene. */
const char *cd_genes_other_title(const cd_genes *genes);

/* The `region` attributes by which other filters know the columns of annotate: those about a
 * region's nearest gene; those about all genes that it meets; and a gene's number of regions. */
#define CD_NEAREST_GENE "nearest"
#define CD_OVERLAP "overlap"
#define CD_REGIONS_ON_GENE "gene"

/* The first column with such an attribute; or CD_NONE. */
size_t cd_genes_column(const cd_header *header, const char *region);

static inline int64_t cd_gene_tss(const cd_gene *gene) {
    return gene->strand == '+' ? gene->body.start : gene->body.end - 1;
}

#endif
