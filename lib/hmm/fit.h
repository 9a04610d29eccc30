/* Fitting a model with a given number of states: starts, their race, and EM to convergence. */
#ifndef CD_HMM_FIT_H
#define CD_HMM_FIT_H

#include "hmm/engine.h"

typedef enum { CD_START_KMEANS, CD_START_RANDOM } cd_start_kind;

typedef struct {
    size_t states;
    double distance; /* as in cd_model */
    bool estimate_distance;
    bool mixture;
    cd_start_kind start;
    const cd_model *initial; /* the only start, in place of the above; or NULL */
    size_t restarts;         /* each run to the end; 0 races a default number of starts */
    size_t most_iterations;
    double tolerance; /* gain in log-likelihood that ends a fit; 0 runs every iteration */
    uint64_t seed;
    /* Optional: called now and then in a long fit, with a model that could be resumed from. */
    bool (*checkpoint)(const cd_model *model, void *context);
    void *context;
} cd_fit_settings;

cd_fit_settings cd_fit_defaults(size_t states);

/* The specs have been through cd_data_describe(). The model's states are in canonical order, and
 * its notes hold "log_likelihood", "bic", "iterations", "converged", "occupancy" and more. */
cd_model *cd_fit(const cd_data *data, cd_spec *const *specs, size_t spec_count,
                 const cd_fit_settings *settings);

#endif
