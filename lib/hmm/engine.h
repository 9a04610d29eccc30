/* Passes over the data: likelihood, expectations, posteriors and the Viterbi path. Each runs on all
 * threads, or on the caller's alone inside a parallel region, and gives the same bits either way.
 */
#ifndef CD_HMM_ENGINE_H
#define CD_HMM_ENGINE_H

#include "hmm/data.h"

/* Posterior expectations: all that an M step needs. */
typedef struct {
    double log_likelihood;
    double *initial;     /* [state]: sequences that start in it */
    double *occupancy;   /* [state]: records in it */
    double *transition;  /* [from][to]: moves made through P */
    double **statistics; /* [emission]: the plugin's sums */
    /* private: */
    double *values;
    size_t size;
} cd_expectation;

cd_expectation *cd_expectation_new(const cd_model *model);
void cd_expectation_free(cd_expectation *expectation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_expectation, cd_expectation_free)

/* Either output may be NULL. Posteriors are [state][record]. */
bool cd_engine_expect(const cd_model *model, const cd_data *data, cd_expectation *expectation,
                      double *posteriors);

/* -INFINITY when the model rules the data out, which the other passes report as a failure. */
bool cd_engine_likelihood(const cd_model *model, const cd_data *data, double *log_likelihood);

/* The likeliest path, as a state from 0 for each record. */
bool cd_engine_viterbi(const cd_model *model, const cd_data *data, uint16_t *states);

/* Each record's log-density under each state, as [record][state]. */
bool cd_engine_densities(const cd_model *model, const cd_data *data, double *densities);

#endif
