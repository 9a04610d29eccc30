/* How well two sides explain the distances among some items.
 *
 * The model is d(i, j) = e(i) + e(j) + gap x [i and j are on different sides], fitted by least
 * squares. An item's own term e takes up its noise, so an item that is far from all others belongs
 * to neither side for that. Each side needs two items. */
#ifndef CD_STATS_BIPARTITION_H
#define CD_STATS_BIPARTITION_H

#include <stdbool.h>
#include <stddef.h>

/* Takes the items' own terms out of a symmetric matrix of 4 or more rows (U-centring). The
 * functions below take the result. */
void cd_distances_center(double *distances, size_t count);

typedef struct {
    double gap;
    double explained; /* its share of the squares that the own terms leave */
} cd_bipartition_fit;

/* Zeros when a side is too small. */
cd_bipartition_fit cd_bipartition_fit_of(const double *centered, size_t count, const bool *sides);

/* Moves an item or exchanges two, whichever explains most with a positive gap, until nothing
 * improves the fit. Of the two ways to name the sides it keeps the one that moves fewer items, and
 * returns how many. */
size_t cd_bipartition_improve(const double *centered, size_t count, bool *sides);

#endif
