/* The two matrix products behind most emission families, and Cholesky's factorisation, all blocked
 * to stay in registers.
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

/* The lower triangles of symmetric matrices, row after row. An entry is `lanes` doubles: 1 for a
 * single matrix, or CD_LANES for as many matrices side by side. */
typedef struct {
    double *values;
    size_t order, lanes;
    size_t stride; /* entries from one row to the next, or 0 when the rows are packed */
} cd_triangle;

CD_INLINE double *cd_triangle_row(cd_triangle matrix, size_t row) {
    return matrix.values +
           (matrix.stride ? row * matrix.stride : row * (row + 1) / 2) * matrix.lanes;
}

/* rest[i] = A[top + i][j] - sum over k < j of L[top + i][k] L[j][k]. A single matrix fills the
 * vectors along its rows, and has its results in every lane. */
CD_INLINE void cd_cholesky_reduce(size_t rows, cd_triangle matrix, size_t top, size_t j,
                                  cd_vector *rest) {
    const double *own = cd_triangle_row(matrix, j), *row[CD_MATRIX_ROWS];
    size_t end = j * matrix.lanes, at = 0;
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        row[i] = cd_triangle_row(matrix, top + i);
        rest[i] = matrix.lanes > 1 ? cd_vector_load(row[i] + end) : cd_vector_of(0);
    }
    for (; at + CD_LANES <= end; at += CD_LANES) {
        CD_UNROLL
        for (size_t i = 0; i < rows; i++)
            rest[i] -= cd_vector_load(row[i] + at) * cd_vector_load(own + at);
    }
    if (matrix.lanes > 1) return;
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        double sum = row[i][j] + cd_vector_sum(rest[i]);
        for (size_t k = at; k < end; k++) sum -= row[i][k] * own[k];
        rest[i] = cd_vector_of(sum);
    }
}

CD_INLINE void cd_cholesky_rows(size_t rows, cd_triangle matrix, size_t top, size_t j,
                                cd_vector scale) {
    cd_vector rest[CD_MATRIX_ROWS];
    cd_cholesky_reduce(rows, matrix, top, j, rest);
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        double *entry = cd_triangle_row(matrix, top + i) + j * matrix.lanes;
        if (matrix.lanes > 1)
            cd_vector_store(entry, rest[i] * scale);
        else
            *entry = rest[i][0] * scale[0];
    }
}

/* Column j's pivot is what is left of A[j][j] after the column's regression on the earlier ones.
 * A rule finds A[j][j] at `diagonal`, may put L[j][j] there, and returns the reciprocal of L[j][j].
 * That is 1 / sqrt(pivot), unless the rule raises a small pivot, or drops the column with 0. */
typedef cd_vector cd_pivot_rule(void *context, size_t j, cd_vector pivot, double *diagonal);

/* Replaces A by L, where A = L L', one column after another. */
CD_INLINE void cd_cholesky(cd_triangle matrix, cd_pivot_rule *rule, void *context) {
    for (size_t j = 0; j < matrix.order; j++) {
        cd_vector pivot;
        cd_cholesky_reduce(1, matrix, j, j, &pivot);
        cd_vector scale = rule(context, j, pivot, cd_triangle_row(matrix, j) + j * matrix.lanes);
        for (size_t top = j + 1; top < matrix.order; top += CD_MATRIX_ROWS) {
#define CD_ROWS(rows) cd_cholesky_rows(rows, matrix, top, j, scale)
            CD_MATRIX_CASES(matrix.order - top, CD_ROWS)
#undef CD_ROWS
        }
    }
}

#endif
