/* chromdom select: chooses records and columns. */
#ifndef CD_JOBS_SELECT_H
#define CD_JOBS_SELECT_H

#include "base/command.h"

typedef struct {
    GPtrArray *conditions;      /* texts; or NULL */
    const char *columns, *drop; /* COLS; or NULL */
    bool shuffle;
} cd_select_settings;

bool cd_select(const cd_call *call, const cd_select_settings *settings);

#endif
