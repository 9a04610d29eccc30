/* The quantile p of n values lies at rank p (n - 1), counted from 0, and is interpolated linearly
 * between ranks. Each rank is found by selection in linear time, with no sort. */
#include "stats/multiset.h"

#include <glib.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sf_erf.h>
#include <gsl/gsl_sf_gamma.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdbool.h>

#include "base/order.h"

static void list_counted_values(cd_multiset *multiset) {
    multiset->capacity = multiset->count + 16;
    multiset->values = g_new(double, multiset->capacity);
    double *next = multiset->values;
    for (size_t value = 0; value < multiset->time_count; value++)
        for (size_t i = 0; i < multiset->times[value]; i++) *next++ = (double)value;
    g_clear_pointer(&multiset->times, g_free);
    multiset->time_count = 0;
}

void cd_multiset_add_slowly(cd_multiset *multiset, double value) {
    if (!multiset->values && value >= 0 && value < (double)multiset->limit &&
        value == floor(value)) {
        size_t size = 2 * (size_t)value + 2;
        multiset->times = g_renew(size_t, multiset->times, size);
        while (multiset->time_count < size) multiset->times[multiset->time_count++] = 0;
        multiset->times[(size_t)value]++;
        multiset->count++;
        return;
    }
    if (!multiset->values) list_counted_values(multiset);
    if (multiset->count == multiset->capacity) {
        multiset->capacity *= 2;
        multiset->values = g_renew(double, multiset->values, multiset->capacity);
    }
    multiset->values[multiset->count++] = value;
}

static double counted_at(const cd_multiset *multiset, size_t rank) {
    size_t value = 0;
    for (size_t seen = multiset->times[0]; seen <= rank; seen += multiset->times[value]) value++;
    return (double)value;
}

/* Ranks must be asked for in ascending order: `settled` values at the front are known to be the
 * smallest, and are not looked at again. */
static double quantile(cd_multiset *multiset, double share, size_t *settled) {
    double place = share * (double)(multiset->count - 1), low, high;
    size_t rank = (size_t)place, next = (size_t)ceil(place);
    if (multiset->values) {
        double *values = multiset->values;
        low = gsl_stats_select(values + *settled, 1, multiset->count - *settled, rank - *settled);
        high = next > rank ? gsl_stats_min(values + next, 1, multiset->count - next) : low;
        *settled = rank;
    } else {
        low = counted_at(multiset, rank);
        high = counted_at(multiset, next);
    }
    return low + (high - low) * (place - (double)rank);
}

/* The sum of (value - center) to the power 1 or 2. */
static double sum_about(const cd_multiset *multiset, double center, int power) {
    double sum = 0;
    size_t length = multiset->values ? multiset->count : multiset->time_count;
    for (size_t i = 0; i < length; i++) {
        double away = (multiset->values ? multiset->values[i] : (double)i) - center;
        sum +=
            (multiset->values ? 1 : (double)multiset->times[i]) * (power == 1 ? away : away * away);
    }
    return sum;
}

cd_multiset_summary cd_multiset_summarize(cd_multiset *multiset) {
    cd_multiset_summary summary = {NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    if (!multiset->count) return summary;
    if (multiset->values) {
        gsl_stats_minmax(&summary.minimum, &summary.maximum, multiset->values, 1, multiset->count);
    } else {
        summary.minimum = counted_at(multiset, 0);
        summary.maximum = counted_at(multiset, multiset->count - 1);
    }
    size_t settled = 0;
    summary.lower_quartile = quantile(multiset, 0.25, &settled);
    summary.median = quantile(multiset, 0.5, &settled);
    summary.upper_quartile = quantile(multiset, 0.75, &settled);
    double count = (double)multiset->count;
    summary.mean = summary.median + sum_about(multiset, summary.median, 1) / count;
    if (count > 1) summary.variance = sum_about(multiset, summary.mean, 2) / (count - 1);
    return summary;
}

cd_multiset_entry *cd_multiset_entries(cd_multiset *multiset, size_t *count) {
    cd_multiset_entry *entries =
        g_new(cd_multiset_entry, multiset->values ? multiset->count : multiset->time_count);
    *count = 0;
    for (size_t value = 0; value < multiset->time_count; value++)
        if (multiset->times[value])
            entries[(*count)++] =
                (cd_multiset_entry){(double)value, (double)multiset->times[value]};
    if (!multiset->values) return entries;
    qsort(multiset->values, multiset->count, sizeof *multiset->values, cd_order_numbers);
    for (size_t i = 0; i < multiset->count; i++) {
        if (!i || multiset->values[i] != multiset->values[i - 1])
            entries[(*count)++] = (cd_multiset_entry){multiset->values[i], 0};
        entries[*count - 1].times++;
    }
    return entries;
}

void cd_multiset_clear(cd_multiset *multiset) {
    g_free(multiset->times);
    g_free(multiset->values);
    *multiset = (cd_multiset){.limit = multiset->limit};
}

/* A Gaussian gives densities and a Poisson gives probabilities, so their likelihoods cannot be
 * compared as they stand. Here the Gaussian gives the whole number y the probability
 *
 *     Phi((y + 1/2 - mean) / sd) - Phi((y - 1/2 - mean) / sd),
 *
 * and, when no value is negative, gives 0 all that lies below 1/2. Both then sum to one over the
 * same outcomes. */

/* GSL's incomplete gamma function stops converging near the mean of larger Poissons, whose normal
 * approximation is good to 1e-4. */
#define LARGEST_EXACT_MEAN 5e5

cd_distribution_fit cd_distribution_fit_to(const cd_multiset_entry *entries, size_t entry_count) {
    cd_distribution_fit fit = {.entries = entries, .entry_count = entry_count};
    for (size_t i = 0; i < entry_count; i++) {
        fit.count += entries[i].times;
        fit.mean += entries[i].times * entries[i].value;
    }
    fit.mean /= fit.count;
    for (size_t i = 0; i < entry_count; i++)
        fit.variance += entries[i].times * pow(entries[i].value - fit.mean, 2) / fit.count;
    return fit;
}

static bool has_negatives(const cd_distribution_fit *fit) { return fit->entries[0].value < 0; }

double cd_distribution_at_most(const cd_distribution_fit *fit, cd_distribution family,
                               double value) {
    if (family == CD_DISTRIBUTION_POISSON && has_negatives(fit)) return NAN;
    if (value < 0 && !has_negatives(fit)) return 0;
    double variance = family == CD_DISTRIBUTION_POISSON ? fit->mean : fit->variance;
    if (variance == 0 || isinf(value)) return value >= fit->mean;
    if (family == CD_DISTRIBUTION_POISSON && fit->mean < LARGEST_EXACT_MEAN)
        return gsl_sf_gamma_inc_Q(value + 1, fit->mean);
    return gsl_cdf_gaussian_P(value + 0.5 - fit->mean, sqrt(variance));
}

static double log_upper_tail(double z) { return gsl_sf_log_erfc(z / M_SQRT2) - M_LN2; }

/* In logarithms throughout, since real values lie up to 90 standard deviations out. */
static double gaussian_log_probability(const cd_distribution_fit *fit, double value) {
    if (fit->variance == 0) return 0;
    double width = 1 / sqrt(fit->variance), z = fabs(value - fit->mean) * width;
    if (value == 0 && !has_negatives(fit)) return log_upper_tail((fit->mean - 0.5) * width);
    if (width < 1e-5) return log(width) - z * z / 2 - log(2 * M_PI) / 2;
    double near = log_upper_tail(z - width / 2), far = log_upper_tail(z + width / 2);
    return near + log(-expm1(far - near));
}

static double poisson_log_probability(const cd_distribution_fit *fit, double value) {
    if (has_negatives(fit)) return NAN;
    return (value > 0 ? value * log(fit->mean) : 0) - fit->mean - lgamma(value + 1);
}

double cd_distribution_log_likelihood(const cd_distribution_fit *fit, cd_distribution family) {
    double sum = 0;
    for (const cd_multiset_entry *one = fit->entries; one < fit->entries + fit->entry_count; one++)
        sum += one->times * (family == CD_DISTRIBUTION_POISSON
                                 ? poisson_log_probability(fit, one->value)
                                 : gaussian_log_probability(fit, one->value));
    return sum;
}

double cd_distribution_distance(const cd_distribution_fit *fit, cd_distribution family) {
    double seen = 0, largest = NAN;
    for (const cd_multiset_entry *one = fit->entries; one < fit->entries + fit->entry_count;
         one++) {
        largest = fmax(largest, fabs(seen / fit->count -
                                     cd_distribution_at_most(fit, family, one->value - 1)));
        seen += one->times;
        largest = fmax(largest,
                       fabs(seen / fit->count - cd_distribution_at_most(fit, family, one->value)));
    }
    return largest;
}
