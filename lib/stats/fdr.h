/* Corrections for multiple testing. A NaN is no test: it is not counted, and its q is NaN.
 * `q` may be `p` itself. */
#ifndef CD_STATS_FDR_H
#define CD_STATS_FDR_H

#include <stddef.h>
#include <stdint.h>

void cd_fdr_benjamini_hochberg(const double *p, size_t count, double *q);
void cd_fdr_bonferroni(const double *p, size_t count, double *q);

/* False discovery rates of observed scores against the pooled scores of shuffled data. Null scores
 * are only counted between the observed ones, so memory does not grow with the shuffles. */
typedef struct {
    size_t count;
    double sorted[]; /* and then infinity */
} cd_observed_scores;

cd_observed_scores *cd_fdr_sort_scores(const double *scores, size_t count); /* g_free it */

/* For each null score that reaches exactly r of the observed ones, adds 1 to reached[r]. */
void cd_fdr_count_nulls(const cd_observed_scores *observed, const double *nulls, size_t count,
                        uint64_t *reached);

/* Sets q for each of the scores that were sorted, from the counts of all shuffles. */
void cd_fdr_pooled(const cd_observed_scores *observed, const uint64_t *reached, size_t shuffles,
                   const double *scores, size_t count, double *q);

#endif
