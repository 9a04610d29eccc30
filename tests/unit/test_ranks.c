/* Ranks and moving sums against their definitions, counted out the slow way. */
#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "stats/moving_sum.h"
#include "stats/ranks.h"

static double own_rank(double value G_GNUC_UNUSED, double rank, size_t ties G_GNUC_UNUSED,
                       size_t total G_GNUC_UNUSED, void *context G_GNUC_UNUSED) {
    return rank;
}

static double counted_rank(const double *values, size_t count, double value) {
    double below = 0, equal = 0;
    for (size_t i = 0; i < count; i++) {
        below += values[i] < value;
        equal += values[i] == value;
    }
    return below + (equal + 1) / 2;
}

/* Ties, both zeros, infinities, missing values, and numbers that differ only in their last bits. */
static double awkward_value(cd_random *random) {
    static const double special[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, 5e-324, -5e-324};
    switch (cd_random_below(random, 5)) {
    case 0: return special[cd_random_below(random, G_N_ELEMENTS(special))];
    case 1: return (double)cd_random_below(random, 7) - 3;
    case 2: return 1 + (double)cd_random_below(random, 500) * 0x1p-52;
    case 3: return -1 - cd_random_uniform(random) * 1e-8;
    default: return tan(cd_random_uniform(random) * G_PI);
    }
}

Test(ranks, sorting_and_tallying_give_the_counted_ranks) {
    const size_t sizes[] = {1, 2, 64, 65, 300, 2500};
    for (size_t round = 0; round < G_N_ELEMENTS(sizes); round++) {
        size_t count = sizes[round];
        cd_random random = cd_random_stream(1, round);
        g_autofree double *values = g_new(double, count);
        for (size_t i = 0; i < count; i++) values[i] = awkward_value(&random);
        g_autofree double *sorted = g_memdup2(values, count * sizeof *values);
        g_autofree double *tallied = g_memdup2(values, count * sizeof *values);
        cd_ranks_replace(sorted, count, own_rank, NULL);
        g_autoptr(cd_value_counts) counts = cd_value_counts_new();
        cr_assert(cd_value_counts_add(counts, values, count / 2));
        cr_assert(cd_value_counts_add(counts, values + count / 2, count - count / 2));
        cd_value_counts_score(counts, own_rank, NULL);
        cd_value_counts_replace(counts, tallied, count);
        for (size_t i = 0; i < count; i++) {
            double rank = counted_rank(values, count, values[i]);
            if (isnan(values[i]))
                cr_assert(isnan(sorted[i]) && isnan(tallied[i]));
            else
                cr_assert(sorted[i] == rank && tallied[i] == rank, "%a of %zu", values[i], count);
        }
    }
}

Test(ranks, a_tally_gives_up_on_too_many_distinct_values) {
    g_autoptr(cd_value_counts) counts = cd_value_counts_new();
    size_t added = 0;
    while (added < 100000 && cd_value_counts_add(counts, &(double){(double)added}, 1)) added++;
    cr_assert_eq(added, 32768);
}

Test(moving_sum, equals_the_direct_sum_even_after_a_huge_value) {
    enum { COUNT = 400 };
    double values[COUNT], places[COUNT], sums[COUNT];
    uint32_t sizes[COUNT];
    cd_random random = cd_random_stream(2, 0);
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = cd_random_below(&random, 8) ? (double)cd_random_below(&random, 100) : NAN;
        places[i] = (i ? places[i - 1] : 0) + 1 + (cd_random_below(&random, 10) ? 0 : 6);
    }
    values[20] = 0x1p900;
    const double reaches[] = {0, 1, 5, 37, 10000};
    for (size_t r = 0; r < G_N_ELEMENTS(reaches); r++) {
        cd_moving_sum(values, places, COUNT, reaches[r], sums, sizes);
        for (size_t i = 0; i < COUNT; i++) {
            double sum = 0;
            uint32_t size = 0;
            for (size_t k = 0; k < COUNT; k++) {
                if (isnan(values[k]) || fabs(places[k] - places[i]) > reaches[r]) continue;
                sum += values[k];
                size++;
            }
            cr_assert(sums[i] == sum && sizes[i] == size, "reach %g, record %zu", reaches[r], i);
        }
    }
}
