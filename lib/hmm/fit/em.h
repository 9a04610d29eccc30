/* The E step and the M step, and EM from one start: Baum-Welch, accelerated by SQUAREM. */
#ifndef CD_HMM_EM_H
#define CD_HMM_EM_H

#include "hmm/fit/fit.h"

#define CD_PROBLEM_PARTS 4

/* Data to fit, with the sums that all fits of them share. The records are one part of weight 1, or
 * the strata of a sample. A problem starts zeroed, and borrows its parts, which have the same
 * specs. */
typedef struct {
    size_t part_count;
    const cd_data *parts[CD_PROBLEM_PARTS];
    double weights[CD_PROBLEM_PARTS];
    bool has_predictors; /* in any spec */
    bool only_libraries; /* are fitted, and the model itself stays as it is */
    size_t records;      /* unweighted */
    GPtrArray *totals;   /* for each spec, from the plugin's add_totals */
} cd_problem;

bool cd_problem_add(cd_problem *problem, const cd_data *data, double weight);
void cd_problem_clear(cd_problem *problem);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_problem, cd_problem_clear)

/* Whether some columns are counts over a local background. */
static inline bool cd_problem_has_folds(const cd_problem *problem) {
    return problem->parts[0]->background != 0;
}

cd_model *cd_problem_model(const cd_problem *problem, size_t states); /* as cd_model_new() */

/* The E step. A likelihood of zero is a failure, unless `allow_zero` is set. */
bool cd_problem_expect(const cd_problem *problem, const cd_model *model, bool allow_zero,
                       cd_expectation *sums);

/* Sets the model's parameters from expectations. A state with no weight keeps its own, and a
 * probability of exactly 0 in the chain stays 0. */
bool cd_problem_maximize(const cd_problem *problem, const cd_expectation *sums, cd_model *model,
                         bool *on_floor);

/* Replaces the initial probabilities, which may stem from a single record, by the states' shares of
 * a long run of the chain. */
void cd_chain_average(cd_model *model);

/* Makes each row of a mixture's transition matrix equal its initial probabilities. */
void cd_chain_tie(cd_model *model);

/* A fit from one start, which can be paused and resumed. */
typedef struct {
    const cd_problem *problem;
    cd_model *model;
    cd_expectation *sums; /* of exactly that model, once EM has run */
    GArray *trace;  /* its log-likelihood, with any prior, before each iteration and after all */
    double penalty; /* its plugins', less their log priors, when EM last paused */
    size_t iterations;
    bool converged, on_floor;
    double longest_step; /* private */
} cd_em;

cd_em *cd_em_new(const cd_problem *problem, cd_model *model); /* takes the model */
void cd_em_free(cd_em *em);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_em, cd_em_free)

/* Goes on until it converges or has made `iterations` in all. */
bool cd_em_run(cd_em *em, size_t iterations, const cd_fit_settings *settings);

/* A fit that rests on a floor loses to any that does not. Otherwise the log-likelihood decides,
 * less the penalty. */
bool cd_em_is_better(const cd_em *em, const cd_em *other);

#endif
