#include "hmm/fit/problem.h"

#include <math.h>

#include "base/error.h"
#include "hmm/engine/batch.h"

/* Far too small to show in a likelihood, but a move that the training data never make stays
 * possible in other data. */
#define LEAST_PROBABILITY 1e-20
#define LONG_RUN 256 /* steps */

static bool add_totals(cd_batch *batch, size_t first G_GNUC_UNUSED, size_t real, void *context) {
    const cd_problem *problem = context;
    double weight = problem->weights[problem->part_count - 1];
    for (size_t i = 0; i < batch->count; i++) batch->by_state[i] = i < real ? weight : 0;
    for (size_t e = 0; e < problem->spec_count; e++) {
        const cd_emission *emission = batch->model->emissions[e];
        if (emission->spec->plugin->add_totals)
            emission->spec->plugin->add_totals(emission->self, cd_batch_records(batch, e),
                                               batch->by_state, problem->totals[e]);
    }
    return true;
}

bool cd_problem_add(cd_problem *problem, const cd_data *data, double weight) {
    g_autoptr(cd_model) model = cd_model_new(problem->specs, problem->spec_count, 1);
    if (!model) return false;
    problem->parts[problem->part_count] = data;
    problem->weights[problem->part_count++] = weight;
    problem->records += data->count;
    bool wanted = false;
    for (size_t e = 0; e < problem->spec_count; e++) {
        if (!problem->totals[e])
            problem->totals[e] = cd_doubles_new(model->emissions[e]->layout.totals);
        wanted |= problem->specs[e]->plugin->add_totals != NULL;
    }
    return !wanted || cd_batch_each(model, data, add_totals, problem);
}

cd_problem *cd_problem_new(const cd_data *data, cd_spec *const *specs, size_t spec_count) {
    g_autoptr(cd_problem) problem = g_new(cd_problem, 1);
    *problem = (cd_problem){specs, spec_count, .totals = g_new0(double *, spec_count)};
    for (size_t e = 0; e < spec_count; e++)
        problem->has_predictors |= specs[e]->setup.predictors > 0;
    return !data || cd_problem_add(problem, data, 1) ? g_steal_pointer(&problem) : NULL;
}

static bool expect(const cd_model *model, const cd_data *data, bool allow_zero,
                   cd_expectation *sums) {
    return allow_zero ? cd_engine_try(model, data, sums)
                      : cd_engine_expect(model, data, sums, NULL);
}

bool cd_problem_expect(const cd_problem *problem, const cd_model *model, bool allow_zero,
                       cd_expectation *sums) {
    if (problem->part_count == 1 && problem->weights[0] == 1)
        return expect(model, problem->parts[0], allow_zero, sums);
    g_autoptr(cd_expectation) part = cd_expectation_new(model);
    cd_expectation_clear(sums);
    for (size_t p = 0; p < problem->part_count; p++) {
        if (!expect(model, problem->parts[p], allow_zero, part)) return false;
        cd_expectation_add(sums, part, problem->weights[p]);
    }
    return true;
}

void cd_problem_free(cd_problem *problem) {
    if (!problem) return;
    for (size_t e = 0; e < problem->spec_count; e++) g_aligned_free(problem->totals[e]);
    g_free(problem->totals);
    g_free(problem);
}

static double sum_of(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i];
    return sum;
}

void cd_chain_normalize(double *row, size_t states) {
    double sum = sum_of(row, states);
    for (size_t k = 0; k < states; k++)
        if (row[k] > 0) row[k] = fmax(row[k] / sum, LEAST_PROBABILITY);
}

void cd_chain_average(cd_model *model) {
    size_t states = model->states;
    g_autofree double *now = g_new(double, states), *next = g_new(double, states);
    for (size_t k = 0; k < states; k++) now[k] = 1 / (double)states;
    memset(model->initial, 0, states * sizeof(double));
    for (size_t step = 0; step < LONG_RUN; step++) {
        memset(next, 0, states * sizeof(double));
        for (size_t i = 0; i < states * states; i++)
            next[i % states] += now[i / states] * model->transition[i];
        for (size_t k = 0; k < states; k++) model->initial[k] += (now[k] = next[k]) / LONG_RUN;
    }
}

void cd_chain_tie(cd_model *model) {
    for (size_t k = 0; model->mixture && k < model->states; k++)
        memcpy(model->transition + k * model->states, model->initial,
               model->states * sizeof(double));
}

static void update_row(double *row, const double *counts, size_t states) {
    double sum = sum_of(counts, states);
    if (!(sum > 1e-50)) return;
    for (size_t k = 0; k < states; k++)
        if (row[k] > 0) row[k] = fmax(counts[k], sum * LEAST_PROBABILITY);
    cd_chain_normalize(row, states);
}

bool cd_problem_maximize(const cd_problem *problem, const cd_expectation *sums, cd_model *model,
                         bool *on_floor) {
    size_t states = model->states;
    update_row(model->initial, sums->initial, states);
    for (size_t k = 0; k < states; k++)
        update_row(model->transition + k * states, sums->transition + k * states, states);
    cd_chain_tie(model);
    *on_floor = false;
    for (size_t e = 0; e < model->emission_count; e++) {
        cd_emission *emission = model->emissions[e];
        const cd_plugin *plugin = emission->spec->plugin;
        char message[CD_PLUGIN_MESSAGE] = "";
        cd_plugin_outcome outcome =
            plugin->update(emission->self, sums->statistics[e], problem->totals[e], message);
        if (outcome == CD_UPDATE_FAILED || !cd_emission_refresh(emission, message))
            return cd_fail("plugin '%s': %.*s", plugin->name, CD_PLUGIN_MESSAGE, message);
        *on_floor |= outcome == CD_UPDATE_ON_FLOOR;
    }
    return true;
}
