/* The transcripts and gene records of an annotation file, before they are made into genes.
 * Coordinates are zero-based and half-open, whatever the file's. */
#ifndef CD_FORMATS_TRANSCRIPTS_H
#define CD_FORMATS_TRANSCRIPTS_H

#include "formats/genome/bed.h"

typedef struct {
    int64_t start, end; /* empty when they are equal */
} cd_base_range;

static inline bool cd_base_range_is_empty(cd_base_range range) { return range.start == range.end; }

static inline cd_base_range cd_base_range_cover(cd_base_range first, cd_base_range second) {
    if (cd_base_range_is_empty(first)) return second;
    if (cd_base_range_is_empty(second)) return first;
    return (cd_base_range){MIN(first.start, second.start), MAX(first.end, second.end)};
}

typedef struct {
    const char *name;     /* NULL when the file gives it none of the kind asked for */
    const char *other_id; /* a second identifier; or NULL */
    const char *type;     /* such as protein_coding; or NULL */
    size_t chromosome;
    cd_base_range body;
    cd_base_range coding; /* from the start codon through the stop codon, introns included */
    char strand;          /* '+' or '-'; '?' where a GFF3 file says that it is unknown */
    size_t line;          /* where it first appears */
} cd_transcript;

typedef struct {
    char *source;
    cd_names *chromosomes;
    GHashTable *aliases;     /* the plain names that a GFF3 file gives to RefSeq accessions */
    GArray *list;            /* cd_transcript */
    const char *other_title; /* what the second identifiers are */
    GStringChunk *texts;
} cd_transcripts;

/* Reads GTF, GFF3, BED, genePred, refGene or refFlat, told apart by the first line with data.
 * `id` is what names a transcript: NULL or "gene_name", "gene_id", "transcript_id", another
 * attribute of GTF or GFF3, or in the other formats a column's number. */
cd_transcripts *cd_transcripts_read(const char *path, const char *id);
void cd_transcripts_free(cd_transcripts *transcripts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_transcripts, cd_transcripts_free)

/* For the readers of each format: sets the chromosome and the strand from these columns. */
bool cd_transcripts_place(cd_transcripts *transcripts, const cd_lines *lines,
                          const cd_bed_fields *fields, size_t chromosome_column,
                          size_t strand_column, cd_transcript *transcript);

/* Reads on from a first line, which `fields` holds. */
bool cd_transcripts_read_gff(cd_transcripts *transcripts, cd_lines *lines, cd_bed_fields *fields,
                             const char *id);

#endif
