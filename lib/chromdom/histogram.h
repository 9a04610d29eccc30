/* Statistics of fixed size for families that have no sufficient ones.
 *
 * A fit needs sum w g(x) for many smooth functions g. A small whole x has a slot to itself. Any
 * other x shares its weight among twelve Chebyshev nodes of its octave, by Lagrange's interpolation
 * weights. Then the sum over slots of weight times g(slot) is the sum over records, to about 1e-10
 * of g for functions such as ln(a + x), and exactly for polynomials. So a count of a million needs
 * no more than 400 slots, and a fit can go all the way to the maximum without the data. */
#ifndef CHROMDOM_HISTOGRAM_H
#define CHROMDOM_HISTOGRAM_H

#include "family.h"
#include "gamma.h"

#define CD_OCTAVE_NODES 12
#define CD_OCTAVES 53

/* 3/2 - cos(t) / 2 and, with alternating signs, sin(t), at t = (2 j + 1) pi / 24. */
static const double cd_octave_nodes[CD_OCTAVE_NODES] = {
    1.0042775693130948, 1.0380602337443565, 1.1033233298543825, 1.1956192854956398,
    1.3086582838174552, 1.4347369038899742, 1.5652630961100258, 1.6913417161825448,
    1.8043807145043602, 1.8966766701456175, 1.9619397662556435, 1.9957224306869052};
static const double cd_octave_weights[CD_OCTAVE_NODES] = {
    0.1305261922200516, -0.3826834323650898, 0.6087614290087207, -0.7933533402912352,
    0.9238795325112867, -0.9914448613738104, 0.9914448613738104, -0.9238795325112868,
    0.7933533402912352, -0.6087614290087209, 0.3826834323650899, -0.130526192220052};

/* The slots: whole values below `exact`, then the octaves from 2^first_octave on. */
typedef struct {
    size_t exact, first_octave, slots;
    double largest;
} cd_histogram;

/* For values up to `largest`: whole ones from 0, or else any from 1. */
static inline cd_histogram cd_histogram_plan(double largest, bool whole) {
    largest = cd_family_clamp(largest, 1, 0x1p53 - 1);
    size_t first = whole ? (size_t)ilogb(CD_SMALL_COUNTS) : 0, end = (size_t)ilogb(largest) + 1;
    size_t exact = (size_t)fmin(largest + 1, CD_SMALL_COUNTS);
    size_t nodes = end > first ? (end - first) * CD_OCTAVE_NODES : 0;
    return (cd_histogram){exact, first, exact + nodes, largest};
}

static inline double cd_histogram_value(const cd_histogram *histogram, size_t slot) {
    if (slot < histogram->exact) return (double)slot;
    size_t node = slot - histogram->exact,
           octave = histogram->first_octave + node / CD_OCTAVE_NODES;
    return ldexp(cd_octave_nodes[node % CD_OCTAVE_NODES], (int)octave);
}

/* Where a value's weight goes: share[i] of it to slot first + i. */
typedef struct {
    size_t first, count;
    double share[CD_OCTAVE_NODES];
} cd_shares;

CD_INLINE void cd_histogram_share(const cd_histogram *histogram, double value, cd_shares *shares) {
    if (value > histogram->largest) value = histogram->largest;
    shares->first = (size_t)(int64_t)value;
    shares->count = 1;
    shares->share[0] = 1;
    if (shares->first < histogram->exact &&
        (histogram->first_octave || (double)shares->first == value))
        return;
    size_t octave = 63 - (size_t)__builtin_clzll(shares->first | 1);
    double place = value / (double)((int64_t)1 << octave), total = 0;
    for (size_t i = 0; i < CD_OCTAVE_NODES; i++) /* the tiny term allows a value on a node */
        shares->share[i] = cd_octave_weights[i] / (place - cd_octave_nodes[i] + 1e-100);
    for (size_t i = 0; i < CD_OCTAVE_NODES; i++) total += shares->share[i];
    for (size_t i = 0; i < CD_OCTAVE_NODES; i++) shares->share[i] *= 1 / total;
    shares->first = histogram->exact + (octave - histogram->first_octave) * CD_OCTAVE_NODES;
    shares->count = CD_OCTAVE_NODES;
}

/* Adds `scale` times some vectors of weights, one lane a state, to a slot's row. */
CD_INLINE void cd_row_add(double *row, double scale, size_t vectors, const cd_vector *weight) {
    CD_UNROLL
    for (size_t v = 0; v < vectors; v++)
        cd_vector_store(row + v * CD_LANES, cd_vector_load(row + v * CD_LANES) + scale * weight[v]);
}

CD_INLINE void cd_shares_add(const cd_shares *shares, double *rows, size_t stride, double scale,
                             size_t vectors, const cd_vector *weight) {
    for (size_t i = 0; i < shares->count; i++)
        cd_row_add(rows + (shares->first + i) * stride, scale * shares->share[i], vectors, weight);
}

/* Adds the weights of a count to rows[slot * stride]. */
CD_INLINE void cd_histogram_add(const cd_histogram *histogram, double count, double *rows,
                                size_t stride, size_t vectors, const cd_vector *weight) {
    size_t slot = (size_t)(int64_t)count;
    if (__builtin_expect(slot < histogram->exact, true)) {
        cd_row_add(rows + slot * stride, 1, vectors, weight);
        return;
    }
    cd_shares shares;
    cd_histogram_share(histogram, count, &shares);
    cd_shares_add(&shares, rows, stride, 1, vectors, weight);
}

/* One state's histogram of counts, arranged for summing R(x; a) of chromdom/gamma.h. */
typedef struct {
    double weight, sum; /* of the records, and of their counts */
    size_t small_count, large_count;
    double above[CD_SMALL_COUNTS]; /* [j]: the weight of the small counts that exceed j */
    double large[CD_OCTAVES * CD_OCTAVE_NODES], large_weight[CD_OCTAVES * CD_OCTAVE_NODES];
} cd_tally;

static inline void cd_tally_read(cd_tally *tally, const cd_histogram *histogram, const double *rows,
                                 size_t stride) {
    memset(tally, 0, sizeof *tally);
    for (size_t slot = histogram->exact; slot--;) {
        tally->above[slot] = tally->weight;
        tally->small_count += tally->weight > 0;
        tally->sum += tally->weight;
        tally->weight += rows[slot * stride];
    }
    for (size_t slot = histogram->exact; slot < histogram->slots; slot++) {
        double weight = rows[slot * stride], value = cd_histogram_value(histogram, slot);
        if (weight == 0) continue;
        tally->large[tally->large_count] = value;
        tally->large_weight[tally->large_count++] = weight;
        tally->weight += weight;
        tally->sum += weight * value;
    }
}

/* The weighted sum of R(x; a). */
static inline double cd_tally_rising(const cd_tally *tally, double a) {
    cd_vector sum = {0}, j = {0};
    for (int lane = 0; lane < CD_LANES; lane++) j[lane] = lane;
    for (size_t i = 0; i < tally->small_count; i += CD_LANES, j += CD_LANES)
        sum += cd_vector_load(tally->above + i) * cd_vector_log1p(j * (1 / a));
    cd_vector error = cd_vector_of(tally->large_count ? cd_stirling_error(a) : 0);
    for (size_t i = 0; i < tally->large_count; i += CD_LANES) {
        cd_vector x =
            cd_vector_max(cd_vector_load(tally->large + i), cd_vector_of(CD_SMALL_COUNTS));
        sum +=
            cd_vector_load(tally->large_weight + i) * cd_vector_rising(x, cd_vector_of(a), error);
    }
    return cd_vector_sum(sum);
}

#endif
