#include <criterion/criterion.h>
#include <glib.h>
#include <math.h>

#include "base/simd.h"
#include "stats/kmeans.h"

enum { MOST_POINTS = 300, MOST_DIMENSIONS = 7, MOST_CLUSTERS = 40 };

static double distance(const cd_points *points, size_t point, const double *mean) {
    double sum = 0;
    for (size_t d = 0; d < points->dimensions; d++)
        sum += pow(points->values[d * points->count + point] - mean[d], 2);
    return sum;
}

/* Checks that the labels are a fixed point of Lloyd's iteration; returns the clusters in use. */
static size_t check_solution(const cd_points *points, const uint16_t *labels, double within) {
    double means[MOST_CLUSTERS][MOST_DIMENSIONS] = {{0}}, sizes[MOST_CLUSTERS] = {0}, sum = 0;
    size_t used = 0;
    for (size_t i = 0; i < points->count; i++) used += sizes[labels[i]]++ == 0;
    for (size_t i = 0; i < points->count; i++)
        for (size_t d = 0; d < points->dimensions; d++)
            means[labels[i]][d] += points->values[d * points->count + i] / sizes[labels[i]];
    for (size_t i = 0; i < points->count; i++) {
        double own = distance(points, i, means[labels[i]]), least = own;
        for (size_t k = 0; k < used; k++) least = fmin(least, distance(points, i, means[k]));
        cr_assert_leq(own, least + 1e-9);
        sum += own;
    }
    cr_assert_float_eq(within, sum, 1e-8);
    return used;
}

Test(kmeans, ends_at_a_local_optimum_with_every_instruction_set) {
    double values[MOST_POINTS * MOST_DIMENSIONS];
    uint16_t labels[MOST_POINTS];
    for (cd_simd level = 0; level < CD_SIMD_LEVELS; level++) {
        if (!cd_simd_choose(cd_simd_name(level))) continue;
        for (uint64_t seed = 0; seed < 100; seed++) {
            cd_random random = cd_random_stream(seed, 0);
            cd_points points = {1 + cd_random_below(&random, MOST_POINTS),
                                1 + cd_random_below(&random, MOST_DIMENSIONS), values};
            size_t clusters = 1 + cd_random_below(&random, MOST_CLUSTERS);
            for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
                values[i] = log(cd_random_uniform(&random));
            double within = cd_kmeans(&points, clusters, 1000, &random, labels);
            cr_assert_eq(check_solution(&points, labels, within), MIN(clusters, points.count));
        }
    }
}

Test(kmeans, uses_as_many_clusters_as_there_are_distinct_points) {
    double values[3 * MOST_POINTS] = {0};
    for (size_t i = 0; i < 8; i++)
        for (size_t d = 0; d < 3; d++) values[d * MOST_POINTS + 30 * i] = (double)(i >> d & 1);
    cd_points points = {MOST_POINTS, 3, values};
    uint16_t labels[MOST_POINTS];
    for (size_t clusters = 1; clusters <= 12; clusters++) {
        cd_random random = cd_random_stream(1, clusters);
        double within = cd_kmeans(&points, clusters, 100, &random, labels);
        cr_assert_eq(check_solution(&points, labels, within), MIN(clusters, 8));
    }
}

Test(kmeans, takes_no_points_and_no_dimensions) {
    cd_random random = {1};
    uint16_t labels[] = {7, 7};
    cr_assert_eq(cd_kmeans(&(cd_points){0, 2, NULL}, 3, 10, &random, labels), 0);
    cr_assert_eq(cd_kmeans(&(cd_points){2, 0, NULL}, 3, 10, &random, labels), 0);
    cr_assert_eq(labels[0] + labels[1], 0);
}
