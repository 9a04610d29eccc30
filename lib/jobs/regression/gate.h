/* The Gaussian gate of Lee, Ghosh and Zhang (2014), which weighs the states by the predictors
 * alone. P(state | x) is proportional to the state's share times N(x; m, V), with the mean and
 * covariance of the predictors in that state. */
#ifndef CD_JOBS_GATE_H
#define CD_JOBS_GATE_H

#include "base/limits.h"
#include "jobs/regression/outcomes.h"

/* Free it with g_free(). */
typedef struct {
    size_t states;
    size_t predictors;            /* 0 for a family that does not describe them */
    double shares[CD_MAX_STATES]; /* of the training records */
    /* private: */
    double log_weights[CD_MAX_STATES];
    double *factors; /* [state][predictor][predictor], after the means */
    double means[];  /* [state][predictor] */
} cd_gate;

/* Whether the plugin keeps those means and covariances in the model. */
bool cd_gate_is_stored(const cd_outcome *outcome);

/* From the model's figures, in which each training record is weighted by its posteriors. */
cd_gate *cd_gate_of_model(const cd_model *model, const cd_outcome *outcome);

/* The paper's, from the rows that `path` assigns to each state. The outcome has its columns. */
cd_gate *cd_gate_of_path(const cd_outcome *outcome, cd_rows rows, const uint16_t *path);

/* As [row][state], to g_free. */
double *cd_gate_probabilities(const cd_gate *gate, const double *const *predictors, cd_rows rows);

#endif
