/* chromdom binarize: counts to 0/1 calls, by ChromHMM's Poisson rule. */
#ifndef CD_JOBS_BINARIZE_H
#define CD_JOBS_BINARIZE_H

#include "base/command.h"

typedef struct {
    const char *columns, *control; /* each may be NULL */
    double threshold, fold, pseudocount;
    int64_t least_count, flank;
    bool strict, no_control;
} cd_binarize_settings;

bool cd_binarize(const cd_call *call, const cd_binarize_settings *settings);

#endif
