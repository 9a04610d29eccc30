/* BIC is log L - parameters * ln(records) / 2, and larger is better.
 *
 * For the held-out likelihood every fifth stretch of records is set aside, in ten parts. The choice
 * is the fewest states whose held-out likelihood is within one standard error of the best, taken
 * from the parts' paired differences. That model is then refitted on all the records.
 *
 * Either way, a fit that rests on a floor is chosen only if all do. */
#include "hmm/fit/model_selection.h"

#include <math.h>

#include "base/error.h"

#define PARTS 10
#define ONE_IN 5
#define FEWEST_RECORDS (2 * ONE_IN * PARTS)

typedef struct {
    cd_model *model;
    double value; /* of the criterion */
    double parts[PARTS];
    bool on_floor;
} candidate_fit;

static void clear_candidate(gpointer pointer) { cd_model_free(((candidate_fit *)pointer)->model); }

/* The PARTS held-out parts, then the rest. */
static GPtrArray *split(const cd_data *data, size_t memory) {
    size_t records = data->count, length = CD_PAGE_RECORDS;
    if (records < FEWEST_RECORDS)
        return cd_fail_null("holding records out needs at least %d of them", FEWEST_RECORDS);
    while (length * FEWEST_RECORDS > records) length /= 2;
    size_t stretches = (records + length - 1) / length;
    g_autofree bool *keep = g_new(bool, stretches);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)cd_data_free);
    for (size_t part = 0; part <= PARTS; part++) {
        for (size_t s = 0; s < stretches; s++)
            keep[s] = (s % ONE_IN == ONE_IN / 2 ? s / ONE_IN % PARTS : PARTS) == part;
        size_t share = part < PARTS ? memory / ONE_IN / PARTS : memory - memory / ONE_IN;
        cd_data *subset = cd_data_subset(data, length, keep, share);
        if (!subset) return NULL;
        g_ptr_array_add(parts, subset);
    }
    return g_steal_pointer(&parts);
}

static bool score_candidate(candidate_fit *fit, const GPtrArray *parts) {
    fit->on_floor = fit->model->notes->on_floor == CD_YES;
    if (!parts) fit->value = fit->model->notes->bic;
    for (size_t part = 0; parts && part < PARTS; part++) {
        if (!cd_engine_likelihood(fit->model, parts->pdata[part], &fit->parts[part])) return false;
        fit->value += fit->parts[part];
    }
    return true;
}

static cd_notes *describe(const candidate_fit *fit, bool held_out) {
    cd_notes *row = cd_notes_copy(fit->model->notes);
    row->states = (double)fit->model->states;
    if (held_out) row->held_out = fit->value;
    return row;
}

static double standard_error(const candidate_fit *a, const candidate_fit *b) {
    double mean = (a->value - b->value) / PARTS, squares = 0;
    for (size_t part = 0; part < PARTS; part++)
        squares += pow(a->parts[part] - b->parts[part] - mean, 2);
    return sqrt(PARTS * squares / (PARTS - 1));
}

static candidate_fit *pick(candidate_fit *fits, size_t count, bool held_out) {
    candidate_fit *best = fits;
    for (candidate_fit *fit = fits; fit < fits + count; fit++)
        if (fit->on_floor == best->on_floor ? fit->value > best->value : best->on_floor) best = fit;
    for (candidate_fit *fit = fits; held_out && fit < best; fit++)
        if (fit->on_floor == best->on_floor &&
            best->value - fit->value <= standard_error(best, fit))
            return fit;
    return best;
}

cd_model *cd_select_model(const cd_data *data, cd_spec *const *specs, size_t spec_count,
                          const cd_fit_settings *settings, const cd_model_selection *selection) {
    g_autoptr(GPtrArray) parts = selection->held_out ? split(data, selection->memory) : NULL;
    if (selection->held_out && !parts) return NULL;
    g_autoptr(GArray) fits = g_array_new(false, false, sizeof(candidate_fit));
    g_array_set_clear_func(fits, clear_candidate);
    g_autoptr(GPtrArray) table = g_ptr_array_new_with_free_func((GDestroyNotify)cd_notes_free);
    cd_fit_settings each = *settings;
    for (each.states = selection->fewest; each.states <= selection->most; each.states++) {
        candidate_fit fit = {
            .model = cd_fit(parts ? parts->pdata[PARTS] : data, specs, spec_count, &each)};
        bool judged = fit.model && score_candidate(&fit, parts);
        g_array_append_val(fits, fit);
        if (!judged) return NULL;
        g_ptr_array_add(table, describe(&fit, selection->held_out));
    }

    candidate_fit *best = pick((candidate_fit *)fits->data, fits->len, selection->held_out);
    each.initial = best->model;
    each.states = best->model->states;
    each.distance = best->model->distance;
    cd_model *model =
        parts ? cd_fit(data, specs, spec_count, &each) : g_steal_pointer(&best->model);
    if (model) model->notes->fits = g_steal_pointer(&table);
    return model;
}
