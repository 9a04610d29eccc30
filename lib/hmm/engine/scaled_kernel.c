/* Forward-backward on scaled probabilities: the main path.
 *
 * With a the forward message before a record, scaled to sum to 1, e the record's densities and w
 * its link, the message after it is e * ((1 - w) a + w a P), or e * initial where a sequence
 * starts. Its sum c is the record's share of the likelihood. The backward message b runs the other
 * way through the transposed matrix. A posterior is a * b over its sum.
 *
 * Underflow would lose paths silently, so densities and predictions are raised to CD_TINY instead.
 * That only adds paths, and their share of the posterior at a record is at most CD_TINY / (c a.b),
 * with a and b both scaled. Where that is not negligible, which takes a transition of next to no
 * probability, the span is done again on logarithms. */
#include <math.h>

#include "chromdom/matrix.h"
#include "hmm/engine/lanes.h"

#define LEAST_OVERLAP 1e-80

/* out[j] = stay * in[j] + move * (in matrix)[j] + the rest. */
typedef struct {
    const double *matrix, *initial;
    const cd_vector *in, *densities;
    cd_vector *out;
    cd_vector stay, move, start;
    bool plain; /* every lane's link is 1 */
} transit;

CD_INLINE void transit_some(const transit *step, bool forward, size_t states, size_t first,
                            size_t width, cd_vector *total) {
    cd_vector sums[CD_LANES_WIDEST];
    const double *row = step->matrix + first;
    CD_UNROLL
    for (size_t j = 0; j < width; j++) sums[j] = step->in[0] * row[j];
    for (size_t i = 1; i < states; i++) {
        row += states;
        CD_UNROLL
        for (size_t j = 0; j < width; j++) sums[j] += step->in[i] * row[j];
    }
    CD_UNROLL
    for (size_t j = 0; j < width; j++) sums[j] = step->move * sums[j] + CD_TINY;
    if (!step->plain) {
        CD_UNROLL
        for (size_t j = 0; j < width; j++)
            sums[j] += step->stay * step->in[first + j] +
                       (forward ? step->start * step->initial[first + j] : step->start);
    }
    CD_UNROLL
    for (size_t j = 0; j < width; j++) {
        if (forward) sums[j] *= step->densities[first + j];
        step->out[first + j] = sums[j];
    }
    CD_UNROLL
    for (size_t half = 1; half < width; half *= 2) {
        CD_UNROLL
        for (size_t j = 0; j + half < width; j += 2 * half) sums[j] += sums[j + half];
    }
    *total = first ? *total + sums[0] : sums[0];
}

/* Returns 1 / the sum of the new message, and stores that after it. */
CD_INLINE cd_vector transit_all(transit *step, bool forward, size_t states, cd_vector link,
                                cd_vector scale) {
    cd_mask continues = link >= 0;
    step->stay = cd_vector_keep(continues, 1 - link) * scale;
    step->move = cd_vector_keep(continues, link) * scale;
    step->start = cd_vector_keep(~continues, step->start);
    cd_vector total = {0};
    for (size_t first = 0, width; first < states; first += width) {
        width = cd_lanes_width(states - first);
#define SOME(n) transit_some(step, forward, states, first, n, &total)
        CD_LANES_CASES(width, SOME)
#undef SOME
    }
    return step->out[states] = 1 / total;
}

CD_INLINE void forward_with(cd_lanes *lanes, size_t first, size_t count, size_t states) {
    const cd_model *model = lanes->pass->model;
    transit step = {.matrix = model->transition,
                    .initial = model->initial,
                    .out = cd_lanes_slot(lanes, lanes->forward, first),
                    .densities = cd_lanes_slot(lanes, lanes->emitted, first)};
    cd_vector scale = step.out[states];
    for (size_t i = 0; i < count; i++, step.densities += cd_lanes_pitch(states)) {
        cd_lanes_prefetch(lanes, first + i, 1, 2);
        step.in = step.out;
        step.out += cd_lanes_pitch(states);
        step.start = cd_vector_of(1);
        step.plain = !cd_mask_any(step.densities[states] < 1);
        scale = transit_all(&step, true, states, step.densities[states], scale);
    }
}

/* The backward recursion keeps no history: it makes the posteriors as it goes. */
typedef struct {
    cd_vector *message;
    cd_vector *after;             /* a tile of slots; see combine() */
    cd_vector mantissa, exponent; /* 1 / the likelihood so far is mantissa * 2^exponent */
    cd_mask unsafe;
} sweep;

/* Puts a step's posteriors in the batch. The expected moves i -> j are P[i][j] times the sum over
 * the steps of forward[i] * after[j]. */
CD_INLINE void combine(cd_lanes *lanes, sweep *self, size_t step, size_t states) {
    const cd_vector *before = lanes->forward + step * cd_lanes_pitch(states),
                    *a = before + cd_lanes_pitch(states);
    const cd_vector *densities = lanes->emitted + step * cd_lanes_pitch(states), *b = self->message;
    cd_vector *after = self->after + step % CD_TILE_STEPS * cd_lanes_pitch(states);
    cd_vector *posteriors = (cd_vector *)lanes->batch->by_state + step % CD_TILE_STEPS;
    cd_mask inside = cd_lanes_inside(lanes, step);
    cd_vector overlap = {0}, exponent;
    CD_UNROLL_SOME
    for (size_t k = 0; k < states; k++) overlap += a[k] * b[k];
    self->unsafe |=
        inside & ((overlap * b[states] < LEAST_OVERLAP) | (before[states] > 1 / CD_TINY));
    self->mantissa = cd_vector_split(
        self->mantissa * cd_vector_select(inside, a[states], cd_vector_of(1)), &exponent);
    self->exponent += exponent;

    cd_vector share = cd_vector_keep(inside, 1 / overlap);
    cd_vector link = cd_vector_max(densities[states], (cd_vector){0}) * before[states];
    CD_UNROLL_SOME
    for (size_t k = 0; k < states; k++) {
        cd_vector later = b[k] * share;
        *cd_lanes_row(posteriors, k) = a[k] * later;
        after[k] = densities[k] * link * later;
    }
}

CD_INLINE void backward_with(cd_lanes *lanes, sweep *self, size_t first, size_t count,
                             bool combining, size_t states) {
    const double *initial = lanes->pass->model->initial;
    cd_vector few[4], *weighted = states <= 4 ? few : lanes->spare;
    transit step = {.matrix = lanes->pass->transposed, .in = weighted, .out = self->message};
    sweep own = *self;
    cd_vector scale = step.out[states];
    for (size_t i = first + count; i-- > first;) {
        const cd_vector *densities = lanes->emitted + i * cd_lanes_pitch(states);
        cd_lanes_prefetch(lanes, i, 0, 1);
        step.start = (cd_vector){0};
        CD_UNROLL_SOME
        for (size_t k = 0; k < states; k++) weighted[k] = densities[k] * step.out[k];
        step.plain = !cd_mask_any(densities[states] < 1);
        if (!step.plain && lanes->has_starts)
            for (size_t k = 0; k < states; k++) step.start += weighted[k] * initial[k] * scale;
        if (combining) combine(lanes, &own, i, states);
        scale = transit_all(&step, false, states, densities[states], scale);
    }
    *self = own;
}

static void forward(cd_lanes *lanes, size_t first, size_t count) {
    CD_LANES_WITH_STATES(forward_with, lanes, first, count);
}

static void backward(cd_lanes *lanes, sweep *self, size_t first, size_t count, bool combining) {
    CD_LANES_WITH_STATES(backward_with, lanes, self, first, count, combining);
}

/* Estimates the message that enters each lane from the right, from the start of the next lane. The
 * forward joins showed how many of those records it takes to forget. */
static void warm_up(cd_lanes *lanes, sweep *self, cd_vector *entry) {
    size_t steps = MIN(lanes->joined + lanes->joined / 4 + 16, lanes->steps);
    cd_lanes_enter(lanes, entry, -1);
    for (int round = 0; round < CD_LANES; round++) {
        memcpy(self->message, entry, (lanes->states + 1) * sizeof *entry);
        backward(lanes, self, 0, steps, false);
        if (!cd_lanes_hand_on(lanes, entry, self->message, -1) || steps < lanes->steps) return;
    }
}

/* Runs back through a tile, and stops on the way wherever a message of the span lies. */
static void run_tile(cd_lanes *lanes, sweep *self, size_t first) {
    size_t stops[] = {cd_lanes_step(lanes, lanes->span->first),
                      cd_lanes_step(lanes, lanes->span->end)};
    for (size_t step = first + CD_TILE_STEPS, next;; step = next) {
        cd_lanes_report(lanes, self->message, step, -1);
        if (step == first) return;
        next = first;
        for (size_t i = 0; i < G_N_ELEMENTS(stops); i++)
            if (stops[i] > next && stops[i] < step) next = stops[i];
        backward(lanes, self, next, step - next, true);
    }
}

static void run_sweep(cd_lanes *lanes, sweep *self, const cd_vector *entry) {
    size_t states = lanes->states;
    cd_expectation *sums = lanes->span->sums;
    *self = (sweep){self->message, self->after, .mantissa = cd_vector_of(1)};
    memcpy(self->message, entry, (states + 1) * sizeof *entry);
    cd_tiles_begin_sums(lanes);
    for (size_t first = lanes->steps; first && !cd_mask_any(self->unsafe);) {
        run_tile(lanes, self, first -= CD_TILE_STEPS);
        cd_matrix before = {(double *)cd_lanes_slot(lanes, lanes->forward, first), states,
                            CD_LANES};
        cd_matrix after = {(double *)self->after, states, CD_LANES};
        if (sums)
            cd_matrix_dots_spread(before, after, CD_TILE_STEPS, cd_lanes_pitch(states) * CD_LANES,
                                  sums->transition, states);
        cd_tiles_absorb(lanes, first);
    }
}

bool cd_scaled_run(cd_lanes *lanes) {
    cd_span *span = lanes->span;
    lanes->log_space = false;
    if (!cd_lanes_forward(lanes, forward)) return false;

    cd_vector *entry = cd_lanes_slot(lanes, lanes->spare, 1);
    sweep self = {cd_lanes_slot(lanes, lanes->spare, 2),
                  .after = cd_lanes_slot(lanes, lanes->spare, 3)};
    warm_up(lanes, &self, entry);
    do {
        run_sweep(lanes, &self, entry);
        if ((span->log_space = cd_mask_any(self.unsafe))) return true;
    } while (cd_lanes_hand_on(lanes, entry, self.message, -1));

    cd_tiles_end_sums(lanes);
    for (size_t i = 0; span->sums && i < lanes->states * lanes->states; i++)
        span->sums->transition[i] *= lanes->pass->model->transition[i];
    span->log_likelihood =
        cd_vector_sum(lanes->shift - cd_vector_log(self.mantissa) - self.exponent * M_LN2);
    return true;
}
