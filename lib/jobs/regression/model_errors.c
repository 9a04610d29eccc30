/* The errors come from the observed information (hmm/fit/information.h), which must be told the
 * covariance that the coefficients would have if the states were known. For a family with the
 * link's usual errors, that is the covariance of a least-squares fit weighted by the posteriors.
 * For any other family only the plugin knows it, and the errors are left out. */
#include "jobs/regression/model_errors.h"

#include "base/message.h"
#include "chromdom/normal.h"
#include "hmm/fit/information.h"
#include "jobs/model/plugin_traits.h"

/* How far, in standard errors, a coefficient may be from the maximum of the likelihood. */
#define MOST_DRIFT 0.5

static cd_least_squares *weighted_fit(const cd_fitted_regression *fitted, const cd_outcome *outcome,
                                      const cd_formula *formula, cd_rows rows, size_t state) {
    g_autofree double *weight = g_new(double, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        weight[i] = fitted->posteriors[state * fitted->record_count + rows.index[i]];
    rows.weight = weight;
    g_autofree double *coefficients = cd_outcome_coefficients(outcome, state);
    return cd_least_squares_at(formula, rows, coefficients);
}

cd_least_squares *cd_model_errors_weighted_fit(const cd_fitted_regression *fitted,
                                               const cd_outcome *outcome, size_t state) {
    return weighted_fit(fitted, outcome, &outcome->formula, outcome->usable, state);
}

/* The design of an update. With several responses that is of the records that have any of them. */
static cd_least_squares *update_design(const cd_fitted_regression *fitted,
                                       const cd_outcome *outcome, size_t state) {
    if (outcome->formula.link != CD_LINK_IDENTITY)
        return cd_model_errors_weighted_fit(fitted, outcome, state);
    size_t count = outcome->emission->setup.responses;
    const cd_outcome *first = outcome - outcome->response;
    g_autofree const double **responses = g_new(const double *, count);
    for (size_t i = 0; i < count; i++) responses[i] = first[i].formula.response;
    g_auto(cd_rows) rows = cd_outcome_rows(outcome, fitted->record_count, responses, count);
    cd_formula formula = outcome->formula;
    formula.response = formula.predictors[0]; /* any complete column: only the root is wanted */
    return weighted_fit(fitted, outcome, &formula, rows, state);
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
static void add_targets(const cd_fitted_regression *fitted, const cd_outcome *outcome, size_t state,
                        size_t first, cd_targets *targets) {
    size_t terms = outcome->terms;
    g_autoptr(cd_least_squares) design = update_design(fitted, outcome, state);
    g_autofree double *loadings = residual_loadings(outcome, state);
    bool too_small = cd_outcome_freedom(outcome, design) < 1 || design->deviance.weight < 1;
    for (size_t term = 0; term < terms; term++) {
        size_t row = first + state * terms + term;
        targets->values[row] = cd_outcome_coefficient(outcome, state, term);
        for (size_t other = 0; other <= outcome->response && !too_small; other++) {
            size_t column = first - (outcome->response - other) * fitted->model->states * terms;
            cblas_daxpy((int)terms, loadings[other], design->root + term * terms, 1,
                        targets->root + row * targets->count + column + state * terms, 1);
        }
    }
}

/* Maximum likelihood leaves the residual variance too small by the degrees of freedom of the
 * coefficients. Allowing for them makes the errors of a single state those of least squares. */
static void take_errors(const cd_fitted_regression *fitted, const cd_outcome *outcome,
                        const cd_targets *targets, size_t first, cd_estimates *estimates) {
    size_t size = fitted->model->states * outcome->terms;
    for (size_t i = 0; i < size; i++)
        memcpy(estimates->covariance + i * size,
               targets->covariance + (first + i) * targets->count + first, size * sizeof(double));
    for (size_t state = 0; state < fitted->model->states; state++) {
        g_autoptr(cd_least_squares) fit = cd_model_errors_weighted_fit(fitted, outcome, state);
        estimates->freedom[state] = cd_outcome_freedom(outcome, fit);
        if (!cd_outcome_knows_dispersion(outcome))
            cd_estimates_scale(estimates, state, fit->deviance.weight / estimates->freedom[state]);
    }
}

static size_t count_targets(const cd_fitted_regression *fitted, const cd_outcome *outcome) {
    return outcome->traits.canonical ? fitted->model->states * outcome->terms : 0;
}

static bool find_covariance(const cd_fitted_regression *fitted, cd_targets *targets) {
    g_autoptr(GHashTable) descriptive = g_hash_table_new(NULL, NULL);
    for (size_t i = 0, first = 0; i < fitted->outcomes->count; i++) {
        const cd_outcome *outcome = &fitted->outcomes->at[i];
        for (size_t state = 0; outcome->traits.canonical && state < fitted->model->states; state++)
            add_targets(fitted, outcome, state, first, targets);
        first += count_targets(fitted, outcome);
        for (size_t j = 0; j < outcome->emission->parameter_count; j++)
            if (cd_parameter_is_descriptive(outcome->traits.roles[j]))
                g_hash_table_add(descriptive, (void *)&outcome->emission->layout.parameters[j]);
    }
    const cd_model_table *records = fitted->records;
    g_autoptr(cd_problem) problem =
        cd_problem_new(records->data, records->specs, records->spec_count);
    if (!problem || !cd_information_invert(fitted->model, problem, descriptive, targets))
        return false;
    if (targets->drift <= MOST_DRIFT) return true;
    cd_warn("the model is not at a maximum of the likelihood of these records, so only the "
            "conditional errors are given; train it on them to convergence, with fewer states if "
            "some are alike");
    for (size_t i = 0; i < targets->count * targets->count; i++) targets->covariance[i] = NAN;
    return true;
}

GPtrArray *cd_model_errors(const cd_fitted_regression *fitted) {
    const cd_outcomes *outcomes = fitted->outcomes;
    size_t count = 0;
    for (size_t i = 0; i < outcomes->count; i++) count += count_targets(fitted, &outcomes->at[i]);
    g_autoptr(cd_targets) targets = cd_targets_new(count);
    if (!targets || (count > 0 && !find_covariance(fitted, targets))) return NULL;
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)cd_estimates_free);
    for (size_t i = 0, first = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = &outcomes->at[i];
        cd_estimates *estimates = cd_estimates_new(fitted->model->states, outcome->terms);
        for (size_t at = 0; at < fitted->model->states * outcome->terms; at++)
            estimates->value[at] =
                *cd_outcome_coefficient(outcome, at / outcome->terms, at % outcome->terms);
        if (outcome->traits.canonical)
            take_errors(fitted, outcome, targets, first, estimates);
        else if (outcome->response == 0)
            cd_warn(
                "plugin %s is no plain normal, logistic or Poisson regression, so its estimates "
                "get no errors or tests; only the conditional ones are given",
                outcome->emission->spec->plugin->name);
        g_ptr_array_add(all, estimates);
        first += count_targets(fitted, outcome);
    }
    return all;
}
