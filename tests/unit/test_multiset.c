#include <criterion/criterion.h>
#include <gsl/gsl_sort.h>
#include <gsl/gsl_statistics_double.h>

#include "base/random.h"
#include "stats/multiset.h"

/* Small counts, counts that outgrow the limit midway, and reals with many ties. */
static double draw(cd_random *random, size_t kind) {
    double whole = (double)cd_random_below(random, kind == 1 ? 52 : 6);
    return kind == 2 ? whole / 3 - 1 : whole;
}

Test(multiset, agrees_with_a_sorted_copy) {
    for (size_t trial = 0; trial < 600; trial++) {
        cd_random random = cd_random_stream(1, trial);
        size_t count = 2 + trial / 3;
        double values[256];
        cd_multiset multiset = {.limit = 50};
        for (size_t i = 0; i < count; i++)
            cd_multiset_add(&multiset, values[i] = draw(&random, trial % 3));
        gsl_sort(values, 1, count);

        cd_multiset_summary found = cd_multiset_summarize(&multiset);
        double quartiles[] = {found.minimum, found.lower_quartile, found.median,
                              found.upper_quartile, found.maximum};
        for (int i = 0; i < 5; i++)
            cr_assert_float_eq(quartiles[i],
                               gsl_stats_quantile_from_sorted_data(values, 1, count, i / 4.0),
                               1e-12);
        cr_assert_float_eq(found.mean, gsl_stats_mean(values, 1, count), 1e-12);
        cr_assert_float_eq(found.variance, gsl_stats_variance(values, 1, count), 1e-10);
        cd_multiset_clear(&multiset);
    }
}
