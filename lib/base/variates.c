#include "base/variates.h"

#include <math.h>

static unsigned long next_word(void *state) { return cd_random_next(state) >> 32; }

static double uniform(void *source) { return cd_random_uniform(source); }

gsl_rng cd_variates_gsl(cd_random *random) {
    static const gsl_rng_type type = {.name = "chromdom",
                                      .max = UINT32_MAX,
                                      .size = sizeof(cd_random),
                                      .get = next_word,
                                      .get_double = uniform};
    return (gsl_rng){&type, random};
}

static double normal(void *source) {
    gsl_rng generator = cd_variates_gsl(source);
    return gsl_ran_gaussian_ziggurat(&generator, 1);
}

static double gamma_variate(void *source, double shape) {
    gsl_rng generator = cd_variates_gsl(source);
    return gsl_ran_gamma(&generator, shape, 1);
}

/* GSL counts in 32 bits. Beyond that the normal limit is exact to more digits than matter. */
#define LARGEST_COUNT 1e9

static double poisson(void *source, double mean) {
    if (!(mean <= LARGEST_COUNT)) return round(mean + sqrt(mean) * normal(source));
    gsl_rng generator = cd_variates_gsl(source);
    return gsl_ran_poisson(&generator, mean);
}

static double binomial(void *source, double trials, double probability) {
    if (!(trials <= LARGEST_COUNT)) {
        double mean = trials * probability;
        double draw = round(mean + sqrt(mean * (1 - probability)) * normal(source));
        return fmin(fmax(draw, 0), trials);
    }
    gsl_rng generator = cd_variates_gsl(source);
    return gsl_ran_binomial(&generator, probability, (unsigned)fmax(trials, 0));
}

cd_plugin_random cd_variates_plugin(cd_random *random) {
    return (cd_plugin_random){random, uniform, normal, gamma_variate, poisson, binomial};
}
