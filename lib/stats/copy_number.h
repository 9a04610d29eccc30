/* Copy number among genes: a change that all marks share, over many genes in a row. */
#ifndef CD_STATS_COPY_NUMBER_H
#define CD_STATS_COPY_NUMBER_H

#include <stdbool.h>
#include <stddef.h>

/* One sample's genes, in order. */
typedef struct {
    size_t genes, marks;
    double *logs;       /* [mark][gene], each mark centred on 0; NaN where it is missing */
    const bool *starts; /* [gene]: it is the first of its chromosome */
    double one_copy;    /* the logarithm of a half in their units; -INFINITY if those are unknown */
    double scatter;     /* from cd_copy_number_scatter(); the changes need it */
} cd_gene_levels;

/* The standard deviation among the marks of one gene. */
double cd_copy_number_scatter(const cd_gene_levels *levels);

/* Whether the marks' mean is alike over more genes than domains span. */
bool cd_copy_number_varies(const cd_gene_levels *levels);

/* The change that all marks share in the genes from `first` up to `end`, if it is at least half
 * of their mean change. Otherwise the genes do not look like a gain or a loss, and it is 0. */
double cd_copy_number_of(const cd_gene_levels *levels, size_t first, size_t end);

/* Sets `changes`, one for each gene, to the shared change of the genes around it. */
void cd_copy_number_track(const cd_gene_levels *levels, double *changes);

#endif
