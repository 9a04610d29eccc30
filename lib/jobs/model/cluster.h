/* What `cluster` does. */
#ifndef CD_JOBS_CLUSTER_H
#define CD_JOBS_CLUSTER_H

#include "base/command.h"

#define CD_CLUSTER_RULES "valleys|se|max"
enum { CD_RULE_VALLEYS, CD_RULE_ONE_ERROR, CD_RULE_LARGEST };

typedef struct {
    cd_range clusters; /* one number labels the stream; a range prints the gap curve */
    const char *columns;
    int64_t draws, restarts, sample;
    int null; /* cd_gap_null */
    int rule;
} cd_cluster_settings;

bool cd_cluster(const cd_call *call, const cd_cluster_settings *settings);

#endif
