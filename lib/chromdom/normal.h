/* Normal equations G b = c that may be singular. Needs a BLAS.
 *
 * G = L L' is Cholesky's factorisation. Pivot j is the sum of squares left in column j after its
 * regression on the earlier columns. A column with too small a pivot is aliased: its diagonal is
 * set to infinity, so that every triangular solve gives it 0 and fits the others without it.
 * Matrices are row-major and square, and only their lower triangle counts. */
#ifndef CHROMDOM_NORMAL_H
#define CHROMDOM_NORMAL_H

#include <cblas.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#include "matrix.h"

/* Aliased below this share of the column's own sum of squares. */
#define CD_NORMAL_TOLERANCE 1e-11

/* By its Fortran name, since in a host that links GSL the C name finds GSL's slow stand-in. */
void dtrsv_(const char *triangle, const char *transposed, const char *diagonal, const int *count,
            const double *matrix, const int *stride, double *values, const int *step);

/* Solves L x = b, or L' x = b, in place, with the first `count` rows of the factor. */
static inline void cd_normal_half_solve(const double *factor, size_t size, size_t count,
                                        bool transposed, double *values) {
    dtrsv_("U", transposed ? "N" : "T", "N", &(int){(int)count}, factor, &(int){(int)size}, values,
           &(int){1});
}

static inline bool cd_normal_aliased(const double *factor, size_t size, size_t column) {
    return isinf(factor[column * size + column]);
}

CD_INLINE cd_vector cd_normal_pivot(void *noise, size_t j, cd_vector pivot, double *diagonal) {
    (void)j;
    bool kept = pivot[0] > CD_NORMAL_TOLERANCE * *diagonal && pivot[0] > *(double *)noise;
    *diagonal = kept ? sqrt(pivot[0]) : INFINITY;
    return cd_vector_of(1 / *diagonal);
}

/* Replaces G by L and returns its rank. A pivot must also exceed `noise`, G's absolute error. */
static inline size_t cd_normal_factor(double *gram, size_t size, double noise) {
    cd_cholesky((cd_triangle){gram, size, 1, size}, cd_normal_pivot, &noise);
    size_t rank = 0;
    for (size_t j = 0; j < size; j++) rank += !cd_normal_aliased(gram, size, j);
    return rank;
}

/* Replaces c by b. */
static inline void cd_normal_solve(const double *factor, size_t size, double *values) {
    cd_normal_half_solve(factor, size, size, false, values);
    cd_normal_half_solve(factor, size, size, true, values);
}

/* Newton's step: solves curvature * step = gradient, leaves the curvature's L in `factor`, and
 * returns its rank. `factor` may be the curvature itself. */
static inline size_t cd_normal_step(const double *curvature, const double *gradient, size_t size,
                                    double noise, double *factor, double *step) {
    memmove(factor, curvature, size * size * sizeof *factor);
    memcpy(step, gradient, size * sizeof *step);
    size_t rank = cd_normal_factor(factor, size, noise);
    cd_normal_solve(factor, size, step);
    return rank;
}

#endif
