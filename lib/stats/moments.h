/* The mean and spread of values that come in pieces. A missing value (NaN) is passed over. */
#ifndef CD_STATS_MOMENTS_H
#define CD_STATS_MOMENTS_H

#include <stddef.h>

/* All zeros for no values. */
typedef struct {
    double count, mean;
    double squares; /* of the deviations from the mean; exactly 0 for equal values */
} cd_moments;

cd_moments cd_moments_of(const double *values, size_t count);
void cd_moments_merge(cd_moments *total, cd_moments part);

#endif
