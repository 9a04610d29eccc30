/* Normal distributions with independent columns, one for each row: a state, or a mixture's part.
 *
 *     log f(x) = sum over observed columns of -ln(2 pi v) / 2 - (x - m)^2 / (2 v)
 *
 * The square is taken of x - m itself: expanded, it would lose a narrow state far from zero. For
 * the same reason the moments are summed about the column's mean. */
#ifndef CHROMDOM_NORMALS_H
#define CHROMDOM_NORMALS_H

#include "family.h"
#include "independent.h"

#define CD_LOG_TWO_PI 1.8378770664093453
#define CD_NORMALS_MOMENTS 3 /* statistics for each row and column */

typedef struct {
    const cd_plugin_setup *setup;
    size_t rows, columns;
    double *mean, *variance; /* [row][column] */
    double *centre;          /* [column] */
    cd_cell *cells;          /* [row][column] */
} cd_normals;

/* For CD_FAMILY_NEW, of an instance that has a cd_normals called `normals`. */
#define CD_NORMALS_ARRAYS(type, rows, columns)                       \
    CD_FAMILY_ARRAY(type, normals.mean, (rows) * (columns)),         \
        CD_FAMILY_ARRAY(type, normals.variance, (rows) * (columns)), \
        CD_FAMILY_ARRAY(type, normals.centre, columns),              \
        CD_FAMILY_ARRAY(type, normals.cells, (rows) * (columns)*CD_DOUBLES(cd_cell))

/* Every row starts as the columns' own distribution. */
static inline void cd_normals_start(cd_normals *normals, const cd_plugin_setup *setup,
                                    size_t rows) {
    normals->setup = setup;
    normals->rows = rows;
    normals->columns = setup->responses;
    for (size_t i = 0; i < rows * normals->columns; i++) {
        normals->mean[i] = cd_column_centre(&setup->columns[i % normals->columns]);
        normals->variance[i] = cd_column_spread(&setup->columns[i % normals->columns]);
    }
}

static inline bool cd_normals_refresh(cd_normals *normals, char *message) {
    for (size_t c = 0; c < normals->columns; c++)
        normals->centre[c] = cd_column_centre(&normals->setup->columns[c]);
    for (size_t i = 0; i < normals->rows * normals->columns; i++) {
        double variance = normals->variance[i];
        if (!isnormal(variance)) return cd_family_refuse(message, "a variance is too close to 0");
        normals->cells[i] =
            (cd_cell){-(CD_LOG_TWO_PI + log(variance)) / 2, normals->mean[i], -0.5 / variance};
    }
    return true;
}

CD_INLINE cd_vector cd_normals_term(cd_vector sum, cd_vector x, cd_cell cell) {
    cd_vector deviation = x - cell.first;
    return sum + deviation * cell.second * deviation;
}

/* Adds the log-densities of `rows` rows, from `first` on. */
static inline void cd_normals_density(const cd_normals *normals, size_t first, size_t rows,
                                      const cd_plugin_records *records, double *out) {
    cd_cell_table table = {normals->cells + first * normals->columns, rows, normals->columns};
    cd_independent_density(cd_normals_term, table, NULL, records, out);
}

static inline void cd_normals_accumulate(const cd_normals *normals, size_t rows,
                                         const cd_plugin_records *records, const double *weight,
                                         double *moments) {
    cd_independent_moments(2, rows, normals->columns, normals->centre, records, weight, moments);
}

/* Fits one row to its moments, which lie `stride` apart as [column][power]. */
static inline void cd_normals_fit(cd_normals *normals, size_t row, const double *moments,
                                  size_t stride, cd_plugin_outcome *outcome) {
    for (size_t c = 0; c < normals->columns; c++, moments += CD_NORMALS_MOMENTS * stride) {
        if (moments[0] < CD_FAMILY_EMPTY) continue;
        double shift = moments[stride] / moments[0];
        double variance = moments[2 * stride] / moments[0] - shift * shift;
        size_t at = row * normals->columns + c;
        normals->mean[at] = normals->centre[c] + shift;
        normals->variance[at] = cd_column_floor(&normals->setup->columns[c], variance, outcome);
    }
}

static inline void cd_normals_sample(const cd_normals *normals, size_t row,
                                     const cd_plugin_random *random, double *values) {
    for (size_t c = 0, at = row * normals->columns; c < normals->columns; c++, at++)
        values[c] =
            normals->mean[at] + sqrt(normals->variance[at]) * random->normal(random->source);
}

/* The semi-conjugate prior of Larson and Yuan (2010): a mean is normal with the column's mean and
 * variance s, and a variance is inverse chi-square with 2 + 1 / s degrees of freedom, so that its
 * expectation is s. That is taken in units of s, since the columns' own units mean nothing. */
static inline void cd_normals_prior(const cd_plugin_column *column, const cd_plugin_random *random,
                                    double *mean, double *variance) {
    double spread = cd_column_spread(column);
    *mean = cd_column_centre(column) + sqrt(spread) * random->normal(random->source);
    *variance = spread / (2 * random->gamma(random->source, 1.5));
}

static inline void cd_normals_randomize(cd_normals *normals, const cd_plugin_random *random) {
    for (size_t i = 0; i < normals->rows * normals->columns; i++)
        cd_normals_prior(&normals->setup->columns[i % normals->columns], random, &normals->mean[i],
                         &normals->variance[i]);
}

#endif
