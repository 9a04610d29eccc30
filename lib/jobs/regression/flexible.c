/* States soak up whatever a model leaves out: a curve, skewed residuals, a variance that follows a
 * mark, or residuals that resemble their neighbours'. That biases the coefficients, which no
 * standard error can show. The flexible form leaves out none of these four.
 *
 * The plugins supply the first three (hmm/fit/richer.h). For the last, the chain links each record
 * to one that lies far enough back for their residuals to be independent. All records still count,
 * and the errors by stretches allow for their dependence.
 *
 * States that stood for nothing else are then alike. A fit would part them at random, with errors
 * that mean nothing, so they are merged. */
#include "jobs/regression/flexible.h"

#include "base/error.h"
#include "base/message.h"
#include "hmm/fit/merge.h"
#include "hmm/fit/richer.h"

#define CLEAR_CORRELATION 3 /* standard errors */
#define WIDEST_SPACING 8

/* Gains in log-likelihood that end a fit. Errors need the curvature at the very maximum, and the
 * shape of the residuals may cross a plateau on its way there. */
#define ROUGH 0.3
#define FINE 1e-5

/* Of the residuals of neighbouring records, each about the mean that its posteriors give. */
static double neighbours_correlation(const cd_regress_job *job, const cd_outcome *outcome) {
    cd_rows rows = outcome->usable;
    g_autofree double *residuals = g_new0(double, rows.count);
    for (size_t state = 0; state < job->states; state++) {
        g_autofree double *coefficients = cd_outcome_coefficients(outcome, state);
        g_autofree double *mean = cd_least_squares_predict(&outcome->formula, rows, coefficients);
        const double *posteriors = job->posteriors + state * job->source->count;
        for (size_t i = 0; i < rows.count; i++)
            residuals[i] +=
                posteriors[rows.index[i]] * (outcome->formula.response[rows.index[i]] - mean[i]);
    }
    double products = 0, squares = 0;
    for (size_t i = 0; i < rows.count; i++) {
        products += i ? residuals[i] * residuals[i - 1] : 0;
        squares += residuals[i] * residuals[i];
    }
    return products / squares;
}

/* The distance, in records, at which that correlation has decayed to its own error. */
static size_t find_spacing(const cd_regress_job *job) {
    double spacing = 1;
    for (size_t i = 0; !job->model->mixture && i < job->outcomes->count; i++) {
        const cd_outcome *outcome = &job->outcomes->at[i];
        double r = neighbours_correlation(job, outcome);
        double error = 1 / sqrt((double)outcome->usable.count);
        if (r > CLEAR_CORRELATION * error) spacing = fmax(spacing, ceil(log(error) / log(r)));
    }
    return (size_t)fmin(spacing, WIDEST_SPACING);
}

static cd_model *fit_form(const cd_regress_job *job, const cd_data *spaced, unsigned richness,
                          cd_data **records, size_t *state_of) {
    cd_model *model = cd_fit_richer(job->model, spaced, richness, records);
    g_autoptr(cd_model) merged = model ? cd_merge_alike(model, *records, ROUGH, state_of) : NULL;
    return merged ? cd_fit_from(merged, *records, FINE) : NULL;
}

/* `form` has the flexible model and its records, of which number i is the source's order[i]. */
static GPtrArray *estimate_form(const cd_regress_job *job, cd_regress_job form,
                                const uint32_t *order, bool *at_maximum) {
    size_t count = job->source->count, size = form.states * count;
    g_autofree double *spaced = g_new(double, size), *posteriors = g_new(double, size);
    g_autofree cd_outcomes *outcomes = cd_outcomes_find(form.model);
    if (!outcomes || !cd_engine_expect(form.model, form.records, NULL, spaced)) return NULL;
    for (size_t i = 0; i < outcomes->count; i++) { /* These are only borrowed. */
        outcomes->at[i].formula = job->outcomes->at[i].formula;
        outcomes->at[i].usable = job->outcomes->at[i].usable;
    }
    g_autofree cd_stretches *stretches = g_memdup2(job->stretches, sizeof *stretches + count);
    for (size_t i = 0; i < count; i++) {
        stretches->of[i] = job->stretches->of[order[i]];
        for (size_t at = 0; at < size; at += count) posteriors[at + order[i]] = spaced[at + i];
    }
    form.outcomes = outcomes;
    form.posteriors = posteriors;
    return cd_regress_model_estimates(&form, stretches, at_maximum);
}

static void name_merged(const size_t *state_of, size_t states, bool curves) {
    for (size_t state = 1; state < states; state++) {
        size_t first = 0;
        while (state_of[first] != state_of[state]) first++;
        if (first < state)
            cd_say("states %zu and %zu are one in the flexible form%s", first + 1, state + 1,
                   curves ? " with curves, so no difference between them is significant" : "");
    }
}

bool cd_flexible_estimates(const cd_regress_job *job, const GPtrArray *own, bool curves,
                           GPtrArray **estimates) {
    if (job->states == 1) return true; /* there are no states to soak anything up */
    size_t spacing = find_spacing(job);
    unsigned richness = curves ? CD_RICHER_ALL : CD_RICHER_RESIDUALS;
    if (spacing == 1 && !cd_model_has_richer(job->model, richness)) return true;
    g_autofree uint32_t *order = g_new(uint32_t, job->source->count);
    g_autofree size_t *state_of = g_new(size_t, job->states);
    g_autoptr(cd_data) spaced = cd_data_spaced(job->records, spacing, order);
    g_autoptr(cd_data) records = NULL;
    g_autoptr(cd_model) model = spaced ? fit_form(job, spaced, richness, &records, state_of) : NULL;
    if (!model) return cd_fail_context("the flexible form, which --errors stretches does without");
    name_merged(state_of, job->states, curves);

    cd_regress_job form = *job;
    form.model = model;
    form.states = model->states;
    form.records = records;
    bool at_maximum;
    g_autoptr(GPtrArray) found = estimate_form(job, form, order, &at_maximum);
    if (!found) return false;
    if (!at_maximum)
        cd_say("the flexible form has no clear maximum, so it takes the model's errors");
    *estimates = g_ptr_array_new_with_free_func((GDestroyNotify)cd_estimates_free);
    for (guint i = 0; i < found->len; i++) {
        cd_estimates *each = cd_estimates_of_states(found->pdata[i], state_of, job->states);
        if (!at_maximum) cd_estimates_copy_errors(each, own->pdata[i]);
        g_ptr_array_add(*estimates, each);
    }
    return true;
}
