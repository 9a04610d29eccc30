/* The chance of each state in a replicate, from what one sample shows at a record and around it.
 *
 * A sample's posteriors cannot serve as that chance. They allow for the noise that the model knows,
 * and replicates differ by much more. So it is learnt from pairs of replicates, by a conditional
 * logit for each state s that the sample shows. The replicate shows k with a chance proportional to
 *
 *     c[s][k] exp(a[s][k] + u[s] . x[k] + (k == s) v[s] . x[k]),
 *
 * where c is the table of how often k answers s, and x[k] holds logarithms of the evidence for k:
 * its probability at the record, and its share of the neighbours on three scales. Hard states are
 * probabilities of 0 and 1, so for them only the neighbours count. A state with few records is
 * drawn towards the slopes of the others.
 *
 * States count from 0, and arrays over them are padded to cd_forecast_stride(). */
#ifndef CD_STATS_FORECAST_H
#define CD_STATS_FORECAST_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CD_EVIDENCE_SCALES 4  /* the record itself, then ever wider neighbourhoods */
#define CD_EVIDENCE_REACH 160 /* records on each side, beyond which neighbours hardly count */

static inline size_t cd_forecast_stride(size_t states) { return (states + 3) / 4 * 4; }

/* The floats of one record's evidence, which is [scale][stride]. */
static inline size_t cd_evidence_size(size_t states) {
    return CD_EVIDENCE_SCALES * cd_forecast_stride(states);
}

/* The first starts the evidence of consecutive records from their probabilities, which are
 * [cd_forecast_stride()][pitch], and 0 where a record has no state. The second completes it. */
void cd_evidence_start(float *evidence, size_t states, size_t count, const float *probabilities,
                       size_t pitch);
void cd_evidence_spread(float *evidence, size_t states, size_t count);

/* Records at which two or more replicates have a state. A call is what
 * one of them shows there. */
typedef struct {
    size_t first, count; /* calls */
    double weight;       /* the records that it stands for; 0 if no call is typical */
} cd_trial;

typedef struct {
    uint32_t replicate;
    uint16_t state;
    bool typical; /* the replicate is like those to be foretold; if not, its call answers none */
} cd_shown;

typedef struct {
    size_t states;
    GArray *trials;   /* cd_trial */
    GArray *shown;    /* cd_shown for each call */
    GArray *evidence; /* cd_evidence_size() floats for each call */
} cd_trials;

cd_trials *cd_trials_new(size_t states);
size_t cd_trials_add(cd_trials *trials, size_t calls, double weight); /* returns its first call */
void cd_trials_set_call(cd_trials *trials, size_t call, cd_shown shown, const float *evidence);
void cd_trials_append(cd_trials *trials, const cd_trials *more);
void cd_trials_free(cd_trials *trials);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_trials, cd_trials_free)

static inline const float *cd_trials_evidence(const cd_trials *trials, size_t call) {
    return (const float *)trials->evidence->data + call * cd_evidence_size(trials->states);
}

typedef struct cd_forecast cd_forecast;

cd_forecast *cd_forecast_fit(const cd_trials *trials); /* needs a trial; runs on all threads */
cd_forecast *cd_forecast_ref(cd_forecast *forecast);
void cd_forecast_unref(cd_forecast *forecast); /* passes over NULL */

/* Fills `chances` for a call. They sum to 1, and all are positive. */
void cd_forecast_apply(const cd_forecast *forecast, size_t state, const float *evidence,
                       float *chances);

#endif
