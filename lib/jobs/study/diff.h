/* chromdom diff: regions whose state differs between two groups of samples. */
#ifndef CD_JOBS_DIFF_H
#define CD_JOBS_DIFF_H

#include "base/command.h"

#define CD_DIFF_TABLES "states|changes"
enum { CD_DIFF_NO_TABLE = -1, CD_DIFF_STATES, CD_DIFF_CHANGES };

typedef struct {
    const char *contrast, *by, *blocks, *design;
    GPtrArray *plugins;
    double fdr;
    int64_t relabellings;
    int table;
    bool records;
} cd_diff_settings;

bool cd_diff(const cd_call *call, const cd_diff_settings *settings);

#endif
