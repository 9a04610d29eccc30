/* chromdom compare: two labellings of the same records. */
#ifndef CD_JOBS_COMPARE_H
#define CD_JOBS_COMPARE_H

#include "base/command.h"

#define CD_COMPARE_TABLES "agreement|changes|domains"
enum { CD_COMPARE_AGREEMENT, CD_COMPARE_CHANGES, CD_COMPARE_DOMAINS };

typedef struct {
    const char *by, *samples; /* each FIRST,SECOND; `by` may be one name for both */
    bool significant, match, no_match, stream;
    int table;
} cd_compare_settings;

bool cd_compare(const cd_call *call, const cd_compare_settings *settings);

#endif
