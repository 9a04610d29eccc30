/* One segmentation for each group of replicates, with the chance that a further one would agree. */
#ifndef CD_JOBS_CONSENSUS_H
#define CD_JOBS_CONSENSUS_H

#include "base/command.h"

typedef struct {
    const char *by;     /* NULL for the condition */
    const char *design; /* a file, or NULL */
    bool per_sample, table;
    GPtrArray *plugins;
} cd_consensus_settings;

bool cd_consensus(const cd_call *call, const cd_consensus_settings *settings);

#endif
