/* A line through pairs of measurements of the same things, some of which have really changed. */
#ifndef CD_STATS_RESISTANT_LINE_H
#define CD_STATS_RESISTANT_LINE_H

#include <stddef.h>

typedef struct {
    double intercept, slope;
} cd_resistant_line;

/* y is about intercept + slope * x. The two must be roughly on one scale already, and finite. The
 * slope stays 1 where the pairs cannot tell it. */
cd_resistant_line cd_resistant_line_fit(const double *x, const double *y, size_t count);

#endif
