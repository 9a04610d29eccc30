/* chromdom scale: arithmetic on columns. */
#ifndef CD_JOBS_SCALE_H
#define CD_JOBS_SCALE_H

#include "base/command.h"

enum {
    CD_SCALE_LOG,
    CD_SCALE_LOG2,
    CD_SCALE_LOG1P,
    CD_SCALE_SQRT,
    CD_SCALE_ASINH,
    CD_SCALE_FUNCTIONS
};
enum { CD_UNDEFINED_ERROR, CD_UNDEFINED_MISSING };

typedef struct {
    const char *columns; /* COLS; or NULL */
    int64_t smooth;      /* records on either side; or 0 */
    double multiplier;
    bool functions[CD_SCALE_FUNCTIONS];
    bool z, row_z, pooled;
    int undefined;
} cd_scale_settings;

bool cd_scale(const cd_call *call, const cd_scale_settings *settings);

#endif
