/* lrt's own test: runs are scored against the mixture of the states, and held against the runs that
 * decoding finds in the same records with no spatial order. */
#ifndef CD_JOBS_LRT_SHUFFLE_H
#define CD_JOBS_LRT_SHUFFLE_H

#include "hmm/engine/engine.h"
#include "stream/runs.h"

/* Turns log-densities, [record][state], into log f_state - log sum of w_k f_k, where w are the
 * states' shares of the runs' records. A run's score is twice their sum. */
void cd_lrt_against_mixture(double *densities, size_t states, const GArray *runs);

typedef struct {
    cd_table *table;
    const cd_model *model;
    const cd_data *data;
    const double *ratios; /* from cd_lrt_against_mixture, with room for 8 more */
    bool viterbi;         /* how the observed states were decoded */
    size_t shuffles;
    uint64_t seed;
} cd_lrt_null;

bool cd_lrt_shuffle(const cd_lrt_null *null, const double *scores, size_t count, double *q);

#endif
