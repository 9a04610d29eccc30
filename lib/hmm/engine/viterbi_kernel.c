/* The Viterbi path: the forward recursion with maxima in place of sums, on logarithms.
 *
 * The transition matrix (1 - w) I + w P differs from w P only on its diagonal, where it is larger.
 * So the best way into a state is the better of the best through w P, and staying. Ties go to the
 * lower state. Each step's backpointers are kept where the backward messages would be, and followed
 * back. */
#include "base/limits.h"
#include "hmm/engine/lanes.h"

typedef int32_t backpointers __attribute__((vector_size(CD_LANES * 4)));

static backpointers *backpointers_at(const cd_lanes *lanes, size_t step) {
    return (backpointers *)lanes->backward + step * lanes->states;
}

CD_INLINE backpointers narrow(cd_vector states) {
    return __builtin_convertvector(states, backpointers);
}

/* A score with its state in the lowest bits, which changes it by less than 1e-12 of itself. One
 * maximum then finds both; and as no score is above 0, the lower state wins a tie. */
#define STATE_BITS ((int64_t)CD_MAX_STATES - 1)

CD_INLINE cd_vector tagged(cd_vector score, cd_mask state) {
    return (cd_vector)(((cd_mask)score & ~STATE_BITS) | state);
}

/* The best way through P into `width` states. */
CD_INLINE void choose_some(const cd_vector *in, const double *matrix, size_t states, size_t width,
                           cd_vector *out, backpointers *chosen) {
    cd_vector best[CD_LANES_WIDEST];
    cd_mask state = {0};
    CD_UNROLL
    for (size_t j = 0; j < width; j++) best[j] = tagged(in[0] + matrix[j], state);
    for (size_t i = 1; i < states; i++) {
        state += 1;
        CD_UNROLL
        for (size_t j = 0; j < width; j++)
            best[j] = cd_vector_max(tagged(in[i] + matrix[i * states + j], state), best[j]);
    }
    CD_UNROLL
    for (size_t j = 0; j < width; j++) {
        out[j] = tagged(best[j], (cd_mask){0});
        chosen[j] = __builtin_convertvector((cd_mask)best[j] & STATE_BITS, backpointers);
    }
}

static cd_vector likeliest(const cd_vector *message, size_t states) {
    cd_vector best = {0};
    for (size_t k = states; k-- > 0;)
        best = cd_vector_select(message[k] >= 0, cd_vector_of((double)k), best);
    return best;
}

/* Mends a step for links other than 1: distances, and starts of sequences. */
static void apply_links(const cd_lanes *lanes, const cd_vector *in, cd_vector link, cd_vector *out,
                        backpointers *chosen) {
    size_t states = lanes->states;
    cd_vector move = cd_lanes_log(link), last = likeliest(in, states);
    for (size_t k = 0; k < states; k++) {
        double diagonal = lanes->pass->model->transition[k * states + k];
        cd_vector stay = in[k] + cd_lanes_log(1 - link + link * diagonal), moved = out[k] + move;
        cd_vector from = __builtin_convertvector(chosen[k], cd_vector);
        cd_mask stays = (link < 1) & (stay > moved);
        from = cd_vector_select(stays, cd_vector_of((double)k), from);
        chosen[k] = narrow(cd_vector_select(link < 0, last, from));
        out[k] = cd_vector_select(link < 0, cd_vector_of(lanes->pass->log_initial[k]),
                                  cd_vector_select(stays, stay, moved));
    }
}

static void forward(cd_lanes *lanes, size_t first, size_t count) {
    size_t states = lanes->states;
    const double *matrix = lanes->pass->log_transition;
    for (size_t step = first; step < first + count; step++) {
        cd_vector *in = cd_lanes_slot(lanes, lanes->forward, step),
                  *out = in + cd_lanes_pitch(states);
        const cd_vector *densities = cd_lanes_slot(lanes, lanes->emitted, step);
        backpointers *chosen = backpointers_at(lanes, step);
        cd_lanes_prefetch(lanes, step, 1, 2);
        for (size_t j = 0; j < states; j += cd_lanes_width(states - j)) {
#define SOME(n) choose_some(in, matrix + j, states, n, out + j, chosen + j)
            CD_LANES_CASES(cd_lanes_width(states - j), SOME)
#undef SOME
        }
        if (cd_mask_any(densities[states] < 1))
            apply_links(lanes, in, densities[states], out, chosen);
        for (size_t k = 0; k < states; k++) out[k] += densities[k];
        cd_lanes_lower(out, states);
    }
}

/* Follows the backpointers back over records [first, end), from the state of the last one. Returns
 * the state of the record before them. */
static size_t follow(const cd_lanes *lanes, size_t first, size_t end, size_t state,
                     uint16_t *path) {
    while (end > first) {
        size_t lane = (end - 1 - lanes->from) / lanes->steps;
        size_t start = lanes->from + lane * lanes->steps, stop = MAX(first, start);
        const int32_t *chosen = (const int32_t *)backpointers_at(lanes, end - start) + lane;
        for (size_t stride = lanes->states * CD_LANES; end > stop;) {
            chosen -= stride;
            if (path) path[end - 1] = (uint16_t)state;
            state = (size_t)chosen[state * CD_LANES];
            end--;
        }
    }
    return state;
}

bool cd_viterbi_run(cd_lanes *lanes) {
    cd_span *span = lanes->span;
    lanes->log_space = true;
    if (!cd_lanes_forward(lanes, forward)) return false;

    size_t end = lanes->from + lanes->steps * CD_LANES;
    const cd_vector *last = cd_lanes_slot(lanes, lanes->forward, lanes->steps);
    size_t state = span->given && span->end < lanes->pass->data->count
                       ? (size_t)span->message[CD_BACKWARD_IN][0]
                       : (size_t)likeliest(last, lanes->states)[CD_LANES - 1];
    state = follow(lanes, span->end, end, state, NULL);
    span->message[CD_BACKWARD_IN][0] = (double)state;
    span->message[CD_BACKWARD_OUT][0] =
        (double)follow(lanes, span->first, span->end, state, lanes->pass->states);

    cd_vector score = lanes->pass->shuffle ? (cd_vector){0} : lanes->shift;
    for (size_t step = 0; step < lanes->steps; step++)
        score += cd_vector_keep(cd_lanes_inside(lanes, step),
                                cd_lanes_slot(lanes, lanes->forward, step + 1)[lanes->states]);
    span->log_likelihood = cd_vector_sum(score);
    return true;
}
