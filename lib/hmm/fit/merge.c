/* Two states become one with the average of their parameters, which is valid in every domain. The
 * pair that loses the least likelihood by that is fitted again. */
#include "hmm/fit/merge.h"

#include <math.h>

#include "base/error.h"

/* The state `gone` joins the earlier one `kept`. */
typedef struct {
    size_t kept, gone;
} state_pair;

static size_t state_after(state_pair pair, size_t state) {
    return state == pair.gone ? pair.kept : state - (state > pair.gone);
}

/* A state's share of the one that it becomes. */
static double share_of(const cd_model *model, state_pair pair, size_t state) {
    const double *occupancy = model->notes->occupancy->values;
    double both = occupancy[pair.kept] + occupancy[pair.gone];
    if (state != pair.kept && state != pair.gone) return 1;
    return both > 0 ? occupancy[state] / both : 0.5;
}

static void merge_parameter(const cd_model *model, state_pair pair, const cd_plugin_parameter *from,
                            size_t length, double *to) {
    if (from->shared) {
        memcpy(to, from->values, length * sizeof *to);
        return;
    }
    size_t width = length / model->states;
    memset(to, 0, (length - width) * sizeof *to);
    for (size_t i = 0; i < length; i++)
        to[state_after(pair, i / width) * width + i % width] +=
            share_of(model, pair, i / width) * from->values[i];
}

/* NULL, with no failure, when a plugin refuses the average. */
static cd_model *merge_pair(const cd_model *model, const cd_data *data, state_pair pair) {
    size_t states = model->states;
    g_autoptr(cd_model) merged =
        cd_model_new((cd_spec **)data->specs->pdata, data->specs->len, states - 1);
    if (!merged) {
        cd_error_clear();
        return NULL;
    }
    merged->distance = model->distance;
    merged->mixture = model->mixture;
    memset(merged->initial, 0, (states - 1) * sizeof(double));
    memset(merged->transition, 0, (states - 1) * (states - 1) * sizeof(double));
    for (size_t from = 0; from < states; from++) {
        double *row = merged->transition + state_after(pair, from) * (states - 1);
        merged->initial[state_after(pair, from)] += model->initial[from];
        for (size_t to = 0; to < states; to++)
            row[state_after(pair, to)] +=
                share_of(model, pair, from) * model->transition[from * states + to];
    }
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *old = model->emissions[e];
        for (size_t i = 0; i < old->parameter_count; i++)
            merge_parameter(model, pair, &old->layout.parameters[i],
                            cd_emission_length(old, &old->layout.parameters[i]),
                            merged->emissions[e]->layout.parameters[i].values);
        if (!cd_emission_refresh(merged->emissions[e])) return NULL;
    }
    return g_steal_pointer(&merged);
}

/* Leaves `best` NULL if no two states can be merged. */
static bool find_likest(const cd_model *model, const cd_data *data, state_pair *likest,
                        cd_model **best) {
    double highest = -INFINITY, likelihood;
    for (size_t gone = 1; gone < model->states; gone++)
        for (size_t kept = 0; kept < gone; kept++) {
            g_autoptr(cd_model) merged = merge_pair(model, data, (state_pair){kept, gone});
            if (merged && !cd_engine_likelihood(merged, data, &likelihood)) return false;
            if (!merged || !(likelihood > highest)) continue;
            highest = likelihood;
            *likest = (state_pair){kept, gone};
            cd_model_free(*best);
            *best = g_steal_pointer(&merged);
        }
    return true;
}

/* Hannan and Quinn's. A spare state gains about as much as Akaike's charges for it, and BIC would
 * merge real states that differ in only a few of their many parameters. */
static double criterion(const cd_model *model) {
    const cd_notes *notes = model->notes;
    return notes->log_likelihood - notes->free_parameters * log(log(notes->records));
}

cd_model *cd_merge_alike(cd_model *fitted, const cd_data *data, double tolerance,
                         size_t *state_of) {
    g_autoptr(cd_model) model = fitted;
    size_t states = model->states;
    for (size_t k = 0; k < states; k++) state_of[k] = k;
    for (;;) {
        state_pair pair = {0};
        g_autoptr(cd_model) start = NULL;
        if (!find_likest(model, data, &pair, &start)) return NULL;
        if (!start) break;
        g_autoptr(cd_model) fewer = cd_fit_from(start, data, tolerance);
        if (!fewer) return NULL;
        if (criterion(fewer) < criterion(model)) break;
        for (size_t k = 0; k < states; k++) state_of[k] = state_after(pair, state_of[k]);
        cd_model_free(model);
        model = g_steal_pointer(&fewer);
    }
    return g_steal_pointer(&model);
}
