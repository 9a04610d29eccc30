/* What the streams of genes that tss-window and annotate write have in common. */
#ifndef CD_JOBS_GENE_RECORDS_H
#define CD_JOBS_GENE_RECORDS_H

#include "formats/genome/genes.h"
#include "stream/block.h"

/* Such a stream starts with these columns. */
enum { CD_GENE_START, CD_GENE_END, CD_GENE_NAME, CD_GENE_STRAND, CD_GENE_TSS, CD_GENE_COLUMNS };

/* A header with those columns, and with the samples, genome and model of `input`. */
cd_header *cd_gene_records_header(const cd_header *input);

/* Adds a column for the genes' second identifiers. CD_NONE if they have none, or its name is taken.
 */
size_t cd_gene_records_add_other_id(cd_header *header, const cd_genes *genes);

/* Puts the first columns, and `other_id` unless it is CD_NONE. The block's genes are those of
 * `genes` that `rows` lists; with NULL, the first ones. */
void cd_gene_records_put(cd_block *block, const cd_gene *genes, const size_t *rows,
                         size_t other_id);

/* Counts the genes by their `outcomes`, one for each, and reports that. With NULL all are kept.
 * Fails when none is. */
bool cd_gene_records_report(cd_genes *genes, const cd_gene_outcome *outcomes,
                            const cd_gene_choice *choice, cd_header *header);

#endif
