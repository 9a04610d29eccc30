#include "stats/components.h"

#include <glib.h>
#include <gsl/gsl_eigen.h>
#include <math.h>

#define NEGLIGIBLE 1e-9 /* a variance, beside the items' own squares */

void cd_symmetric_eigen(double *matrix, size_t count, double *values, double *vectors) {
    gsl_matrix_view given = gsl_matrix_view_array(matrix, count, count);
    gsl_matrix_view axes = gsl_matrix_view_array(vectors, count, count);
    gsl_vector_view variances = gsl_vector_view_array(values, count);
    gsl_eigen_symmv_workspace *work = gsl_eigen_symmv_alloc(count);
    gsl_eigen_symmv(&given.matrix, &variances.vector, &axes.matrix, work);
    gsl_eigen_symmv_free(work);
    gsl_eigen_symmv_sort(&variances.vector, &axes.matrix, GSL_EIGEN_SORT_VAL_DESC);
}

double cd_symmetric_invert(double *matrix, size_t count, double least) {
    g_autofree double *values = g_new(double, count), *vectors = g_new(double, count *count);
    cd_symmetric_eigen(matrix, count, values, vectors);
    memset(matrix, 0, count * count * sizeof *matrix);
    double log_determinant = 0;
    for (size_t j = 0; j < count; j++) {
        double value = fmax(values[j], least);
        log_determinant += log(value);
        for (size_t a = 0; a < count; a++)
            for (size_t b = 0; b < count; b++)
                matrix[a * count + b] += vectors[a * count + j] * vectors[b * count + j] / value;
    }
    return log_determinant;
}

/* Gives the products of the items' departures from their mean. */
static void center(double *products, size_t count) {
    g_autofree double *means = g_new0(double, count);
    double mean = 0;
    for (size_t i = 0; i < count * count; i++) means[i / count] += products[i] / (double)count;
    for (size_t i = 0; i < count; i++) mean += means[i] / (double)count;
    for (size_t i = 0; i < count * count; i++)
        products[i] += mean - means[i / count] - means[i % count];
}

static double trace_of(const double *products, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += products[i * count + i];
    return sum;
}

size_t cd_principal_components(double *products, size_t count, size_t most, double *scores,
                               double *shares) {
    if (count < 2) return 0;
    double least = NEGLIGIBLE * trace_of(products, count);
    center(products, count);
    double total = trace_of(products, count);
    g_autofree double *values = g_new(double, count), *vectors = g_new(double, count *count);
    cd_symmetric_eigen(products, count, values, vectors);
    size_t found = 0;
    for (; found < MIN(most, count) && values[found] > least; found++) {
        double largest = 0;
        for (size_t i = 0; i < count; i++)
            if (fabs(vectors[i * count + found]) > fabs(largest) * (1 + NEGLIGIBLE))
                largest = vectors[i * count + found];
        for (size_t i = 0; i < count; i++)
            scores[found * count + i] =
                vectors[i * count + found] * copysign(sqrt(values[found]), largest);
        shares[found] = values[found] / total;
    }
    return found;
}
