/* The tests of every term in every group, for one sample. */
#ifndef CD_JOBS_TERM_TESTS_H
#define CD_JOBS_TERM_TESTS_H

#include "formats/terms/terms.h"
#include "jobs/enrichment/enrich.h"
#include "stats/contingency.h"

/* The genes that count, numbered from 0 in order of position. */
typedef struct {
    size_t count;
    uint16_t *groups;      /* of each gene */
    GArray *sequence_ends; /* size_t, rising */
    const cd_terms *terms;
    cd_sets *of_term;
} cd_gene_universe;

typedef struct {
    size_t term;
    const char *id; /* breaks ties, so that the order of a file's lines changes nothing */
    uint16_t group;
    cd_contingency table; /* a is the term's size, and b the group's */
    double p, q, p_genewise, q_genewise;
    size_t cluster; /* of similar significant terms in the group, from 1; otherwise 0 */
    bool leads;     /* it is its cluster's best */
} cd_term_test;

/* An array of cd_term_test: the groups as in `order`, and in each the clusters' leaders, then the
 * other terms, the best first. Empty groups, and terms of the wrong size, are left out. */
GArray *cd_term_tests_run(const cd_gene_universe *genes, const uint16_t *order, size_t group_count,
                          const cd_enrich_settings *settings);

#endif
