/* chromdom regress. */
#ifndef CD_JOBS_REGRESS_H
#define CD_JOBS_REGRESS_H

#include "base/command.h"

typedef enum {
    CD_REGRESS_DEFAULT = -1, /* the tests when columns are added or dropped, else the summary */
    CD_REGRESS_SUMMARY,
    CD_REGRESS_COEFFICIENTS,
    CD_REGRESS_DIFFERENCES,
    CD_REGRESS_MARGINAL,
    CD_REGRESS_TESTS
} cd_regress_table;

typedef enum { CD_ERRORS_ROBUST, CD_ERRORS_STRETCHES, CD_ERRORS_INFORMATION } cd_regress_errors;

typedef struct {
    int table;  /* cd_regress_table */
    int errors; /* cd_regress_errors */
    const char *add, *drop;
    const char *emission, *model;
    GPtrArray *plugins;
    int depth;
} cd_regress_settings;

bool cd_regress(const cd_call *call, const cd_regress_settings *settings);

#endif
