/* An update sees only sums, so leaving a stretch out is taking its sums off the whole.
 *
 * An update that solves for its maximum is given just that, and so allows for the stretch's
 * leverage: with one state, least squares gives the very refit. An update that only improves may
 * shorten a long step out of caution. It therefore loses a sliver of the stretch, and its answer is
 * scaled up. */
#include "hmm/fit/omission.h"

#include <math.h>

#include "base/error.h"
#include "hmm/engine/batch.h"

#define NEARLY_ALL (1 - 1e-7) /* the rest keeps a predictor that varies in no other stretch */
#define SLIVER 1e-3

struct cd_omission {
    const cd_problem *problem;
    const cd_model *model;
    const cd_stretches *stretches;
    cd_expectation *whole;
    double *posteriors; /* [state][record] */
    double *chain;      /* [stretch][state + 1][state]: moves through P, then a mixture's starts */
    double *forward;    /* [state]: given the records so far */
    cd_model *iterated; /* with nothing left out */
};

/* The chance of a move through P before a record, or NaN where the chain starts afresh. */
static double link_of(const cd_model *model, double gap) {
    if (isnan(gap)) return NAN;
    return model->distance > 0 ? -expm1(-gap / model->distance) : 1;
}

/* The forward recursion. Given the records so far and the present state, the later records say
 * nothing more of the move that led to it, so the posteriors share the moves out. */
static void count_record(cd_omission *self, cd_batch *batch, size_t i, size_t record) {
    const cd_model *model = self->model;
    size_t states = model->states, records = self->problem->records;
    double *moves = self->chain + self->stretches->of[record] * (states + 1) * states;
    double link = model->mixture ? NAN : link_of(model, cd_batch_column(batch, CD_PAGE_GAP)[i]);
    double next[states], most = -INFINITY, sum = 0;
    for (size_t to = 0; to < states; to++) {
        double posterior = self->posteriors[to * records + record];
        double prior = isnan(link) ? model->initial[to] : (1 - link) * self->forward[to];
        for (size_t from = 0; link > 0 && from < states; from++)
            prior += link * self->forward[from] * model->transition[from * states + to];
        for (size_t from = 0; link > 0 && prior > 0 && from < states; from++)
            moves[from * states + to] +=
                posterior *
                (link * self->forward[from] * model->transition[from * states + to] / prior);
        /* A chain's few starts are left whole, as they sway nothing else. */
        if (model->mixture) moves[states * states + to] += posterior;
        next[to] = log(fmax(prior, DBL_MIN)) + cd_batch_state(batch, to)[i];
        most = fmax(most, next[to]);
    }
    for (size_t to = 0; to < states; to++) sum += next[to] = exp(next[to] - most);
    for (size_t to = 0; to < states; to++) self->forward[to] = next[to] / sum;
}

static bool count_chain(cd_batch *batch, size_t first, size_t real, void *self) {
    cd_batch_densities(batch);
    for (size_t i = 0; i < real; i++) count_record(self, batch, i, first + i);
    return true;
}

cd_omission *cd_omission_new(const cd_problem *problem, const cd_model *model,
                             const cd_stretches *stretches) {
    size_t states = model->states;
    g_autoptr(cd_omission) self = g_new(cd_omission, 1);
    *self = (cd_omission){problem,
                          model,
                          stretches,
                          cd_expectation_new(model),
                          g_new(double, (states * problem->records)),
                          g_new0(double, (stretches->count * (states + 1) * states)),
                          g_new0(double, states),
                          cd_model_copy(model)};
    bool on_floor;
    if (!self->iterated ||
        !cd_engine_expect(model, problem->parts[0], self->whole, self->posteriors) ||
        !cd_problem_maximize(problem, self->whole, self->iterated, &on_floor) ||
        (states > 1 && !cd_batch_each(model, problem->parts[0], count_chain, self)))
        return NULL;
    return g_steal_pointer(&self);
}

void cd_omission_free(cd_omission *omission) {
    if (!omission) return;
    cd_expectation_free(omission->whole);
    g_free(omission->posteriors);
    g_free(omission->chain);
    g_free(omission->forward);
    cd_model_free(omission->iterated);
    g_free(omission);
}

/* Adds a stretch's sums for the emissions to `sums` and `totals`. */
static void sum_stretch(const cd_omission *self, size_t stretch, cd_expectation *sums,
                        GPtrArray *totals) {
    const cd_model *model = self->model;
    const cd_data *data = self->problem->parts[0];
    g_autoptr(cd_batch) batch = cd_batch_new(model, data);
    g_autoptr(GByteArray) room = g_byte_array_new();
    const cd_page *page = NULL;
    for (size_t first = 0; first < data->count; first += CD_PLUGIN_BLOCK) {
        const uint8_t *of = self->stretches->of + first;
        size_t real = MIN(CD_PLUGIN_BLOCK, data->count - first);
        if (first % CD_PAGE_RECORDS == 0) page = NULL;
        if (!memchr(of, (int)stretch, real)) continue;
        if (!page) page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        cd_batch_load(batch, page, first % CD_PAGE_RECORDS);
        for (size_t i = 0; i < batch->count; i++) batch->by_state[i] = i < real && of[i] == stretch;
        for (size_t e = 0; e < model->emission_count; e++) {
            const cd_emission *emission = model->emissions[e];
            if (emission->spec->plugin->add_totals)
                emission->spec->plugin->add_totals(emission->self, cd_batch_records(batch, e),
                                                   batch->by_state, totals->pdata[e]);
        }
        for (size_t k = 0; k < model->states; k++)
            for (size_t i = 0; i < batch->count; i++)
                cd_batch_state(batch, k)[i] = i < real && of[i] == stretch
                                                  ? self->posteriors[k * data->count + first + i]
                                                  : 0;
        cd_batch_accumulate(batch, sums->statistics);
    }
}

/* Replaces `part` by the whole less that share of it. */
static void take_off(const double *whole, double share, double *part, size_t count) {
    for (size_t i = 0; i < count; i++) part[i] = whole[i] - share * part[i];
}

/* Without a stretch, the rest must move the further to make up for it. */
static void scale_up(const cd_omission *self, const cd_emission *from, cd_emission *to) {
    double count = (double)self->stretches->count, factor = count / (count - 1) / SLIVER;
    for (size_t p = 0; p < from->parameter_count; p++) {
        const double *origin = from->layout.parameters[p].values;
        double *values = to->layout.parameters[p].values;
        size_t length = cd_emission_length(from, &from->layout.parameters[p]);
        for (size_t i = 0; i < length; i++)
            values[i] = origin[i] + factor * (values[i] - origin[i]);
    }
}

/* With `slivers`, every emission is treated as one that only improves. */
static bool iterate(const cd_omission *self, size_t stretch, bool slivers, cd_model *out) {
    const cd_model *model = self->model;
    size_t states = model->states, square = states * states;
    g_autoptr(cd_expectation) sums = cd_expectation_new(model);
    g_autoptr(GPtrArray) totals = g_ptr_array_new_with_free_func(g_aligned_free);
    for (size_t e = 0; e < model->emission_count; e++)
        g_ptr_array_add(totals, cd_doubles_new(model->emissions[e]->layout.totals));
    sum_stretch(self, stretch, sums, totals);
    const double *moves = self->chain + stretch * (square + states);
    for (size_t i = 0; i < square; i++)
        sums->transition[i] = self->whole->transition[i] - NEARLY_ALL * moves[i];
    for (size_t k = 0; k < states; k++)
        sums->initial[k] = self->whole->initial[k] - NEARLY_ALL * moves[square + k];
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_layout *layout = &model->emissions[e]->layout;
        double share = slivers || layout->iterative ? SLIVER : NEARLY_ALL;
        take_off(self->whole->statistics[e], share, sums->statistics[e], layout->statistics);
        take_off(self->problem->totals->pdata[e], share, totals->pdata[e], layout->totals);
    }
    cd_problem rest = *self->problem;
    rest.totals = totals;
    bool on_floor;
    if (!cd_model_assign(out, model) || !cd_problem_maximize(&rest, sums, out, &on_floor))
        return false;
    for (size_t e = 0; e < model->emission_count; e++)
        if (slivers || model->emissions[e]->layout.iterative)
            scale_up(self, self->iterated->emissions[e], out->emissions[e]);
    return true;
}

bool cd_omission_iterate(cd_omission *omission, size_t stretch, cd_model *out) {
    if (iterate(omission, stretch, false, out)) return true;
    cd_error_clear(); /* the other stretches alone allow no fit */
    return iterate(omission, stretch, true, out);
}
