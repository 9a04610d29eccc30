/* chromdom segment: one record for each run of one state, or tables that sum the runs up. */
#ifndef CD_JOBS_SEGMENT_H
#define CD_JOBS_SEGMENT_H

#include "base/command.h"

/* The name of the column of confidence, and what its attributes say that it is derived by. */
#define CD_CONFIDENCE "confidence"
#define CD_CONFIDENCE_STEPS 1000 /* it has three decimals */
#define CD_CONSENSUS "consensus"

#define CD_SEGMENT_TABLES "states|sizes|marks"
enum { CD_SEGMENT_STREAM = -1, CD_SEGMENT_STATES, CD_SEGMENT_SIZES, CD_SEGMENT_MARKS };

typedef struct {
    bool significant, members, means;
    const char *columns, *by, *id;
    int table;
} cd_segment_settings;

bool cd_segment(const cd_call *call, const cd_segment_settings *settings);

#endif
