#include "hmm/fit/em.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/engine/batch.h"

/* Far too small to show in a likelihood, but a move that the training data never make stays
 * possible in other data. */
#define LEAST_PROBABILITY 1e-20
#define LONG_RUN 256 /* steps */
#define MOST_HALVINGS 8
#define PASSES_PER_CYCLE 3
#define STEP_GROWTH 4

static bool add_totals(cd_batch *batch, size_t first G_GNUC_UNUSED, size_t real, void *context) {
    const cd_problem *problem = context;
    double weight = problem->weights[problem->part_count - 1];
    for (size_t i = 0; i < batch->count; i++) batch->by_state[i] = i < real ? weight : 0;
    for (size_t e = 0; e < batch->model->emission_count; e++) {
        const cd_emission *emission = batch->model->emissions[e];
        if (emission->spec->plugin->add_totals)
            emission->spec->plugin->add_totals(emission->self, cd_batch_records(batch, e),
                                               batch->by_state, problem->totals->pdata[e]);
    }
    return true;
}

cd_model *cd_problem_model(const cd_problem *problem, size_t states) {
    const GPtrArray *specs = problem->parts[0]->specs;
    return cd_model_new((cd_spec **)specs->pdata, specs->len, states);
}

bool cd_problem_add(cd_problem *problem, const cd_data *data, double weight) {
    problem->parts[problem->part_count] = data;
    problem->weights[problem->part_count++] = weight;
    problem->records += data->count;
    g_autoptr(cd_model) model = cd_problem_model(problem, 1);
    if (!model) return false;
    if (!problem->totals) problem->totals = g_ptr_array_new_with_free_func(g_aligned_free);
    bool wanted = false;
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        if (e == problem->totals->len)
            g_ptr_array_add(problem->totals, cd_doubles_new(emission->layout.totals));
        problem->has_predictors |= emission->setup.predictors > 0;
        wanted |= emission->spec->plugin->add_totals != NULL;
    }
    return !wanted || cd_batch_each(model, data, add_totals, problem);
}

void cd_problem_clear(cd_problem *problem) { g_clear_pointer(&problem->totals, g_ptr_array_unref); }

static bool expect_part(const cd_model *model, const cd_data *data, bool allow_zero,
                        cd_expectation *sums) {
    return allow_zero ? cd_engine_try(model, data, sums)
                      : cd_engine_expect(model, data, sums, NULL);
}

bool cd_problem_expect(const cd_problem *problem, const cd_model *model, bool allow_zero,
                       cd_expectation *sums) {
    if (problem->part_count == 1 && problem->weights[0] == 1)
        return expect_part(model, problem->parts[0], allow_zero, sums);
    g_autoptr(cd_expectation) part = cd_expectation_new(model);
    cd_expectation_clear(sums);
    for (size_t p = 0; p < problem->part_count; p++) {
        if (!expect_part(model, problem->parts[p], allow_zero, part)) return false;
        cd_expectation_add(sums, part, problem->weights[p]);
    }
    return true;
}

static double sum_of(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i];
    return sum;
}

/* Keeps a row of the chain summing to 1, and clear of underflow wherever it is not exactly 0. */
static void normalize_row(double *row, size_t states) {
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
    normalize_row(row, states);
}

static void update_chain(const cd_expectation *sums, cd_model *model) {
    size_t states = model->states;
    update_row(model->initial, sums->initial, states);
    for (size_t k = 0; k < states; k++)
        update_row(model->transition + k * states, sums->transition + k * states, states);
    cd_chain_tie(model);
}

bool cd_problem_maximize(const cd_problem *problem, const cd_expectation *sums, cd_model *model,
                         bool *on_floor) {
    if (!problem->only_libraries) update_chain(sums, model);
    *on_floor = false;
    for (size_t e = 0; e < model->emission_count; e++) {
        cd_emission *emission = model->emissions[e];
        const cd_plugin *plugin = emission->spec->plugin;
        *emission->message = '\0';
        const double *totals = problem->totals->pdata[e];
        cd_plugin_outcome outcome = CD_UPDATE_DONE;
        if (!problem->only_libraries)
            outcome =
                plugin->update(emission->self, sums->statistics[e], totals, emission->message);
        else if (emission->libraries)
            plugin->update_libraries(emission->self, sums->statistics[e], totals);
        if (outcome == CD_UPDATE_FAILED || !cd_emission_refresh(emission))
            return cd_fail("plugin '%s': %.*s", plugin->name, CD_PLUGIN_MESSAGE, emission->message);
        *on_floor |= outcome == CD_UPDATE_ON_FLOOR;
    }
    return true;
}

/* A cycle is two EM iterations and a step of SQUAREM (Varadhan and Roland 2008) from their three
 * iterates. With r = x1 - x0 and v = x2 - 2 x1 + x0, the step to x0 + 2 s r + s^2 v, where
 * s = |r| / |v|, lands on the limit of a sequence that converges at one steady rate.
 *
 * It is taken on scales where any value is valid: logarithms of positive parameters, and roots of
 * probabilities. Parameters in the data's own units move with the rest but do not choose s, which
 * thus does not depend on those units. */

/* One array of parameters, in the three iterates and in the result. */
typedef struct {
    double *values[4];
    size_t length, row; /* a row is a simplex */
    cd_plugin_domain domain;
    bool sets_length;
} parameter_array;

static double to_free(cd_plugin_domain domain, double value) {
    switch (domain) {
    case CD_DOMAIN_REAL: return value;
    case CD_DOMAIN_POSITIVE: return log(value);
    case CD_DOMAIN_PROBABILITY: return asin(sqrt(value));
    default: return sqrt(value);
    }
}

static double from_free(cd_plugin_domain domain, double value) {
    switch (domain) {
    case CD_DOMAIN_REAL: return value;
    case CD_DOMAIN_POSITIVE: return exp(value);
    case CD_DOMAIN_PROBABILITY: return sin(value) * sin(value);
    default: return value * value;
    }
}

static GArray *list_arrays(cd_model *const models[4]) {
    const cd_model *model = models[0];
    size_t states = model->states;
    GArray *arrays = g_array_new(false, false, sizeof(parameter_array));
    parameter_array chain[] = {{{0}, states, states, CD_DOMAIN_SIMPLEX, false},
                               {{0}, states * states, states, CD_DOMAIN_SIMPLEX, true}};
    for (size_t m = 0; m < 4; m++) {
        chain[0].values[m] = models[m]->initial;
        chain[1].values[m] = models[m]->transition;
    }
    g_array_append_vals(arrays, chain, 2);
    for (size_t e = 0; e < model->emission_count; e++) {
        for (size_t p = 0; p < model->emissions[e]->parameter_count; p++) {
            const cd_plugin_parameter *parameter = &model->emissions[e]->layout.parameters[p];
            parameter_array array = {{0},
                                     cd_emission_length(model->emissions[e], parameter),
                                     cd_emission_row_length(model->emissions[e], parameter),
                                     parameter->domain,
                                     parameter->domain != CD_DOMAIN_REAL};
            for (size_t m = 0; m < 4; m++)
                array.values[m] = models[m]->emissions[e]->layout.parameters[p].values;
            g_array_append_val(arrays, array);
        }
        if (!model->emissions[e]->libraries) continue;
        size_t fitted = CD_LIBRARY_NOISE * cd_spec_library_count(model->emissions[e]->spec);
        parameter_array libraries = {{0}, fitted, fitted, CD_DOMAIN_POSITIVE, true};
        for (size_t m = 0; m < 4; m++) libraries.values[m] = models[m]->emissions[e]->libraries;
        g_array_append_val(arrays, libraries);
    }
    return arrays;
}

typedef struct {
    double start, r, v;
} differences;

static differences differences_of(const parameter_array *array, size_t i) {
    double x[3];
    if (array->domain == CD_DOMAIN_POSITIVE && array->values[0][i] == 0)
        return (differences){0}; /* the depth of a library that is lacking */
    for (size_t m = 0; m < 3; m++) x[m] = to_free(array->domain, array->values[m][i]);
    return (differences){x[0], x[1] - x[0], (x[2] - x[1]) - (x[1] - x[0])};
}

static double natural_length(const GArray *arrays) {
    double r = 0, v = 0;
    for (guint p = 0; p < arrays->len; p++) {
        const parameter_array *array = &g_array_index(arrays, parameter_array, p);
        for (size_t i = 0; array->sets_length && i < array->length; i++) {
            differences along = differences_of(array, i);
            r += along.r * along.r;
            v += along.v * along.v;
        }
    }
    return r > 0 ? sqrt(r / v) : 1;
}

static void extrapolate_array(const parameter_array *array, double length) {
    double *out = array->values[3];
    for (size_t i = 0; i < array->length; i++) {
        differences along = differences_of(array, i);
        out[i] =
            along.r == 0 && along.v == 0
                ? array->values[2][i]
                : from_free(array->domain, along.start + length * (2 * along.r + length * along.v));
    }
    for (size_t i = 0; array->domain == CD_DOMAIN_SIMPLEX && i < array->length; i += array->row)
        normalize_row(out + i, array->row);
}

static bool move_along(const GArray *arrays, double length, cd_model *out) {
    for (guint p = 0; p < arrays->len; p++)
        extrapolate_array(&g_array_index(arrays, parameter_array, p), length);
    for (size_t e = 0; e < out->emission_count; e++)
        if (!cd_emission_refresh(out->emissions[e])) return false;
    return true;
}

/* From three successive iterates, sets `out` to a guess at their limit. `*length` is the longest
 * step allowed and becomes the one taken, where 1 is the last iterate itself. False, with no
 * cd_fail(), when the step is no longer than that or gives no valid model. */
static bool extrapolate(cd_model *const iterates[3], double *length, cd_model *out) {
    g_autoptr(GArray) arrays =
        list_arrays((cd_model *[]){iterates[0], iterates[1], iterates[2], out});
    *length = fmin(*length, natural_length(arrays));
    return *length > 1 && move_along(arrays, *length, out);
}

cd_em *cd_em_new(const cd_problem *problem, cd_model *model) {
    cd_em *em = g_new(cd_em, 1);
    *em = (cd_em){problem, model, cd_expectation_new(model),
                  g_array_new(false, false, sizeof(double)), .longest_step = STEP_GROWTH};
    return em;
}

void cd_em_free(cd_em *em) {
    if (!em) return;
    cd_model_free(em->model);
    cd_expectation_free(em->sums);
    g_array_unref(em->trace);
    g_free(em);
}

bool cd_em_is_better(const cd_em *em, const cd_em *other) {
    if (em->on_floor != other->on_floor) return other->on_floor;
    return em->sums->log_likelihood - em->penalty > other->sums->log_likelihood - other->penalty;
}

static double log_prior(const cd_model *model) {
    double sum = 0;
    for (size_t e = 0; e < model->emission_count; e++)
        sum += cd_emission_log_prior(model->emissions[e]);
    return sum;
}

/* What EM climbs, once the sums are those of this model. */
static double height(const cd_em *em, const cd_model *model) {
    return em->sums->log_likelihood + log_prior(model);
}

static void count_pass(cd_em *em, double log_likelihood) {
    em->iterations = em->trace->len;
    g_array_append_val(em->trace, log_likelihood);
    cd_progress("%zu states, iteration %zu, log-likelihood %.3f", em->model->states, em->iterations,
                log_likelihood);
}

static bool expect(cd_em *em) {
    if (!cd_problem_expect(em->problem, em->model, false, em->sums)) return false;
    count_pass(em, height(em, em->model));
    return true;
}

static bool maximize(cd_em *em) {
    return cd_problem_maximize(em->problem, em->sums, em->model, &em->on_floor);
}

/* Extrapolates from the last three iterates, and goes on from there unless the likelihood fell. */
static bool squarem_step(cd_em *em, cd_model *const earlier[2], cd_model *guess) {
    double before = g_array_index(em->trace, double, em->iterations), length = em->longest_step;
    if (!extrapolate((cd_model *[]){earlier[0], earlier[1], em->model}, &length, guess)) {
        if (length > 1) em->longest_step = fmax(2, length / 2);
        return true;
    }
    if (!cd_problem_expect(em->problem, guess, true, em->sums)) return false;
    count_pass(em, fmax(before, height(em, guess)));
    if (!(height(em, guess) >= before)) {
        em->longest_step = fmax(2, length / STEP_GROWTH);
        return true;
    }
    if (length == em->longest_step) em->longest_step *= STEP_GROWTH;
    return cd_model_assign(em->model, guess) && maximize(em);
}

/* A family with a prior may take Newton's steps, which can overshoot. A cycle that ends below its
 * start is then replaced by a part of its first step, which is halved until it gains. */
static bool step_halving(cd_em *em, cd_model *const iterates[2], size_t first) {
    double *trace = (double *)(void *)em->trace->data, start = trace[first];
    if (log_prior(em->model) == 0 || height(em, em->model) >= start - 1e-12 * fabs(start))
        return true;
    g_autoptr(GArray) arrays =
        list_arrays((cd_model *[]){iterates[0], iterates[1], iterates[1], em->model});
    for (int halving = 1; halving <= MOST_HALVINGS && !(height(em, em->model) >= start);
         halving++) {
        double share = halving < MOST_HALVINGS ? ldexp(1, -halving) : 0;
        if (!move_along(arrays, 1 - sqrt(1 - share), em->model))
            return cd_model_assign(em->model, iterates[0]) && expect(em);
        if (!cd_problem_expect(em->problem, em->model, false, em->sums)) return false;
    }
    for (size_t pass = first + 1; pass < em->iterations; pass++) trace[pass] = start;
    trace[em->iterations] = height(em, em->model);
    em->longest_step = 2;
    return true;
}

static bool run_cycle(cd_em *em, cd_model *const spare[3]) {
    size_t first = em->iterations;
    return cd_model_assign(spare[0], em->model) && maximize(em) && expect(em) &&
           cd_model_assign(spare[1], em->model) && maximize(em) &&
           squarem_step(em, spare, spare[2]) && expect(em) && step_halving(em, spare, first);
}

/* On a genome the last units of log-likelihood take most of the passes, and change few states. */
static double default_tolerance(const cd_em *em) {
    double records = 0;
    for (size_t k = 0; k < em->model->states; k++) records += em->sums->occupancy[k];
    /* The efficiency of a failed library creeps for ever, and changes nothing. */
    if (cd_problem_has_folds(em->problem) && records < 200000) return fmax(1e-6 * records, 1e-4);
    return records > 100000.5 ? 5e-6 * records * fmin(1, records / 1e6) : 1e-4;
}

/* Over two cycles, since one whose SQUAREM step failed gains little however far the maximum is. */
static bool has_converged(const cd_em *em, double tolerance) {
    const double *trace = (const double *)em->trace->data;
    size_t now = em->iterations, back = 2 * PASSES_PER_CYCLE;
    if (tolerance < 0) tolerance = default_tolerance(em);
    return tolerance > 0 && (trace[now] == trace[now - 1] ||
                             (now >= back && trace[now] - trace[now - back] < tolerance));
}

bool cd_em_run(cd_em *em, size_t iterations, const cd_fit_settings *settings) {
    if (!em->trace->len && !expect(em)) return false;
    g_autoptr(GPtrArray) spare = g_ptr_array_new_with_free_func((GDestroyNotify)cd_model_free);
    while (!em->converged && em->iterations < iterations) {
        bool accelerated =
            settings->tolerance != 0 && iterations - em->iterations >= PASSES_PER_CYCLE;
        while (accelerated && spare->len < 3) {
            cd_model *copy = cd_model_copy(em->model);
            if (!copy) return false;
            g_ptr_array_add(spare, copy);
        }
        if (!(accelerated ? run_cycle(em, (cd_model **)spare->pdata) : maximize(em) && expect(em)))
            return false;
        em->converged = has_converged(em, settings->tolerance);
        if (settings->checkpoint &&
            !settings->checkpoint(em->model, em->sums->log_likelihood, settings->context))
            return false;
    }
    em->penalty = -log_prior(em->model);
    for (size_t e = 0; e < em->model->emission_count; e++) {
        const cd_emission *emission = em->model->emissions[e];
        if (emission->spec->plugin->penalty)
            em->penalty += emission->spec->plugin->penalty(emission->self, em->sums->statistics[e]);
    }
    return true;
}
