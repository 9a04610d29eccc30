/* Let U be the centred distances, and X the indicator of the pairs that lie across the sides. The
 * rows of U sum to 0, so the gap is the sum of U over those pairs, the *cut*, divided by the sum of
 * squares of X once that is centred too. The latter depends only on the sizes of the sides. */
#include "stats/bipartition.h"

#include <glib.h>
#include <math.h>

void cd_distances_center(double *distances, size_t count) {
    g_autofree double *rows = g_new0(double, count);
    double total = 0, n = (double)count;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) rows[i] += i == j ? 0 : distances[i * count + j];
        total += rows[i];
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            distances[i * count + j] =
                i == j ? 0
                       : distances[i * count + j] - (rows[i] + rows[j] - total / (n - 1)) / (n - 2);
}

static double squares_of_sides(size_t count, size_t size) {
    if (size < 2 || size + 2 > count) return INFINITY;
    double n = (double)count, pairs = (double)size * (n - (double)size);
    return 2 * pairs * (pairs / (n - 1) - 1) / (n - 2);
}

/* Each item's sum over the other side. Returns the cut. */
static double sum_across(const double *centered, size_t count, const bool *sides, double *across,
                         size_t *size) {
    double cut = 0;
    *size = 0;
    for (size_t i = 0; i < count; i++) {
        across[i] = 0;
        for (size_t j = 0; j < count; j++)
            across[i] += sides[i] != sides[j] ? centered[i * count + j] : 0;
        cut += across[i] / 2;
        *size += sides[i];
    }
    return cut;
}

cd_bipartition_fit cd_bipartition_fit_of(const double *centered, size_t count, const bool *sides) {
    g_autofree double *across = g_new(double, count);
    size_t size;
    double cut = sum_across(centered, count, sides, across, &size), squares = 0;
    for (size_t i = 0; i < count * count; i++) squares += centered[i] * centered[i] / 2;
    double gap = cut / squares_of_sides(count, size);
    return (cd_bipartition_fit){gap, squares > 0 ? gap * cut / squares : 0};
}

/* An item's sum over its own side is minus that over the other, so moving it takes twice the latter
 * off the cut. */
static bool take_best_step(const double *centered, size_t count, bool *sides, double *across) {
    size_t size, moved[2] = {count, count};
    double cut = sum_across(centered, count, sides, across, &size);
    double best = fmax(cut / sqrt(squares_of_sides(count, size)), 0) * (1 + 1e-9);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i; j < count; j++) {
            if (j > i && sides[i] == sides[j]) continue;
            double changed = cut - 2 * across[i];
            if (j > i) changed += 2 * (centered[i * count + j] - across[j]);
            size_t new_size = j > i ? size : sides[i] ? size - 1 : size + 1;
            double score = changed / sqrt(squares_of_sides(count, new_size));
            if (!(score > best)) continue;
            best = score;
            moved[0] = i;
            moved[1] = j > i ? j : count;
        }
    }
    for (size_t i = 0; i < 2; i++)
        if (moved[i] < count) sides[moved[i]] = !sides[moved[i]];
    return moved[0] < count;
}

size_t cd_bipartition_improve(const double *centered, size_t count, bool *sides) {
    g_autofree bool *given = g_memdup2(sides, count * sizeof *sides);
    g_autofree double *across = g_new(double, count);
    for (size_t step = 0; step < count && take_best_step(centered, count, sides, across);) step++;
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) moved += sides[i] != given[i];
    if (2 * moved <= count) return moved;
    for (size_t i = 0; i < count; i++) sides[i] = !sides[i];
    return count - moved;
}
