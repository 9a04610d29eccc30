/* Gaussian and Poisson fits of one set of whole numbers, as probabilities of the same events. */
#ifndef CD_STATS_FAMILIES_H
#define CD_STATS_FAMILIES_H

#include <stdbool.h>

#include "stats/multiset.h"

typedef enum { CD_FAMILY_GAUSSIAN, CD_FAMILY_POISSON, CD_FAMILY_COUNT } cd_family;

/* Borrows the entries: whole numbers in ascending order, at least one. */
typedef struct {
    const cd_multiset_entry *entries;
    size_t entry_count;
    double count, mean, variance; /* the variance divides by n */
} cd_family_fit;

cd_family_fit cd_family_fit_to(const cd_multiset_entry *entries, size_t entry_count);

/* Each is NaN for a Poisson fit of negative values. */
double cd_family_at_most(const cd_family_fit *fit, cd_family family, double value);
double cd_family_log_likelihood(const cd_family_fit *fit, cd_family family);
double cd_family_distance(const cd_family_fit *fit, cd_family family); /* Kolmogorov's */

#endif
