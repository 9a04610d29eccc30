/* chromdom compare: two labellings of the same records. */
#ifndef CD_JOBS_COMPARE_H
#define CD_JOBS_COMPARE_H

#include "base/command.h"

#define CD_COMPARE_TABLES "agreement|changes|domains"
enum { CD_COMPARE_AGREEMENT, CD_COMPARE_CHANGES, CD_COMPARE_DOMAINS };

typedef struct {
    const char *by, *samples, *names; /* each FIRST,SECOND; `by` may be one name for both */
    bool significant, match, no_match, one_way, stream;
    int table;
    GPtrArray *plugins;
} cd_compare_settings;

bool cd_compare(const cd_call *call, const cd_compare_settings *settings);

#endif
