/* chromdom lrt: tests each run of one state. */
#ifndef CD_JOBS_LRT_H
#define CD_JOBS_LRT_H

#include "base/command.h"

#define CD_LRT_TESTS "auto|local|background|shuffle|chisq"
enum { CD_LRT_AUTO, CD_LRT_LOCAL, CD_LRT_BACKGROUND, CD_LRT_SHUFFLE, CD_LRT_CHISQ };

typedef struct {
    GPtrArray *plugins;
    int test;
    double fdr;
    int64_t shuffles;
} cd_lrt_settings;

bool cd_lrt(const cd_call *call, const cd_lrt_settings *settings);

#endif
