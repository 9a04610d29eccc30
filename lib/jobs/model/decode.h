/* chromdom decode: adds each record's state. */
#ifndef CD_JOBS_DECODE_H
#define CD_JOBS_DECODE_H

#include "base/command.h"

#define CD_DECODE_METHODS "viterbi|posterior"
enum { CD_DECODE_VITERBI, CD_DECODE_POSTERIOR };

typedef struct {
    const char *model, *labels;
    GPtrArray *plugins;
    int method, depth;
    bool posteriors;
} cd_decode_settings;

bool cd_decode(const cd_call *call, const cd_decode_settings *settings);

#endif
