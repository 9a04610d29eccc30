/* The FDR at a score is (null scores at least as high + 1) / (shuffles + 1), the false calls to
 * expect, over the observed scores at least as high. q is its minimum over that score and all lower
 * ones. Null scores are only counted between the observed ones, so memory does not grow with the
 * shuffles. */
#include "stats/pooled_fdr.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"

#define TOGETHER 8 /* searches, so that their loads overlap */

struct cd_pooled_fdr {
    double *sorted;
    size_t count;
    uint64_t *tally; /* [r]: null scores that reach exactly r of the observed ones */
};

cd_pooled_fdr *cd_pooled_fdr_new(const double *observed, size_t count) {
    cd_pooled_fdr *pool = g_new0(cd_pooled_fdr, 1);
    pool->sorted = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++)
        if (!isnan(observed[i])) pool->sorted[pool->count++] = observed[i];
    qsort(pool->sorted, pool->count, sizeof(double), cd_order_numbers);
    pool->sorted[pool->count] = INFINITY;
    pool->tally = cd_pooled_fdr_tally(pool);
    return pool;
}

void cd_pooled_fdr_free(cd_pooled_fdr *pool) {
    if (!pool) return;
    g_free(pool->sorted);
    g_free(pool->tally);
    g_free(pool);
}

uint64_t *cd_pooled_fdr_tally(const cd_pooled_fdr *pool) {
    return g_new0(uint64_t, pool->count + 1);
}

/* How many observed scores are at most each of `scores`: binary searches with no branches. */
static inline void find_ranks(const cd_pooled_fdr *pool, const double *scores, size_t count,
                              size_t *ranks) {
    const double *sorted = pool->sorted;
    for (size_t i = 0; i < count; i++) ranks[i] = 0;
    for (size_t left = pool->count + 1; left > 1; left -= left / 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            ranks[i] += left / 2 * (size_t)(sorted[ranks[i] + left / 2 - 1] <= scores[i]);
    }
}

void cd_pooled_fdr_count(const cd_pooled_fdr *pool, const double *scores, size_t count,
                         uint64_t *tally) {
    size_t i = 0, ranks[TOGETHER];
    for (; i + TOGETHER <= count; i += TOGETHER) {
        find_ranks(pool, scores + i, TOGETHER, ranks);
        for (size_t j = 0; j < TOGETHER; j++) tally[ranks[j]]++;
    }
    for (; i < count; i++) {
        find_ranks(pool, scores + i, 1, ranks);
        tally[ranks[0]]++;
    }
}

void cd_pooled_fdr_merge(cd_pooled_fdr *pool, uint64_t *tally) {
#pragma omp critical(cd_pooled_fdr)
    for (size_t r = 0; r <= pool->count; r++) pool->tally[r] += tally[r];
    g_free(tally);
}

void cd_pooled_fdr_finish(const cd_pooled_fdr *pool, size_t shuffles, const double *observed,
                          size_t count, double *q) {
    g_autofree double *rates = g_new(double, pool->count + 1);
    double nulls = 1;
    for (size_t r = pool->count; r-- > 0;) {
        nulls += (double)pool->tally[r + 1];
        rates[r] = nulls / (double)(shuffles + 1) / (double)(pool->count - r);
    }
    /* Among equal scores the first has the right denominator, and the least rate. */
    for (size_t r = 0; r < pool->count; r++) rates[r] = fmin(rates[r], r ? rates[r - 1] : 1);
    for (size_t i = 0, rank; i < count; i++) {
        find_ranks(pool, observed + i, 1, &rank);
        q[i] = rank ? rates[rank - 1] : NAN;
    }
}
