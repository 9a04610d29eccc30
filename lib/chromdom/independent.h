/* The two loops of a family whose columns are independent given the state. Records lie across the
 * vector lanes, tiles of states and records stay in registers, and missing values drop out.
 *
 * The family gives inline functions of one vector, and these loops are compiled around them. */
#ifndef CHROMDOM_INDEPENDENT_H
#define CHROMDOM_INDEPENDENT_H

#include "matrix.h"
#include "plugin.h"

/* In one state, log f(x) = constant + term(x), and the term has up to two coefficients. */
typedef struct {
    double constant, first, second;
} cd_cell;

typedef struct {
    const cd_cell *cells; /* [state][column] */
    size_t states, columns;
} cd_cell_table;

/* Returns sum + term(x). Where x is NaN the result is ignored. */
typedef cd_vector cd_term(cd_vector sum, cd_vector x, cd_cell cell);

CD_INLINE void cd_independent_column(cd_term *term, size_t rows, size_t wide, bool has_missing,
                                     const cd_cell *cells, size_t columns, const double *values,
                                     cd_vector sum[][CD_MATRIX_WIDE]) {
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        cd_cell cell = cells[i * columns];
        CD_UNROLL
        for (size_t j = 0; j < wide; j++) {
            cd_vector x = cd_vector_load(values + j * CD_LANES);
            if (has_missing)
                sum[i][j] += cd_vector_keep(cd_vector_observed(x),
                                            term(cd_vector_of(cell.constant), x, cell));
            else
                sum[i][j] = term(sum[i][j], x, cell);
        }
    }
}

CD_INLINE void cd_independent_tile(cd_term *term, size_t rows, size_t wide, cd_cell_table table,
                                   const double *constant, const double *common,
                                   const cd_plugin_records *records, size_t first, double *out) {
    cd_vector sum[CD_MATRIX_ROWS][CD_MATRIX_WIDE];
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        CD_UNROLL
        for (size_t j = 0; j < wide; j++) {
            size_t at = first + j * CD_LANES;
            sum[i][j] = cd_vector_load(out + i * CD_PLUGIN_STRIDE + at) + constant[i];
            if (common) sum[i][j] += cd_vector_load(common + at);
        }
    }
    for (size_t c = 0; c < table.columns; c++) {
        const double *values = records->column[c] + first;
        if (records->has_missing[c])
            cd_independent_column(term, rows, wide, true, table.cells + c, table.columns, values,
                                  sum);
        else
            cd_independent_column(term, rows, wide, false, table.cells + c, table.columns, values,
                                  sum);
    }
    CD_UNROLL
    for (size_t i = 0; i < rows; i++) {
        CD_UNROLL
        for (size_t j = 0; j < wide; j++)
            cd_vector_store(out + i * CD_PLUGIN_STRIDE + first + j * CD_LANES, sum[i][j]);
    }
}

CD_INLINE void cd_independent_rows(cd_term *term, size_t rows, cd_cell_table table,
                                   const double *common, const cd_plugin_records *records,
                                   double *out) {
    const size_t wide = CD_LANES == 8 ? 4 : 2; /* leaves registers for the term */
    double constant[CD_MATRIX_ROWS] = {0};     /* of the columns that every record has */
    for (size_t c = 0; c < table.columns; c++)
        for (size_t i = 0; i < rows && !records->has_missing[c]; i++)
            constant[i] += table.cells[i * table.columns + c].constant;
    size_t first = 0;
    for (; first + wide * CD_LANES <= records->count; first += wide * CD_LANES)
        cd_independent_tile(term, rows, wide, table, constant, common, records, first, out);
    for (; first < records->count; first += CD_LANES)
        cd_independent_tile(term, rows, 1, table, constant, common, records, first, out);
}

/* A whole `log_density`. Unless it is NULL, common[record] is added in every state. */
CD_INLINE void cd_independent_density(cd_term *term, cd_cell_table table, const double *common,
                                      const cd_plugin_records *records, double *out) {
    for (size_t state = 0; state < table.states; state += CD_MATRIX_ROWS) {
        cd_cell_table part = {table.cells + state * table.columns, 0, table.columns};
#define CD_ROWS(rows) \
    cd_independent_rows(term, rows, part, common, records, out + state * CD_PLUGIN_STRIDE)
        CD_MATRIX_CASES(table.states - state, CD_ROWS)
#undef CD_ROWS
    }
}

/* Features of the records that wait to be weighted and summed. Four at a time stay in the first
 * cache while the weights pass through. */
typedef struct {
    _Alignas(64) double values[CD_MATRIX_ROWS][CD_PLUGIN_STRIDE];
    double *sums[CD_MATRIX_ROWS]; /* [state], for each feature */
    size_t waiting, count;
    cd_matrix weights;
} cd_features;

static inline void cd_features_flush(cd_features *features) {
    cd_matrix values = {features->values[0], features->waiting, CD_PLUGIN_STRIDE};
    for (size_t state = 0; state < features->weights.rows; state += CD_MATRIX_ROWS) {
        size_t left = features->weights.rows - state;
        cd_matrix weights = {features->weights.values + state * CD_PLUGIN_STRIDE,
                             left < CD_MATRIX_ROWS ? left : CD_MATRIX_ROWS, CD_PLUGIN_STRIDE};
        double dots[CD_MATRIX_ROWS * CD_MATRIX_ROWS] = {0};
        cd_matrix_dots(values, weights, features->count, dots, CD_MATRIX_ROWS);
        for (size_t i = 0; i < values.rows; i++)
            for (size_t j = 0; j < weights.rows; j++)
                features->sums[i][state + j] += dots[i * CD_MATRIX_ROWS + j];
    }
    features->waiting = 0;
}

/* Adds the weighted sums of (x - centre)^power over the observed x to sums[state]. */
CD_INLINE void cd_features_add(cd_features *features, const double *column, double centre,
                               size_t power, double *sums) {
    double *row = features->values[features->waiting];
    for (size_t i = 0, count = features->count; i < count; i += CD_LANES) {
        cd_vector x = cd_vector_load(column + i) - centre;
        cd_vector feature = power == 0 ? cd_vector_of(1) : power == 1 ? x : x * x;
        cd_vector_store(row + i, cd_vector_keep(cd_vector_observed(x), feature));
    }
    features->sums[features->waiting++] = sums;
    if (features->waiting == CD_MATRIX_ROWS) cd_features_flush(features);
}

/* A whole `accumulate`: adds the weighted sums of (x - centre[column])^power, for each power from 0
 * to `degree` (1 or 2), to moments[column][power][state]. A NULL `centre` is 0. */
CD_INLINE void cd_independent_moments(size_t degree, size_t states, size_t columns,
                                      const double *centre, const cd_plugin_records *records,
                                      const double *weight, double *moments) {
    cd_features features;
    features.waiting = 0;
    features.count = records->count;
    features.weights = (cd_matrix){weight, states, CD_PLUGIN_STRIDE};
    double total[states]; /* the weight of all records, for every complete column */
    memset(total, 0, sizeof total);
    bool has_total = false;
    for (size_t c = 0; c < columns; c++) {
        double *sums = moments + c * (degree + 1) * states;
        const double *column = records->column[c];
        if (records->has_missing[c] || !has_total)
            cd_features_add(&features, column, 0, 0, records->has_missing[c] ? sums : total);
        has_total |= !records->has_missing[c];
        CD_UNROLL
        for (size_t power = 1; power <= degree; power++)
            cd_features_add(&features, column, centre ? centre[c] : 0, power,
                            sums + power * states);
    }
    cd_features_flush(&features);
    for (size_t c = 0; c < columns; c++)
        for (size_t state = 0; state < states && !records->has_missing[c]; state++)
            moments[c * (degree + 1) * states + state] += total[state];
}

#endif
