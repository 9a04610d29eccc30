/* Normal distributions with a mean for each state and one full covariance matrix S for all.
 *
 * With P = 1 / S, log f = -(n ln(2 pi) + ln det S + t' P t + m' P m) / 2 + m' P t. Only the last
 * term joins a record with a state, so the densities are one matrix product. Where columns are
 * missing, P is the inverse of the others' covariance, with zeros around it.
 *
 * EM completes a deviation d = t - m as S P d, whose conditional covariance is S - S P S. So it
 * sums P d in each state and P d d' P - P over all, and the update multiplies by S. */
#ifndef PLUGINS_TRACK_NORMALS_H
#define PLUGINS_TRACK_NORMALS_H

#include "chromdom/normals.h"

#define SHARED_MOST_COLUMNS 64 /* a set of them is one word */

typedef struct {
    size_t states, columns;
    double *mean;       /* [state][column] */
    double *covariance; /* [column][column] */
} shared_normals;

/* Records that have the same columns. The values are 0 in the other columns and records. */
typedef struct {
    uint64_t observed;
    size_t count;
    double (
        *values)[CD_PLUGIN_STRIDE]; /* [column], then 1 for each member, then its own log-factor */
} record_group;

/* The weight and the sums of P d in each state, then the sum of P d d' P - P. */
static size_t shared_statistics(size_t states, size_t n) { return states * (n + 1) + n * n; }

/* Sweeps S on the observed columns, which leaves -P there. Gives ln det(2 pi S), which is not
 * finite unless S is positive definite. */
static double shared_invert(const shared_normals *self, uint64_t observed, double *precision) {
    size_t n = self->columns;
    double log_determinant = 0, row[n];
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            precision[i * n + j] =
                observed >> i & observed >> j & 1 ? self->covariance[i * n + j] : 0;
    for (size_t c = 0; c < n; c++) {
        if (!(observed >> c & 1)) continue;
        double pivot = precision[c * n + c], reciprocal = 1 / pivot;
        log_determinant += CD_LOG_TWO_PI + log(pivot);
        memcpy(row, precision + c * n, sizeof row);
        for (size_t i = 0; i < n; i++)
            for (size_t j = 0; j < n; j++) precision[i * n + j] -= row[i] * row[j] * reciprocal;
        for (size_t i = 0; i < n; i++)
            precision[i * n + c] = precision[c * n + i] = row[i] * reciprocal;
        precision[c * n + c] = -reciprocal;
    }
    for (size_t i = 0; i < n * n; i++) precision[i] = -precision[i];
    return log_determinant;
}

/* out = matrix times vector */
static void shared_apply(const double *matrix, size_t n, const double *vector, double *out) {
    for (size_t i = 0; i < n; i++) {
        out[i] = 0;
        for (size_t j = 0; j < n; j++) out[i] += matrix[i * n + j] * vector[j];
    }
}

/* out += outer inner outer, for symmetric matrices. */
static void shared_sandwich(const double *outer, const double *inner, size_t n, double *out) {
    double half[n], whole[n];
    for (size_t i = 0; i < n; i++) {
        shared_apply(inner, n, outer + i * n, half);
        shared_apply(outer, n, half, whole);
        for (size_t j = 0; j < n; j++) out[i * n + j] += whole[j];
    }
}

/* Adds the log-densities, and in every state the records' own log-factors. */
static void shared_density(const shared_normals *self, const record_group *group, double *out) {
    size_t n = self->columns;
    double precision[n * n], factors[CD_MATRIX_ROWS][n + 2];
    double log_determinant = shared_invert(self, group->observed, precision);
    for (size_t at = 0; at < group->count; at += CD_LANES) {
        cd_vector common = cd_vector_load(group->values[n + 1] + at);
        for (size_t i = 0; i < n; i++) {
            cd_vector own = cd_vector_load(group->values[i] + at);
            cd_vector sum = 0.5 * precision[i * n + i] * own;
            for (size_t j = 0; j < i; j++)
                sum += precision[i * n + j] * cd_vector_load(group->values[j] + at);
            common -= own * sum;
        }
        cd_vector_store(group->values[n + 1] + at, common);
    }
    for (size_t first = 0, rows; first < self->states; first += rows) {
        for (rows = 0; rows < CD_MATRIX_ROWS && first + rows < self->states; rows++) {
            const double *mean = self->mean + (first + rows) * n;
            double *own = factors[rows];
            shared_apply(precision, n, mean, own);
            own[n] = -log_determinant / 2;
            for (size_t c = 0; c < n; c++) own[n] -= own[c] * mean[c] / 2;
            own[n + 1] = 1;
        }
        cd_matrix_combine((cd_matrix){factors[0], rows, n + 2},
                          (cd_matrix){group->values[0], n + 2, CD_PLUGIN_STRIDE}, group->count,
                          out + first * CD_PLUGIN_STRIDE, CD_PLUGIN_STRIDE);
    }
}

/* Adds the sums of t t' under the records' whole weights to the lower half of `products`. */
static void shared_products(const shared_normals *self, const record_group *group,
                            const double *weight, double *products) {
    size_t n = self->columns;
    _Alignas(64) double whole[CD_PLUGIN_BLOCK], weighted[CD_PLUGIN_BLOCK];
    for (size_t at = 0; at < group->count; at += CD_LANES) {
        cd_vector sum = {0};
        for (size_t k = 0; k < self->states; k++)
            sum += cd_vector_load(weight + k * CD_PLUGIN_STRIDE + at);
        cd_vector_store(whole + at, sum);
    }
    for (size_t i = 0; i < n; i++) {
        for (size_t at = 0; at < group->count; at += CD_LANES)
            cd_vector_store(weighted + at,
                            cd_vector_load(whole + at) * cd_vector_load(group->values[i] + at));
        cd_matrix_dots((cd_matrix){weighted, 1, 0},
                       (cd_matrix){group->values[0], i + 1, CD_PLUGIN_STRIDE}, group->count,
                       products + i * n, n);
    }
}

static void shared_accumulate(const shared_normals *self, const record_group *group,
                              const double *weight, double *statistics) {
    size_t n = self->columns;
    double precision[n * n], products[n * n], sums[self->states][n + 1], pull[n], total = 0;
    shared_invert(self, group->observed, precision);
    memset(products, 0, sizeof products);
    memset(sums, 0, sizeof sums);
    shared_products(self, group, weight, products);
    cd_matrix_dots((cd_matrix){weight, self->states, CD_PLUGIN_STRIDE},
                   (cd_matrix){group->values[0], n + 1, CD_PLUGIN_STRIDE}, group->count, sums[0],
                   n + 1);
    for (size_t k = 0; k < self->states; k++, statistics += n + 1) {
        const double *mean = self->mean + k * n;
        double *own = sums[k], deviation[n];
        for (size_t i = 0; i < n; i++) {
            deviation[i] = own[i] - own[n] * mean[i];
            for (size_t j = 0; j <= i; j++)
                products[i * n + j] -= deviation[i] * mean[j] + mean[i] * own[j];
        }
        shared_apply(precision, n, deviation, pull);
        for (size_t i = 0; i < n; i++) statistics[i] += pull[i];
        statistics[n] += own[n];
        total += own[n];
    }
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < i; j++) products[j * n + i] = products[i * n + j];
    shared_sandwich(precision, products, n, statistics);
    for (size_t i = 0; i < n * n; i++) statistics[i] -= total * precision[i];
}

/* The caller puts a floor under the new covariance. */
static void shared_fit(shared_normals *self, const double *statistics) {
    size_t n = self->columns;
    double change[n * n], shift[n], total = 0;
    memset(change, 0, sizeof change);
    shared_sandwich(self->covariance, statistics + self->states * (n + 1), n, change);
    for (size_t k = 0; k < self->states; k++, statistics += n + 1) {
        double weight = statistics[n];
        if (weight < CD_FAMILY_EMPTY) continue;
        total += weight;
        shared_apply(self->covariance, n, statistics, shift);
        for (size_t i = 0; i < n; i++) {
            self->mean[k * n + i] += shift[i] / weight;
            for (size_t j = 0; j <= i; j++) change[i * n + j] -= shift[i] / weight * shift[j];
        }
    }
    for (size_t i = 0; total > 0 && i < n; i++)
        for (size_t j = 0; j <= i; j++)
            self->covariance[j * n + i] = self->covariance[i * n + j] += change[i * n + j] / total;
}

typedef struct {
    shared_normals *normals;
    double least;
    bool floored;
} shared_floor;

/* A pivot is a column's variance given the earlier ones. */
CD_INLINE cd_vector shared_pivot(void *context, size_t j, cd_vector pivot, double *diagonal) {
    shared_floor *floor = context;
    if (!(pivot[0] > floor->least)) {
        floor->normals->covariance[j * (floor->normals->columns + 1)] += floor->least - pivot[0];
        floor->floored = true;
    }
    *diagonal = sqrt(fmax(pivot[0], floor->least));
    return cd_vector_of(1 / *diagonal);
}

/* Writes Cholesky's factor to the lower half of `root`, and raises the covariance where a pivot is
 * below `least`. True if it had to. */
static bool shared_factor(shared_normals *self, double least, double *root) {
    size_t n = self->columns;
    shared_floor floor = {self, least, false};
    memcpy(root, self->covariance, n * n * sizeof(double));
    cd_cholesky((cd_triangle){root, n, 1, n}, shared_pivot, &floor);
    return floor.floored;
}

#endif
