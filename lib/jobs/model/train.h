/* chromdom train: fits a model, and passes the records on with it. */
#ifndef CD_JOBS_TRAIN_H
#define CD_JOBS_TRAIN_H

#include "base/command.h"

typedef struct {
    cd_range states; /* 0 when not given */
    GPtrArray *emissions, *plugins, *among;
    const char *distance, *init, *save, *checkpoint, *labels;
    bool mixture;
    int criterion, depth;
    int64_t restarts, most_iterations, memory;
    double tolerance; /* negative when not given */
} cd_train_settings;

bool cd_train(const cd_call *call, const cd_train_settings *settings);

#endif
