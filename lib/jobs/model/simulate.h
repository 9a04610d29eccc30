/* chromdom simulate: records drawn from a model. */
#ifndef CD_JOBS_SIMULATE_H
#define CD_JOBS_SIMULATE_H

#include "base/command.h"

typedef struct {
    const char *model;  /* NULL: the stream's own */
    GPtrArray *plugins; /* paths, or NULL */
    int64_t records;    /* negative: keep a stream's records */
    /* With `records`; 0 when not given: */
    int64_t sequences, width;
    double spacing;
    bool redraw_states;
    double variance_scale;
    int depth;
} cd_simulate_settings;

bool cd_simulate(const cd_call *call, const cd_simulate_settings *settings);

#endif
