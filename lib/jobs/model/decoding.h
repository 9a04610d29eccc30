/* Decodes a source's remaining records, a few sequences at a time, and shows the results by block.
 */
#ifndef CD_JOBS_DECODING_H
#define CD_JOBS_DECODING_H

#include "hmm/model/model.h"
#include "stream/source.h"

/* Both start at the block's first record. */
typedef struct {
    uint16_t *states;         /* from 0 */
    const double *posteriors; /* [state * stride + record]; NULL unless they were asked for */
    size_t stride;
} cd_decoded;

typedef struct {
    const cd_model *model; /* bound to the source's header */
    bool viterbi;          /* the likeliest path, and not each record's likeliest state */
    bool posteriors;
    bool (*visit)(void *context, cd_block *block, cd_decoded found); /* in the source's order */
    void *context;
} cd_decoding;

bool cd_decoding_run(cd_source *source, const cd_decoding *job);

#endif
