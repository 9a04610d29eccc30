#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "stats/opinion_pool.h"
#include "stats/quads.h"

Test(forecast, quads_agree_with_the_c_library) {
    for (int i = -800; i <= 800; i++) {
        float x = (float)i * 0.0999F;
        cr_assert_float_eq(cd_quad_exp((cd_quad){0, x})[1] / exp((double)x), 1, 1e-5);
        cr_assert_float_eq(cd_quad_log((cd_quad){1, 1, expf(x), 1})[2], x, 2e-5);
    }
}

Test(forecast, neighbours_count_by_their_distance) {
    enum { STATES = 6, RECORDS = 50 };
    static const double reach[CD_EVIDENCE_SCALES] = {0, 1, 4, 32};
    float probabilities[8][RECORDS] = {0}, evidence[RECORDS][CD_EVIDENCE_SCALES][8];
    cd_random random = cd_random_stream(1, 0);
    for (size_t i = 0; i < RECORDS; i++) probabilities[cd_random_below(&random, STATES)][i] = 1;
    cd_evidence_start((float *)evidence, STATES, RECORDS, (float *)probabilities, RECORDS);
    cd_evidence_spread((float *)evidence, STATES, RECORDS);
    for (int i = 0; i < RECORDS; i++)
        for (size_t k = 0; k < STATES; k++) {
            cr_assert_eq(evidence[i][0][k], probabilities[k][i]);
            for (size_t scale = 1; scale < CD_EVIDENCE_SCALES; scale++) {
                double kept = exp(-1 / reach[scale]), sum = 0;
                for (int j = 0; j < RECORDS; j++)
                    if (j != i) sum += probabilities[k][j] * pow(kept, abs(j - i) - 1);
                cr_assert_float_eq(evidence[i][scale][k], sum * (1 - kept) / 2, 2e-3);
            }
        }
}

/* Replicates come from Polya's urn, which starts with balls of this weight in all. There are more
 * states than have offsets of their own, and each pair is one trial with its exact weight. */
Test(forecast, pairs_from_an_urn_foretell_the_third_draw) {
    enum { STATES = 18 };
    const double weight = 0.5, ball = weight / STATES;
    float evidence[STATES][CD_EVIDENCE_SCALES][20] = {0};
    for (size_t k = 0; k < STATES; k++) evidence[k][0][k] = 1;
    g_autoptr(cd_trials) trials = cd_trials_new(STATES);
    for (size_t i = 0; i < (size_t)20 * STATES * STATES; i++) {
        size_t a = i % STATES, b = i / STATES % STATES;
        size_t call = cd_trials_add(trials, 2, 100 * (ball + (a == b)));
        cd_trials_set_call(trials, call, (cd_shown){0, (uint16_t)a, true}, (float *)evidence[a]);
        cd_trials_set_call(trials, call + 1, (cd_shown){1, (uint16_t)b, true},
                           (float *)evidence[b]);
    }
    cd_forecast *forecast = cd_forecast_fit(trials);
    g_autofree cd_opinion_pool *pool = cd_opinion_pool_fit(trials, 2, forecast);
    float chances[20], sums[20] = {0};
    cd_forecast_apply(forecast, 16, (float *)evidence[16], chances);
    cr_assert_float_eq(chances[16], (ball + 1) / (weight + 1), 0.002);
    cr_assert_float_eq(chances[15], ball / (weight + 1), 0.002);
    cd_opinion_add(sums, chances, STATES, 1);
    cd_opinion_add(sums, chances, STATES, 1);
    cd_opinion_pool_apply(pool, STATES, 2, sums);
    cr_assert_float_eq(sums[16], (ball + 2) / (weight + 2), 0.05, "%g", sums[16]);
    cd_forecast_unref(forecast);
}
