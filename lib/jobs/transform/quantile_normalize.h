/* chromdom quantile-normalize: ranks to normal scores, or to the quantiles of a reference. */
#ifndef CD_JOBS_QUANTILE_NORMALIZE_H
#define CD_JOBS_QUANTILE_NORMALIZE_H

#include "base/command.h"

typedef struct {
    const char *columns, *reference; /* each may be NULL */
    double jitter;                   /* a standard deviation; or 0 */
    bool pooled;
} cd_quantile_settings;

bool cd_quantile_normalize(const cd_call *call, const cd_quantile_settings *settings);

#endif
