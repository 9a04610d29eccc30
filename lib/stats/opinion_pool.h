/* The chance of each state in a further replicate, from the forecasts of the m that there are.
 *
 * Their mean, p, is too timid, since replicates that agree know more than any one of them. Their
 * product is too bold, since they share the site. So the mean is sharpened, as in an extremized
 * linear opinion pool: state k has a chance f[k] proportional to
 *
 *     p[k] exp((1 - 1/m) (g ln p[k] + b[k])).
 *
 * No further replicate is there to fit g and b to, and leaving one out would fit the pool of m - 1,
 * which for two replicates is no pool at all. But replicates are exchangeable. Seen from all but
 * replicate r, the further one and r have the same distribution. So if f is right, then for any z
 * that is made of the others alone,
 *
 *     E sum over k of z[k] (1 if r shows k, else 0, less f[k]) = 0,
 *
 * although f has seen r. These are the equations of instrumental variables. The instruments are a
 * constant for each state, and the logarithm of the others' mean forecast: one for each unknown. */
#ifndef CD_STATS_OPINION_POOL_H
#define CD_STATS_OPINION_POOL_H

#include "stats/forecast.h"

typedef struct {
    size_t states;
    float sharpening; /* g */
    float offsets[];  /* b, laid out as in forecast.h */
} cd_opinion_pool;

cd_opinion_pool *cd_opinion_pool_fit(const cd_trials *trials, const cd_forecast *forecast);

/* Replaces the sum of `count` forecasts by the pooled chances. g_free() frees the pool. */
void cd_opinion_pool_apply(const cd_opinion_pool *pool, size_t count, float *chances);

#endif
