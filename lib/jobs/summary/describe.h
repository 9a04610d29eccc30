/* Tables that describe the columns of a stream state by state; see chromdom-describe(1). */
#ifndef CD_JOBS_DESCRIBE_H
#define CD_JOBS_DESCRIBE_H

#include "base/command.h"
#include "jobs/summary/strata.h"

#define CD_DESCRIBE_TABLES \
    "summary|differences|correlations|correlation-differences|neighbors|families|histogram"

typedef struct {
    const char *columns, *by;
    int table; /* index into CD_DESCRIBE_TABLES */
} cd_describe_settings;

bool cd_describe(const cd_call *call, const cd_describe_settings *settings);

/* One for each table. `output` is a path, or NULL for standard output. */
bool cd_describe_summary(const cd_strata *strata, const char *output);
bool cd_describe_differences(const cd_strata *strata, const char *output);
bool cd_describe_correlations(const cd_strata *strata, const char *output);
bool cd_describe_correlation_differences(const cd_strata *strata, const char *output);
bool cd_describe_neighbors(const cd_strata *strata, const char *output);
bool cd_describe_families(const cd_strata *strata, const char *output);
bool cd_describe_histogram(const cd_strata *strata, const char *output);

#endif
