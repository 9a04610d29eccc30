#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "stats/coherence.h"
#include "stats/sets.h"

/* Fleiss (1971): six psychiatrists' diagnoses of 30 patients. */
Test(coherence, fleiss_kappa_of_the_published_diagnoses) {
    const char *diagnoses = "444444 222555 233335 555555 222444 113333 333355 113334 114444 555555 "
                            "144444 124444 222333 144444 224445 333335 111455 111112 224444 133555 "
                            "555555 244444 224555 114444 144445 222224 111155 224444 133333 555555";
    double totals[5] = {0};
    cd_ratings ratings = {.raters = 6, .subjects = 30, .category_count = 5, .totals = totals};
    for (size_t subject = 0; subject < 30; subject++) {
        double votes[5] = {0};
        for (size_t rater = 0; rater < 6; rater++) votes[diagnoses[7 * subject + rater] - '1']++;
        for (size_t j = 0; j < 5; j++) {
            totals[j] += votes[j];
            ratings.squares += votes[j] * votes[j];
        }
    }
    cr_assert_float_eq(cd_kappa_fleiss(&ratings), 0.430245, 5e-7);
}

/* Sets {0, 1}, {} and {0, 2} among T items. Two raters agree on T - 2 of them, and say "member" in
 * a share p = 2 / T, so kappa = 1 - (2 / T) / (2 p (1 - p)). */
Test(coherence, kappa_of_sets_leaves_out_empty_sets_and_clears_its_votes) {
    cd_membership pairs[] = {{2, 2}, {0, 1}, {0, 0}, {2, 0}, {0, 1}};
    const uint32_t all[] = {0, 1, 2};
    for (size_t items = 5; items <= 500; items *= 10) {
        uint32_t votes[500] = {0};
        g_autoptr(cd_sets) sets = cd_sets_new(3, items, pairs, G_N_ELEMENTS(pairs));
        cr_assert_float_eq(cd_kappa_of_sets(sets, all, 3, votes), 1 - 0.5 / (1 - 2.0 / items),
                           1e-12);
        cr_assert(isnan(cd_kappa_of_sets(sets, all, 2, votes)));
        cr_assert_eq(votes[0] + votes[1] + votes[2], 0);
    }
}

static double plain_variance(const double *values, size_t count) {
    double used = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        used += isfinite(values[i]);
        sum += isfinite(values[i]) ? values[i] : 0;
    }
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i])) squares += pow(values[i] - sum / used, 2);
    return used > 1 ? squares / (used - 1) : NAN;
}

Test(coherence, variance_of_every_run_is_exact_beside_an_outlier_and_gaps) {
    enum { COUNT = 200 };
    double values[COUNT];
    cd_random random = {1};
    for (size_t i = 0; i < COUNT; i++)
        values[i] = i % 7 == 0 || (i > 60 && i < 100) ? NAN : 1e6 + cd_random_uniform(&random);
    values[3] = 1e15;
    values[150] = -INFINITY;
    g_autofree cd_run_variance *index = cd_run_variance_new(values, COUNT);
    for (size_t first = 0; first < COUNT; first++) {
        for (size_t count = 1; first + count <= COUNT; count += 3) {
            double expected = plain_variance(values + first, count);
            double found = cd_run_variance_at(index, first, count);
            if (!(isnan(expected) ? isnan(found) : fabs(found / expected - 1) < 1e-9))
                cr_assert_fail("%zu from %zu: %g for %g", count, first, found, expected);
        }
    }
}

Test(coherence, variance_of_every_run_of_counts_is_exact_and_0_for_equal_ones) {
    enum { COUNT = 100 };
    double values[COUNT];
    for (size_t i = 0; i < COUNT; i++) values[i] = i % 7 > 4 ? NAN : (double)(i / 9 % 3 * 8000);
    g_autofree cd_run_variance *index = cd_run_variance_new(values, COUNT);
    for (size_t first = 0; first < COUNT; first++) {
        for (size_t count = 1; first + count <= COUNT; count++) {
            double expected = plain_variance(values + first, count);
            double found = cd_run_variance_at(index, first, count);
            if (!(isnan(expected) ? isnan(found) : fabs(found - expected) <= 1e-12 * expected))
                cr_assert_fail("%zu from %zu: %g for %g", count, first, found, expected);
        }
    }
}

static double first_record(const void *context G_GNUC_UNUSED, cd_record_range run,
                           void *scratch G_GNUC_UNUSED) {
    return (double)run.first;
}

Test(coherence, a_random_run_is_equally_likely_wherever_it_fits) {
    enum { DRAWS = 14000 };
    cd_record_range regions[] = {{0, 4}, {4, 2}, {6, 3}, {9, 6}, {15, 1}}, run = {10, 3};
    const char fits[] = "1100001001111000";
    static double draws[DRAWS];
    double observed = cd_random_runs_compare(&(cd_run_layout){&run, 1, regions, .region_count = 5},
                                             &(cd_run_statistic){first_record}, 1, draws, DRAWS);
    cr_assert_eq(observed, 10);
    double seen[16] = {0};
    for (size_t i = 0; i < DRAWS; i++) seen[(size_t)draws[i]]++;
    for (size_t i = 0; i < 16; i++)
        cr_expect(fits[i] == '1' ? fabs(seen[i] - 2000) < 170 : seen[i] == 0, "place %zu", i);
}
