/* False discovery rates of observed scores against the pooled scores of shuffled data. */
#ifndef CD_STATS_POOLED_FDR_H
#define CD_STATS_POOLED_FDR_H

#include <glib.h>
#include <stdint.h>

typedef struct cd_pooled_fdr cd_pooled_fdr;

cd_pooled_fdr *cd_pooled_fdr_new(const double *observed, size_t count); /* NaN is passed over */
void cd_pooled_fdr_free(cd_pooled_fdr *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_pooled_fdr, cd_pooled_fdr_free)

/* Each thread counts null scores in a tally of its own. Merging frees it, and any thread may. */
uint64_t *cd_pooled_fdr_tally(const cd_pooled_fdr *pool);
void cd_pooled_fdr_count(const cd_pooled_fdr *pool, const double *scores, size_t count,
                         uint64_t *tally);
void cd_pooled_fdr_merge(cd_pooled_fdr *pool, uint64_t *tally);

/* Sets q for each observed score, once all shuffles are merged. */
void cd_pooled_fdr_finish(const cd_pooled_fdr *pool, size_t shuffles, const double *observed,
                          size_t count, double *q);

#endif
