/* overlap(s) = sum over members m of in_group[m + s]: each member adds a whole row of shifts. */
#include "stats/rotation.h"

#include "chromdom/vector.h"

#define LANES ((size_t)CD_LANES * 4)
#define WIDE 4

typedef int16_t count_vector __attribute__((vector_size(LANES * 2)));

CD_INLINE count_vector load(const int16_t *from) {
    count_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

static void sum_overlaps(const cd_circle_overlap *circle, int16_t *overlaps) {
    size_t shift = 0;
    do {
        count_vector sum[WIDE] = {{0}};
        for (size_t i = 0; i < circle->member_count; i++) {
            const int16_t *row = circle->in_group + (circle->members[i] - circle->origin) + shift;
            CD_UNROLL
            for (size_t v = 0; v < WIDE; v++) sum[v] += load(row + v * LANES);
        }
        CD_UNROLL
        for (size_t v = 0; v < WIDE; v++)
            memcpy(overlaps + shift + v * LANES, &sum[v], sizeof *sum);
        shift += WIDE * LANES;
    } while (shift < circle->length);
}

/* The range of overlaps is narrow, so a vector pass for each value beats a scalar histogram. */
static int count_equal(const int16_t *overlaps, size_t padded, int16_t value) {
    count_vector equal = {0};
    for (size_t shift = 0; shift < padded; shift += LANES) equal -= load(overlaps + shift) == value;
    int16_t total = 0;
    for (size_t lane = 0; lane < LANES; lane++) total = (int16_t)(total + equal[lane]);
    return total;
}

void CD_SIMD_NAME(cd_shifts_count)(const cd_circle_overlap *circle, cd_shift_counts *counts) {
    _Alignas(64) int16_t overlaps[CD_SHIFTS_LONGEST + CD_SHIFTS_SLACK];
    sum_overlaps(circle, overlaps);

    /* The last vector is filled up with the observed overlap, which leaves the range as it is. */
    size_t padded = (circle->length + LANES - 1) / LANES * LANES;
    int16_t observed = overlaps[0], least = observed, most = observed;
    for (size_t shift = circle->length; shift < padded; shift++) overlaps[shift] = observed;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (size_t shift = 0; shift < padded; shift++) {
        least = (int16_t)(overlaps[shift] < least ? overlaps[shift] : least);
        most = (int16_t)(overlaps[shift] > most ? overlaps[shift] : most);
    }
    for (int16_t value = least; value <= most; value++)
        counts->shifts[value - least] = count_equal(overlaps, padded, value);
    counts->shifts[observed - least] -= (double)(padded - circle->length);
    counts->observed = (size_t)observed;
    counts->least = (size_t)least;
    counts->most = (size_t)most;
}
