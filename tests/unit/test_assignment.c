#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "stats/assignment.h"

enum { MOST = 6 };

static double best_by_enumeration(const double *gains, size_t size, size_t column, unsigned taken) {
    if (column == size) return 0;
    double best = -INFINITY;
    for (size_t row = 0; row < size; row++)
        if (!(taken & 1U << row))
            best = fmax(best, gains[row * size + column] +
                                  best_by_enumeration(gains, size, column + 1, taken | 1U << row));
    return best;
}

Test(assignment, reaches_the_best_of_all_permutations) {
    cd_random random = {1};
    for (size_t trial = 0; trial < 300; trial++) {
        size_t size = 1 + trial % MOST, rows[MOST];
        double gains[MOST * MOST], total = 0;
        for (size_t i = 0; i < size * size; i++) gains[i] = (double)cd_random_below(&random, 9);
        cd_assignment_solve(gains, size, rows);
        unsigned taken = 0;
        for (size_t column = 0; column < size; column++) {
            taken |= 1U << rows[column];
            total += gains[rows[column] * size + column];
        }
        cr_assert_eq(taken, (1U << size) - 1);
        cr_assert_eq(total, best_by_enumeration(gains, size, 0, 0));
    }
}
