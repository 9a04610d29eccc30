/* Principal components of a few items that were each measured at many places, from their products
 * alone (classical scaling). */
#ifndef CD_STATS_COMPONENTS_H
#define CD_STATS_COMPONENTS_H

#include <stddef.h>

/* `products` is count x count, and is used up. Fills up to `most` rows of `scores`, each with a
 * value for every item, and their `shares` of the variance among the items. Returns how many: those
 * with no variance are left out. A row's largest score is positive. */
size_t cd_principal_components(double *products, size_t count, size_t most, double *scores,
                               double *shares);

#endif
