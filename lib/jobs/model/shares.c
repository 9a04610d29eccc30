/* The long run comes from the state reduction of Grassmann, Taksar and Heyman, which never
 * subtracts, and so holds however sticky the states are. It needs a state that all others reach. So
 * one is added as number 0, which is entered almost never and leads to the initial probabilities.
 */
#include "jobs/model/shares.h"

#include <math.h>

#define RESTART 1e-30

static void find_long_run(const cd_model *model, double *shares) {
    size_t states = model->states, size = states + 1;
    g_autofree double *chain = g_new0(double, (size * size));
    memcpy(chain + 1, model->initial, states * sizeof(double));
    for (size_t from = 1; from < size; from++) {
        chain[from * size] = RESTART;
        memcpy(chain + from * size + 1, model->transition + (from - 1) * states,
               states * sizeof(double));
    }
    for (size_t last = states; last > 0; last--) {
        double leaving = 0;
        for (size_t to = 0; to < last; to++) leaving += chain[last * size + to];
        for (size_t from = 0; from < last; from++) {
            double visits = chain[from * size + last] /= leaving;
            for (size_t to = 0; to < last; to++)
                chain[from * size + to] += visits * chain[last * size + to];
        }
    }
    for (size_t to = 1; to < size; to++) {
        shares[to - 1] = chain[to];
        for (size_t from = 1; from < to; from++)
            shares[to - 1] += shares[from - 1] * chain[from * size + to];
    }
}

static bool normalize(double *shares, size_t states) {
    double sum = 0;
    for (size_t state = 0; state < states; state++) sum += shares[state];
    for (size_t state = 0; sum > 0 && state < states; state++) shares[state] /= sum;
    return sum > 0;
}

void cd_state_shares(const cd_model *model, double *shares) {
    for (size_t state = 0; state < model->states; state++)
        shares[state] = fmax(0, cd_array_at(model->notes->occupancy, state));
    if (normalize(shares, model->states)) return;
    find_long_run(model, shares);
    normalize(shares, model->states);
}
