/* Estimating the distance over which the chain forgets. */
#ifndef CD_HMM_DISTANCE_H
#define CD_HMM_DISTANCE_H

#include "hmm/fit/climb.h"

/* The best fit over all distances, the ordinary chain (0) included; otherwise like cd_race_run().
 */
cd_climb *cd_distance_estimate(const cd_problem *problem, const cd_fit_settings *settings,
                               GArray *outcomes);

#endif
