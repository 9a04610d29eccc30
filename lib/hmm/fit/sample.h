/* A small part of large data, for trying starts on. */
#ifndef CD_HMM_SAMPLE_H
#define CD_HMM_SAMPLE_H

#include "hmm/fit/problem.h"

typedef struct {
    cd_problem *weighted; /* its log-likelihood estimates that of all the records */
    cd_problem *plain;    /* the same records as one part, in which the rare ones are common */
    GPtrArray *data;      /* private */
} cd_sample;

/* About `records` of the records of a problem with one part. */
cd_sample *cd_sample_draw(const cd_problem *problem, size_t records, uint64_t seed);
void cd_sample_free(cd_sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_sample, cd_sample_free)

#endif
