/* Fills blocks with draws from a model. States are drawn in order on one thread, and values on all
 * of them. Each record has random numbers of its own, so neither threads nor blocks change them. */
#ifndef CD_JOBS_SIMULATE_BLOCKS_H
#define CD_JOBS_SIMULATE_BLOCKS_H

#include "hmm/model/model.h"
#include "stream/writer.h"

typedef struct {
    const cd_model *model;
    const cd_header *header; /* of the output: it has the model's columns and `true_state` */
    size_t true_state;       /* column */
    size_t kept_state;       /* the column whose states stand where not missing; or CD_NONE */
    double variance_scale;
    cd_read (*next)(void *source, cd_block *block);
    void *source;
} cd_simulation;

bool cd_simulation_write(const cd_simulation *simulation, const cd_call *call);

#endif
