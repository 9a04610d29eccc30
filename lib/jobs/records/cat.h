/* chromdom cat: the samples of several streams, one after another or side by side. */
#ifndef CD_JOBS_CAT_H
#define CD_JOBS_CAT_H

#include "base/command.h"

/* What decoded states are said to be derived by, once those of different models are together. */
#define CD_MIXED_MODELS "cat"

typedef struct {
    bool stack, fill;
    const char *design; /* or NULL */
} cd_cat_settings;

bool cd_cat(const cd_call *call, const cd_cat_settings *settings);

#endif
