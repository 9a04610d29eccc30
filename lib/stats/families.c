/* A Gaussian gives densities and a Poisson gives probabilities, so their likelihoods cannot be
 * compared as they stand. Here the Gaussian gives the whole number y the probability
 *
 *     Phi((y + 1/2 - mean) / sd) - Phi((y - 1/2 - mean) / sd),
 *
 * and, when no value is negative, gives 0 all that lies below 1/2. Both then sum to one over the
 * same outcomes. */
#include "stats/families.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sf_erf.h>
#include <gsl/gsl_sf_gamma.h>
#include <math.h>

/* GSL's incomplete gamma function stops converging near the mean of larger Poissons, whose normal
 * approximation is good to 1e-4. */
#define LARGEST_EXACT_MEAN 5e5

cd_family_fit cd_family_fit_to(const cd_multiset_entry *entries, size_t entry_count) {
    cd_family_fit fit = {.entries = entries, .entry_count = entry_count};
    for (size_t i = 0; i < entry_count; i++) {
        fit.count += entries[i].times;
        fit.mean += entries[i].times * entries[i].value;
    }
    fit.mean /= fit.count;
    for (size_t i = 0; i < entry_count; i++)
        fit.variance += entries[i].times * pow(entries[i].value - fit.mean, 2) / fit.count;
    return fit;
}

static bool has_negatives(const cd_family_fit *fit) { return fit->entries[0].value < 0; }

double cd_family_at_most(const cd_family_fit *fit, cd_family family, double value) {
    if (family == CD_FAMILY_POISSON && has_negatives(fit)) return NAN;
    if (value < 0 && !has_negatives(fit)) return 0;
    double variance = family == CD_FAMILY_POISSON ? fit->mean : fit->variance;
    if (variance == 0 || isinf(value)) return value >= fit->mean;
    if (family == CD_FAMILY_POISSON && fit->mean < LARGEST_EXACT_MEAN)
        return gsl_sf_gamma_inc_Q(value + 1, fit->mean);
    return gsl_cdf_gaussian_P(value + 0.5 - fit->mean, sqrt(variance));
}

static double log_upper_tail(double z) { return gsl_sf_log_erfc(z / M_SQRT2) - M_LN2; }

/* In logarithms throughout, since real values lie up to 90 standard deviations out. */
static double gaussian_log_probability(const cd_family_fit *fit, double value) {
    if (fit->variance == 0) return 0;
    double width = 1 / sqrt(fit->variance), z = fabs(value - fit->mean) * width;
    if (value == 0 && !has_negatives(fit)) return log_upper_tail((fit->mean - 0.5) * width);
    if (width < 1e-5) return log(width) - z * z / 2 - log(2 * M_PI) / 2;
    double near = log_upper_tail(z - width / 2), far = log_upper_tail(z + width / 2);
    return near + log(-expm1(far - near));
}

static double poisson_log_probability(const cd_family_fit *fit, double value) {
    if (has_negatives(fit)) return NAN;
    return (value > 0 ? value * log(fit->mean) : 0) - fit->mean - lgamma(value + 1);
}

double cd_family_log_likelihood(const cd_family_fit *fit, cd_family family) {
    double sum = 0;
    for (const cd_multiset_entry *one = fit->entries; one < fit->entries + fit->entry_count; one++)
        sum +=
            one->times * (family == CD_FAMILY_POISSON ? poisson_log_probability(fit, one->value)
                                                      : gaussian_log_probability(fit, one->value));
    return sum;
}

double cd_family_distance(const cd_family_fit *fit, cd_family family) {
    double seen = 0, largest = NAN;
    for (const cd_multiset_entry *one = fit->entries; one < fit->entries + fit->entry_count;
         one++) {
        largest =
            fmax(largest, fabs(seen / fit->count - cd_family_at_most(fit, family, one->value - 1)));
        seen += one->times;
        largest =
            fmax(largest, fabs(seen / fit->count - cd_family_at_most(fit, family, one->value)));
    }
    return largest;
}
