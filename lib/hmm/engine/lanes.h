/* A span laid out over vector lanes; private to the *_kernel.c files of this folder.
 *
 * Lane l holds records from + l * steps onward, so one step advances CD_LANES recursions at once,
 * whatever the number of states. A tile is the steps that make one call's worth for the plugins.
 *
 * Every array has a slot of states + 1 vectors for each step:
 *   emitted[t]   each state's density at step t, then the link: the weight w of P in the transition
 *                into that record, or -1 where a sequence starts
 *   forward[t]   the message just before step t, then 1 / its sum (scaled recursion only)
 *   backward[t]  likewise, from the records at and after step t (logarithms only) */
#ifndef CD_HMM_LANES_H
#define CD_HMM_LANES_H

#include "chromdom/vector.h"
#include "hmm/engine/span.h"

#define CD_TILE_STEPS (CD_PLUGIN_BLOCK / CD_LANES)

/* The scaled recursion raises every smaller probability to this; see scaled_kernel.c. */
#define CD_TINY 1e-100
#define CD_LOG_TINY (-230.25850929940458)

typedef struct {
    const cd_pass *pass;
    cd_span *span;
    cd_batch *batch;
    size_t states, from, steps;
    cd_vector record; /* of each lane, at step 0 */
    bool log_space;   /* densities and messages are logarithms, not scaled probabilities */
    cd_vector *emitted, *forward, *backward;
    cd_vector *spare;   /* CD_TILE_STEPS + 3 slots; the first is for use within one call */
    size_t joined;      /* steps that were run again to join the lanes */
    bool has_starts;    /* of sequences, in the tiles emitted so far */
    cd_vector shift;    /* what was taken out of the span's log-densities, summed */
    const char **ahead; /* cache lines of the next tile's inputs */
    size_t ahead_count;
    size_t first_page, page_count;
    const cd_page **pages;
    /* When every page has distinct rows: */
    size_t *first_row; /* of each page, then the total; otherwise NULL */
    double *rows;      /* [row][row_size]: first the densities, then the summed weights */
    size_t row_size;
} cd_lanes;

/* Vectors from one slot to the next. At a large power of two, a tile's slots would share cache
 * sets. */
CD_INLINE size_t cd_lanes_pitch(size_t states) { return states + 1 + ((states + 1) % 8 == 0); }

/* Calls the function with the number of states last, as a constant where that is small: with few
 * states the loops around the arithmetic would cost as much as it does. */
#define CD_LANES_WITH_STATES(function, ...)          \
    (lanes->states == 2   ? function(__VA_ARGS__, 2) \
     : lanes->states == 3 ? function(__VA_ARGS__, 3) \
     : lanes->states == 4 ? function(__VA_ARGS__, 4) \
                          : function(__VA_ARGS__, lanes->states))
#define CD_UNROLL_SOME _Pragma("GCC unroll 4")

CD_INLINE cd_vector *cd_lanes_slot(const cd_lanes *lanes, cd_vector *array, size_t step) {
    return array + step * cd_lanes_pitch(lanes->states);
}

/* The lane and step of the boundary just before a record. */
CD_INLINE size_t cd_lanes_lane(const cd_lanes *lanes, size_t record) {
    return MIN((record - lanes->from) / lanes->steps, CD_LANES - 1);
}

CD_INLINE size_t cd_lanes_step(const cd_lanes *lanes, size_t record) {
    return record - lanes->from - cd_lanes_lane(lanes, record) * lanes->steps;
}

/* The inputs lie in too many short strides for the processor's own prefetching. So the loops that
 * mostly wait on arithmetic each fetch a step's share of the next tile: of all its lines, or of the
 * first or second half. */
CD_INLINE void cd_lanes_prefetch(const cd_lanes *lanes, size_t step, size_t half, size_t halves) {
    size_t part = half * CD_TILE_STEPS + step % CD_TILE_STEPS, parts = halves * CD_TILE_STEPS;
    size_t end = (part + 1) * lanes->ahead_count / parts;
    for (size_t i = part * lanes->ahead_count / parts; i < end; i++)
        __builtin_prefetch(lanes->ahead[i]);
}

/* Set where a step's record belongs to the span, and not to its halo or padding. */
CD_INLINE cd_mask cd_lanes_inside(const cd_lanes *lanes, size_t step) {
    cd_vector record = lanes->record + (double)(int64_t)step;
    return (record >= (double)(int64_t)lanes->span->first) &
           (record < (double)(int64_t)lanes->span->end);
}

/* Row `state` of a tile's [state][CD_PLUGIN_STRIDE] array, as a vector for each step. */
CD_INLINE cd_vector *cd_lanes_row(void *tile, size_t state) {
    return (cd_vector *)tile + state * (CD_PLUGIN_STRIDE / CD_LANES);
}

/* Sums over the states are made this many at a time, in registers. */
#define CD_LANES_WIDEST 10

/* How many of those that are left to take next. A last few alone would wait on latency. */
CD_INLINE size_t cd_lanes_width(size_t left) {
    return left <= CD_LANES_WIDEST ? left : left < 2 * CD_LANES_WIDEST ? left / 2 : CD_LANES_WIDEST;
}

/* Runs CALL(n) with the width as a constant. */
#define CD_LANES_CASES(width, CALL) \
    switch (width) {                \
    case 1: CALL(1); break;         \
    case 2: CALL(2); break;         \
    case 3: CALL(3); break;         \
    case 4: CALL(4); break;         \
    case 5: CALL(5); break;         \
    case 6: CALL(6); break;         \
    case 7: CALL(7); break;         \
    case 8: CALL(8); break;         \
    case 9: CALL(9); break;         \
    default: CALL(CD_LANES_WIDEST); \
    }

/* Runs a recursion over `count` steps from step `first`: upward if forward, downward if backward.
 */
typedef void cd_recursion(cd_lanes *lanes, size_t first, size_t count);

#define cd_tiles_prepare CD_SIMD_NAME(cd_tiles_prepare)
#define cd_tiles_emit CD_SIMD_NAME(cd_tiles_emit)
#define cd_tiles_begin_sums CD_SIMD_NAME(cd_tiles_begin_sums)
#define cd_tiles_absorb CD_SIMD_NAME(cd_tiles_absorb)
#define cd_tiles_end_sums CD_SIMD_NAME(cd_tiles_end_sums)
#define cd_lanes_forward CD_SIMD_NAME(cd_lanes_forward)
#define cd_lanes_backward CD_SIMD_NAME(cd_lanes_backward)
#define cd_lanes_enter CD_SIMD_NAME(cd_lanes_enter)
#define cd_lanes_hand_on CD_SIMD_NAME(cd_lanes_hand_on)
#define cd_lanes_report CD_SIMD_NAME(cd_lanes_report)
#define cd_scaled_run CD_SIMD_NAME(cd_scaled_run)
#define cd_log_space_run CD_SIMD_NAME(cd_log_space_run)
#define cd_viterbi_run CD_SIMD_NAME(cd_viterbi_run)

/* tiles_kernel.c: between the plugins and the lanes. Absorbing takes a tile's posteriors, which are
 * in the batch's by_state and zero outside the span. */
bool cd_tiles_prepare(cd_lanes *lanes);
bool cd_tiles_emit(cd_lanes *lanes, size_t first);
void cd_tiles_begin_sums(cd_lanes *lanes);
void cd_tiles_absorb(cd_lanes *lanes, size_t first);
void cd_tiles_end_sums(cd_lanes *lanes);

/* lanes_kernel.c: whole sweeps, with the joins between lanes made exact. Each reports the span's
 * messages, and the forward one also fills `emitted`. */
bool cd_lanes_forward(cd_lanes *lanes, cd_recursion *recursion);
void cd_lanes_backward(cd_lanes *lanes, cd_recursion *recursion);

/* Their parts; `direction` is 1 forward and -1 backward. Entering starts every lane knowing
 * nothing, but the outermost from the span's message if that is given. Handing on gives each lane
 * the message that its neighbour ended with, and is false if that changes nothing. Reporting takes
 * the span's messages from the slot of a step, if they lie there. */
void cd_lanes_enter(const cd_lanes *lanes, cd_vector *entry, int direction);
bool cd_lanes_hand_on(const cd_lanes *lanes, cd_vector *entry, const cd_vector *exit,
                      int direction);
void cd_lanes_report(const cd_lanes *lanes, const cd_vector *slot, size_t step, int direction);

/* The three kinds of pass. The scaled one sets span->log_space if its result cannot be trusted. */
bool cd_scaled_run(cd_lanes *lanes);
bool cd_log_space_run(cd_lanes *lanes);
bool cd_viterbi_run(cd_lanes *lanes);

/* Shared by the recursions on logarithms. */

CD_INLINE cd_vector cd_lanes_log(cd_vector probability) {
    return cd_vector_select(probability > 1e-300, cd_vector_log(probability),
                            cd_vector_of(CD_IMPOSSIBLE));
}

/* Subtracts the largest element, and keeps it after the last. */
CD_INLINE void cd_lanes_lower(cd_vector *message, size_t states) {
    cd_vector top = message[0];
    for (size_t k = 1; k < states; k++) top = cd_vector_max(top, message[k]);
    for (size_t k = 0; k < states; k++)
        message[k] = cd_vector_max(message[k] - top, cd_vector_of(CD_IMPOSSIBLE));
    message[states] = top;
}

#endif
