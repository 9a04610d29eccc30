/* The chance of each state in a further replicate, from the forecasts of the m that there are.
 *
 * Let p be their mean on the scale of square roots, on which a sure forecast outweighs an unsure
 * one. That is too timid, since replicates that agree know more than any one of them. Their product
 * is too bold, since they share the site. So p is sharpened, as in an extremized opinion pool:
 * state k has a chance f[k] proportional to
 *
 *     p[k] exp((1 - 1/m) (g ln p[k] + b[k])).
 *
 * Three or more replicates also show which of them errs more than the rest, and that one has less
 * weight in p.
 *
 * No further replicate is there to fit g and b to, and leaving one out would fit the pool of m - 1,
 * which for two replicates is no pool at all. But replicates are exchangeable. Seen from all but
 * a typical replicate r, the further one and r have the same distribution. So if f is right, then
 * for any z that is made of the others alone,
 *
 *     E sum over k of z[k] (1 if r shows k, else 0, less f[k]) = 0,
 *
 * although f has seen r. These are the equations of instrumental variables. The instruments are a
 * constant for each state, and the logarithm of the others' p: one for each unknown. */
#ifndef CD_STATS_OPINION_POOL_H
#define CD_STATS_OPINION_POOL_H

#include "stats/forecast.h"

typedef struct {
    float sharpening; /* g */
    float *weights;   /* of each replicate in p; they lie after the offsets */
    float offsets[];  /* b, laid out as in forecast.h */
} cd_opinion_pool;

/* g_free() frees it. */
cd_opinion_pool *cd_opinion_pool_fit(const cd_trials *trials, size_t replicates,
                                     const cd_forecast *forecast);

/* The first adds a forecast to sums that start at 0. The second replaces the sums of `count`
 * forecasts by the pooled chances; with a NULL pool they are not sharpened. */
void cd_opinion_add(float *sums, const float *chances, size_t states, float weight);
void cd_opinion_pool_apply(const cd_opinion_pool *pool, size_t states, size_t count, float *sums);

#endif
