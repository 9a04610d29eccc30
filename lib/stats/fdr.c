/* Of m tests, with p-values in rising order:
 *
 *     Bonferroni           q(i) = min(1, m p(i))
 *     Benjamini-Hochberg   q(i) = min(1, min over j >= i of m p(j) / j) */
#include "stats/fdr.h"

#include <glib.h>
#include <math.h>

#include "base/order.h"

#define TOGETHER 8 /* searches, so that their loads overlap */

typedef struct {
    double p; /* first, so that tests sort as numbers do */
    size_t index;
} test;

void cd_fdr_benjamini_hochberg(const double *p, size_t count, double *q) {
    g_autofree test *tests = g_new(test, count + 1);
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(p[i]))
            q[i] = NAN;
        else
            tests[made++] = (test){p[i], i};
    }
    qsort(tests, made, sizeof *tests, cd_order_numbers);
    double least = 1;
    for (size_t rank = made; rank > 0; rank--) {
        least = fmin(least, tests[rank - 1].p * (double)made / (double)rank);
        q[tests[rank - 1].index] = least;
    }
}

void cd_fdr_bonferroni(const double *p, size_t count, double *q) {
    size_t made = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(p[i])) made++;
    for (size_t i = 0; i < count; i++) q[i] = isnan(p[i]) ? NAN : fmin(1, p[i] * (double)made);
}

cd_observed_scores *cd_fdr_sort_scores(const double *scores, size_t count) {
    cd_observed_scores *observed = g_malloc0(sizeof *observed + (count + 1) * sizeof(double));
    for (size_t i = 0; i < count; i++)
        if (!isnan(scores[i])) observed->sorted[observed->count++] = scores[i];
    qsort(observed->sorted, observed->count, sizeof(double), cd_order_numbers);
    observed->sorted[observed->count] = INFINITY;
    return observed;
}

/* How many observed scores are at most each of `scores`: binary searches with no branches. */
static inline void find_ranks(const cd_observed_scores *observed, const double *scores,
                              size_t count, size_t *ranks) {
    const double *sorted = observed->sorted;
    for (size_t i = 0; i < count; i++) ranks[i] = 0;
    for (size_t left = observed->count + 1; left > 1; left -= left / 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            ranks[i] += left / 2 * (size_t)(sorted[ranks[i] + left / 2 - 1] <= scores[i]);
    }
}

void cd_fdr_count_nulls(const cd_observed_scores *observed, const double *nulls, size_t count,
                        uint64_t *reached) {
    size_t i = 0, ranks[TOGETHER];
    for (; i + TOGETHER <= count; i += TOGETHER) {
        find_ranks(observed, nulls + i, TOGETHER, ranks);
        for (size_t j = 0; j < TOGETHER; j++) reached[ranks[j]]++;
    }
    for (; i < count; i++) {
        find_ranks(observed, nulls + i, 1, ranks);
        reached[ranks[0]]++;
    }
}

/* The FDR at a score is (null scores at least as high + 1) / (shuffles + 1), the false calls to
 * expect, over the observed scores at least as high. q is its minimum over that score and all lower
 * ones. */
void cd_fdr_pooled(const cd_observed_scores *observed, const uint64_t *reached, size_t shuffles,
                   const double *scores, size_t count, double *q) {
    g_autofree double *rates = g_new(double, observed->count + 1);
    double nulls = 1;
    for (size_t r = observed->count; r-- > 0;) {
        nulls += (double)reached[r + 1];
        rates[r] = nulls / (double)(shuffles + 1) / (double)(observed->count - r);
    }
    /* Among equal scores the first has the right denominator, and the least rate. */
    for (size_t r = 0; r < observed->count; r++) rates[r] = fmin(rates[r], r ? rates[r - 1] : 1);
    for (size_t i = 0, rank; i < count; i++) {
        find_ranks(observed, scores + i, 1, &rank);
        q[i] = rank ? rates[rank - 1] : NAN;
    }
}
