/* The Gram matrix of (1, x, y) grows record by record along a list, so all sizes together cost one
 * pass. At each size its Cholesky factor's last pivot is the residual sum of squares. The matrices
 * are too small to fill vectors well, so each lane follows a list of its own. */
#include "stats/r2_draws.h"

#include "chromdom/matrix.h"

#define BATCH 32        /* records added at once */
#define BAND 4          /* rows in one step; matrices are padded to spare the loops a remainder */
#define TOLERANCE 1e-11 /* share of a column's sum of squares below which it adds nothing */

/* The products of `one` with BAND rows. */
CD_INLINE void dot_band(const cd_vector *one, const cd_vector *rows, size_t stride, size_t length,
                        cd_vector *dots) {
    cd_vector sum[BAND] = {{0}};
    for (size_t i = 0; i < length; i++) {
        CD_UNROLL
        for (size_t row = 0; row < BAND; row++) sum[row] += one[i] * rows[row * stride + i];
    }
    CD_UNROLL
    for (size_t row = 0; row < BAND; row++) dots[row] = sum[row];
}

static void add_records(const cd_r2_pool *pool, const uint32_t *lists, size_t stride, size_t count,
                        cd_vector *batch, cd_vector *gram) {
    size_t width = pool->width;
    for (size_t i = 0; i < count; i++)
        for (size_t lane = 0; lane < CD_LANES; lane++) {
            const double *record = pool->values + lists[lane * stride + i] * width;
            for (size_t j = 0; j < width; j++) batch[j * (BATCH + 1) + i][lane] = record[j];
        }
    for (size_t top = 0; top < width; top += BAND)
        for (size_t j = 0; j < MIN(top + BAND, width); j++) {
            cd_vector dots[BAND];
            dot_band(batch + j * (BATCH + 1), batch + top * (BATCH + 1), BATCH + 1, count, dots);
            for (size_t row = 0; row < BAND; row++) gram[(top + row) * width + j] += dots[row];
        }
}

/* Drops a column that adds nothing, and keeps the latest pivot. */
CD_INLINE cd_vector keep_pivot(void *latest, G_GNUC_UNUSED size_t j, cd_vector pivot,
                               double *diagonal) {
    *(cd_vector *)latest = pivot;
    return cd_vector_keep(pivot > TOLERANCE * cd_vector_load(diagonal),
                          1 / cd_vector_sqrt(cd_vector_abs(pivot)));
}

static cd_vector explained(const cd_vector *gram, size_t width, cd_vector *factor) {
    cd_triangle packed = {(double *)factor, width, CD_LANES, 0};
    for (size_t row = 0; row < width; row++)
        memcpy(cd_triangle_row(packed, row), gram + row * width, (row + 1) * sizeof *gram);
    cd_vector pivot = {0};
    cd_cholesky(packed, keep_pivot, &pivot);
    const cd_vector *last = gram + (width - 1) * width;
    cd_vector total = last[width - 1] - last[0] * last[0] / gram[0];
    return cd_vector_select(total > TOLERANCE * last[width - 1], 1 - pivot / total,
                            cd_vector_of(NAN));
}

void CD_SIMD_NAME(cd_subset_r2)(const cd_r2_pool *pool, const uint32_t *lists, size_t stride,
                                const size_t *sizes, size_t size_count, double *r2) {
    size_t width = pool->width, rows = width + BAND, square = rows * width;
    cd_vector *gram = g_aligned_alloc0(2 * square + rows * (BATCH + 1), sizeof *gram, 64);
    cd_vector *factor = gram + square, *batch = factor + square;
    for (size_t lane = 0; lane < CD_SUBSET_DRAWS; lane += CD_LANES) {
        memset(gram, 0, square * sizeof *gram);
        for (size_t size = 0, added = 0; size < size_count; size++) {
            for (; added < sizes[size]; added += MIN(BATCH, sizes[size] - added))
                add_records(pool, lists + lane * stride + added, stride,
                            MIN(BATCH, sizes[size] - added), batch, gram);
            cd_vector_store(r2 + size * CD_SUBSET_DRAWS + lane, explained(gram, width, factor));
        }
    }
    g_aligned_free(gram);
}
