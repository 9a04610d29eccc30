/* How a pass is cut up. The sequences lie end to end, and a span is some thousands of their
 * records, which one thread takes. Inside it each vector lane runs the recursion on a stretch of
 * its own.
 *
 * What crosses a boundary is a message: the forward and backward log-probabilities of the states,
 * less their maximum. (In a Viterbi pass the backward message is the path's state, in element 0.)
 * A span first estimates the messages that enter it from a halo of its neighbours' records;
 * engine.c then holds them against the ones that the neighbours really send, and runs it again if
 * they differ. Spans and the order of their sums do not depend on the number of threads. */
#ifndef CD_HMM_SPAN_H
#define CD_HMM_SPAN_H

#include "hmm/engine/batch.h"
#include "hmm/engine/engine.h"

/* Stands for log 0, so that sums and differences stay finite. */
#define CD_IMPOSSIBLE (-1e100)

/* Messages agree when no state's probability differs by more than this, relative to itself. */
#define CD_JOIN_TOLERANCE 1e-8

typedef struct {
    const cd_model *model;
    const cd_data *data;
    size_t halo;               /* records; a multiple of CD_PLUGIN_BLOCK / 2 */
    const double *transposed;  /* of the transition matrix */
    const double *log_initial; /* these three with CD_IMPOSSIBLE */
    const double *log_transition, *log_transposed;
    bool viterbi;
    const cd_shuffle *shuffle; /* in place of the plugins; or NULL */
    uint16_t *states;          /* outputs, or NULL */
    double *posteriors;
} cd_pass;

enum { CD_FORWARD_IN, CD_FORWARD_OUT, CD_BACKWARD_IN, CD_BACKWARD_OUT, CD_MESSAGES };

typedef struct {
    size_t first, end; /* records; multiples of CD_PLUGIN_BLOCK, but for the end of the data */
    bool given;        /* the entering messages are set, and no halo is used */
    bool log_space;    /* scaled probabilities would underflow here, so it runs on logarithms */
    double log_likelihood;
    double *message[CD_MESSAGES];
    cd_expectation *sums; /* or NULL */
} cd_span;

/* A thread's memory, kept between spans. */
typedef struct {
    cd_batch *batch;
    GPtrArray *page_rooms;
} cd_workspace;

/* Aligned memory that this thread keeps between passes; good until its next call for that slot. */
typedef enum { CD_SCRATCH_LANES, CD_SCRATCH_ROWS, CD_SCRATCH_SLOTS } cd_scratch_slot;
void *cd_scratch(cd_scratch_slot slot, size_t size);

CD_SIMD_DECLARE(bool, cd_span_run, (const cd_pass *pass, cd_span *span, cd_workspace *workspace));

#endif
