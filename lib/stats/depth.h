/* The depth of one sample against another, by negative-binomial regression. */
#ifndef CD_STATS_DEPTH_H
#define CD_STATS_DEPTH_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double ratio; /* the mean of the response is this times the exposure */
    double theta; /* its variance is mean + mean^2 / theta; infinite for a Poisson response */
} cd_rate_fit;

typedef struct {
    cd_rate_fit forward, reverse; /* the sample on the reference, and the other way round */
    size_t used;                  /* pairs */
    double factor;                /* the sample's depth over the reference's */
} cd_depth;

/* All values are positive, and in the genome's order. A pair is taken for a real change, and is
 * false in `used`, when its log ratio or the mean around it lies more than `trim` robust standard
 * deviations from the median. `trim` is at least 1, or 0 to use every pair. */
cd_depth cd_depth_estimate(const double *sample, const double *reference, size_t count, double trim,
                           bool *used);

#endif
