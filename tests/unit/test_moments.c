#include <criterion/criterion.h>
#include <math.h>

#include "stats/moments.h"

Test(moments, pieces_merge_to_the_whole_under_a_large_offset) {
    const double values[] = {NAN, 1e12 + 2, 1e12 + 4, NAN, 1e12 + 4, 1e12 + 10};
    for (size_t cut = 0; cut <= 6; cut++) {
        cd_moments total = cd_moments_of(values, cut);
        cd_moments_merge(&total, cd_moments_of(values + cut, 6 - cut));
        cr_assert_eq(total.count, 4);
        cr_assert_float_eq(total.mean, 1e12 + 5, 1e-3);
        cr_assert_float_eq(total.squares, 9 + 1 + 1 + 25, 1e-2);
    }
}

Test(moments, equal_values_have_exactly_no_spread) {
    const double values[] = {0.1, 0.1, NAN, 0.1, 0.1, 0.1, 0.1, 0.1};
    cd_moments total = cd_moments_of(values, 4);
    cd_moments_merge(&total, cd_moments_of(values + 4, 4));
    cr_assert(total.mean == 0.1 && total.squares == 0);
}
