#include <criterion/criterion.h>
#include <glib.h>
#include <math.h>

#include "base/random.h"
#include "stats/scores.h"

enum { STRETCHES = 6, CLASSES = 4, LAST = STRETCHES - 1 };

/* The jackknife of a mean has the usual error, here sqrt(2.5 / 5), and t(4) reaches to 2.776445. */
Test(scores, the_interval_of_a_mean_is_students) {
    cd_jackknifed mean = cd_score_ratio((double[]){1, 2, 3, 4, 5}, (double[]){1, 1, 1, 1, 1}, 5);
    double reach = 2.776445 * sqrt(0.5);
    cd_bounds plain = cd_jackknife_interval(&mean, 5, (cd_bounds){-INFINITY, INFINITY});
    cr_assert_float_eq(plain.low, 3 - reach, 1e-6);
    cr_assert_float_eq(plain.high, 3 + reach, 1e-6);
    cd_bounds rate = cd_jackknife_interval(&mean, 5, (cd_bounds){0, INFINITY});
    cr_assert_float_eq(log(rate.low), log(3) - reach / 3, 1e-6);
    cd_bounds capped = cd_jackknife_interval(&mean, 5, (cd_bounds){-INFINITY, 10});
    cr_assert_float_eq(log(10 - capped.high), log(7) - reach / 7, 1e-6);
    cd_bounds share = cd_jackknife_interval(&mean, 5, (cd_bounds){0, 10});
    cr_assert_float_eq(log(share.high / (10 - share.high)), log(3. / 7) + reach * 10 / 21, 1e-6);
    cr_assert(isnan(cd_jackknife_interval(&mean, 1, (cd_bounds){0, 10}).low));
}

/* The chain stays for 20 steps on average. An interval for independent steps would hold 1/2 in
 * about a third of the repeats. */
Test(scores, intervals_hold_the_share_of_a_state_of_a_markov_chain) {
    enum { REPEATS = 1000, PARTS = 16, STEPS = 400 };
    cd_random random = cd_random_stream(1, 0);
    int held = 0, state = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double on[PARTS] = {0}, all[PARTS] = {0};
        for (int step = 0; step < PARTS * STEPS; step++) {
            state ^= cd_random_uniform(&random) < 0.05;
            on[step / STEPS] += state;
            all[step / STEPS]++;
        }
        cd_jackknifed share = cd_score_ratio(on, all, PARTS);
        cd_bounds interval = cd_jackknife_interval(&share, PARTS, (cd_bounds){0, 1});
        held += interval.low <= 0.5 && 0.5 <= interval.high;
    }
    cr_assert(held >= 925 && held <= 975, "%d of %d", held, REPEATS);
}

Test(scores, leaving_out_a_stretch_gives_the_score_of_the_others) {
    enum { CASES = 30 * STRETCHES, TABLES = STRETCHES * CLASSES * CLASSES };
    cd_random random = cd_random_stream(2, 0);
    double sizes[TABLES], targets[TABLES], shares[CASES][2];
    cd_pair_sums sums[TABLES];
    for (size_t i = 0; i < TABLES; i++) {
        sizes[i] = (double)(10 + cd_random_below(&random, 50));
        targets[i] = (double)cd_random_below(&random, 10);
        sums[i] = (cd_pair_sums){sizes[i], targets[i], .xx = targets[i]};
    }
    cd_scored_case cases[CASES];
    for (uint32_t i = 0; i < CASES; i++) {
        shares[i][0] = cd_random_uniform(&random);
        shares[i][1] = 1 - shares[i][0];
        cases[i] = (cd_scored_case){shares[i][0] + cd_random_uniform(&random), shares[i], i / 30,
                                    i % CD_REGRESSION_FOLDS};
    }
    cd_jackknifed scores[2][5];
    for (size_t fewer = 0; fewer < 2; fewer++) {
        size_t stretches = STRETCHES - fewer;
        scores[fewer][0] = cd_score_precision(sizes, targets, CLASSES, stretches);
        scores[fewer][1] = cd_score_class_means(sums, CLASSES, stretches);
        scores[fewer][2] = cd_score_regression(cases, 30 * stretches, 2, stretches);
        cd_score_agreement(sizes, CLASSES, stretches, &scores[fewer][3], &scores[fewer][4]);
    }
    for (size_t i = 0; i < 5; i++) {
        cr_assert_float_eq(scores[0][i].without[LAST], scores[1][i].value, 1e-10, "score %zu", i);
        cr_assert_neq(scores[0][i].value, scores[1][i].value);
    }
}
