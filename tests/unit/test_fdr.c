#include <criterion/criterion.h>
#include <math.h>

#include "stats/fdr.h"

static void expect_values(const double *found, const double *expected, size_t count) {
    for (size_t i = 0; i < count; i++)
        cr_expect(isnan(expected[i]) ? isnan(found[i]) : fabs(found[i] - expected[i]) < 1e-12,
                  "value %zu is %g", i, found[i]);
}

/* p.adjust(c(0.04, NA, 0.01, 0.03, 0.9, 0.01), method) */
Test(fdr, benjamini_hochberg_passes_over_nan_and_works_in_place) {
    double p[] = {0.04, NAN, 0.01, 0.03, 0.9, 0.01};
    cd_fdr_benjamini_hochberg(p, 6, p);
    expect_values(p, (double[]){0.05, NAN, 0.025, 0.05, 0.9, 0.025}, 6);
    cd_fdr_benjamini_hochberg(NULL, 0, NULL);
}

Test(fdr, bonferroni_stops_at_one) {
    double p[] = {0.04, NAN, 0.01, 0.03, 0.9, 0.01}, q[6];
    cd_fdr_bonferroni(p, 6, q);
    expect_values(q, (double[]){0.2, NAN, 0.05, 0.15, 1, 0.05}, 6);
}
