/* By default many starts run briefly, and the worse half drops out after each round. On large data
 * the heats are held on a small sample and the final on a larger one, and only its winner meets all
 * the records. The leader is also challenged by regroupings of its own states (hmm/fit/regroup.h).
 */
#include "hmm/fit/race.h"

#include <math.h>

#include "hmm/fit/regroup.h"
#include "hmm/fit/sample.h"
#include "hmm/fit/starts.h"

#define HEAT_RECORDS_PER_STATE 3072
#define FEWEST_HEAT_RECORDS 32768
#define FINAL_GROWTH 6 /* of the sample */
#define FIRST_ROUND 9  /* iterations */
#define STUCK 1.25     /* k-means that end this far above most others' sum of squares are not run */
#define SAME_OPTIMUM 1e-5 /* log-likelihood for each record */

static cd_climb **climbs_of(const GPtrArray *field) { return (cd_climb **)field->pdata; }

static GPtrArray *field_new(size_t count) {
    GPtrArray *field = g_ptr_array_new_with_free_func((GDestroyNotify)cd_climb_free);
    g_ptr_array_set_size(field, (gint)count);
    return field;
}

/* Fewer starts where each costs more. */
static size_t default_starts(const cd_problem *problem, const cd_fit_settings *settings) {
    size_t states = settings->states;
    if (states == 1 || settings->tolerance == 0) return 1;
    size_t work = problem->records * states * (states + cd_data_columns(problem->parts[0]));
    bool has_predictors = false;
    for (size_t e = 0; e < problem->spec_count; e++)
        has_predictors |= problem->specs[e]->setup.predictors > 0;
    if (work > 40000000) return work > 400000000 ? 6 : 12;
    return has_predictors || work < 100000 ? 32 : 24;
}

static void drop_stuck(GPtrArray *field, const double *squares) {
    for (guint i = field->len, count = field->len; i-- > 0;) {
        size_t far_better = 0;
        for (guint j = 0; j < count; j++) far_better += squares[i] > STUCK * squares[j];
        if (2 * far_better > count) g_ptr_array_remove_index(field, i);
    }
}

/* Starts are made from the records of `from`, and will climb on `problem`. */
static GPtrArray *make_field(const cd_problem *from, const cd_problem *problem,
                             const cd_fit_settings *settings) {
    size_t count = settings->restarts ? settings->restarts : default_starts(from, settings);
    g_autoptr(cd_starts) starts = cd_starts_new(from, settings);
    g_autoptr(GPtrArray) field = field_new(count);
    g_autofree double *squares = g_new(double, count);
    bool done = true;
    if (!starts) return NULL;
#pragma omp parallel for schedule(dynamic) if (count > 1) reduction(&& : done)
    for (size_t i = 0; i < count; i++) {
        cd_model *model = done ? cd_starts_make(starts, i, &squares[i]) : NULL;
        if (model) field->pdata[i] = cd_climb_new(problem, model);
        done = model != NULL;
    }
    if (done && !settings->restarts) drop_stuck(field, squares);
    return done ? g_steal_pointer(&field) : NULL;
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

/* Halves the field round by round, until at most `wanted` lead it. */
static bool run_rounds(GPtrArray *field, size_t wanted, const cd_fit_settings *settings) {
    size_t iterations = FIRST_ROUND;
    for (size_t left = field->len; left > wanted; left = (left + 1) / 2, iterations *= 2) {
        if (!run_climbs(climbs_of(field), left, iterations, settings)) return false;
        rank(climbs_of(field), left);
    }
    return true;
}

/* Challenges the leader with regroupings of its states, for as long as one takes the lead. */
static bool challenge(GPtrArray *field, const cd_problem *from, const cd_fit_settings *settings) {
    if (settings->states < CD_REGROUP_FEWEST_STATES || settings->mixture || field->len < 2)
        return true;
    g_autoptr(cd_starts) starts = cd_starts_new(from, settings);
    for (size_t round = 0; starts && round < settings->states; round++) {
        const cd_climb *leader = climbs_of(field)[0];
        cd_model *models[CD_REGROUP_STARTS] = {0};
        bool made = cd_regroup(starts, leader->model, models);
        g_autoptr(GPtrArray) rivals = field_new(0);
        for (size_t i = 0; i < CD_REGROUP_STARTS; i++)
            if (models[i]) g_ptr_array_add(rivals, cd_climb_new(leader->problem, models[i]));
        if (!made || !run_climbs(climbs_of(rivals), rivals->len, FIRST_ROUND, settings))
            return false;
        rank(climbs_of(rivals), rivals->len);
        if (!cd_climb_is_better(climbs_of(rivals)[0], leader)) break;
        g_ptr_array_insert(field, 0, g_ptr_array_steal_index(rivals, 0));
    }
    return starts != NULL;
}

/* Runs the leaders to their end. A state that is collapsing onto a few equal records leads until it
 * meets its floor, so while the winner rests on one, those who dropped out get their turn. */
static cd_climb *finish(GPtrArray *field, size_t leaders, const cd_fit_settings *settings) {
    cd_climb **climbs = climbs_of(field);
    for (size_t finished = 0; finished < field->len && (!finished || climbs[0]->on_floor);) {
        size_t more = MIN(leaders, field->len - finished);
        if (!run_climbs(climbs + finished, more, SIZE_MAX, settings)) return NULL;
        rank(climbs, finished += more);
    }
    return g_steal_pointer(&climbs[0]);
}

/* Moves the leaders to other records, but not two that are on their way to one optimum. */
static GPtrArray *promote(GPtrArray *field, size_t wanted, const cd_problem *to, double alike) {
    GPtrArray *promoted = field_new(0);
    cd_climb **climbs = climbs_of(field);
    for (guint i = 0; i < field->len && promoted->len < wanted; i++)
        if (i == 0 ||
            fabs(climbs[i]->sums->log_likelihood - climbs[i - 1]->sums->log_likelihood) > alike)
            g_ptr_array_add(promoted, cd_climb_new(to, g_steal_pointer(&climbs[i]->model)));
    return promoted;
}

static cd_climb *run_every_start(const cd_problem *from, const cd_problem *problem,
                                 const cd_fit_settings *settings, GArray *outcomes) {
    g_autoptr(GPtrArray) field = make_field(from, problem, settings);
    if (!field || !run_climbs(climbs_of(field), field->len, SIZE_MAX, settings)) return NULL;
    cd_climb **climbs = climbs_of(field);
    size_t winner = 0;
    for (size_t i = 0; i < settings->restarts; i++) {
        if (outcomes) g_array_append_val(outcomes, climbs[i]->sums->log_likelihood);
        if (cd_climb_is_better(climbs[i], climbs[winner])) winner = i;
    }
    rank(climbs, field->len);
    if (settings->tolerance != 0 && !challenge(field, from, settings)) return NULL;
    cd_climb *best = finish(field, field->len, settings);
    if (best && outcomes && outcomes->len)
        g_array_index(outcomes, double, winner) = best->sums->log_likelihood;
    return best;
}

static cd_climb *race_on_all(const cd_problem *problem, const cd_fit_settings *settings) {
    g_autoptr(GPtrArray) field = make_field(problem, problem, settings);
    if (!field || !run_rounds(field, 2, settings) || !challenge(field, problem, settings))
        return NULL;
    return finish(field, 2, settings);
}

static cd_climb *race_on_samples(const cd_problem *problem, const cd_sample *small,
                                 const cd_fit_settings *settings) {
    cd_fit_settings unsaved = *settings;
    unsaved.checkpoint = NULL;
    g_autoptr(GPtrArray) heats = make_field(small->plain, small->weighted, settings);
    size_t finalists = heats ? MAX((heats->len + 3) / 4, 2) : 0;
    if (!heats || !run_rounds(heats, finalists, &unsaved) ||
        !challenge(heats, small->plain, &unsaved))
        return NULL;

    size_t records = FINAL_GROWTH * small->plain->records;
    g_autoptr(cd_sample) large = NULL;
    if (problem->records > 2 * records &&
        !(large = cd_sample_draw(problem, records, settings->seed)))
        return NULL;
    g_autoptr(GPtrArray) final = promote(heats, finalists, large ? large->weighted : problem,
                                         SAME_OPTIMUM * (double)problem->records);
    if (!run_rounds(final, 1, &unsaved)) return NULL;
    g_autoptr(GPtrArray) last = promote(final, final->len, problem, -1);
    return finish(last, 1, settings);
}

/* The given model was made without the columns' figures, so its parameters go into a new one. */
static cd_climb *run_given(const cd_problem *problem, const cd_fit_settings *settings) {
    cd_model *model = cd_model_new(problem->specs, problem->spec_count, settings->initial->states);
    if (!model) return NULL;
    g_autoptr(cd_climb) climb = cd_climb_new(problem, model);
    if (!cd_model_assign(model, settings->initial)) return NULL;
    model->distance = settings->distance;
    if (settings->mixture && !model->mixture) cd_chain_average(model);
    model->mixture = settings->mixture;
    cd_chain_tie(model);
    return cd_climb_run(climb, settings->most_iterations, settings) ? g_steal_pointer(&climb)
                                                                    : NULL;
}

cd_climb *cd_race_run(const cd_problem *problem, const cd_fit_settings *settings,
                      GArray *outcomes) {
    if (settings->initial) return run_given(problem, settings);
    size_t records = MAX(FEWEST_HEAT_RECORDS, HEAT_RECORDS_PER_STATE * settings->states);
    g_autoptr(cd_sample) sample = NULL;
    if (problem->records > 3 * records &&
        !(sample = cd_sample_draw(problem, records, settings->seed)))
        return NULL;
    if (settings->restarts || default_starts(problem, settings) == 1)
        return run_every_start(sample ? sample->plain : problem, problem, settings, outcomes);
    return sample ? race_on_samples(problem, sample, settings) : race_on_all(problem, settings);
}
