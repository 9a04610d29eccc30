/* The pieces of a background, on simulated counts and by enumeration. */
#include <criterion/criterion.h>
#include <glib.h>
#include <math.h>

#include "base/variates.h"
#include "stats/background.h"

#define BINS 40000

/* Reads come in clumps of `size`, whose variance is `size` times their mean. Every `peaks`th
 * stretch of 50 bins has twenty times as many. */
static double noise_of_clumps(double clumps, double size, size_t peaks) {
    cd_random random = cd_random_stream(1, 0);
    cd_plugin_random draw = cd_variates_plugin(&random);
    g_autofree double *counts = g_new(double, BINS);
    for (size_t i = 0; i < BINS; i++)
        counts[i] = size * draw.poisson(draw.source, (i + 3) / 50 % peaks ? clumps : 20 * clumps);
    counts[7] = NAN;
    cd_noise_sums sums = {0};
    cd_noise_add(&sums, counts, BINS, 5);
    return cd_noise_of(&sums);
}

Test(background, noise_is_the_size_of_clumps_at_any_depth) {
    for (int power = -2; power <= 2; power++) {
        cr_expect_float_eq(noise_of_clumps(pow(10, power), 1, BINS), 1, 0.08);
        cr_expect_float_eq(noise_of_clumps(pow(10, power), 3, BINS), 3, 0.24);
    }
}

Test(background, the_edges_of_peaks_are_little_noise) {
    cr_expect_lt(noise_of_clumps(10, 1, 20), 1.2);
}

Test(background, marks_share_only_what_copy_number_would_give) {
    cr_expect_eq(cd_shared_ratio((double[]){9, 1, 4, 0.8}, 4), 1, "a domain of two marks");
    cr_expect_eq(cd_shared_ratio((double[]){5, 30, 4, 6}, 4), 4, "a gain");
    cr_expect_eq(cd_shared_ratio((double[]){0.5, 3, 0.4}, 3), 0.5, "a loss, with a domain in it");
    cr_expect_eq(cd_shared_ratio((double[]){0.1, 1, 1}, 3), 1, "one mark is depleted");
}

Test(background, a_running_median_keeps_steps_and_drops_spikes) {
    float values[] = {1, 1, 9, 1, 1, 1, 5, 5, 5, 5, NAN, NAN, NAN};
    cd_running_median(values, G_N_ELEMENTS(values), 1);
    cr_expect_arr_eq(values, ((float[]){1, 1, 1, 1, 1, 1, 5, 5, 5, 5, 5, 1, 1}), sizeof values);
}

Test(background, an_excursion_is_the_stretch_with_the_greatest_likelihood_ratio) {
    enum { COUNT = 60 };
    for (uint64_t seed = 0; seed < 200; seed++) {
        cd_random random = cd_random_stream(seed, 0);
        cd_plugin_random draw = cd_variates_plugin(&random);
        float reads[COUNT], expected[COUNT];
        size_t start = cd_random_below(&random, COUNT - 4);
        for (size_t i = 0; i < COUNT; i++) {
            expected[i] = (float)(1 + cd_random_uniform(&random));
            bool raised = seed % 2 && i >= start && i < start + 5;
            reads[i] = (float)draw.poisson(draw.source, expected[i] * (raised ? 15.0 : 1.0));
        }
        cd_excursion best = {0}, found = {0};
        double most = 20;
        for (size_t first = 0; first < COUNT; first++) {
            double ratio = 0;
            for (size_t i = first; i < COUNT; i++) {
                ratio += reads[i] * log(10) - 9.0 * expected[i];
                if (ratio > most) best = (cd_excursion){first, i + 1};
                most = fmax(most, ratio);
            }
        }
        cr_assert_eq(cd_excursion_next(reads, expected, COUNT, 10, 20, &found), seed % 2);
        cr_assert(found.first == best.first && found.end == best.end, "seed %d", (int)seed);
        cr_assert_not(cd_excursion_next(reads, expected, COUNT, 10, 20, &found));
    }
}

Test(background, a_moving_ratio_sums_each_window) {
    float ratios[4];
    cd_moving_ratio((float[]){1, 2, 4, 8}, (float[]){1, 1, 1, 3}, 4, 1, 2, ratios);
    cr_expect_arr_eq(ratios, ((float[]){5 / 4.F, 9 / 5.F, 16 / 7.F, 14 / 6.F}), sizeof ratios);
}
