/* Passes over the data: likelihood, expectations, posteriors and the Viterbi path. Each runs on all
 * threads, or on the caller's alone inside a parallel region, and gives the same bits either way.
 */
#ifndef CD_HMM_ENGINE_H
#define CD_HMM_ENGINE_H

#include "hmm/engine/data.h"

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

void cd_expectation_clear(cd_expectation *expectation);
void cd_expectation_add(cd_expectation *total, const cd_expectation *part, double weight);

/* Either output may be NULL. Posteriors are [state][record]. */
bool cd_engine_expect(const cd_model *model, const cd_data *data, cd_expectation *expectation,
                      double *posteriors);

/* These two give -INFINITY when the model rules the data out, which the others report as a failure.
 */
bool cd_engine_try(const cd_model *model, const cd_data *data, cd_expectation *expectation);
bool cd_engine_likelihood(const cd_model *model, const cd_data *data, double *log_likelihood);

/* The likeliest path, as a state from 0 for each record. */
bool cd_engine_viterbi(const cd_model *model, const cd_data *data, uint16_t *states);

/* Each record's likeliest state, and its posteriors. Either may be NULL. */
bool cd_engine_posteriors(const cd_model *model, const cd_data *data, uint16_t *states,
                          double *posteriors);

/* The records in another order: the one at position i is record order[i]. */
typedef struct {
    const double *densities; /* [record][state], finite, with room for 8 more */
    const uint32_t *order;
} cd_shuffle;

/* Decodes shuffled records by either method, even where zeros in the model rule every path out. */
bool cd_engine_decode_shuffled(const cd_model *model, const cd_data *data,
                               const cd_shuffle *shuffle, bool viterbi, uint16_t *states);

/* Each record's log-density under each state, as [record][state]. */
bool cd_engine_densities(const cd_model *model, const cd_data *data, double *densities);

#endif
