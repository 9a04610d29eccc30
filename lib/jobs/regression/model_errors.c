/* The model's errors allow for the states being uncertain. They come from the observed information
 * (hmm/fit/information.h), which must be told the covariance that the coefficients would have if
 * the states were known. For a family with the link's usual errors, that is the covariance of a
 * least-squares fit weighted by the posteriors. For any other family only the plugin knows it, and
 * the errors are left out. */
#include "jobs/regression/model_errors.h"

#include <cblas.h>

#include "base/message.h"
#include "chromdom/normal.h"
#include "hmm/fit/information.h"
#include "jobs/model/plugin_traits.h"

bool cd_regress_knows_dispersion(const cd_outcome *outcome) {
    return outcome->traits.link == CD_LINK_LOGIT ||
           (outcome->traits.link == CD_LINK_LOG && outcome->traits.canonical);
}

double cd_regress_freedom(const cd_outcome *outcome, const cd_least_squares *fit) {
    return cd_regress_knows_dispersion(outcome) ? INFINITY
                                                : fit->deviance.weight - (double)fit->rank;
}

/* How far, in standard errors, a coefficient may be from the maximum of the likelihood. */
#define MOST_DRIFT 0.5

cd_least_squares *cd_regress_weighted_fit(const cd_regress_job *job, const cd_outcome *outcome,
                                          const cd_formula *formula, cd_rows rows, size_t state) {
    g_autofree double *weight = g_new(double, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        weight[i] = job->posteriors[state * job->source->count + rows.index[i]];
    rows.weight = weight;
    g_autofree double *coefficients = cd_outcome_coefficients(outcome, state);
    return cd_least_squares_at(formula, rows, coefficients);
}

/* The design of an update. With several responses that is of the records that have any of them. */
static cd_least_squares *update_design(const cd_regress_job *job, const cd_outcome *outcome,
                                       size_t state) {
    if (outcome->formula.link != CD_LINK_IDENTITY)
        return cd_regress_weighted_fit(job, outcome, &outcome->formula, outcome->usable, state);
    size_t count = outcome->emission->setup.responses;
    const cd_outcome *first = outcome - outcome->response;
    g_autofree const double **responses = g_new(const double *, count);
    for (size_t i = 0; i < count; i++) responses[i] = first[i].formula.response;
    g_auto(cd_rows) rows = cd_outcome_rows(outcome, job->source->count, responses, count);
    cd_formula formula = outcome->formula;
    formula.response = formula.predictors[0]; /* any complete column: only the root is wanted */
    return cd_regress_weighted_fit(job, outcome, &formula, rows, state);
}

/* The outcome's row in the Cholesky factor of its emission's residual covariance. */
static double *residual_loadings(const cd_outcome *outcome, size_t state) {
    size_t count = outcome->emission->setup.responses;
    double *loadings = g_new0(double, count);
    loadings[outcome->response] = 1;
    if (outcome->formula.link != CD_LINK_IDENTITY) return loadings;
    const double *covariances = cd_outcome_parameter(outcome, CD_PARAMETER_RESIDUAL_COVARIANCE);
    g_autofree double *factor =
        g_memdup2(covariances + state * count * count, count * count * sizeof *factor);
    cd_normal_factor(factor, count, 0);
    memcpy(loadings, factor + outcome->response * count, (outcome->response + 1) * sizeof *factor);
    return loadings;
}

/* Adds one outcome and state to the targets, which run by outcome, state and term from `first`. */
static void add_targets(const cd_regress_job *job, const cd_outcome *outcome, size_t state,
                        size_t first, cd_targets *targets) {
    size_t terms = outcome->terms;
    g_autoptr(cd_least_squares) design = update_design(job, outcome, state);
    g_autofree double *loadings = residual_loadings(outcome, state);
    bool too_small = cd_regress_freedom(outcome, design) < 1 || design->deviance.weight < 1;
    for (size_t term = 0; term < terms; term++) {
        size_t row = first + state * terms + term;
        targets->values[row] = cd_outcome_coefficient(outcome, state, term);
        for (size_t other = 0; other <= outcome->response && !too_small; other++) {
            size_t column = first - (outcome->response - other) * job->states * terms;
            cblas_daxpy((int)terms, loadings[other], design->root + term * terms, 1,
                        targets->root + row * targets->count + column + state * terms, 1);
        }
    }
}

/* Maximum likelihood leaves the residual variance too small by the degrees of freedom of the
 * coefficients. Allowing for them makes the errors of a single state those of least squares. */
static void take_errors(const cd_regress_job *job, const cd_outcome *outcome,
                        const cd_targets *targets, size_t first, cd_estimates *estimates) {
    size_t size = job->states * outcome->terms;
    for (size_t i = 0; i < size; i++)
        memcpy(estimates->covariance + i * size,
               targets->covariance + (first + i) * targets->count + first, size * sizeof(double));
    for (size_t state = 0; state < job->states; state++) {
        g_autoptr(cd_least_squares) fit =
            cd_regress_weighted_fit(job, outcome, &outcome->formula, outcome->usable, state);
        estimates->freedom[state] = cd_regress_freedom(outcome, fit);
        if (!cd_regress_knows_dispersion(outcome))
            cd_estimates_scale(estimates, state, fit->deviance.weight / estimates->freedom[state]);
    }
}

static size_t count_targets(const cd_regress_job *job, const cd_outcome *outcome) {
    return job->records && outcome->traits.canonical ? job->states * outcome->terms : 0;
}

static bool find_covariance(const cd_regress_job *job, cd_targets *targets) {
    g_autoptr(GHashTable) descriptive = g_hash_table_new(NULL, NULL);
    for (size_t i = 0, first = 0; i < job->outcomes->count; i++) {
        const cd_outcome *outcome = &job->outcomes->at[i];
        for (size_t state = 0; outcome->traits.canonical && state < job->states; state++)
            add_targets(job, outcome, state, first, targets);
        first += count_targets(job, outcome);
        for (size_t j = 0; j < outcome->emission->parameter_count; j++)
            if (cd_parameter_is_descriptive(outcome->traits.roles[j]))
                g_hash_table_add(descriptive, (void *)&outcome->emission->layout.parameters[j]);
    }
    if (!cd_information_invert(job->model, job->records, descriptive, targets)) return false;
    if (targets->drift <= MOST_DRIFT) return true;
    cd_warn("the model is not at a maximum of the likelihood of these records, so only the "
            "conditional errors are given; train it on them to convergence, with fewer states if "
            "some are alike");
    for (size_t i = 0; i < targets->count * targets->count; i++) targets->covariance[i] = NAN;
    return true;
}

GPtrArray *cd_regress_model_estimates(const cd_regress_job *job) {
    const cd_outcomes *outcomes = job->outcomes;
    size_t count = 0;
    for (size_t i = 0; i < outcomes->count; i++) count += count_targets(job, &outcomes->at[i]);
    g_autoptr(cd_targets) targets = cd_targets_new(count);
    if (!targets || (count > 0 && !find_covariance(job, targets))) return NULL;
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)cd_estimates_free);
    for (size_t i = 0, first = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = &outcomes->at[i];
        cd_estimates *estimates = cd_estimates_new(job->states, outcome->terms);
        g_ptr_array_add(all, estimates);
        if (!job->records) continue;
        for (size_t at = 0; at < job->states * outcome->terms; at++)
            estimates->value[at] =
                *cd_outcome_coefficient(outcome, at / outcome->terms, at % outcome->terms);
        if (outcome->traits.canonical)
            take_errors(job, outcome, targets, first, estimates);
        else if (outcome->response == 0)
            cd_warn(
                "plugin %s is no plain normal, logistic or Poisson regression, so its estimates "
                "get no errors or tests; only the conditional ones are given",
                outcome->emission->spec->plugin->name);
        first += count_targets(job, outcome);
    }
    return all;
}
