#include <criterion/criterion.h>
#include <glib.h>

#include "stats/resistant_line.h"

#define PAIRS 2000

/* A fifth of the things are high. One in eight has changed, from low to high or by five times. */
static void draw(guint32 seed, double *x, double *y) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    for (size_t i = 0; i < PAIRS; i++) {
        double level = i % 5 ? 0.2 : g_rand_double_range(random, 2, 4);
        x[i] = level + g_rand_double_range(random, -0.1, 0.1);
        if (i % 8 == 1) level = i % 16 == 1 ? 5 * level : 3;
        y[i] = -0.3 + 0.6 * (level + g_rand_double_range(random, -0.1, 0.1));
    }
}

Test(resistant_line, finds_the_line_of_the_unchanged_pairs_in_either_direction) {
    double x[PAIRS], y[PAIRS];
    for (guint32 seed = 0; seed < 20; seed++) {
        draw(seed, x, y);
        cd_resistant_line line = cd_resistant_line_fit(x, y, PAIRS);
        cd_resistant_line back = cd_resistant_line_fit(y, x, PAIRS);
        cr_assert_float_eq(line.slope, 0.6, 0.01);
        cr_assert_float_eq(line.intercept, -0.3, 0.01);
        cr_assert_float_eq(line.slope * back.slope, 1, 0.005);
    }
}

Test(resistant_line, equal_values_give_a_shift_and_few_pairs_nothing) {
    double x[PAIRS], y[PAIRS];
    for (size_t i = 0; i < PAIRS; i++) x[i] = 1, y[i] = 3;
    cd_resistant_line line = cd_resistant_line_fit(x, y, PAIRS);
    cr_assert(line.slope == 1 && line.intercept == 2);
    line = cd_resistant_line_fit(x, y, 10);
    cr_assert(line.slope == 1 && line.intercept == 0);
}
