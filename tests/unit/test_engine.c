/* A chain of evidence: listing every path vouches for the plain recursions, and those for the
 * engine on every instruction set. */
#include <criterion/criterion.h>
#include <math.h>
#include <omp.h>

#include "base/error.h"
#include "hmm/fit/fit.h"
#include "reference.h"

typedef struct {
    double log_likelihood, best_score;
    double *posteriors, *moves;
} answers;

static answers answers_new(const recipe *how) {
    return (answers){0, -INFINITY, g_new0(double, how->states * how->records),
                     g_new0(double, how->states * how->states)};
}

static void answers_clear(answers *self) {
    g_free(self->posteriors);
    g_free(self->moves);
}

static answers by_recursion(const example *problem) {
    answers found = answers_new(&problem->how);
    found.log_likelihood = reference_forward_backward(problem, found.posteriors, found.moves);
    found.best_score = reference_best_score(problem);
    return found;
}

static bool next_path(uint16_t *path, const recipe *how) {
    for (size_t i = 0; i < how->records; i++) {
        if (++path[i] < how->states) return true;
        path[i] = 0;
    }
    return false;
}

static answers by_listing(const example *problem) {
    const recipe *how = &problem->how;
    answers found = answers_new(how);
    uint16_t path[16] = {0};
    double total = 0;
    do found.best_score = fmax(found.best_score, reference_path_score(problem, path));
    while (next_path(path, how));
    do total += exp(reference_path_score(problem, path) - found.best_score);
    while (next_path(path, how));
    found.log_likelihood = found.best_score + log(total);
    do {
        double probability = exp(reference_path_score(problem, path) - found.log_likelihood);
        for (size_t i = 0; i < how->records; i++) {
            found.posteriors[path[i] * how->records + i] += probability;
            if (i)
                found.moves[path[i - 1] * how->states + path[i]] +=
                    probability * reference_share_through(problem, i, path[i - 1], path[i]);
        }
    } while (next_path(path, how));
    return found;
}

static void check_sums(const example *problem, const cd_expectation *sums,
                       const double *posteriors) {
    const recipe *how = &problem->how;
    for (size_t k = 0; k < how->states; k++) {
        double occupancy = 0, initial = 0;
        for (size_t i = 0; i < how->records; i++) {
            occupancy += posteriors[k * how->records + i];
            if (isnan(problem->gaps[i]) || how->mixture)
                initial += posteriors[k * how->records + i];
        }
        cr_assert_float_eq(sums->occupancy[k], occupancy, 1e-9 * (1 + occupancy));
        cr_assert_float_eq(sums->initial[k], initial, 1e-9 * (1 + initial));
    }
}

static answers by_engine(const example *problem) {
    const recipe *how = &problem->how;
    answers found = answers_new(how);
    g_autoptr(cd_expectation) sums = cd_expectation_new(problem->model);
    g_autofree uint16_t *path = g_new(uint16_t, how->records);
    cr_assert(cd_engine_expect(problem->model, problem->data, sums, found.posteriors), "%s",
              cd_error_message());
    cr_assert(cd_engine_viterbi(problem->model, problem->data, path), "%s", cd_error_message());
    check_sums(problem, sums, found.posteriors);
    found.log_likelihood = sums->log_likelihood;
    found.best_score = reference_path_score(problem, path);
    memcpy(found.moves, sums->transition, how->states * how->states * sizeof(double));
    return found;
}

static void check_same(const recipe *how, answers found, const answers *expected) {
    const char *set = cd_simd_name(cd_simd_level());
    cr_assert_float_eq(found.log_likelihood, expected->log_likelihood,
                       1e-10 * (1 + fabs(expected->log_likelihood)),
                       "%s, seed %lu: log-likelihood %.12g, not %.12g", set, how->seed,
                       found.log_likelihood, expected->log_likelihood);
    cr_assert_float_eq(found.best_score, expected->best_score,
                       1e-11 * (1 + fabs(expected->best_score)),
                       "%s, seed %lu: best path %.12g, not %.12g", set, how->seed, found.best_score,
                       expected->best_score);
    double worst = 0;
    for (size_t i = 0; i < how->states * how->records; i++) {
        double error = fabs(found.posteriors[i] - expected->posteriors[i]);
        if (!(error <= worst)) worst = isnan(error) ? 1 : error;
    }
    cr_assert_lt(worst, 1e-6, "%s, seed %lu: a posterior is off by %g", set, how->seed, worst);
    for (size_t i = 0; i < how->states * how->states; i++)
        cr_assert_float_eq(found.moves[i], expected->moves[i], 1e-6 * (1 + expected->moves[i]),
                           "%s, seed %lu: %.9g moves, not %.9g", set, how->seed, found.moves[i],
                           expected->moves[i]);
    answers_clear(&found);
}

static void check_engine(const example *problem, const answers *expected) {
    for (cd_simd set = 0; set < CD_SIMD_LEVELS && cd_simd_choose(cd_simd_name(set)); set++)
        check_same(&problem->how, by_engine(problem), expected);
    cd_error_clear();
}

static void check_recipe(recipe how) {
    g_autoptr(example) problem = example_new(how);
    answers expected = by_recursion(problem);
    check_engine(problem, &expected);
    answers_clear(&expected);
}

Test(engine, agrees_with_every_path_of_tiny_models) {
    for (uint64_t seed = 0; seed < 120; seed++) {
        recipe how = {1 + seed % 4,
                      1 + seed % 7,
                      seed % 3 * 2,
                      (chain_kind)(seed % 5),
                      1.5,
                      .distance = seed % 11 < 4 ? 300 : 0,
                      .missing = 0.1,
                      .outliers = seed % 13 < 4 ? 0.4 : 0,
                      .counts = seed % 17 < 5,
                      .mixture = seed % 11 == 10,
                      .seed = seed};
        g_autoptr(example) problem = example_new(how);
        answers listed = by_listing(problem);
        check_same(&how, by_recursion(problem), &listed);
        check_engine(problem, &listed);
        answers_clear(&listed);
    }
}

Test(engine, agrees_with_the_plain_recursion_for_any_number_of_states) {
    const size_t states[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 19};
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        check_recipe((recipe){states[i], 4500 + 7 * i, i % 3 * 700, CHAIN_DENSE, 1, .missing = 0.05,
                              .counts = i % 2, .seed = i});
}

Test(engine, handles_ends_of_tiles_pages_and_spans) {
    const size_t records[] = {511, 512, 513, 4096, 4097, 8191, 8192, 8193, 16384, 16385};
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
        check_recipe((recipe){2, records[i], 0, CHAIN_DENSE, 1, .counts = i % 2, .seed = i});
}

Test(engine, handles_distances_mixtures_and_short_sequences) {
    check_recipe((recipe){3, 20000, 3000, CHAIN_DENSE, 1, .distance = 500, .seed = 1});
    check_recipe((recipe){3, 20000, 0, CHAIN_ZEROS, 1, .distance = 50, .counts = true, .seed = 2});
    check_recipe((recipe){3, 20000, 0, CHAIN_DENSE, 1, .mixture = true, .seed = 3});
    check_recipe((recipe){3, 20000, 3, CHAIN_DENSE, 1, .seed = 4});
}

Test(engine, is_exact_for_chains_that_forget_slowly_or_never) {
    check_recipe((recipe){3, 60000, 0, CHAIN_STICKY, 0.05, .seed = 1});
    check_recipe((recipe){3, 60000, 0, CHAIN_STICKY, 0.05, .counts = true, .seed = 2});
    check_recipe((recipe){3, 60000, 0, CHAIN_DENSE, 0.02, .distance = 1e8, .seed = 3});
    check_recipe((recipe){3, 40000, 0, CHAIN_IDENTITY, 0.005, .seed = 4});
    check_recipe((recipe){3, 40000, 0, CHAIN_CYCLE, 0.01, .seed = 5});
    check_recipe((recipe){2, 40000, 0, CHAIN_STICKY, 3, .missing = 0.9995, .seed = 6});
}

Test(engine, is_exact_where_scaled_probabilities_would_underflow) {
    check_recipe((recipe){3, 20000, 0, CHAIN_DENSE, 2, .outliers = 0.01, .seed = 1});
    check_recipe((recipe){4, 20000, 0, CHAIN_ZEROS, 2, .outliers = 0.05, .seed = 2});
    check_recipe((recipe){3, 30000, 0, CHAIN_IDENTITY, 0.4, .outliers = 0.0003, .seed = 3});
    check_recipe(
        (recipe){3, 20000, 0, CHAIN_DENSE, 2, .distance = 300, .outliers = 0.01, .seed = 4});
    check_recipe(
        (recipe){3, 20000, 0, CHAIN_CYCLE, 2, .outliers = 0.002, .counts = true, .seed = 5});
}

Test(engine, gives_the_same_bits_on_any_number_of_threads) {
    g_autoptr(example) problem =
        example_new((recipe){5, 100000, 30000, CHAIN_STICKY, 0.2, .seed = 2});
    g_autoptr(cd_expectation) first = cd_expectation_new(problem->model);
    g_autoptr(cd_expectation) again = cd_expectation_new(problem->model);
    omp_set_num_threads(1);
    cr_assert(cd_engine_expect(problem->model, problem->data, first, NULL));
    for (int threads = 2; threads <= 7; threads += 5) {
        omp_set_num_threads(threads);
        cr_assert(cd_engine_expect(problem->model, problem->data, again, NULL));
        cr_assert_eq(first->log_likelihood, again->log_likelihood);
        cr_assert_arr_eq(first->values, again->values, first->size * sizeof(double));
    }
}

Test(engine, decodes_a_shuffle_as_it_would_the_shuffled_records) {
    g_autoptr(example) problem = example_new((recipe){3, 9000, 2000, CHAIN_DENSE, 1, .seed = 1});
    size_t records = problem->how.records;
    g_autofree double *densities = g_new0(double, 3 * records + 8),
                      *original = g_memdup2(problem->values, records * sizeof(double));
    g_autofree uint32_t *order = g_new(uint32_t, records);
    g_autofree uint16_t *path = g_new(uint16_t, records);
    cr_assert(cd_engine_densities(problem->model, problem->data, densities));
    for (size_t i = 0; i < records; i++)
        problem->values[i] = original[order[i] = (uint32_t)(i * 7 % records)];
    answers expected = by_recursion(problem);
    cd_shuffle shuffle = {densities, order};

    cr_assert(cd_engine_decode_shuffled(problem->model, problem->data, &shuffle, true, path));
    cr_assert_float_eq(reference_path_score(problem, path), expected.best_score, 1e-7);
    cr_assert(cd_engine_decode_shuffled(problem->model, problem->data, &shuffle, false, path));
    size_t wrong = 0;
    for (size_t i = 0; i < 3 * records; i++)
        wrong += expected.posteriors[i] >
                 expected.posteriors[path[i % records] * records + i % records] + 1e-7;
    cr_assert_eq(wrong, 0);
    answers_clear(&expected);
}

static cd_model *fit(const example *problem, const cd_fit_settings *settings) {
    cd_data_describe(problem->data);
    cd_model *model = cd_fit(problem->data, settings);
    cr_assert(model, "%s", cd_error_message());
    return model;
}

Test(fitting, recovers_simulated_parameters) {
    for (uint64_t seed = 0; seed < 4; seed++) {
        bool counts = seed % 2;
        g_autoptr(example) problem =
            example_new((recipe){3, seed < 2 ? 50000 : 200000, 5000, CHAIN_DENSE, counts ? 8 : 3,
                                 .missing = 0.1, .counts = counts, .seed = seed});
        cd_fit_settings settings = cd_fit_defaults(3);
        g_autoptr(cd_model) model = fit(problem, &settings);
        const double *means =
            cd_emission_parameter(model->emissions[0], counts ? "rate" : "mean")->values;
        for (size_t k = 0; k < 3; k++)
            cr_assert_float_eq(means[k], 1 + (double)k * problem->how.separation, 0.12);
        for (size_t i = 0; i < 9; i++)
            cr_assert_float_eq(model->transition[i], problem->model->transition[i], 0.02);
    }
}

Test(fitting, recovers_a_simulated_distance) {
    g_autoptr(example) problem =
        example_new((recipe){2, 40000, 0, CHAIN_DENSE, 4, .distance = 200, .seed = 1});
    cd_fit_settings settings = cd_fit_defaults(2);
    settings.estimate_distance = true;
    g_autoptr(cd_model) model = fit(problem, &settings);
    cr_assert_float_eq(model->distance, 200, 40, "%g", model->distance);
}

Test(fitting, never_loses_likelihood_and_reports_that_of_its_parameters) {
    for (uint64_t seed = 0; seed < 12; seed++) {
        g_autoptr(example) problem =
            example_new((recipe){3, 3000, 500, CHAIN_ZEROS, 1.5, .distance = seed % 3 ? 0 : 400,
                                 .missing = 0.1, .counts = seed % 2, .seed = seed});
        cd_fit_settings settings = cd_fit_defaults(2 + seed % 3);
        settings.distance = problem->how.distance;
        settings.tolerance = seed < 6 ? 0 : -1;
        settings.start = seed % 4 < 2 ? CD_START_KMEANS : CD_START_RANDOM;
        settings.most_iterations = 40;
        g_autoptr(cd_model) model = fit(problem, &settings);
        const cd_array *trace = model->notes->trace;
        if (settings.tolerance == 0) cr_assert_eq(trace->count, 41);
        for (size_t i = 1; i < trace->count; i++)
            cr_assert_geq(trace->values[i], trace->values[i - 1] - 1e-7);
        double scored;
        cr_assert(cd_engine_likelihood(model, problem->data, &scored));
        cr_assert_float_eq(model->notes->log_likelihood, scored, 1e-7);
    }
}

Test(fitting, keeps_the_zeros_of_a_given_chain) {
    g_autoptr(example) problem = example_new((recipe){4, 5000, 500, CHAIN_ZEROS, 2, .seed = 3});
    cd_fit_settings settings = cd_fit_defaults(4);
    settings.initial = problem->model;
    g_autoptr(cd_model) model = fit(problem, &settings);
    size_t zeros = 0;
    for (size_t i = 0; i < 16; i++) {
        cr_assert_eq(model->transition[i] == 0, problem->model->transition[i] == 0);
        zeros += model->transition[i] == 0;
    }
    cr_assert_gt(zeros, 0);
}
