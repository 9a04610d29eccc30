#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "base/simd.h"
#include "stats/rotation.h"
#include "stats/sets.h"

/* fisher.test(m, alternative = ...) and prop.test(m, alternative = ...) in R, for "greater", "less"
 * and "two.sided". */
static const struct {
    cd_contingency table;
    double fisher[3], chi_square[3];
} from_r[] = {
    {{8, 20, 30, 100},
     {0.2046329328, 0.9115435242, 0.2869883502},
     {0.2065880755, 0.7934119245, 0.413176151}},
    {{0, 5, 50, 100},
     {1, 0.02814224721, 0.05628449443},
     {0.96677129, 0.03322871001, 0.06645742002}},
    {{400, 900, 7902, 17484},
     {0.6909440885, 0.3337080233, 0.6549520253},
     {0.6665956441, 0.3334043559, 0.6668087118}},
    {{3, 4, 4, 8},
     {0.2428571429, 0.9857142857, 0.4857142857},
     {0.2397500611, 0.7602499389, 0.4795001222}},
    {{60, 70, 100, 1000},
     {1.797480351e-58, 1, 1.797480351e-58},
     {1.291648282e-104, 1, 2.583296565e-104}},
};

Test(enrichment, gene_wise_tests_equal_those_of_r) {
    for (size_t i = 0; i < G_N_ELEMENTS(from_r); i++) {
        for (cd_tail tail = CD_TAIL_GREATER; tail <= CD_TAIL_BOTH; tail++) {
            cd_contingency table = from_r[i].table;
            cr_expect_float_eq(cd_contingency_fisher(table, tail) / from_r[i].fisher[tail], 1,
                               1e-8);
            cr_expect_float_eq(cd_contingency_chi_square(table, tail) / from_r[i].chi_square[tail],
                               1, 1e-8);
        }
    }
}

Test(enrichment, tables_with_no_choice_or_no_doubt) {
    cr_expect_eq(cd_contingency_fisher((cd_contingency){5, 5, 9, 9}, CD_TAIL_BOTH), 1);
    cr_expect_eq(cd_contingency_chi_square((cd_contingency){5, 5, 9, 9}, CD_TAIL_BOTH), 1);
    cd_contingency certain = {5000, 5000, 5000, 20000};
    cr_expect_lt(cd_contingency_fisher(certain, CD_TAIL_GREATER), 1e-300);
    cr_expect_eq(cd_contingency_fisher(certain, CD_TAIL_LESS), 1);
}

enum { RECORDS = 20000 };
static uint16_t groups[RECORDS];
static uint32_t members[RECORDS];

/* Groups 0 to 2 in runs of about `run` records. */
static void draw_groups(cd_random *random, size_t count, size_t run) {
    for (size_t i = 0; i < count; i++)
        groups[i] =
            i > 0 && cd_random_below(random, run) ? groups[i - 1] : cd_random_below(random, 3);
}

static size_t overlap_at(size_t count, size_t first, size_t end, size_t shift) {
    size_t overlap = 0;
    for (size_t i = 0; i < count; i++)
        if (members[i] >= first && members[i] < end)
            overlap += groups[first + (members[i] - first + shift) % (end - first)] == 0;
    return overlap;
}

static void compare_with_every_shift(cd_random *random) {
    size_t ends[3], count = 0, overlaps[3][140];
    ends[0] = 1 + cd_random_below(random, 10);
    ends[1] = ends[0] + 1 + cd_random_below(random, 140);
    ends[2] = ends[1] + 1 + cd_random_below(random, 40);
    size_t firsts[] = {0, ends[0], ends[1]};
    draw_groups(random, ends[2], 4);
    for (uint32_t i = 0; i < ends[2]; i++)
        if (cd_random_below(random, groups[i] == 0 ? 3 : 5) == 0) members[count++] = i;
    for (size_t c = 0; c < 3; c++)
        for (size_t shift = 0; shift < ends[c] - firsts[c]; shift++)
            overlaps[c][shift] = overlap_at(count, firsts[c], ends[c], shift);

    size_t observed = overlaps[0][0] + overlaps[1][0] + overlaps[2][0];
    double greater = 0, less = 0, all = 0;
    for (size_t a = 0; a < ends[0]; a++)
        for (size_t b = 0; b < ends[1] - ends[0]; b++)
            for (size_t c = 0; c < ends[2] - ends[1]; c++, all++) {
                greater += overlaps[0][a] + overlaps[1][b] + overlaps[2][c] >= observed;
                less += overlaps[0][a] + overlaps[1][b] + overlaps[2][c] <= observed;
            }
    double expected[] = {greater / all, less / all, fmin(1, 2 * fmin(greater, less) / all)};
    g_autoptr(GArray) circles = g_array_append_vals(g_array_new(0, 0, sizeof(size_t)), ends, 3);
    g_autoptr(cd_rotation) rotation = cd_rotation_new(circles, groups, 0);
    for (cd_tail tail = CD_TAIL_GREATER; tail <= CD_TAIL_BOTH; tail++)
        cr_assert_float_eq(cd_rotation_test(rotation, members, count, tail), expected[tail], 1e-12);
}

Test(enrichment, rotation_equals_a_list_of_all_shifts_with_every_instruction_set) {
    for (cd_simd level = 0; level < CD_SIMD_LEVELS; level++) {
        cd_random random = {level};
        for (size_t i = 0; i < 40 && cd_simd_choose(cd_simd_name(level)); i++)
            compare_with_every_shift(&random);
    }
}

/* Whole numbers lie on the grid. Others may change their order where two sums nearly tie. */
Test(enrichment, sampled_rotation_equals_a_list_of_all_combinations) {
    enum { SHIFTS = 20 };
    cd_random random = {3};
    for (int repeat = 0; repeat < 40; repeat++) {
        bool whole = repeat % 2;
        double terms[3][SHIFTS], greater = 0, less = 0, all = 0;
        for (size_t c = 0; c < 3; c++)
            for (size_t i = 0; i < SHIFTS; i++)
                terms[c][i] = whole ? (double)cd_random_below(&random, 30) - 1e6
                                    : 1e-9 * log(cd_random_uniform(&random));
        double observed = terms[0][0] + terms[1][0] + terms[2][0];
        for (size_t a = 0; a < SHIFTS; a++)
            for (size_t b = 0; b < SHIFTS; b++)
                for (size_t c = 0; c < SHIFTS; c++, all++) {
                    greater += terms[0][a] + terms[1][b] + terms[2][c] >= observed;
                    less += terms[0][a] + terms[1][b] + terms[2][c] <= observed;
                }
        double expected[] = {greater / all, less / all, fmin(1, 2 * fmin(greater, less) / all)};
        for (cd_tail tail = CD_TAIL_GREATER; tail <= CD_TAIL_BOTH; tail++)
            cr_assert_float_eq(cd_rotation_sum((double *)terms, 3, SHIFTS, tail).p, expected[tail],
                               whole ? 1e-12 : 0.02);
    }
}

Test(enrichment, circles_have_useful_lengths) {
    static size_t ends[RECORDS];
    for (size_t i = 0; i < RECORDS; i++) ends[i] = i + 1;
    memset(groups, 0, sizeof groups);
    g_autoptr(GArray) pooled = cd_rotation_circles(ends, RECORDS, groups);
    cr_assert_eq(pooled->len, RECORDS / 100);

    /* With no change of group to cut at, circles still have to fit the kernel. */
    g_autoptr(GArray) cut = cd_rotation_circles(ends + RECORDS - 1, 1, groups);
    cr_assert_eq(g_array_index(cut, size_t, 0), 4000);
    cr_assert_eq(g_array_index(cut, size_t, cut->len - 1), RECORDS);
    groups[2100] = 1;
    g_autoptr(GArray) at_change = cd_rotation_circles(ends + RECORDS - 1, 1, groups);
    cr_assert_eq(g_array_index(at_change, size_t, 0), 2100);
}

/* The hard case: one chromosome that has to be cut, long domains, and terms that are a few families
 * of thirty neighbours. */
Test(enrichment, rotation_is_calibrated_on_clustered_families_where_fisher_is_not) {
    enum { GENES = 3000, REPEATS = 10000 };
    cd_random random = {7};
    double at_5 = 0, at_01 = 0, fisher_at_01 = 0;
    for (size_t repeat = 0; repeat < REPEATS; repeat++) {
        draw_groups(&random, GENES, 20);
        cd_contingency table = {.total = GENES};
        for (uint32_t i = 0, left = 0; i < GENES; i++) {
            table.b += groups[i] == 0;
            if (cd_random_below(&random, 400) == 0) left = 30;
            if (left == 0) continue;
            left--;
            members[table.a++] = i;
            table.shared += groups[i] == 0;
        }
        g_autoptr(GArray) circles = cd_rotation_circles(&table.total, 1, groups);
        g_autoptr(cd_rotation) rotation = cd_rotation_new(circles, groups, 0);
        double p = cd_rotation_test(rotation, members, table.a, CD_TAIL_GREATER);
        at_5 += p <= 0.05;
        at_01 += p <= 0.001;
        fisher_at_01 += cd_contingency_fisher(table, CD_TAIL_GREATER) <= 0.001;
    }
    /* The levels, give or take three standard errors; discrete counts allow for fewer. */
    cr_expect(at_5 > 350 && at_5 < 566, "%g", at_5);
    cr_expect_lt(at_01, 20);
    cr_expect_gt(fisher_at_01, 1000);
}

Test(enrichment, similar_sets_join_the_first_leader_that_they_resemble) {
    const uint32_t spans[][2] = {{0, 10}, {50, 60}, {2, 12}, {0, 100}, {8, 18}, {50, 60}};
    g_autoptr(GArray) pairs = g_array_new(0, 0, sizeof(cd_membership));
    for (uint32_t set = 0; set < 6; set++)
        for (uint32_t member = spans[set][0]; member < spans[set][1]; member++)
            g_array_append_vals(pairs, &(cd_membership){set, member}, 1);
    g_autoptr(cd_sets) sets = cd_sets_new(6, 100, (void *)pairs->data, pairs->len);
    g_autofree size_t *clusters = cd_similar_sets_cluster(sets, 0.35);
    size_t expected[] = {1, 2, 1, 3, 4, 2};
    cr_assert_arr_eq(clusters, expected, sizeof expected);
}
