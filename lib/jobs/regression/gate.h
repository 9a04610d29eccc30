/* A record's state from its predictors alone: the Gaussian gate of Lee, Ghosh and Zhang (2014). */
#ifndef CD_JOBS_GATE_H
#define CD_JOBS_GATE_H

#include "jobs/regression/outcomes.h"

typedef struct {
    size_t states, predictors;
    double *shares; /* [state]: of the training records */
    /* private: */
    const double *means;
    double *factors, *log_weights;
} cd_gate;

/* Borrows from the model. */
cd_gate *cd_gate_new(const cd_model *model, const cd_outcome *outcome);
void cd_gate_free(cd_gate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_gate, cd_gate_free)

/* The probabilities of the states as [row][state], to g_free; NaN where a predictor is missing. */
double *cd_gate_probabilities(const cd_gate *gate, const double *const *predictors, cd_rows rows);

#endif
