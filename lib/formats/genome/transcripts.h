/* The readers of annotation files, which fill `genes->records` for genes.c. */
#ifndef CD_FORMATS_TRANSCRIPTS_H
#define CD_FORMATS_TRANSCRIPTS_H

#include "formats/genome/bed.h"
#include "formats/genome/genes.h"

/* These read on from the first line with data, which `fields` holds. The first tells the format
 * from that line, and calls the second for GTF and GFF3. */
bool cd_transcripts_read(cd_genes *genes, cd_lines *lines, cd_bed_fields *fields, const char *id);
bool cd_transcripts_read_gff(cd_genes *genes, cd_lines *lines, cd_bed_fields *fields,
                             const char *id);

/* Sets a transcript's chromosome and strand from these columns. */
bool cd_transcripts_place(cd_genes *genes, const cd_lines *lines, const cd_bed_fields *fields,
                          size_t chromosome_column, size_t strand_column, cd_gene *transcript);

#endif
