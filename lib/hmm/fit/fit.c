#include "hmm/fit/fit.h"

#include <math.h>

#include "base/error.h"
#include "hmm/fit/distance.h"
#include "hmm/fit/race.h"

cd_fit_settings cd_fit_defaults(size_t states) {
    return (cd_fit_settings){.states = states, .most_iterations = 1000, .tolerance = -1, .seed = 1};
}

/* Calls the plugins' `mean`, and returns [state][response] for one emission. */
static double *means_of(const cd_emission *emission) {
    size_t responses = emission->setup.responses;
    double *means = g_new(double, emission->setup.states *responses);
    for (size_t k = 0; k < emission->setup.states; k++)
        emission->spec->plugin->mean(emission->self, k, means + k * responses);
    return means;
}

static int lower_level_first(gconstpointer a, gconstpointer b, gpointer context) {
    const double *levels = context;
    double first = levels[*(const size_t *)a], second = levels[*(const size_t *)b];
    return (first > second) - (first < second);
}

/* States rise by their summed standardised means: in the responses of regressions, if there are
 * any, since those are then what the model is about. */
static void find_canonical_order(const cd_model *model, size_t *order) {
    g_autofree double *levels = g_new0(double, model->states);
    bool regresses = false;
    for (size_t e = 0; e < model->emission_count; e++)
        regresses |= model->emissions[e]->setup.predictors > 0;
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        if (regresses && !setup->predictors) continue;
        g_autofree double *means = means_of(model->emissions[e]);
        for (size_t i = 0; i < model->states * setup->responses; i++) {
            double variance = setup->columns[i % setup->responses].variance;
            if (variance > 0) levels[i / setup->responses] += means[i] / sqrt(variance);
        }
    }
    g_qsort_with_data(order, (gint)model->states, sizeof *order, lower_level_first, levels);
}

static void note_means(cd_model *model) {
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        g_autofree double *means = means_of(model->emissions[e]);
        for (size_t c = 0; c < setup->responses; c++) {
            cd_array *own = cd_array_of_list(setup->columns[c].name, model->states, NULL);
            for (size_t k = 0; k < model->states; k++)
                own->values[k] = means[k * setup->responses + c];
            cd_arrays_put(&model->notes->means, own);
        }
    }
}

static void write_notes(const cd_climb *climb, const size_t *order, bool distance_is_free) {
    cd_model *model = climb->model;
    cd_notes *notes = model->notes;
    notes->records = (double)climb->problem->records;
    notes->free_parameters =
        (double)(cd_model_free_parameters(model) + (distance_is_free && model->states > 1));
    notes->log_likelihood = climb->sums->log_likelihood;
    notes->bic = notes->log_likelihood - 0.5 * notes->free_parameters * log(notes->records);
    notes->iterations = (double)climb->iterations;
    notes->converged = climb->converged ? CD_YES : CD_NO;
    notes->on_floor = climb->on_floor ? CD_YES : CD_NO;
    notes->trace =
        cd_array_of_list("trace", climb->trace->len, (double *)(void *)climb->trace->data);
    notes->occupancy = cd_array_of_list("occupancy", model->states, NULL);
    for (size_t k = 0; k < model->states; k++)
        notes->occupancy->values[k] = climb->sums->occupancy[order[k]] / notes->records;
    note_means(model);
}

cd_model *cd_fit(const cd_data *data, cd_spec *const *specs, size_t spec_count,
                 const cd_fit_settings *settings) {
    size_t records = cd_data_count(data);
    if (!records) return cd_fail_null("there are no records to fit");
    if (!settings->initial && records < settings->states)
        return cd_fail_null("%zu states need at least as many records, and there are %zu",
                            settings->states, records);
    g_autoptr(cd_problem) problem = cd_problem_new(data, specs, spec_count);
    if (!problem) return NULL;
    g_autoptr(GArray) outcomes = g_array_new(false, false, sizeof(double));
    g_autoptr(cd_climb) best = settings->estimate_distance
                                   ? cd_distance_estimate(problem, settings, outcomes)
                                   : cd_race_run(problem, settings, outcomes);
    if (!best) return NULL;

    g_autofree size_t *order = g_new(size_t, best->model->states);
    for (size_t k = 0; k < best->model->states; k++) order[k] = k;
    if (!settings->initial) find_canonical_order(best->model, order);
    if (!cd_model_reorder(best->model, order)) return NULL;
    write_notes(best, order, settings->estimate_distance);
    if (outcomes->len)
        best->model->notes->starts =
            cd_array_of_list("starts", outcomes->len, (double *)(void *)outcomes->data);
    return g_steal_pointer(&best->model);
}
