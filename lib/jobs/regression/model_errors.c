/* The model's errors allow for the states being uncertain. They come from hmm/fit/information.h,
 * which must be told the covariance that the coefficients would have if the states were known. For
 * a family with the link's usual errors, that is the covariance of a least-squares fit weighted by
 * the posteriors. For any other family this is only a rough guide, which is enough for the errors
 * by stretches but not for the observed information. */
#include "jobs/regression/model_errors.h"

#include <cblas.h>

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
#define LEAST_REST 1e-3 /* of the evidence, without one stretch */

static double *posteriors_of(const cd_regress_job *job, cd_rows rows, size_t state) {
    double *weight = g_new(double, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        weight[i] = job->posteriors[state * job->source->count + rows.index[i]];
    return weight;
}

cd_least_squares *cd_regress_weighted_fit(const cd_regress_job *job, const cd_outcome *outcome,
                                          const cd_formula *formula, cd_rows rows, size_t state) {
    g_autofree double *weight = posteriors_of(job, rows, state);
    rows.weight = weight;
    g_autofree double *coefficients = cd_outcome_coefficients(outcome, state);
    return cd_least_squares_at(formula, rows, coefficients);
}

static double dispersion_at(const cd_outcome *outcome, const cd_least_squares *fit) {
    if (cd_regress_knows_dispersion(outcome)) return 1;
    double freedom = cd_regress_freedom(outcome, fit);
    return freedom > 0 ? fit->deviance.pearson / freedom : NAN;
}

/* The design of an update. With several responses that is of the records that have any of them. */
static cd_least_squares *update_design(const cd_regress_job *job, const cd_outcome *outcome,
                                       size_t state) {
    if (outcome->formula.link != CD_LINK_IDENTITY || !outcome->traits.canonical)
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
static double *residual_loadings(const cd_outcome *outcome, size_t state,
                                 const cd_least_squares *design) {
    size_t count = outcome->emission->setup.responses;
    double *loadings = g_new0(double, count);
    loadings[outcome->response] = sqrt(dispersion_at(outcome, design));
    if (outcome->formula.link != CD_LINK_IDENTITY || !outcome->traits.canonical) return loadings;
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
    g_autofree double *loadings = residual_loadings(outcome, state, design);
    bool too_small = cd_regress_freedom(outcome, design) < 1 || design->deviance.weight < 1;
    for (size_t term = 0; term < terms; term++) {
        size_t row = first + state * terms + term;
        targets->values[row] = cd_outcome_coefficient(outcome, state, term);
        targets->canonical[row] = outcome->traits.canonical;
        for (size_t other = 0; other <= outcome->response && !too_small; other++) {
            size_t column = first - (outcome->response - other) * job->states * terms;
            cblas_daxpy((int)terms, loadings[other], design->root + term * terms, 1,
                        targets->root + row * targets->count + column + state * terms, 1);
        }
    }
}

/* Maximum likelihood leaves the residual variance too small by the degrees of freedom of the
 * coefficients. Allowing for them makes the errors of a single state those of least squares. */
static void take_information(const cd_regress_job *job, const cd_outcome *outcome,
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

/* Sets what a state's covariance would be for independent records, and the stretches' parts. */
static void put_parts(const cd_regress_job *job, const cd_outcome *outcome,
                      const cd_least_squares *fit, cd_rows rows, size_t state,
                      cd_estimates *estimates, double *pulls) {
    size_t size = outcome->terms * estimates->stretches;
    double dispersion = dispersion_at(outcome, fit), *parts = estimates->parts + state * size;
    cd_estimates_put_state(estimates, state, fit->root, dispersion);
    cd_least_squares_split(fit, &outcome->formula, rows, job->stretches->of, estimates->stretches,
                           parts, pulls);
    cblas_dscal((int)size, dispersion, parts, 1);
}

static void take_shifts(const cd_regress_job *job, const cd_outcome *outcome,
                        const cd_targets *targets, size_t first, cd_estimates *estimates) {
    memcpy(estimates->shifts, targets->shifts + first * estimates->stretches,
           job->states * outcome->terms * estimates->stretches * sizeof(double));
    for (size_t state = 0; state < job->states; state++) {
        g_autoptr(cd_least_squares) fit =
            cd_regress_weighted_fit(job, outcome, &outcome->formula, outcome->usable, state);
        g_autofree double *weight = posteriors_of(job, outcome->usable, state);
        cd_rows rows = {outcome->usable.count, outcome->usable.index, weight};
        put_parts(job, outcome, fit, rows, state, estimates, NULL);
    }
}

/* Without a stretch, its pull on a coefficient is undone. The others then move it the further, the
 * more of the evidence that stretch held. */
cd_estimates *cd_regress_fit_estimates(const cd_regress_job *job, const cd_outcome *outcome,
                                       cd_least_squares *const *fits, const cd_rows *rows,
                                       size_t count) {
    size_t terms = outcome->terms, stretches = job->stretches->count;
    cd_estimates *estimates = cd_estimates_new(count, terms, stretches);
    for (size_t state = 0; state < count; state++) {
        memcpy(estimates->value + state * terms, fits[state]->coefficients, terms * sizeof(double));
        put_parts(job, outcome, fits[state], rows[state], state, estimates,
                  estimates->shifts + state * terms * stretches);
    }
    for (size_t i = 0; i < count * terms * stretches; i++) {
        double whole = estimates->covariance[i / stretches * (count * terms + 1)];
        estimates->shifts[i] /= -fmax(1 - estimates->parts[i] / whole, LEAST_REST);
    }
    return estimates;
}

static bool find_errors(const cd_regress_job *job, cd_targets *targets) {
    g_autoptr(GHashTable) descriptive = g_hash_table_new(NULL, NULL);
    for (size_t i = 0, first = 0; i < job->outcomes->count; i++) {
        const cd_outcome *outcome = &job->outcomes->at[i];
        for (size_t state = 0; state < job->states; state++)
            add_targets(job, outcome, state, first, targets);
        first += job->states * outcome->terms;
        for (size_t j = 0; j < outcome->emission->parameter_count; j++)
            if (cd_parameter_is_descriptive(outcome->traits.roles[j]) ||
                outcome->traits.roles[j] == CD_PARAMETER_FIXED)
                g_hash_table_add(descriptive, (void *)&outcome->emission->layout.parameters[j]);
    }
    return cd_information_invert(job->model, job->records, descriptive, targets);
}

GPtrArray *cd_regress_model_estimates(const cd_regress_job *job, const cd_stretches *of_records,
                                      bool *at_maximum) {
    const cd_outcomes *outcomes = job->outcomes;
    size_t count = 0;
    for (size_t i = 0; i < outcomes->count; i++) count += job->states * outcomes->at[i].terms;
    g_autoptr(cd_targets) targets = cd_targets_new(count, of_records);
    if (!targets || !find_errors(job, targets)) return NULL;
    *at_maximum = targets->drift <= MOST_DRIFT;
    bool by_information = job->errors == CD_ERRORS_INFORMATION;
    size_t stretches = by_information ? 0 : job->stretches->count;
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)cd_estimates_free);
    for (size_t i = 0, first = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = &outcomes->at[i];
        cd_estimates *estimates = cd_estimates_new(job->states, outcome->terms, stretches);
        g_ptr_array_add(all, estimates);
        for (size_t at = 0; at < job->states * outcome->terms; at++)
            estimates->value[at] = *targets->values[first + at];
        if (*at_maximum)
            (by_information ? take_information : take_shifts)(job, outcome, targets, first,
                                                              estimates);
        first += job->states * outcome->terms;
    }
    return all;
}
