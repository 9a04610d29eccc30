/* A model that was fitted to one of two conditions favours it: whatever is unusual in the other
 * falls into the widest state, and looks like a change. This finds the states that both would have
 * had if the model had been fitted to the other. */
#ifndef CD_JOBS_REVERSE_MODEL_H
#define CD_JOBS_REVERSE_MODEL_H

#include "stream/source.h"

typedef struct {
    const cd_source *source; /* held and decoded */
    size_t sample;           /* or CD_NONE for all */
    uint16_t *states;        /* the result, from 0, for each record of the source; g_free it */
} cd_reverse_side;

/* Whether the stream's model is of a kind that is ever reversed. Models of bins are not: they are
 * meant to annotate new samples, and take long to fit. */
bool cd_reverse_model_applies(const cd_header *header);

/* Has `held` keep the columns that cd_reverse_model_decode() needs. */
void cd_reverse_model_keep(cd_source *held);

/* Both sides were decoded under one model. If that was fitted to exactly one of them, `*fitted` is
 * its index, and both get their states under a like model that is fitted to the other, as train
 * would fit it. Otherwise `*fitted` is CD_NONE. */
bool cd_reverse_model_decode(cd_reverse_side sides[2], uint64_t seed, size_t *fitted);

#endif
