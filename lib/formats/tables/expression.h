/* A table of gene expression, laid on a stream: where each gene lies, and its value in each sample.
 */
#ifndef CD_FORMATS_EXPRESSION_H
#define CD_FORMATS_EXPRESSION_H

#include "formats/genome/genes.h"
#include "formats/tables/typed.h"

typedef enum {
    CD_EXPRESSION_KEPT,
    CD_EXPRESSION_OUTSIDE_BINS, /* for the caller to count */
    CD_EXPRESSION_ELSEWHERE,
    CD_EXPRESSION_PAST_END,
    CD_EXPRESSION_UNPLACED,
    CD_EXPRESSION_UNMATCHED,
    CD_EXPRESSION_REPEATED,
    CD_EXPRESSION_OTHER_TYPE,
    CD_EXPRESSION_VALUELESS,
    CD_EXPRESSION_UNASSIGNED,
    CD_EXPRESSION_OUTCOMES
} cd_expression_outcome;

typedef struct {
    size_t chromosome; /* of the header */
    cd_base_range body;
    int64_t tss;
    size_t row;
} cd_expressed_gene;

typedef struct {
    char *name;            /* of the file */
    GArray *genes;         /* cd_expressed_gene */
    const double **values; /* for each sample, by row; NULL for a sample with no column */
    uint64_t counts[CD_EXPRESSION_OUTCOMES];
    cd_source *table; /* private */
} cd_expression;

/* A table with coordinates and strands places its own genes. Those of any other are found by id
 * among `genes`, which have been matched with the header, and may be NULL. `columns` are the user's
 * choices, each as [SAMPLE=]COLUMN; or NULL. */
cd_expression *cd_expression_read(const char *path, const cd_table_hints *hints,
                                  const GPtrArray *columns, const cd_genes *genes,
                                  const cd_header *header);
void cd_expression_report(const cd_expression *expression, cd_header *header); /* its counts */
void cd_expression_free(cd_expression *expression);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_expression, cd_expression_free)

#endif
