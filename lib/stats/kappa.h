/* Agreement beyond chance. */
#ifndef CD_STATS_KAPPA_H
#define CD_STATS_KAPPA_H

#include "stats/sets.h"

/* With n(i, j) the number of raters who put subject i in category j: */
typedef struct {
    double raters, subjects;
    double squares; /* the sum of all n(i, j) squared */
    size_t category_count;
    const double *totals; /* for each category, the sum of n(i, j) over the subjects */
} cd_ratings;

/* NaN with fewer than two raters, or when only one category is used. */
double cd_kappa_fleiss(const cd_ratings *ratings);

/* Cohen's kappa of two sets of sizes `a` and `b` among `total` items; 1 for equal sets. */
double cd_kappa_of_two_sets(double a, double b, double shared, double total);

/* Fleiss' kappa of `count` consecutive sets. They are the raters, and rate each item of the
 * universe as a member or not; empty sets are left out. `tally` has a zero for each item, and is
 * left so. */
double cd_kappa_of_sets(const cd_sets *sets, size_t first, size_t count, uint32_t *tally);

#endif
