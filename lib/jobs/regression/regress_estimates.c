/* The two kinds of estimate that `regress` prints: least squares on the records assigned to each
 * state, and the model's own coefficients with errors from the observed information. */
#include "base/message.h"
#include "chromdom/normal.h"
#include "hmm/fit/information.h"
#include "jobs/regression/regress.h"

/* How far, in standard errors, a coefficient may be from the maximum of the likelihood. */
#define MOST_DRIFT 0.5

cd_assigned_fits cd_regress_assigned(const cd_regression *job, const cd_outcome *outcome) {
    cd_assigned_fits assigned = {job->states, g_new(cd_rows, job->states),
                                 g_new(cd_least_squares *, job->states)};
#pragma omp parallel for schedule(dynamic)
    for (size_t state = 0; state < job->states; state++) {
        assigned.rows[state] =
            cd_outcome_rows_where(outcome, job->assigned, (double)state + 1, true);
        assigned.fits[state] = cd_least_squares_fit(&outcome->formula, assigned.rows[state]);
    }
    return assigned;
}

void cd_assigned_fits_clear(cd_assigned_fits *assigned) {
    for (size_t state = 0; state < assigned->states; state++) {
        cd_rows_clear(&assigned->rows[state]);
        cd_least_squares_free(assigned->fits[state]);
    }
    g_free(assigned->rows);
    g_free(assigned->fits);
}

double cd_regress_freedom(const cd_outcome *outcome, const cd_least_squares *fit) {
    return outcome->formula.logistic ? INFINITY : fit->deviance.weight - (double)fit->rank;
}

double cd_regress_dispersion(const cd_outcome *outcome, const cd_least_squares *fit) {
    if (outcome->formula.logistic) return 1;
    double freedom = cd_regress_freedom(outcome, fit);
    return freedom > 0 ? fit->deviance.residual / freedom : NAN;
}

static double pooled_dispersion(const cd_outcome *outcome, const cd_assigned_fits *assigned) {
    double residual = 0, freedom = 0;
    for (size_t state = 0; state < assigned->states; state++) {
        if (assigned->rows[state].count == 0) continue;
        residual += assigned->fits[state]->deviance.residual;
        freedom += cd_regress_freedom(outcome, assigned->fits[state]);
    }
    return outcome->formula.logistic ? 1 : residual / freedom;
}

cd_estimates *cd_regress_conditional(const cd_outcome *outcome, const cd_assigned_fits *assigned,
                                     bool pooled) {
    size_t terms = outcome->terms, size = assigned->states * terms;
    cd_estimates *estimates = cd_estimates_new(assigned->states, terms);
    for (size_t state = 0; state < assigned->states; state++) {
        const cd_least_squares *fit = assigned->fits[state];
        double dispersion =
            pooled ? pooled_dispersion(outcome, assigned) : cd_regress_dispersion(outcome, fit);
        memcpy(estimates->value + state * terms, fit->coefficients, terms * sizeof(double));
        estimates->freedom[state] = cd_regress_freedom(outcome, fit);
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)terms, (int)terms, (int)terms,
                    dispersion, fit->root, (int)terms, fit->root, (int)terms, 0,
                    estimates->covariance + state * terms * (size + 1), (int)size);
    }
    return estimates;
}

static cd_least_squares *weighted_fit(const cd_regression *job, const cd_outcome *outcome,
                                      const cd_formula *formula, cd_rows rows, size_t state) {
    g_autofree double *weight = g_new(double, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        weight[i] = job->posteriors[state * job->table->count + rows.index[i]];
    rows.weight = weight;
    g_autofree double *coefficients = cd_outcome_coefficients(outcome, state);
    return cd_least_squares_at(formula, rows, coefficients);
}

cd_least_squares *cd_regress_weighted(const cd_regression *job, const cd_outcome *outcome,
                                      size_t state) {
    return weighted_fit(job, outcome, &outcome->formula, outcome->usable, state);
}

/* The design of an update. With several responses that is of the records that have any of them. */
static cd_least_squares *update_design(const cd_regression *job, const cd_outcome *outcome,
                                       size_t state) {
    if (outcome->formula.logistic) return cd_regress_weighted(job, outcome, state);
    size_t count = outcome->emission->setup.responses;
    const cd_outcome *first = outcome - outcome->response;
    g_autofree const double **responses = g_new(const double *, count);
    for (size_t i = 0; i < count; i++) responses[i] = first[i].formula.response;
    g_auto(cd_rows) rows = cd_outcome_rows(outcome, job->table->count, responses, count);
    cd_formula formula = outcome->formula;
    formula.response = formula.predictors[0]; /* any complete column: only the root is wanted */
    return weighted_fit(job, outcome, &formula, rows, state);
}

/* The outcome's row in the Cholesky factor of its emission's residual covariance. */
static double *residual_loadings(const cd_outcome *outcome, size_t state) {
    size_t count = outcome->emission->setup.responses;
    double *loadings = g_new0(double, count);
    loadings[outcome->response] = 1;
    if (outcome->formula.logistic) return loadings;
    g_autofree double *factor =
        g_memdup2(cd_outcome_covariance(outcome, state), count * count * sizeof *factor);
    cd_normal_factor(factor, count, 0);
    memcpy(loadings, factor + outcome->response * count, (outcome->response + 1) * sizeof *factor);
    return loadings;
}

/* Adds one outcome and state to the targets, which run by outcome, state and term from `first`. */
static void add_targets(const cd_regression *job, const cd_outcome *outcome, size_t state,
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
static cd_estimates *estimates_of(const cd_regression *job, const cd_outcome *outcome,
                                  const cd_targets *targets, size_t first) {
    cd_estimates *estimates = cd_estimates_new(job->states, outcome->terms);
    size_t size = job->states * outcome->terms;
    for (size_t i = 0; i < size; i++) {
        estimates->value[i] = *targets->values[first + i];
        memcpy(estimates->covariance + i * size,
               targets->covariance + (first + i) * targets->count + first, size * sizeof(double));
    }
    for (size_t state = 0; state < job->states; state++) {
        g_autoptr(cd_least_squares) fit = cd_regress_weighted(job, outcome, state);
        estimates->freedom[state] = cd_regress_freedom(outcome, fit);
        if (!outcome->formula.logistic)
            cd_estimates_scale(estimates, state, fit->deviance.weight / estimates->freedom[state]);
    }
    return estimates;
}

static cd_estimates *no_estimates(size_t states, size_t terms) {
    cd_estimates *estimates = cd_estimates_new(states, terms);
    for (size_t i = 0; i < states * terms; i++) estimates->value[i] = NAN;
    return estimates;
}

/* What only describes the predictors is no part of the likelihood. */
static bool in_likelihood(const cd_plugin_parameter *parameter) {
    return !g_str_has_prefix(parameter->name, CD_OUTCOME_DESCRIPTIVE);
}

static bool find_covariance(const cd_regression *job, cd_targets *targets) {
    size_t first = 0;
    for (size_t i = 0; i < job->outcomes->count; i++) {
        const cd_outcome *outcome = &job->outcomes->at[i];
        for (size_t state = 0; state < job->states; state++)
            add_targets(job, outcome, state, first, targets);
        first += job->states * outcome->terms;
    }
    const cd_model_table *records = job->records;
    g_autoptr(cd_problem) problem =
        cd_problem_new(records->data, records->specs, records->spec_count);
    if (!problem || !cd_information_invert(job->model, problem, in_likelihood, targets))
        return false;
    if (targets->drift <= MOST_DRIFT) return true;
    cd_warn("the model is not at a maximum of the likelihood of these records, so only the "
            "conditional errors are given; train it on them to convergence, with fewer states if "
            "some are alike");
    for (size_t i = 0; i < targets->count * targets->count; i++) targets->covariance[i] = NAN;
    return true;
}

GPtrArray *cd_regress_estimates(const cd_regression *job) {
    const cd_outcomes *outcomes = job->outcomes;
    size_t count = 0;
    for (size_t i = 0; i < outcomes->count; i++) count += job->states * outcomes->at[i].terms;
    g_autoptr(cd_targets) targets = cd_targets_new(count);
    if (!targets || (job->records && !find_covariance(job, targets))) return NULL;
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)cd_estimates_free);
    for (size_t i = 0, first = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = &outcomes->at[i];
        g_ptr_array_add(all, job->records ? estimates_of(job, outcome, targets, first)
                                          : no_estimates(job->states, outcome->terms));
        first += job->states * outcome->terms;
    }
    return all;
}
