/* By default many starts run briefly, and the worse half drops out after each round. On large data
 * the race is held on a sample, and only its winner meets all the records. */
#include "hmm/race.h"

#include "base/random.h"
#include "hmm/starts.h"

#define SAMPLE_RECORDS 65536
#define STRETCH 512 /* records that a sample keeps together */
#define FINALISTS 2
#define FIRST_ROUND 9 /* iterations */

static cd_data *draw_sample(const cd_data *data, size_t records, uint64_t seed) {
    size_t stretches = (cd_data_count(data) + STRETCH - 1) / STRETCH, wanted = records / STRETCH;
    g_autofree bool *keep = g_new0(bool, stretches);
    cd_random random = cd_random_stream(seed, UINT64_MAX);
    for (size_t i = 0; i < wanted; i++) { /* one from each part, so that no sample is passed over */
        size_t first = i * stretches / wanted, end = (i + 1) * stretches / wanted;
        keep[first + cd_random_below(&random, end - first)] = true;
    }
    return cd_data_subset(data, STRETCH, keep, SIZE_MAX);
}

/* Fewer starts where each costs more. */
static size_t default_starts(const cd_problem *problem, const cd_fit_settings *settings) {
    size_t states = settings->states;
    if (states == 1 || settings->tolerance == 0) return 1;
    size_t work = cd_data_count(problem->data) * states * (states + cd_data_columns(problem->data));
    bool has_predictors = false;
    for (size_t e = 0; e < problem->spec_count; e++)
        has_predictors |= problem->specs[e]->setup.predictors > 0;
    return work > 100000000 ? 4 : work > 10000000 ? 8 : has_predictors || work < 100000 ? 32 : 16;
}

static bool make_climbs(const cd_problem *from, const cd_problem *problem,
                        const cd_fit_settings *settings, cd_climb **climbs, size_t count) {
    g_autoptr(cd_starts) starts = cd_starts_new(from, settings);
    if (!starts) return false;
    bool done = true;
#pragma omp parallel for schedule(dynamic) if (count > 1) reduction(&& : done)
    for (size_t i = 0; i < count; i++) {
        cd_model *model = done ? cd_starts_make(starts, i) : NULL;
        if (model) climbs[i] = cd_climb_new(problem, model);
        done = model != NULL;
    }
    return done;
}

static bool run_climbs(cd_climb **climbs, size_t count, size_t iterations,
                       const cd_fit_settings *settings) {
    bool done = true;
#pragma omp parallel for schedule(dynamic) if (count > 1) reduction(&& : done)
    for (size_t i = 0; i < count; i++)
        done =
            done && cd_climb_run(climbs[i], MIN(iterations, settings->most_iterations), settings);
    return done;
}

static int better_first(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED) {
    const cd_climb *first = *(cd_climb *const *)a, *second = *(cd_climb *const *)b;
    return cd_climb_is_better(second, first) - cd_climb_is_better(first, second);
}

static void rank(cd_climb **climbs, size_t count) {
    g_qsort_with_data(climbs, (gint)count, sizeof *climbs, better_first, NULL); /* stable */
}

/* Leaves the winner first. A state collapsing onto a few equal records leads until it meets its
 * floor, so while the winner rests on one, those who dropped out get their turn. */
static bool hold_race(cd_climb **climbs, size_t count, size_t last_round,
                      const cd_fit_settings *settings) {
    size_t left = count;
    for (size_t iterations = FIRST_ROUND; left > FINALISTS; left /= 2, iterations *= 2) {
        if (!run_climbs(climbs, left, iterations, settings)) return false;
        rank(climbs, left);
    }
    for (size_t finished = 0; finished < count && (!finished || climbs[0]->on_floor);) {
        size_t more = MIN(FINALISTS, count - finished);
        if (!run_climbs(climbs + finished, more, last_round, settings)) return false;
        rank(climbs, finished += more);
    }
    return true;
}

static GPtrArray *climbs_new(size_t count) {
    GPtrArray *climbs = g_ptr_array_new_with_free_func((GDestroyNotify)cd_climb_free);
    g_ptr_array_set_size(climbs, (gint)count);
    return climbs;
}

static cd_climb *run_restarts(const cd_problem *problem, const cd_problem *sample,
                              const cd_fit_settings *settings, json_t *outcomes) {
    size_t count = MAX(settings->restarts, 1);
    g_autoptr(GPtrArray) owner = climbs_new(count);
    cd_climb **climbs = (cd_climb **)owner->pdata;
    if (!make_climbs(sample, problem, settings, climbs, count) ||
        !run_climbs(climbs, count, SIZE_MAX, settings))
        return NULL;
    for (size_t i = 0; outcomes && i < settings->restarts; i++)
        json_array_append_new(outcomes, json_real(climbs[i]->sums->log_likelihood));
    rank(climbs, count);
    return g_steal_pointer(&climbs[0]);
}

static cd_climb *run_race(const cd_problem *problem, const cd_problem *sample, size_t count,
                          const cd_fit_settings *settings) {
    g_autoptr(GPtrArray) owner = climbs_new(count);
    cd_climb **climbs = (cd_climb **)owner->pdata;
    cd_fit_settings heats = *settings;
    if (sample != problem) heats.checkpoint = NULL;
    if (!make_climbs(sample, sample, &heats, climbs, count) ||
        !hold_race(climbs, count, sample == problem ? SIZE_MAX : FIRST_ROUND * count, &heats))
        return NULL;
    if (sample == problem) return g_steal_pointer(&climbs[0]);
    g_autoptr(cd_climb) winner = cd_climb_new(problem, g_steal_pointer(&climbs[0]->model));
    return cd_climb_run(winner, settings->most_iterations, settings) ? g_steal_pointer(&winner)
                                                                     : NULL;
}

/* The given model was made without the columns' figures, so its parameters go into a new one. */
static cd_climb *run_given(const cd_problem *problem, const cd_fit_settings *settings) {
    cd_model *model = cd_model_new(problem->specs, problem->spec_count, settings->initial->states);
    if (!model) return NULL;
    g_autoptr(cd_climb) climb = cd_climb_new(problem, model);
    if (!cd_model_assign(model, settings->initial)) return NULL;
    model->distance = settings->distance;
    model->mixture = settings->mixture;
    cd_chain_tie(model);
    return cd_climb_run(climb, settings->most_iterations, settings) ? g_steal_pointer(&climb)
                                                                    : NULL;
}

cd_climb *cd_race_run(const cd_problem *problem, const cd_fit_settings *settings,
                      json_t *outcomes) {
    if (settings->initial) return run_given(problem, settings);
    size_t records = MAX(SAMPLE_RECORDS, 4 * STRETCH * settings->states);
    g_autoptr(cd_data) data = NULL;
    g_autoptr(cd_problem) drawn = NULL;
    if (cd_data_count(problem->data) > 2 * records) {
        data = draw_sample(problem->data, records, settings->seed);
        if (!data || !(drawn = cd_problem_new(data, problem->specs, problem->spec_count)))
            return NULL;
    }
    const cd_problem *sample = drawn ? drawn : problem;
    size_t count = settings->restarts ? 1 : default_starts(sample, settings);
    return count > 1 ? run_race(problem, sample, count, settings)
                     : run_restarts(problem, sample, settings, outcomes);
}
