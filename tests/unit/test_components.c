#include <criterion/criterion.h>
#include <math.h>

#include "stats/components.h"

enum { COUNT = 4 };

/* Two scores that have no mean and no correlation, along the axes (3, 4, 0) / 5 and (0, 0, 1). */
static const double along[2][COUNT] = {{-6, 2, 2, 2}, {0, 2, -1, -1}};

static void multiply(double *products) {
    double points[COUNT][3];
    for (size_t i = 0; i < COUNT; i++) {
        points[i][0] = 10 + 0.6 * along[0][i];
        points[i][1] = -3 + 0.8 * along[0][i];
        points[i][2] = 7 + along[1][i];
    }
    for (size_t i = 0; i < COUNT; i++)
        for (size_t j = 0; j < COUNT; j++)
            products[i * COUNT + j] = points[i][0] * points[j][0] + points[i][1] * points[j][1] +
                                      points[i][2] * points[j][2];
}

Test(components, points_in_a_plane_give_its_two_axes_with_the_largest_score_positive) {
    double products[COUNT * COUNT], scores[COUNT * COUNT], shares[COUNT];
    multiply(products);
    cr_assert_eq(cd_principal_components(products, COUNT, COUNT, scores, shares), 2);
    for (size_t i = 0; i < COUNT; i++) {
        cr_assert_float_eq(scores[i], -along[0][i], 1e-9);
        cr_assert_float_eq(scores[COUNT + i], along[1][i], 1e-9);
    }
    cr_assert_float_eq(shares[0], 48.0 / 54, 1e-12);
    cr_assert_float_eq(shares[1], 6.0 / 54, 1e-12);
}

Test(components, a_share_is_of_all_the_variance_when_fewer_are_asked_for) {
    double products[COUNT * COUNT], scores[COUNT], share;
    multiply(products);
    cr_assert_eq(cd_principal_components(products, COUNT, 1, scores, &share), 1);
    cr_assert_float_eq(share, 48.0 / 54, 1e-12);
}

Test(components, equal_items_and_a_lone_one_have_none) {
    double scores[2], share;
    cr_assert_eq(cd_principal_components((double[]){5, 5, 5, 5}, 2, 1, scores, &share), 0);
    cr_assert_eq(cd_principal_components((double[]){5}, 1, 1, scores, &share), 0);
}
