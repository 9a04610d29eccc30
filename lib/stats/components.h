/* Principal components of a few items that were each measured at many places, from their products
 * alone (classical scaling); and the eigenvectors of any symmetric matrix. */
#ifndef CD_STATS_COMPONENTS_H
#define CD_STATS_COMPONENTS_H

#include <stddef.h>

/* Uses the matrix up. The values fall, and vector j is column j of `vectors`. */
void cd_symmetric_eigen(double *matrix, size_t count, double *values, double *vectors);

/* In place, with eigenvalues below `least` raised to it. Returns the logarithm of the determinant.
 */
double cd_symmetric_invert(double *matrix, size_t count, double least);

/* `products` is count x count, and is used up. Fills up to `most` rows of `scores`, each with a
 * value for every item, and their `shares` of the variance among the items. Returns how many: those
 * with no variance are left out. A row's largest score is positive. */
size_t cd_principal_components(double *products, size_t count, size_t most, double *scores,
                               double *shares);

#endif
