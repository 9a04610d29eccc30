/* The inner loop of k-means: each point's nearest centre. */
#ifndef CD_STATS_NEAREST_H
#define CD_STATS_NEAREST_H

#include <stddef.h>
#include <stdint.h>

#include "base/simd.h"

#define CD_TILE_POINTS 32 /* a multiple of four vectors of any width */

typedef struct {
    size_t tile_count, dimensions;
    const double *tiles; /* [tile][dimension][point] */
    size_t centre_count;
    const double *centres; /* [centre][dimension] */
} cd_nearest_input;

typedef struct {
    size_t point;
    uint16_t from;
} cd_move;

/* Sets each point's label to its nearest centre, the first among equals, and lists the points whose
 * label changed. Returns their number; `moves` has room for one more than all points. */
CD_SIMD_DECLARE(size_t, cd_nearest_assign,
                (const cd_nearest_input *input, uint16_t *labels, cd_move *moves));

/* Lowers each of `distances` to the point's squared distance from its nearest centre. */
CD_SIMD_DECLARE(void, cd_nearest_lower, (const cd_nearest_input *input, double *distances));

#endif
