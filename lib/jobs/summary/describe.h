/* Tables that describe the columns of a stream state by state; see chromdom-describe(1). */
#ifndef CD_JOBS_DESCRIBE_H
#define CD_JOBS_DESCRIBE_H

#include "base/command.h"

#define CD_DESCRIBE_TABLES \
    "summary|differences|correlations|correlation-differences|neighbors|families|histogram"

typedef struct {
    const char *columns, *by;
    int table; /* index into CD_DESCRIBE_TABLES */
} cd_describe_settings;

bool cd_describe(const cd_call *call, const cd_describe_settings *settings);

#endif
