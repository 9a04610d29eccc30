/* P(state | x) is proportional to the state's share times N(x; m, V), with the mean and covariance
 * of the predictors in that state. The plugins keep those in the model, so that neither the
 * training records nor any response is needed here. */
#include "jobs/regression/gate.h"

#include "base/error.h"
#include "chromdom/normal.h"

#define CHUNK 256
#define CHAIN_SQUARINGS 40
/* Share of a predictor's variance added in each state, where a 0/1 column may be constant. */
#define RIDGE 1e-6

/* The long run of the chain, for a model written by hand. Squaring (I + P) / 2, which has the same
 * limit and no cycles, gets there however sticky the states are. */
static void find_long_run(const cd_model *model, double *shares) {
    int size = (int)model->states;
    size_t cells = model->states * model->states;
    g_autofree double *power = g_new(double, cells);
    g_autofree double *square = g_new(double, cells);
    for (size_t i = 0; i < cells; i++)
        power[i] = (model->transition[i] + (i % (model->states + 1) == 0)) / 2;
    for (int step = 0; step < CHAIN_SQUARINGS; step++) {
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, size, size, size, 1, power, size,
                    power, size, 0, square, size);
        for (size_t i = 0; i < cells; i += model->states) {
            double sum = cblas_dasum(size, square + i, 1);
            for (size_t j = i; j < i + model->states; j++) power[j] = square[j] / sum;
        }
    }
    cblas_dgemv(CblasRowMajor, CblasTrans, size, size, 1, power, size, model->initial, 1, 0, shares,
                1);
}

static double *shares_of(const cd_model *model) {
    double *shares = g_new(double, model->states), sum = 0;
    for (size_t state = 0; state < model->states; state++)
        sum += shares[state] = fmax(0, cd_array_at(model->notes->occupancy, state));
    if (sum > 0)
        cblas_dscal((int)model->states, 1 / sum, shares, 1);
    else
        find_long_run(model, shares);
    return shares;
}

static void add_ridge(cd_gate *gate) {
    size_t size = gate->predictors;
    for (size_t j = 0; j < size; j++) {
        double *diagonal = gate->factors + j * (size + 1), mean = 0, variance = 0;
        for (size_t state = 0; state < gate->states; state++)
            mean += gate->shares[state] * gate->means[state * size + j];
        for (size_t state = 0; state < gate->states; state++)
            variance += gate->shares[state] * (diagonal[state * size * size] +
                                               pow(gate->means[state * size + j] - mean, 2));
        for (size_t state = 0; state < gate->states; state++)
            diagonal[state * size * size] += RIDGE * variance;
    }
}

cd_gate *cd_gate_new(const cd_model *model, const cd_outcome *outcome) {
    size_t states = model->states, size = outcome->formula.predictor_count;
    const double *covariances =
        cd_emission_parameter(outcome->emission, "predictor_covariance")->values;
    g_autoptr(cd_gate) gate = g_new(cd_gate, 1);
    *gate = (cd_gate){states,
                      size,
                      shares_of(model),
                      cd_emission_parameter(outcome->emission, "predictor_mean")->values,
                      g_memdup2(covariances, states * size * size * sizeof(double)),
                      g_new(double, states)};
    add_ridge(gate);
    for (size_t state = 0; state < states; state++) {
        double *factor = gate->factors + state * size * size;
        if (cd_normal_factor(factor, size, 0) < size)
            return cd_fail_null("\"predictor_covariance\" of state %zu is not positive definite",
                                state + 1);
        gate->log_weights[state] = log(gate->shares[state]);
        for (size_t j = 0; j < size; j++) gate->log_weights[state] -= log(factor[j * (size + 1)]);
    }
    return g_steal_pointer(&gate);
}

void cd_gate_free(cd_gate *gate) {
    if (!gate) return;
    g_free(gate->shares);
    g_free(gate->factors);
    g_free(gate->log_weights);
    g_free(gate);
}

/* Of at most CHUNK rows. `scores` is [row][state]. */
static void score(const cd_gate *gate, size_t state, const double *const *predictors, cd_rows rows,
                  double *scratch, double *scores) {
    size_t size = gate->predictors;
    for (size_t j = 0; j < size; j++)
        for (size_t i = 0; i < rows.count; i++)
            scratch[j * CHUNK + i] = predictors[j][rows.index[i]] - gate->means[state * size + j];
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, (int)size,
                (int)rows.count, 1, gate->factors + state * size * size, (int)size, scratch, CHUNK);
    for (size_t i = 0; i < rows.count; i++) {
        double distance = 0;
        for (size_t j = 0; j < size; j++)
            distance += scratch[j * CHUNK + i] * scratch[j * CHUNK + i];
        scores[i * gate->states + state] = gate->log_weights[state] - distance / 2;
    }
}

static void normalise(double *scores, size_t count) {
    double best = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) best = fmax(best, scores[i]);
    for (size_t i = 0; i < count; i++) sum += scores[i] = exp(scores[i] - best);
    for (size_t i = 0; i < count; i++) scores[i] /= sum;
}

double *cd_gate_probabilities(const cd_gate *gate, const double *const *predictors, cd_rows rows) {
    double *scores = g_new(double, (rows.count * gate->states));
    g_autofree double *scratch = g_new(double, (gate->predictors * CHUNK));
    for (size_t first = 0; first < rows.count; first += CHUNK) {
        cd_rows chunk = {MIN(CHUNK, rows.count - first), rows.index + first, NULL};
        for (size_t state = 0; state < gate->states; state++)
            score(gate, state, predictors, chunk, scratch, scores + first * gate->states);
    }
    for (size_t i = 0; i < rows.count; i++) normalise(scores + i * gate->states, gate->states);
    return scores;
}
