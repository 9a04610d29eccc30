#include <criterion/criterion.h>
#include <string.h>

#include "stats/bipartition.h"

enum { MOST = 7 };
static const double own_terms[MOST] = {0.1, 3, 0.4, 0, 0.25, 1.5, 0.7};

static void plant(double *distances, size_t count, const bool *sides, double gap) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            distances[i * count + j] = own_terms[i] + own_terms[j] + gap * (sides[i] != sides[j]);
    cd_distances_center(distances, count);
}

Test(bipartition, a_planted_gap_is_found_whatever_the_items_own_terms) {
    const bool sides[MOST] = {true, false, true, false, false, false, true};
    for (size_t count = 4; count <= MOST; count++) {
        double distances[MOST * MOST];
        plant(distances, count, sides, 0.2);
        cd_bipartition_fit fit = cd_bipartition_fit_of(distances, count, sides);
        cr_assert_float_eq(fit.gap, 0.2, 1e-12);
        cr_assert_float_eq(fit.explained, 1, 1e-12);
    }
}

/* Of four items, only the sums of the three ways to pair them are free of the own terms. They are
 * 3, 7 and 9 here: the gap is (8 - 3) / 2, and it leaves 2 of their 56 / 3 squares. */
Test(bipartition, four_items_have_the_fit_of_their_three_pairings) {
    double distances[] = {0, 1, 3, 4, 1, 0, 5, 4, 3, 5, 0, 2, 4, 4, 2, 0};
    cd_distances_center(distances, 4);
    cd_bipartition_fit fit = cd_bipartition_fit_of(distances, 4, (bool[]){0, 0, 1, 1});
    cr_assert_float_eq(fit.gap, 2.5, 1e-12);
    cr_assert_float_eq(fit.explained, 1 - 2 / (56.0 / 3), 1e-12);
    fit = cd_bipartition_fit_of(distances, 4, (bool[]){0, 1, 1, 1});
    cr_assert(fit.gap == 0 && fit.explained == 0);
}

Test(bipartition, one_or_two_wrong_labels_are_put_right) {
    const bool truth[MOST] = {false, false, false, true, true, true, true};
    double distances[MOST * MOST];
    plant(distances, MOST, truth, 0.05);
    bool sides[MOST];
    memcpy(sides, truth, sizeof sides);
    cr_assert_eq(cd_bipartition_improve(distances, MOST, sides), 0);
    for (size_t i = 0; i < MOST; i++) {
        for (size_t j = i; j < MOST; j++) {
            if (j > i && truth[i] == truth[j]) continue;
            sides[i] = !truth[i];
            sides[j] = !truth[j];
            cr_assert_eq(cd_bipartition_improve(distances, MOST, sides), 1U + (j > i));
            cr_assert_arr_eq(sides, truth, sizeof sides);
        }
    }
}
