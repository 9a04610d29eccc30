/* The Gaussian with a full covariance matrix S in each state. States lie across the vector lanes,
 * because they share a record's pattern of missing values.
 *
 * With S = L L', P = 1 / S and d = x - mean, log f = -(n ln(2 pi) + ln det S + |d / L|^2) / 2.
 * When the columns U of a record are missing, their conditional covariance is 1 / P[U,U], and their
 * conditional mean solves P[U,] d = 0. With d completed by that mean, the marginal density of the
 * other columns is the formula above times sqrt((2 pi)^|U| / det P[U,U]). EM sums the same
 * completed d and adds the conditional covariance. So a missing value costs a solve of order |U|.
 *
 * Symmetric and triangular matrices keep their lower half, row after row. */
#ifndef PLUGINS_GAUSSIAN_FULL_H
#define PLUGINS_GAUSSIAN_FULL_H

#include "chromdom/normals.h"

#define FULL_MOST_COLUMNS 128 /* bounds the matrices on the stack */
#define FULL_BATCH 4          /* records that share each load of a matrix entry */

typedef struct {
    double *covariance; /* [state][column][column] */
    /* For each group of CD_LANES states: */
    cd_vector *mean;                      /* [column] */
    cd_vector *root, *whiten, *precision; /* L, 1 / L and P */
    cd_vector *constant;
} full_matrices;

static size_t half(size_t order) { return order * (order + 1) / 2; }
static size_t entry(size_t i, size_t j) { return i >= j ? half(i) + j : half(j) + i; }
static size_t group_count(size_t states) { return (states + CD_LANES - 1) / CD_LANES; }

/* For each group: the weight, then the sums of the values and of their products. */
static size_t full_sums(size_t columns) { return 1 + columns + half(columns); }

/* Cholesky's factor, in place, with the reciprocals of its diagonal. Gives ln det of the matrix;
 * the first reciprocal that is not finite tells that it was not positive definite. */
static cd_vector factor(cd_vector *matrix, size_t order, cd_vector *reciprocal) {
    cd_vector log_determinant = {0};
    for (size_t i = 0; i < order; i++) {
        cd_vector *row = matrix + half(i);
        for (size_t j = 0; j <= i; j++) {
            for (size_t k = 0; k < j; k++) row[j] -= row[k] * matrix[half(j) + k];
            if (j < i) row[j] *= reciprocal[j];
        }
        log_determinant += cd_vector_log(row[i]);
        row[i] = cd_vector_sqrt(row[i]);
        reciprocal[i] = 1 / row[i];
    }
    return log_determinant;
}

/* Replaces L by 1 / L. */
static void invert_root(cd_vector *matrix, size_t order, const cd_vector *reciprocal) {
    for (size_t i = 0; i < order; i++) {
        cd_vector *row = matrix + half(i);
        for (size_t j = 0; j < i; j++) {
            cd_vector sum = {0};
            for (size_t k = j; k < i; k++) sum += row[k] * matrix[half(k) + j];
            row[j] = -sum * reciprocal[i];
        }
        row[i] = reciprocal[i];
    }
}

/* Entry (i, j) of W' W, for i >= j. */
static cd_vector gram(const cd_vector *whiten, size_t order, size_t i, size_t j) {
    cd_vector sum = {0};
    for (size_t k = i; k < order; k++) sum += whiten[half(k) + i] * whiten[half(k) + j];
    return sum;
}

static bool load_lane(const cd_normals *normals, full_matrices *full, size_t place, char *message) {
    size_t n = normals->columns, group = place / CD_LANES, lane = place % CD_LANES;
    size_t state = place < normals->rows ? place : normals->rows - 1;
    const double *matrix = full->covariance + state * n * n;
    for (size_t i = 0; i < n; i++) {
        full->mean[group * n + i][lane] = normals->mean[state * n + i];
        for (size_t j = 0; j <= i; j++) {
            double scale = sqrt(fabs(matrix[i * n + i] * matrix[j * n + j]));
            if (fabs(matrix[i * n + j] - matrix[j * n + i]) > 1e-9 * scale)
                return cd_family_refuse(message, "\"covariance\" of state %zu is not symmetric",
                                        state + 1);
            full->root[group * half(n) + entry(i, j)][lane] = matrix[i * n + j];
        }
    }
    return true;
}

static bool refresh_group(const cd_normals *normals, full_matrices *full, size_t group,
                          char *message) {
    size_t n = normals->columns, at = group * half(n);
    for (size_t lane = 0; lane < CD_LANES; lane++)
        if (!load_lane(normals, full, group * CD_LANES + lane, message)) return false;
    cd_vector reciprocal[n];
    full->constant[group] =
        -(factor(full->root + at, n, reciprocal) + (double)n * CD_LOG_TWO_PI) / 2;
    for (size_t lane = 0; lane < CD_LANES; lane++)
        for (size_t i = 0; i < n; i++)
            if (!isfinite(reciprocal[i][lane] * reciprocal[i][lane]))
                return cd_family_refuse(message,
                                        "\"covariance\" of state %zu is not positive definite",
                                        group * CD_LANES + lane + 1);
    memcpy(full->whiten + at, full->root + at, half(n) * sizeof(cd_vector));
    invert_root(full->whiten + at, n, reciprocal);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++)
            full->precision[at + entry(i, j)] = gram(full->whiten + at, n, i, j);
    return true;
}

static bool full_refresh(const cd_normals *normals, full_matrices *full, char *message) {
    for (size_t group = 0; group < group_count(normals->rows); group++)
        if (!refresh_group(normals, full, group, message)) return false;
    return true;
}

/* A record's missing columns U, and W with W' W = 1 / P[U,U]. */
typedef struct {
    size_t count, column[FULL_MOST_COLUMNS];
    cd_vector *whiten;
    cd_vector log_determinant; /* of P[U,U] */
} gaps;

static void fill_gaps(const cd_vector *precision, size_t n, gaps *missing, cd_vector *deviation) {
    size_t count = missing->count;
    cd_vector *whiten = missing->whiten, pull[count], reciprocal[count];
    for (size_t i = 0; i < count; i++) {
        pull[i] = cd_vector_of(0);
        for (size_t c = 0; c < n; c++)
            pull[i] -= precision[entry(missing->column[i], c)] * deviation[c];
        for (size_t j = 0; j <= i; j++)
            whiten[half(i) + j] = precision[half(missing->column[i]) + missing->column[j]];
    }
    missing->log_determinant = factor(whiten, count, reciprocal);
    invert_root(whiten, count, reciprocal);
    for (size_t i = 0; i < count; i++) {
        cd_vector whitened = {0};
        for (size_t j = 0; j <= i; j++) whitened += whiten[half(i) + j] * pull[j];
        for (size_t j = 0; j <= i; j++)
            deviation[missing->column[j]] += whiten[half(i) + j] * whitened;
    }
}

/* Writes the completed d of one record. False when it has no value at all. */
CD_INLINE bool complete(const full_matrices *full, size_t n, size_t group,
                        const cd_plugin_records *records, size_t record, gaps *missing,
                        cd_vector *deviation) {
    size_t count = 0;
    for (size_t c = 0; c < n; c++) {
        double x = records->column[c][record];
        deviation[c] = x - full->mean[group * n + c];
        if (!isnan(x)) continue;
        deviation[c] = cd_vector_of(0);
        missing->column[count++] = c;
    }
    missing->count = count < n ? count : 0;
    missing->log_determinant = cd_vector_of(0);
    if (missing->count) fill_gaps(full->precision + group * half(n), n, missing, deviation);
    return count < n;
}

static void density_batch(const cd_normals *normals, const full_matrices *full, size_t group,
                          const cd_plugin_records *records, size_t first, double *out) {
    size_t n = normals->columns;
    cd_vector deviation[FULL_BATCH][n], sum[FULL_BATCH], scratch[half(n)];
    gaps missing;
    missing.whiten = scratch;
    for (size_t r = 0; r < FULL_BATCH; r++) {
        sum[r] = cd_vector_of(0);
        if (complete(full, n, group, records, first + r, &missing, deviation[r]))
            sum[r] = full->constant[group] +
                     ((double)missing.count * CD_LOG_TWO_PI - missing.log_determinant) / 2;
    }
    const cd_vector *whiten = full->whiten + group * half(n);
    for (size_t i = 0; i < n; i++) {
        cd_vector z[FULL_BATCH] = {{0}};
        for (size_t j = 0; j <= i; j++, whiten++) {
            CD_UNROLL
            for (size_t r = 0; r < FULL_BATCH; r++) z[r] += *whiten * deviation[r][j];
        }
        CD_UNROLL
        for (size_t r = 0; r < FULL_BATCH; r++) sum[r] -= 0.5 * z[r] * z[r];
    }
    for (size_t state = group * CD_LANES, lane = 0; lane < CD_LANES && state < normals->rows;
         lane++, state++)
        for (size_t r = 0; r < FULL_BATCH; r++)
            out[state * CD_PLUGIN_STRIDE + first + r] += sum[r][lane];
}

static void accumulate_batch(const cd_normals *normals, const full_matrices *full, size_t group,
                             const cd_plugin_records *records, size_t first, const double *weights,
                             cd_vector *sums) {
    size_t n = normals->columns;
    cd_vector value[FULL_BATCH][n], weight[FULL_BATCH] = {{0}}, scratch[half(n)];
    cd_vector *products = sums + 1 + n;
    gaps missing;
    missing.whiten = scratch;
    for (size_t state = group * CD_LANES, lane = 0; lane < CD_LANES && state < normals->rows;
         lane++, state++)
        for (size_t r = 0; r < FULL_BATCH; r++)
            weight[r][lane] = weights[state * CD_PLUGIN_STRIDE + first + r];
    for (size_t r = 0; r < FULL_BATCH; r++) {
        if (!complete(full, n, group, records, first + r, &missing, value[r]))
            weight[r] = cd_vector_of(0);
        sums[0] += weight[r];
        for (size_t i = 0; i < missing.count; i++)
            for (size_t j = 0; j <= i; j++)
                products[half(missing.column[i]) + missing.column[j]] +=
                    weight[r] * gram(scratch, missing.count, i, j);
    }
    for (size_t i = 0; i < n; i++) {
        cd_vector weighted[FULL_BATCH];
        CD_UNROLL
        for (size_t r = 0; r < FULL_BATCH; r++) {
            value[r][i] += full->mean[group * n + i] - normals->centre[i];
            weighted[r] = weight[r] * value[r][i];
            sums[1 + i] += weighted[r];
        }
        for (size_t j = 0; j <= i; j++, products++) {
            cd_vector sum = *products;
            CD_UNROLL
            for (size_t r = 0; r < FULL_BATCH; r++) sum += weighted[r] * value[r][j];
            *products = sum;
        }
    }
}

/* With S = U D U' and U unit triangular, D holds each column's variance given the earlier ones. The
 * floor is put on D, which also catches columns that are collinear in a state. */
static void floor_covariance(const cd_plugin_column *columns, size_t n, double *matrix,
                             cd_plugin_outcome *outcome) {
    double rest[half(n)];
    for (size_t i = 0; i < n; i++) memcpy(rest + half(i), matrix + i * n, (i + 1) * sizeof(double));
    for (size_t k = 0; k < n; k++) {
        double pivot = rest[entry(k, k)], floored = cd_column_floor(&columns[k], pivot, outcome);
        if (floored != pivot) matrix[k * n + k] += floored - pivot;
        for (size_t i = k + 1; i < n; i++)
            for (size_t j = k + 1; j <= i; j++)
                rest[entry(i, j)] -= rest[entry(i, k)] * rest[entry(j, k)] / floored;
    }
}

static void full_fit(cd_normals *normals, full_matrices *full, size_t state,
                     const double *statistics, cd_plugin_outcome *outcome) {
    size_t n = normals->columns, lane = state % CD_LANES;
    const cd_vector *sums = (const cd_vector *)statistics + state / CD_LANES * full_sums(n);
    double weight = sums[0][lane], *matrix = full->covariance + state * n * n, shift[n];
    if (weight < CD_FAMILY_EMPTY) return;
    for (size_t i = 0; i < n; i++) {
        shift[i] = sums[1 + i][lane] / weight;
        normals->mean[state * n + i] = normals->centre[i] + shift[i];
        for (size_t j = 0; j <= i; j++)
            matrix[i * n + j] = matrix[j * n + i] =
                sums[1 + n + entry(i, j)][lane] / weight - shift[i] * shift[j];
    }
    floor_covariance(normals->setup->columns, n, matrix, outcome);
}

static void full_sample(const cd_normals *normals, const full_matrices *full, size_t state,
                        const cd_plugin_random *random, double *values) {
    size_t n = normals->columns;
    const cd_vector *root = full->root + state / CD_LANES * half(n);
    double noise[n];
    for (size_t i = 0; i < n; i++) {
        noise[i] = random->normal(random->source);
        values[i] = normals->mean[state * n + i];
        for (size_t j = 0; j <= i; j++) values[i] += root[half(i) + j][state % CD_LANES] * noise[j];
    }
}

/* Makes each covariance matrix the diagonal one of `normals`. */
static void full_from_diagonal(const cd_normals *normals, full_matrices *full) {
    size_t n = normals->columns;
    memset(full->covariance, 0, normals->rows * n * n * sizeof(double));
    for (size_t i = 0; i < normals->rows * n; i++)
        full->covariance[i * n + i % n] = normals->variance[i];
}

#endif
