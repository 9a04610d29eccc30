#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "stats/contrast.h"

static const size_t own_units[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

/* A group is a letter, A or B, and a block a digit. */
static cd_contrast *contrast_of(const char *groups, const char *blocks) {
    size_t count = strlen(groups), levels[24];
    bool second[12];
    for (size_t i = 0; i < count; i++) second[i] = groups[i] == 'B';
    for (size_t i = 0; blocks[i]; i++) levels[i] = (size_t)(blocks[i] - '0');
    cd_contrast_layout layout = {count, count, strlen(blocks) / count, own_units, second, levels};
    return cd_contrast_new(&layout, 50, 1);
}

/* With half the squared differences of y for distances. */
static double difference_of(const cd_contrast *contrast, size_t labelling, const double *y) {
    const double *weight = contrast->weights + labelling * cd_contrast_pairs(contrast->samples);
    double sum = 0;
    for (size_t i = 0; i < contrast->samples; i++)
        for (size_t j = 0; j < i; j++) sum += *weight++ * (y[i] - y[j]) * (y[i] - y[j]) / 2;
    return sum;
}

Test(contrast, with_no_blocks_it_is_the_energy_distance) {
    g_autoptr(cd_contrast) contrast = contrast_of("AABBBBB", "");
    const double *weight = contrast->weights;
    for (size_t i = 0; i < 7; i++)
        for (size_t j = 0; j < i; j++, weight++)
            cr_assert_float_eq(*weight, i < 2 ? -0.5 : j < 2 ? 1 / 10.0 : -0.5 / 10, 1e-6);
}

Test(contrast, pairs_give_the_mean_product_of_their_differences) {
    g_autoptr(cd_contrast) contrast = contrast_of("AAABBB", "012012");
    double y[] = {1, 5, -2, 3, 8, 5};
    cr_assert_float_eq(difference_of(contrast, 0, y), (2 * 3 + 2 * 7 + 3 * 7) / 3.0 / 2, 1e-6);
}

Test(contrast, small_studies_use_every_balanced_relabelling) {
    const struct {
        const char *groups, *blocks;
        size_t relabellings;
    } cases[] = {{"AB", "", 0},           {"AABB", "", 2},         {"AABBB", "", 6},
                 {"AAABBB", "", 9},       {"AAAABBBB", "", 18},    {"AABB", "0101", 1},
                 {"AAABBB", "012012", 3}, {"AAAAAABBBBBB", "", 50}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(cd_contrast) contrast = contrast_of(cases[i].groups, cases[i].blocks);
        cr_assert_eq(contrast->labellings - 1, cases[i].relabellings, "%s", cases[i].groups);
    }
    cr_assert_null(contrast_of("AABB", "0011"));
}

/* In any design: the true labelling gives half the squared effect whatever the blocks add, noise of
 * equal variance adds nothing on average, and no relabelling sees the blocks. */
Test(contrast, blocks_and_noise_cancel) {
    cd_random random = cd_random_stream(1, 0);
    size_t tested = 0;
    for (int round = 0; round < 200; round++) {
        size_t count = 6 + cd_random_below(&random, 7), factors = cd_random_below(&random, 3);
        char groups[13] = "", blocks[25] = "";
        double shifts[12] = {0}, y[12];
        for (size_t i = 0; i < count; i++)
            groups[i] = "AB"[i < 4 ? i % 2 : cd_random_below(&random, 2)];
        for (size_t i = 0; i < factors * count; i++) {
            size_t level = cd_random_below(&random, 3);
            blocks[i] = (char)('0' + level);
            shifts[i % count] += sin((double)(1 + level + (i < count ? 0 : 3)));
        }
        g_autoptr(cd_contrast) contrast = contrast_of(groups, blocks);
        if (!contrast || contrast->labellings == 1) continue;
        tested++;
        for (size_t i = 0; i < count; i++) y[i] = shifts[i] + (groups[i] == 'B' ? 3 : 0);
        cr_assert_float_eq(difference_of(contrast, 0, y), 4.5, 1e-4, "%s %s", groups, blocks);
        for (size_t r = 0; r < contrast->labellings; r++) {
            double noise = 0;
            for (size_t i = 0; i < cd_contrast_pairs(count); i++)
                noise += contrast->weights[r * cd_contrast_pairs(count) + i];
            cr_assert_float_eq(noise, 0, 1e-4, "%s %s", groups, blocks);
            cr_assert_float_eq(difference_of(contrast, r, shifts), 0, 1e-4);
        }
    }
    cr_assert_gt(tested, 150);
}

Test(contrast, the_samples_of_a_unit_count_as_their_mean) {
    size_t units[] = {0, 0, 1, 2, 3, 3, 3};
    bool second[] = {false, false, true, true};
    g_autoptr(cd_contrast) nested =
        cd_contrast_new(&(cd_contrast_layout){7, 4, 0, units, second, NULL}, 50, 1);
    cr_assert_eq(nested->labellings, 3);
    g_autoptr(cd_contrast) plain = contrast_of("AABB", "");
    cr_assert_float_eq(difference_of(nested, 0, (double[]){0, 2, 4, 9, 5, 6, 10}),
                       difference_of(plain, 0, (double[]){1, 4, 9, 7}), 1e-6);
}

Test(contrast, the_kernel_follows_the_formula) {
    enum { SAMPLES = 7, STATES = 3, STRIDE = 2 * CD_CONTRAST_STEP, ROWS = 100 };
    g_autoptr(cd_contrast) contrast = contrast_of("AAABBBB", "");
    static float p[SAMPLES][STATES][STRIDE];
    const double priors[STATES] = {0.7, 0.25, 0.05};
    cd_random random = cd_random_stream(2, 0);
    for (size_t s = 0; s < SAMPLES; s++) {
        for (size_t row = s == 2 ? 10 : 0; row < ROWS; row++) {
            size_t state = cd_random_below(&random, STATES);
            float doubt = (float)pow(cd_random_uniform(&random), 4);
            for (size_t k = 0; k < STATES; k++) p[s][k][row] = k == state ? 1 - doubt : doubt / 2;
        }
    }
    g_autofree double *found = g_new(double, (contrast->labellings * STRIDE));
    cd_contrast_rows rows = {STATES, ROWS, STRIDE, &p[0][0][0], priors};
    CD_SIMD_PICK(cd_contrast_differences)(contrast, &rows, found);
    for (size_t at = 0; at < contrast->labellings * ROWS; at++) {
        size_t r = at / ROWS, row = at % ROWS;
        const double *weight = contrast->weights + r * cd_contrast_pairs(SAMPLES);
        double expected = 0;
        for (size_t i = 0; i < SAMPLES; i++) {
            for (size_t j = 0; j < i; j++, weight++) {
                double factor = 0;
                for (size_t k = 0; k < STATES; k++)
                    factor += p[i][k][row] * p[j][k][row] / priors[k];
                if (row >= 10 || (i != 2 && j != 2)) expected += *weight * fmax(0, 1 - factor);
            }
        }
        cr_assert_float_eq(found[r * STRIDE + row], expected, 1e-5);
    }
}
