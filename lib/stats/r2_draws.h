/* R squared of a regression on sets of its records, and on random ones. Draws run on all threads,
 * and depend only on the seed and their number. */
#ifndef CD_STATS_R2_DRAWS_H
#define CD_STATS_R2_DRAWS_H

#include "base/simd.h"
#include "stats/least_squares.h"

typedef struct {
    size_t count, width;
    double centre;   /* that was taken off the response */
    double values[]; /* [record][width]: 1, the predictors, the response; roughly centred */
} cd_r2_pool;

/* Copies the formula's values; g_free it. Below, records are named by their place in `rows`. */
cd_r2_pool *cd_r2_pool_new(const cd_formula *formula, cd_rows rows);

/* NaN when the records' response is constant. */
double cd_r2_of(const cd_r2_pool *pool, const uint32_t *records, size_t count);

/* Fills r2[size][draw] for random sets of each of the ascending sizes. One draw's sets are nested.
 */
void cd_r2_draw_sets(const cd_r2_pool *pool, const size_t *sizes, size_t size_count, uint64_t seed,
                     size_t draws, double *r2);

/* Fills differences[draw]: R squared of `chosen` of the records, less that of the others. */
void cd_r2_draw_splits(const cd_r2_pool *pool, const uint32_t *records, size_t count, size_t chosen,
                       uint64_t seed, size_t draws, double *differences);

/* The kernel takes CD_SUBSET_DRAWS lists of records, each `stride` after the one before.
 * r2[size][list] is for the list's first sizes[size] records. The sizes ascend. */
#define CD_SUBSET_DRAWS 8
CD_SIMD_DECLARE(void, cd_subset_r2,
                (const cd_r2_pool *pool, const uint32_t *lists, size_t stride, const size_t *sizes,
                 size_t size_count, double *r2));

/* Other responses for the pool's records, less its centre, in batches of CD_SUBSET_DRAWS draws. */
typedef struct {
    size_t batches;
    double *responses, *states; /* [batch][record][draw]; the states may be NULL */
} cd_r2_drawn;

/* Fills r2[batch][draw] for the listed records; if there are states, for those in `state`. It is
 * NaN where they are no more than the coefficients. */
CD_SIMD_DECLARE(void, cd_drawn_r2,
                (const cd_r2_pool *pool, const uint32_t *records, size_t count,
                 const cd_r2_drawn *drawn, size_t state, double *r2));

#endif
