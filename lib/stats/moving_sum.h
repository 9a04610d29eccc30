/* Sums over a moving window. */
#ifndef CD_STATS_MOVING_SUM_H
#define CD_STATS_MOVING_SUM_H

#include <stddef.h>
#include <stdint.h>

/* For each i, the sum and the number of the values that are not NaN and whose ascending `places`
 * lie within `reach` of places[i]. */
void cd_moving_sum(const double *values, const double *places, size_t count, double reach,
                   double *sums, uint32_t *sizes);

#endif
