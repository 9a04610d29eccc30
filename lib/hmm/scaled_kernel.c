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
#include "hmm/lanes.h"

#define LEAST_OVERLAP 1e-80

/* out[j] = stay * in[j] + move * (in matrix)[j] + the rest. */
typedef struct {
    const double *matrix, *initial;
    const cd_vector *in, *densities;
    cd_vector *out;
    cd_vector stay, move, start;
} transit;

CD_INLINE void transit_some(const transit *step, bool forward, size_t states, size_t first,
                            size_t width, cd_vector *total) {
    cd_vector sums[8];
    const double *row = step->matrix + first;
    CD_UNROLL
    for (size_t j = 0; j < width; j++) sums[j] = step->in[0] * row[j];
    for (size_t i = 1; i < states; i++) {
        row += states;
        CD_UNROLL
        for (size_t j = 0; j < width; j++) sums[j] += step->in[i] * row[j];
    }
    CD_UNROLL
    for (size_t j = 0; j < width; j++) {
        cd_vector rest = (forward ? step->start * step->initial[first + j] : step->start) + CD_TINY;
        sums[j] = step->move * sums[j] + (step->stay * step->in[first + j] + rest);
        if (forward) sums[j] *= step->densities[first + j];
    }
    CD_UNROLL
    for (size_t j = 0; j < width; j++) step->out[first + j] = sums[j];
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
        size_t left = states - first;
        width =
            left > 8 && left < 16 ? left / 2 : MIN(left, 8); /* few sums would wait on latency */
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
    for (size_t i = 0; i < count; i++, step.densities += states + 1) {
        step.in = step.out;
        step.out += states + 1;
        step.start = cd_vector_of(1);
        scale = transit_all(&step, true, states, step.densities[states], scale);
    }
}

CD_INLINE void backward_with(cd_lanes *lanes, size_t first, size_t count, size_t states) {
    const double *initial = lanes->pass->model->initial;
    cd_vector few[8], *weighted = states <= 8 ? few : lanes->spare;
    transit step = {.matrix = lanes->pass->transposed,
                    .in = weighted,
                    .out = cd_lanes_slot(lanes, lanes->backward, first + count)};
    const cd_vector *densities = cd_lanes_slot(lanes, lanes->emitted, first + count);
    cd_vector scale = step.out[states];
    for (size_t i = 0; i < count; i++) {
        densities -= states + 1;
        step.start = (cd_vector){0};
        _Pragma("GCC unroll 8") for (size_t k = 0; k < states; k++) {
            weighted[k] = densities[k] * step.out[k];
            step.start += weighted[k] * initial[k];
        }
        step.start *= scale;
        step.out -= states + 1;
        scale = transit_all(&step, false, states, densities[states], scale);
    }
}

/* With few states the loops around the arithmetic would cost as much as it does. */
#define WITH_STATES(function)                              \
    switch (lanes->states) {                               \
    case 2: function(lanes, first, count, 2); break;       \
    case 3: function(lanes, first, count, 3); break;       \
    case 4: function(lanes, first, count, 4); break;       \
    default: function(lanes, first, count, lanes->states); \
    }

static void forward(cd_lanes *lanes, size_t first, size_t count) { WITH_STATES(forward_with) }

static void backward(cd_lanes *lanes, size_t first, size_t count) { WITH_STATES(backward_with) }

/* The likelihood so far, as mantissa * 2^exponent in each lane. */
typedef struct {
    cd_vector mantissa, exponent;
    cd_mask unsafe;
} tally;

/* Puts a tile's posteriors in the batch. The expected moves i -> j are P[i][j] times the sum over
 * records of before[i] * after[j], two tiles that are left in `spare`. */
static void combine(cd_lanes *lanes, size_t first, tally *total) {
    size_t states = lanes->states;
    cd_vector *before = lanes->spare, *after = cd_lanes_row(before, states);
    cd_vector *posteriors = (cd_vector *)lanes->batch->by_state;
    const cd_vector *previous = cd_lanes_slot(lanes, lanes->forward, first);
    const cd_vector *b = cd_lanes_slot(lanes, lanes->backward, first + 1);
    const cd_vector *densities = cd_lanes_slot(lanes, lanes->emitted, first);
    tally sum = *total;
    for (size_t i = 0; i < CD_TILE_STEPS; i++) {
        const cd_vector *a = previous + states + 1;
        cd_mask inside = cd_lanes_inside(lanes, first + i);
        cd_vector overlap = {0}, exponent;
        for (size_t k = 0; k < states; k++) overlap += a[k] * b[k];
        sum.unsafe |= inside & (overlap * b[states] < LEAST_OVERLAP);
        sum.mantissa = cd_vector_split(
            sum.mantissa * cd_vector_select(inside, a[states], cd_vector_of(1)), &exponent);
        sum.exponent += exponent;

        cd_vector share = cd_vector_keep(inside, 1 / overlap);
        cd_vector link = cd_vector_max(densities[states], (cd_vector){0}) * previous[states];
        for (size_t k = 0; k < states; k++) {
            cd_vector later = b[k] * share;
            cd_lanes_row(posteriors, k)[i] = a[k] * later;
            cd_lanes_row(after, k)[i] = densities[k] * later;
            cd_lanes_row(before, k)[i] = previous[k] * link;
        }
        previous = a;
        b += states + 1;
        densities += states + 1;
    }
    *total = sum;
}

bool cd_scaled_run(cd_lanes *lanes) {
    cd_span *span = lanes->span;
    size_t states = lanes->states;
    lanes->logarithms = false;
    if (!cd_lanes_forward(lanes, forward)) return false;
    cd_lanes_backward(lanes, backward);

    cd_matrix before = {(double *)lanes->spare, states, CD_PLUGIN_STRIDE};
    cd_matrix after = {(double *)cd_lanes_row(lanes->spare, states), states, CD_PLUGIN_STRIDE};
    tally total = {.mantissa = cd_vector_of(1)};
    cd_tiles_begin_sums(lanes);
    for (size_t first = 0; first < lanes->steps; first += CD_TILE_STEPS) {
        combine(lanes, first, &total);
        if ((span->careful = cd_mask_any(total.unsafe))) return true;
        if (span->sums)
            cd_matrix_dots(before, after, CD_PLUGIN_BLOCK, span->sums->transition, states);
        cd_tiles_absorb(lanes, first);
    }
    cd_tiles_end_sums(lanes);
    for (size_t i = 0; span->sums && i < states * states; i++)
        span->sums->transition[i] *= lanes->pass->model->transition[i];
    span->log_likelihood =
        cd_vector_sum(lanes->shift - cd_vector_log(total.mantissa) - total.exponent * M_LN2);
    return true;
}
