/* Distances are sums of squared differences. The cheaper |c|^2 - 2 x.c would cancel badly beside an
 * outlier, and would not give exactly 0 for a point on its centre. */
#include "stats/kmeans.h"

#include <math.h>

#include "chromdom/vector.h"

#define WIDE 4 /* vectors at a time, to hide the latency of the sums */
#define GROUP ((size_t)WIDE * CD_LANES)

typedef uint16_t label_vector __attribute__((vector_size(CD_LANES * 2)));

typedef struct {
    cd_vector distance[WIDE];
    cd_mask label[WIDE];
} nearest;

CD_INLINE nearest find_nearest(const cd_nearest_input *input, size_t first) {
    const size_t dimensions = input->dimensions, within = first % CD_TILE_POINTS;
    const double *values = input->tiles + (first - within) * dimensions + within;
    nearest best = {0};
    CD_UNROLL
    for (size_t v = 0; v < WIDE; v++) best.distance[v] = cd_vector_of(INFINITY);
    for (size_t centre = 0; centre < input->centre_count; centre++) {
        cd_vector sum[WIDE] = {{0}};
        for (size_t d = 0; d < dimensions; d++) {
            CD_UNROLL
            for (size_t v = 0; v < WIDE; v++) {
                cd_vector gap = cd_vector_load(values + d * CD_TILE_POINTS + v * CD_LANES) -
                                input->centres[centre * dimensions + d];
                sum[v] += gap * gap;
            }
        }
        CD_UNROLL
        for (size_t v = 0; v < WIDE; v++) {
            cd_mask nearer = sum[v] < best.distance[v];
            best.label[v] = (nearer & (int64_t)centre) | (~nearer & best.label[v]);
            best.distance[v] = cd_vector_min(sum[v], best.distance[v]);
        }
    }
    return best;
}

size_t CD_SIMD_NAME(cd_nearest_assign)(const cd_nearest_input *input, uint16_t *labels,
                                       cd_move *moves) {
    size_t moved = 0;
    for (size_t first = 0; first < input->tile_count * CD_TILE_POINTS; first += GROUP) {
        nearest best = find_nearest(input, first);
        CD_UNROLL
        for (size_t v = 0; v < WIDE; v++) {
            size_t point = first + v * CD_LANES;
            label_vector narrow = __builtin_convertvector(best.label[v], label_vector);
            uint16_t found[CD_LANES];
            memcpy(found, &narrow, sizeof found);
            if (memcmp(found, labels + point, sizeof found) == 0) continue;
            for (size_t lane = 0; lane < CD_LANES; lane++) {
                moves[moved] = (cd_move){point + lane, labels[point + lane]};
                moved += found[lane] != labels[point + lane];
            }
            memcpy(labels + point, found, sizeof found);
        }
    }
    return moved;
}

void CD_SIMD_NAME(cd_nearest_lower)(const cd_nearest_input *input, double *distances) {
    for (size_t first = 0; first < input->tile_count * CD_TILE_POINTS; first += GROUP) {
        nearest best = find_nearest(input, first);
        CD_UNROLL
        for (size_t v = 0; v < WIDE; v++) {
            double *at = distances + first + v * CD_LANES;
            cd_vector_store(at, cd_vector_min(best.distance[v], cd_vector_load(at)));
        }
    }
}
