#include <math.h>

#include "hmm/engine/batch.h"
#include "hmm/engine/engine.h"

/* All sums lie in one array, so that spans can be added up without knowing what they hold. */
cd_expectation *cd_expectation_new(const cd_model *model) {
    size_t states = model->states, chain = cd_round_up(states * (states + 2), 8), size = chain;
    for (size_t e = 0; e < model->emission_count; e++)
        size += cd_round_up(model->emissions[e]->layout.statistics, 8);
    double *values = cd_doubles_new(size);
    cd_expectation *expectation = g_new(cd_expectation, 1);
    *expectation = (cd_expectation){.initial = values,
                                    .occupancy = values + states,
                                    .transition = values + 2 * states,
                                    .statistics = g_new(double *, model->emission_count),
                                    .values = values,
                                    .size = size};
    values += chain;
    for (size_t e = 0; e < model->emission_count; e++) {
        expectation->statistics[e] = values;
        values += cd_round_up(model->emissions[e]->layout.statistics, 8);
    }
    return expectation;
}

void cd_expectation_free(cd_expectation *expectation) {
    if (!expectation) return;
    g_aligned_free(expectation->values);
    g_free(expectation->statistics);
    g_free(expectation);
}

void cd_expectation_clear(cd_expectation *expectation) {
    expectation->log_likelihood = 0;
    memset(expectation->values, 0, expectation->size * sizeof(double));
}

void cd_expectation_add(cd_expectation *total, const cd_expectation *part, double weight) {
    double *restrict to = total->values;
#pragma omp simd
    for (size_t i = 0; i < total->size; i++) to[i] += weight * part->values[i];
    total->log_likelihood += weight * part->log_likelihood;
}
