#include "hmm/fit/climb.h"

#include <math.h>

#include "base/message.h"
#include "hmm/fit/extrapolate.h"

#define PASSES_PER_CYCLE 3
#define STEP_GROWTH 4

cd_climb *cd_climb_new(const cd_problem *problem, cd_model *model) {
    cd_climb *climb = g_new(cd_climb, 1);
    *climb = (cd_climb){problem, model, cd_expectation_new(model),
                        g_array_new(false, false, sizeof(double)), .longest_step = STEP_GROWTH};
    return climb;
}

void cd_climb_free(cd_climb *climb) {
    if (!climb) return;
    cd_model_free(climb->model);
    cd_expectation_free(climb->sums);
    g_array_unref(climb->trace);
    g_free(climb);
}

bool cd_climb_is_better(const cd_climb *climb, const cd_climb *other) {
    if (climb->on_floor != other->on_floor) return other->on_floor;
    return climb->sums->log_likelihood > other->sums->log_likelihood;
}

static void count_pass(cd_climb *climb, double log_likelihood) {
    climb->iterations = climb->trace->len;
    g_array_append_val(climb->trace, log_likelihood);
    cd_progress("%zu states, iteration %zu, log-likelihood %.3f", climb->model->states,
                climb->iterations, log_likelihood);
}

static bool expect(cd_climb *climb) {
    if (!cd_problem_expect(climb->problem, climb->model, false, climb->sums)) return false;
    count_pass(climb, climb->sums->log_likelihood);
    return true;
}

static bool maximize(cd_climb *climb) {
    return cd_problem_maximize(climb->problem, climb->sums, climb->model, &climb->on_floor);
}

/* Tries the leap from the last three iterates, and moves on from it if it did no harm. */
static bool try_leap(cd_climb *climb, cd_model *const earlier[2], cd_model *trial) {
    double before = climb->sums->log_likelihood, length = climb->longest_step;
    if (!cd_extrapolate((cd_model *[]){earlier[0], earlier[1], climb->model}, &length, trial)) {
        if (length > 1) climb->longest_step = fmax(2, length / 2);
        return true;
    }
    if (!cd_problem_expect(climb->problem, trial, true, climb->sums)) return false;
    count_pass(climb, fmax(before, climb->sums->log_likelihood));
    if (!(climb->sums->log_likelihood >= before)) {
        climb->longest_step = fmax(2, length / STEP_GROWTH);
        return true;
    }
    if (length == climb->longest_step) climb->longest_step *= STEP_GROWTH;
    return cd_model_assign(climb->model, trial) && maximize(climb);
}

static bool run_cycle(cd_climb *climb, cd_model *const spare[3]) {
    return cd_model_assign(spare[0], climb->model) && maximize(climb) && expect(climb) &&
           cd_model_assign(spare[1], climb->model) && maximize(climb) &&
           try_leap(climb, spare, spare[2]) && expect(climb);
}

/* On a genome the last units of log-likelihood take most of the passes, and change few states. */
static double default_tolerance(const cd_climb *climb) {
    double records = 0;
    for (size_t k = 0; k < climb->model->states; k++) records += climb->sums->occupancy[k];
    return records > 100000.5 ? 5e-6 * records * fmin(1, records / 1e6) : 1e-4;
}

/* Over two cycles, since one whose leap failed gains little however far the top is. */
static bool has_converged(const cd_climb *climb, double tolerance) {
    const double *trace = (const double *)climb->trace->data;
    size_t now = climb->iterations, back = 2 * PASSES_PER_CYCLE;
    if (tolerance < 0) tolerance = default_tolerance(climb);
    return tolerance > 0 && (trace[now] == trace[now - 1] ||
                             (now >= back && trace[now] - trace[now - back] < tolerance));
}

bool cd_climb_run(cd_climb *climb, size_t iterations, const cd_fit_settings *settings) {
    if (!climb->trace->len && !expect(climb)) return false;
    g_autoptr(GPtrArray) spare = g_ptr_array_new_with_free_func((GDestroyNotify)cd_model_free);
    while (!climb->converged && climb->iterations < iterations) {
        bool leaps = settings->tolerance != 0 && iterations - climb->iterations >= PASSES_PER_CYCLE;
        while (leaps && spare->len < 3) {
            cd_model *copy = cd_model_copy(climb->model);
            if (!copy) return false;
            g_ptr_array_add(spare, copy);
        }
        if (!(leaps ? run_cycle(climb, (cd_model **)spare->pdata)
                    : maximize(climb) && expect(climb)))
            return false;
        climb->converged = has_converged(climb, settings->tolerance);
        if (settings->checkpoint &&
            !settings->checkpoint(climb->model, climb->sums->log_likelihood, settings->context))
            return false;
    }
    return true;
}
