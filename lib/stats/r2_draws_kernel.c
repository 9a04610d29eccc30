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

/* The batch is [column][BATCH + 1]. */
static void add_batch(const cd_vector *batch, size_t width, size_t count, cd_vector *gram) {
    for (size_t top = 0; top < width; top += BAND)
        for (size_t j = 0; j < MIN(top + BAND, width); j++) {
            cd_vector dots[BAND];
            dot_band(batch + j * (BATCH + 1), batch + top * (BATCH + 1), BATCH + 1, count, dots);
            for (size_t row = 0; row < BAND; row++) gram[(top + row) * width + j] += dots[row];
        }
}

static void add_records(const cd_r2_pool *pool, const uint32_t *lists, size_t stride, size_t count,
                        cd_vector *batch, cd_vector *gram) {
    size_t width = pool->width;
    for (size_t i = 0; i < count; i++)
        for (size_t lane = 0; lane < CD_LANES; lane++) {
            const double *record = pool->values + lists[lane * stride + i] * width;
            for (size_t j = 0; j < width; j++) batch[j * (BATCH + 1) + i][lane] = record[j];
        }
    add_batch(batch, width, count, gram);
}

/* Drops a column that adds nothing, and keeps the latest pivot. The factor's diagonal gets the
 * reciprocals. */
CD_INLINE cd_vector keep_pivot(void *latest, G_GNUC_UNUSED size_t j, cd_vector pivot,
                               double *diagonal) {
    *(cd_vector *)latest = pivot;
    cd_vector scale = cd_vector_keep(pivot > TOLERANCE * cd_vector_load(diagonal),
                                     1 / cd_vector_sqrt(cd_vector_abs(pivot)));
    cd_vector_store(diagonal, scale);
    return scale;
}

/* From the residual sum of squares, and the response's sum and sum of squares. */
CD_INLINE cd_vector share_explained(cd_vector residual, cd_vector count, cd_vector sum,
                                    cd_vector squares) {
    cd_vector total = squares - sum * sum / count;
    return cd_vector_select(total > TOLERANCE * squares, 1 - residual / total, cd_vector_of(NAN));
}

static cd_vector explained(const cd_vector *gram, size_t width, cd_vector *factor) {
    cd_triangle packed = {(double *)factor, width, CD_LANES, 0};
    for (size_t row = 0; row < width; row++)
        memcpy(cd_triangle_row(packed, row), gram + row * width, (row + 1) * sizeof *gram);
    cd_vector pivot = {0};
    cd_cholesky(packed, keep_pivot, &pivot);
    const cd_vector *last = gram + (width - 1) * width;
    return share_explained(pivot, gram[0], last[0], last[width - 1]);
}

/* Room for a Gram matrix, then its factor, then a batch; g_aligned_free it. */
static cd_vector *new_room(size_t width) {
    return g_aligned_alloc0((width + BAND) * (2 * width + BATCH + 1), sizeof(cd_vector), 64);
}

void CD_SIMD_NAME(cd_subset_r2)(const cd_r2_pool *pool, const uint32_t *lists, size_t stride,
                                const size_t *sizes, size_t size_count, double *r2) {
    size_t width = pool->width, square = (width + BAND) * width;
    cd_vector *gram = new_room(width), *factor = gram + square, *batch = factor + square;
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

/* With the same records in every draw, only the last row of the Gram matrix and of its factor
 * changes. The others are those of the pool's own response. */
static cd_vector explained_again(const cd_r2_pool *pool, const uint32_t *records, size_t count,
                                 const double *responses, const cd_vector *factor,
                                 cd_vector *last) {
    size_t terms = pool->width - 1;
    memset(last, 0, terms * sizeof *last);
    cd_vector squares = {0};
    for (size_t i = 0; i < count; i += BAND) {
        const double *x[BAND];
        cd_vector y[BAND];
        CD_UNROLL
        for (size_t k = 0; k < BAND; k++) {
            size_t record = records[MIN(i + k, count - 1)];
            x[k] = pool->values + record * pool->width;
            y[k] = i + k < count ? cd_vector_load(responses + record * CD_SUBSET_DRAWS)
                                 : cd_vector_of(0);
            squares += y[k] * y[k];
        }
        for (size_t j = 0; j < terms; j++) {
            cd_vector sum = last[j];
            CD_UNROLL
            for (size_t k = 0; k < BAND; k++) sum += x[k][j] * y[k];
            last[j] = sum;
        }
    }
    cd_vector sum = last[0], residual = squares;
    for (size_t j = 0; j < terms; factor += ++j) {
        cd_vector rest = last[j];
        for (size_t k = 0; k < j; k++) rest -= factor[k] * last[k];
        last[j] = rest * factor[j];
        residual -= last[j] * last[j];
    }
    return share_explained(residual, cd_vector_of((double)count), sum, squares);
}

/* A record is all zeros in the lanes where it has another state. */
static void add_in_state(const cd_r2_pool *pool, const uint32_t *records, size_t count,
                         const double *responses, const double *states, double state,
                         cd_vector *batch, cd_vector *gram) {
    size_t width = pool->width;
    for (size_t i = 0; i < count; i++) {
        size_t at = (size_t)records[i] * CD_SUBSET_DRAWS;
        cd_mask counted = cd_vector_load(states + at) == state;
        const double *record = pool->values + records[i] * width;
        for (size_t j = 0; j + 1 < width; j++)
            batch[j * (BATCH + 1) + i] = cd_vector_keep(counted, cd_vector_of(record[j]));
        batch[(width - 1) * (BATCH + 1) + i] =
            cd_vector_keep(counted, cd_vector_load(responses + at));
    }
    add_batch(batch, width, count, gram);
}

void CD_SIMD_NAME(cd_drawn_r2)(const cd_r2_pool *pool, const uint32_t *records, size_t count,
                               const cd_r2_drawn *drawn, size_t state, double *r2) {
    size_t width = pool->width, square = (width + BAND) * width;
    cd_vector *gram = new_room(width), *factor = gram + square, *batch = factor + square;
    if (!drawn->states) {
        for (size_t i = 0; i < count; i += BATCH)
            add_records(pool, records + i, 0, MIN(BATCH, count - i), batch, gram);
        explained(gram, width, factor);
    }
    for (size_t draw = 0; draw < drawn->batches * CD_SUBSET_DRAWS; draw += CD_LANES) {
        size_t lane = draw % CD_SUBSET_DRAWS, at = (draw - lane) * pool->count + lane;
        cd_vector found;
        if (drawn->states) {
            memset(gram, 0, square * sizeof *gram);
            for (size_t i = 0; i < count; i += BATCH)
                add_in_state(pool, records + i, MIN(BATCH, count - i), drawn->responses + at,
                             drawn->states + at, (double)state, batch, gram);
            found = explained(gram, width, factor);
        } else {
            found = explained_again(pool, records, count, drawn->responses + at, factor, batch);
        }
        cd_vector_store(r2 + draw,
                        cd_vector_select(gram[0] >= (double)width, found, cd_vector_of(NAN)));
    }
    g_aligned_free(gram);
}
