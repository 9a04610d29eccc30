/* Of m tests, with p-values in rising order:
 *
 *     Bonferroni           q(i) = min(1, m p(i))
 *     Benjamini-Hochberg   q(i) = min(1, min over j >= i of m p(j) / j) */
#include "stats/fdr.h"

#include <glib.h>
#include <math.h>

typedef struct {
    double p;
    size_t index;
} test;

static int compare_tests(const void *left, const void *right) {
    const test *a = left, *b = right;
    return (a->p > b->p) - (a->p < b->p);
}

void cd_fdr_benjamini_hochberg(const double *p, size_t count, double *q) {
    g_autofree test *tests = g_new(test, count + 1);
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(p[i]))
            q[i] = NAN;
        else
            tests[made++] = (test){p[i], i};
    }
    qsort(tests, made, sizeof *tests, compare_tests);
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
