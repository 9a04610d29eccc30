/* The plain double-precision recursions, on logarithms, that the engine is held against; and small
 * simulated problems to run both on. The emission is one Gaussian or Poisson column. */
#ifndef TESTS_REFERENCE_H
#define TESTS_REFERENCE_H

#include "base/random.h"
#include "hmm/engine/engine.h"

typedef enum { CHAIN_DENSE, CHAIN_ZEROS, CHAIN_STICKY, CHAIN_IDENTITY, CHAIN_CYCLE } chain_kind;

typedef struct {
    size_t states, records;
    size_t sequence_length; /* on average; 0 for a single sequence */
    chain_kind chain;
    double separation; /* between the states' means */
    double distance, missing, outliers;
    bool counts, mixture;
    uint64_t seed;
} recipe;

typedef struct {
    recipe how;
    cd_header *header;
    cd_model *model;
    cd_data *data;
    double *values, *gaps; /* a gap is NaN where a sequence starts */
    uint16_t *truth;
} example;

example *example_new(recipe how);
void example_free(example *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(example, example_free)

double reference_log_density(const example *self, size_t record, size_t state);

/* Of the move into a record; `from` is ignored where a sequence starts. */
double reference_log_move(const example *self, size_t record, size_t from, size_t to);

/* The share of that move that goes through P. */
double reference_share_through(const example *self, size_t record, size_t from, size_t to);

double reference_path_score(const example *self, const uint16_t *path);
double reference_best_score(const example *self);

/* Posteriors are [state][record], and moves [from][to]. Returns the log-likelihood. */
double reference_forward_backward(const example *self, double *posteriors, double *moves);

#endif
