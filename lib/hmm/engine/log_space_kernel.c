/* Forward-backward on logarithms, for the rare span whose likeliest paths take transitions of next
 * to no probability. It is the recursion of scaled_kernel.c with an exponential for every pair of
 * states, so it is some ten times slower, and nothing in it can underflow. */
#include "hmm/engine/lanes.h"

CD_INLINE cd_vector exponential(cd_vector x) {
    return cd_vector_keep(x > -700, cd_vector_exp(cd_vector_min(x, cd_vector_of(700))));
}

/* log of the sum over i of exp(values[i] + offsets[i]); the offsets may be NULL. */
static cd_vector log_sum(const cd_vector *values, const double *offsets, size_t count) {
    cd_vector top = cd_vector_of(4 * CD_IMPOSSIBLE), sum = {0};
    for (size_t i = 0; i < count; i++)
        top = cd_vector_max(top, values[i] + (offsets ? offsets[i] : 0));
    for (size_t i = 0; i < count; i++)
        sum += exponential(values[i] + (offsets ? offsets[i] : 0) - top);
    return top + cd_vector_log(sum);
}

/* out[j] = log((1 - w) exp in[j] + w sum over i of exp(in[i] + matrix[j][i])) */
static void transit(const cd_vector *in, const double *matrix, cd_vector link, size_t states,
                    cd_vector *out) {
    cd_vector stay = cd_lanes_log(1 - link), move = cd_lanes_log(link);
    for (size_t j = 0; j < states; j++) {
        cd_vector ways[] = {stay + in[j], move + log_sum(in, matrix + j * states, states)};
        out[j] = log_sum(ways, NULL, 2);
    }
}

static void forward(cd_lanes *lanes, size_t first, size_t count) {
    size_t states = lanes->states;
    for (size_t step = first; step < first + count; step++) {
        const cd_vector *in = cd_lanes_slot(lanes, lanes->forward, step);
        const cd_vector *densities = cd_lanes_slot(lanes, lanes->emitted, step);
        cd_vector *out = cd_lanes_slot(lanes, lanes->forward, step + 1);
        cd_vector total = log_sum(in, NULL, states), link = densities[states];
        transit(in, lanes->pass->log_transposed, link, states, out);
        for (size_t k = 0; k < states; k++)
            out[k] = densities[k] +
                     cd_vector_select(link < 0, total + lanes->pass->log_initial[k], out[k]);
        cd_lanes_lower(out, states);
    }
}

/* Leaves each state's density times its backward message in `spare`. */
static void weigh(cd_lanes *lanes, size_t step) {
    const cd_vector *densities = cd_lanes_slot(lanes, lanes->emitted, step);
    const cd_vector *later = cd_lanes_slot(lanes, lanes->backward, step + 1);
    for (size_t k = 0; k < lanes->states; k++) lanes->spare[k] = densities[k] + later[k];
}

static void backward(cd_lanes *lanes, size_t first, size_t count) {
    size_t states = lanes->states;
    for (size_t step = first + count; step-- > first;) {
        cd_vector link = cd_lanes_slot(lanes, lanes->emitted, step)[states];
        cd_vector *out = cd_lanes_slot(lanes, lanes->backward, step);
        weigh(lanes, step);
        transit(lanes->spare, lanes->pass->log_transition, link, states, out);
        for (size_t k = 0; k < states; k++) out[k] = cd_vector_keep(link >= 0, out[k]);
        cd_lanes_lower(out, states);
    }
}

/* `total` is the log of the sum over all paths, on the scale of the messages around the step. */
static void add_moves(cd_lanes *lanes, size_t step, cd_vector total) {
    size_t states = lanes->states;
    const cd_vector *before = cd_lanes_slot(lanes, lanes->forward, step);
    cd_vector move = cd_lanes_log(cd_lanes_slot(lanes, lanes->emitted, step)[states]) - total;
    cd_mask inside = cd_lanes_inside(lanes, step);
    weigh(lanes, step);
    for (size_t i = 0; i < states; i++) {
        for (size_t j = 0; j < states; j++) {
            cd_vector way =
                before[i] + lanes->pass->log_transition[i * states + j] + lanes->spare[j];
            lanes->span->sums->transition[i * states + j] +=
                cd_vector_sum(cd_vector_keep(inside, exponential(way + move)));
        }
    }
}

/* Puts a step's posteriors in the batch, and returns its share of the log-likelihood. */
static cd_vector combine(cd_lanes *lanes, size_t step) {
    size_t states = lanes->states;
    const cd_vector *a = cd_lanes_slot(lanes, lanes->forward, step + 1);
    const cd_vector *b = cd_lanes_slot(lanes, lanes->backward, step + 1);
    cd_mask inside = cd_lanes_inside(lanes, step);
    for (size_t k = 0; k < states; k++) lanes->spare[k] = a[k] + b[k];
    cd_vector overlap = log_sum(lanes->spare, NULL, states);
    for (size_t k = 0; k < states; k++)
        cd_lanes_row(lanes->batch->by_state, k)[step % CD_TILE_STEPS] =
            cd_vector_keep(inside, exponential(lanes->spare[k] - overlap));
    if (lanes->span->sums) add_moves(lanes, step, overlap + a[states]);
    cd_vector before = log_sum(cd_lanes_slot(lanes, lanes->forward, step), NULL, states);
    return cd_vector_keep(inside, a[states] + log_sum(a, NULL, states) - before);
}

bool cd_log_space_run(cd_lanes *lanes) {
    lanes->log_space = true;
    if (!cd_lanes_forward(lanes, forward)) return false;
    cd_lanes_backward(lanes, backward);
    cd_vector log_likelihood = lanes->shift;
    cd_tiles_begin_sums(lanes);
    for (size_t first = 0; first < lanes->steps; first += CD_TILE_STEPS) {
        for (size_t i = 0; i < CD_TILE_STEPS; i++) log_likelihood += combine(lanes, first + i);
        cd_tiles_absorb(lanes, first);
    }
    cd_tiles_end_sums(lanes);
    lanes->span->log_likelihood = cd_vector_sum(log_likelihood);
    return true;
}
