/* The two matrix products behind most emission families, blocked to stay in registers.
 *
 * With features f of a record (x, x squared, "is observed"), an exponential family's log-density
 * is cd_matrix_combine and its sufficient statistics are cd_matrix_dots. `count`, the number of
 * records, is a multiple of CD_LANES. */
#ifndef CHROMDOM_MATRIX_H
#define CHROMDOM_MATRIX_H

#include "vector.h"

/* Rows of doubles, each `stride` after the one before. */
typedef struct {
    const double *values;
    size_t rows, stride;
} cd_matrix;

#define CD_MATRIX_ROWS 4
#define CD_MATRIX_WIDE (CD_LANES == 8 ? 4 : 3) /* AVX-512 has twice the registers */

/* Runs CALL(n) with n = min(left, 4) as a constant, so that the loops over n unroll. */
#define CD_MATRIX_CASES(left, CALL) \
    switch (left) {                 \
    case 1: CALL(1); break;         \
    case 2: CALL(2); break;         \
    case 3: CALL(3); break;         \
    default: CALL(4);               \
    }

CD_INLINE void cd_matrix_combine_tile(size_t rows, size_t wide, const double *factors,
                                      size_t factor_stride, cd_matrix features, size_t first,
                                      double *out, size_t stride) {
    cd_vector sum[CD_MATRIX_ROWS][CD_MATRIX_WIDE];
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        CD_UNROLL
        for (size_t j = 0; j < wide; j++)
            sum[i][j] = cd_vector_load(out + i * stride + first + j * CD_LANES);
    }
    for (size_t f = 0; f < features.rows; f++) {
        const double *feature = features.values + f * features.stride + first;
        CD_UNROLL
        for (size_t i = 0; i < rows; i++) {
            CD_UNROLL
            for (size_t j = 0; j < wide; j++)
                sum[i][j] +=
                    factors[i * factor_stride + f] * cd_vector_load(feature + j * CD_LANES);
        }
    }
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        CD_UNROLL
        for (size_t j = 0; j < wide; j++)
            cd_vector_store(out + i * stride + first + j * CD_LANES, sum[i][j]);
    }
}

/* out[i * stride + record] += sum over f of factors[i][f] * features[f][record] */
static inline void cd_matrix_combine(cd_matrix factors, cd_matrix features, size_t count,
                                     double *out, size_t stride) {
    const size_t step = (size_t)CD_MATRIX_WIDE * CD_LANES;
    for (size_t first = 0; first < count;) {
        bool whole = first + step <= count;
        for (size_t i = 0; i < factors.rows; i += CD_MATRIX_ROWS) {
            const double *row = factors.values + i * factors.stride;
            double *to = out + i * stride;
#define CD_TILE(rows)                                                                              \
    whole ? cd_matrix_combine_tile(rows, CD_MATRIX_WIDE, row, factors.stride, features, first, to, \
                                   stride)                                                         \
          : cd_matrix_combine_tile(rows, 1, row, factors.stride, features, first, to, stride)
            CD_MATRIX_CASES(factors.rows - i, CD_TILE)
#undef CD_TILE
        }
        first += whole ? step : CD_LANES;
    }
}

CD_INLINE void cd_matrix_dots_tile(size_t rows, size_t wide, cd_matrix a, cd_matrix b, size_t end,
                                   size_t pitch, double *out, size_t stride) {
    cd_vector sum[CD_MATRIX_ROWS][4];
    CD_UNROLL
    for (size_t i = 0; i < rows * wide; i++) sum[i / wide][i % wide] = (cd_vector){0};
    for (size_t at = 0; at < end; at += pitch) {
        CD_UNROLL
        for (size_t i = 0; i < rows; i++) {
            cd_vector left = cd_vector_load(a.values + i * a.stride + at);
            CD_UNROLL
            for (size_t j = 0; j < wide; j++)
                sum[i][j] += left * cd_vector_load(b.values + j * b.stride + at);
        }
    }
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        CD_UNROLL
        for (size_t j = 0; j < wide; j++) out[i * stride + j] += cd_vector_sum(sum[i][j]);
    }
}

CD_INLINE void cd_matrix_dots_rows(size_t rows, cd_matrix a, cd_matrix b, size_t end, size_t pitch,
                                   double *out, size_t stride) {
    for (size_t j = 0; j < b.rows; j += CD_MATRIX_WIDE) {
        cd_matrix part = {b.values + j * b.stride, 0, b.stride};
#define CD_TILE(wide) cd_matrix_dots_tile(rows, wide, a, part, end, pitch, out + j, stride)
        CD_MATRIX_CASES(b.rows - j < CD_MATRIX_WIDE ? b.rows - j : CD_MATRIX_WIDE, CD_TILE)
#undef CD_TILE
    }
}

/* cd_matrix_dots for rows that are `vectors` vectors, each `pitch` doubles after the one before. */
CD_INLINE void cd_matrix_dots_spread(cd_matrix a, cd_matrix b, size_t vectors, size_t pitch,
                                     double *out, size_t stride) {
    for (size_t i = 0; i < a.rows; i += CD_MATRIX_ROWS) {
        cd_matrix part = {a.values + i * a.stride, 0, a.stride};
#define CD_ROWS(rows) \
    cd_matrix_dots_rows(rows, part, b, vectors *pitch, pitch, out + i * stride, stride)
        CD_MATRIX_CASES(a.rows - i, CD_ROWS)
#undef CD_ROWS
    }
}

/* out[i * stride + j] += sum over records of a[i][record] * b[j][record] */
static inline void cd_matrix_dots(cd_matrix a, cd_matrix b, size_t count, double *out,
                                  size_t stride) {
    cd_matrix_dots_spread(a, b, count / CD_LANES, CD_LANES, out, stride);
}

#endif
