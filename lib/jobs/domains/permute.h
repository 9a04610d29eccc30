/* chromdom permute: statistics, against their values under random draws. */
#ifndef CD_JOBS_PERMUTE_H
#define CD_JOBS_PERMUTE_H

#include "base/command.h"
#include "formats/terms/terms.h"

typedef enum {
    CD_PERMUTE_VARIANCE,
    CD_PERMUTE_KAPPA,
    CD_PERMUTE_R2,
    CD_PERMUTE_R2_DIFFERENCE
} cd_permute_statistic;
typedef enum { CD_PERMUTE_TESTS, CD_PERMUTE_NULL } cd_permute_table;

typedef struct {
    int statistic;        /* cd_permute_statistic */
    int table;            /* cd_permute_table */
    cd_term_sources from; /* for the variance, its columns are those to test */
    const char *emission;
    GPtrArray *plugins;
    int64_t draws;
} cd_permute_settings;

bool cd_permute(const cd_call *call, const cd_permute_settings *settings);

#endif
