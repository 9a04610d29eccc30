#include <criterion/criterion.h>
#include <math.h>

#include "stats/estimates.h"

static cd_estimate normal(double value, double error) {
    return (cd_estimate){value, error, INFINITY, erfc(fabs(value / error) / sqrt(2))};
}

static void expect_inference(cd_inference found, double lower, double upper, double p) {
    cr_expect_float_eq(found.lower, lower, 1e-6);
    cr_expect_float_eq(found.upper, upper, 1e-6);
    cr_expect_float_eq(found.p, p, 1e-7);
}

/* qnorm(0.975) is 1.959964, and 2 * pnorm(-2) is 0.0455003. */
Test(estimates, one_estimate_has_the_usual_interval) {
    expect_inference(cd_estimates_infer(normal(2, 1), normal(2, 1)), 0.040036, 3.959964, 0.0455003);
}

/* qnorm(0.95) is 1.644854. */
Test(estimates, two_that_lie_far_apart_each_have_one_side) {
    expect_inference(cd_estimates_infer(normal(-30, 2), normal(-2, 1)), -33.289707, -0.355146,
                     0.0227501);
}

/* pnorm(-c) + pnorm(-c - 1) is 0.05 at c = 1.681477. */
Test(estimates, the_interval_meets_zero_where_p_is_five_percent) {
    expect_inference(cd_estimates_infer(normal(1.681477, 1), normal(2.681477, 1)), 0, 4.362955,
                     0.05);
}

Test(estimates, opposite_signs_are_never_significant) {
    cr_expect_gt(cd_estimates_infer(normal(9, 1), normal(-9, 1)).p, 0.5);
}
