/* Fitting a model: starts, the search among them, and EM to convergence. */
#ifndef CD_HMM_FIT_H
#define CD_HMM_FIT_H

#include "hmm/engine/engine.h"

typedef enum { CD_START_KMEANS, CD_START_RANDOM } cd_start_kind;

typedef struct {
    size_t states;
    double distance; /* as in cd_model */
    bool estimate_distance;
    bool mixture;
    cd_start_kind start;
    const cd_model *initial; /* the only start, in place of the above; or NULL */
    size_t restarts;         /* each run to the end; 0: successive halving of a default number */
    size_t most_iterations;
    /* The gain that ends a fit. 0 runs plain EM to the last iteration, and a negative value takes
     * one that suits the number of records. */
    double tolerance;
    uint64_t seed;
    /* Optional: called as fits go, maybe on several threads, with a model to resume from. */
    bool (*checkpoint)(const cd_model *model, double log_likelihood, void *context);
    void *context;
} cd_fit_settings;

cd_fit_settings cd_fit_defaults(size_t states);

/* The data have been through cd_data_describe(). The model's states are in canonical order, and
 * its notes hold "log_likelihood", "bic", "iterations", "converged", "occupancy" and more. */
cd_model *cd_fit(const cd_data *data, const cd_fit_settings *settings);

/* The same from one start, whose states keep their order, and whose distance stays as it is. */
cd_model *cd_fit_from(const cd_model *start, const cd_data *data, double tolerance);

#endif
