#include "jobs/regression/gate.h"

#include "base/error.h"
#include "chromdom/normal.h"
#include "jobs/model/plugin_traits.h"
#include "jobs/model/shares.h"

#define CHUNK 256
/* Share of a predictor's variance added in each state, where a 0/1 column may be constant. */
#define RIDGE 1e-6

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

bool cd_gate_is_stored(const cd_outcome *outcome) {
    return cd_outcome_parameter(outcome, CD_PARAMETER_PREDICTOR_MEAN) &&
           cd_outcome_parameter(outcome, CD_PARAMETER_PREDICTOR_COVARIANCE);
}

static cd_gate *empty_gate(size_t states, size_t size) {
    cd_gate *gate = g_malloc0(sizeof *gate + states * size * (size + 1) * sizeof(double));
    gate->states = states;
    gate->predictors = size;
    gate->factors = gate->means + states * size;
    return gate;
}

/* Returns the first state, from 1, whose covariance has no factor; or 0. */
static size_t factor_covariances(cd_gate *gate) {
    size_t size = gate->predictors;
    add_ridge(gate);
    for (size_t state = 0; state < gate->states; state++) {
        gate->log_weights[state] = log(gate->shares[state]);
        double *factor = gate->factors + state * size * size;
        if (cd_normal_factor(factor, size, 0) < size) return state + 1;
        for (size_t j = 0; j < size; j++) gate->log_weights[state] -= log(factor[j * (size + 1)]);
    }
    return 0;
}

cd_gate *cd_gate_of_model(const cd_model *model, const cd_outcome *outcome) {
    size_t size = cd_gate_is_stored(outcome) ? outcome->formula.predictor_count : 0;
    size_t bytes = model->states * size * sizeof(double);
    g_autofree cd_gate *gate = empty_gate(model->states, size);
    const cd_plugin_parameter *covariances =
        cd_traits_parameter(outcome->emission, &outcome->traits, CD_PARAMETER_PREDICTOR_COVARIANCE);
    if (size > 0) {
        memcpy(gate->means, cd_outcome_parameter(outcome, CD_PARAMETER_PREDICTOR_MEAN), bytes);
        memcpy(gate->factors, covariances->values, bytes * size);
    }
    cd_state_shares(model, gate->shares);
    size_t state = factor_covariances(gate);
    if (state)
        return cd_fail_null("\"%s\" of state %zu is not positive definite", covariances->name,
                            state);
    return g_steal_pointer(&gate);
}

cd_gate *cd_gate_of_path(const cd_outcome *outcome, cd_rows rows, const uint16_t *path) {
    size_t size = outcome->formula.predictor_count;
    g_autofree cd_gate *gate = empty_gate(outcome->emission->setup.states, size);
    g_autofree double *gap = g_new(double, size);
    double counts[CD_MAX_STATES] = {0};
    for (size_t i = 0; i < rows.count; i++) { /* by Welford's updates */
        size_t row = rows.index[i], state = path[row];
        double *mean = gate->means + state * size, count = ++counts[state];
        for (size_t j = 0; j < size; j++) {
            gap[j] = outcome->formula.predictors[j][row] - mean[j];
            mean[j] += gap[j] / count;
        }
        cblas_dsyr(CblasRowMajor, CblasLower, (int)size, 1 - 1 / count, gap, 1,
                   gate->factors + state * size * size, (int)size);
    }
    for (size_t state = 0; state < gate->states; state++) {
        gate->shares[state] = counts[state] / (double)rows.count;
        cblas_dscal((int)(size * size), 1 / fmax(counts[state] - 1, 1),
                    gate->factors + state * size * size, 1);
    }
    size_t state = factor_covariances(gate);
    if (state) return cd_fail_null("the predictors of state %zu are collinear", state);
    return g_steal_pointer(&gate);
}

/* Of at most CHUNK rows. `scores` is [row][state]. */
static void score(const cd_gate *gate, size_t state, const double *const *predictors, cd_rows rows,
                  double *scratch, double *scores) {
    size_t size = gate->predictors;
    for (size_t j = 0; j < size; j++)
        for (size_t i = 0; i < rows.count; i++)
            scratch[j * CHUNK + i] = predictors[j][rows.index[i]] - gate->means[state * size + j];
    if (size > 0)
        cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, (int)size,
                    (int)rows.count, 1, gate->factors + state * size * size, (int)size, scratch,
                    CHUNK);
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
