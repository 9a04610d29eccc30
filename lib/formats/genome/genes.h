/* Genes from an annotation file: one for each name, on a stream's chromosomes.
 *
 * Transcripts of one name that overlap on one strand make a locus, which spans them all, so its TSS
 * is their most 5'. Of a name's loci the gene is that on the longest chromosome (which prefers
 * chr6 to its haplotypes, and X to Y), then the longest, then the first. */
#ifndef CD_FORMATS_GENES_H
#define CD_FORMATS_GENES_H

#include "formats/genome/transcripts.h"

typedef cd_transcript cd_gene; /* it has a name and a strand, and the header's chromosome */

typedef struct {
    const char *id;    /* see cd_transcripts_read() */
    const char *types; /* a comma list of types to keep; NULL keeps all */
    bool merge;        /* overlapping transcripts are one gene whatever their names */
} cd_gene_choice;

/* What was left out: genes, but for the first two, which are transcripts or gene records. */
enum {
    CD_GENES_NAMELESS,
    CD_GENES_UNKNOWN_STRAND,
    CD_GENES_OTHER_TYPE,
    CD_GENES_ELSEWHERE,
    CD_GENES_PAST_END,
    CD_GENES_FURTHER_LOCUS,
    CD_GENES_REASONS
};
extern const char *const cd_genes_reasons[CD_GENES_REASONS];

typedef struct {
    cd_gene *list; /* by chromosome, then by TSS, then in the file's order */
    size_t count;
    size_t *first;   /* for each chromosome and one more, its first gene */
    bool has_coding; /* the file marks some coding region */
    uint64_t dropped[CD_GENES_REASONS];
    cd_transcripts *file;
} cd_genes;

/* Reading makes the loci. Matching moves them to the header's chromosomes, keeps one for each name
 * and puts them in order. Both fail when no gene is left. */
cd_genes *cd_genes_read(const char *path, const cd_gene_choice *choice);
bool cd_genes_match(cd_genes *genes, const cd_header *header);
void cd_genes_free(cd_genes *genes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_genes, cd_genes_free)

/* A title for the genes' second identifiers. NULL when they have none, or when so many share each
 * that they are kinds of gene. */
const char *cd_genes_other_title(const cd_genes *genes);

static inline int64_t cd_gene_tss(const cd_gene *gene) {
    return gene->strand == '+' ? gene->body.start : gene->body.end - 1;
}

#endif
