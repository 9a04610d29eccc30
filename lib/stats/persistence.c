/* In a hidden Markov model two records are independent given their states. So for any features f,
 *
 *     Cov(f(record t), f(record t + L)) = M' Cov(state t, state t + L) M,
 *
 * where M holds the features' means in each state. With k states this has a rank of k - 1 at most,
 * whatever the shape of each state's distribution. Skew, heavy tails and correlated marks, on which
 * a likelihood spends further states, add nothing to it.
 *
 * The features are whitened, so the eigenvalues of that table are correlations. Real neighbours
 * also share noise, and promoters, which fade within a record or two. So the table is a weighted
 * mean over the lags from 3 on, and each eigenvalue loses what an autoregression with its pattern's
 * correlation at lag 1 would leave there.
 *
 * If the remaining patterns are noise, their table N has a largest eigenvalue of about
 * 2 sqrt(|E N^2|), the edge of Wigner's semicircle. E N^2 is summed over short stretches, whose
 * parts of N are then nearly independent. Enough records make any trifle significant, so a pattern
 * must also have a least persistence, and a share of the strongest one's. The count goes by the
 * last pattern that passes, since one that rests on a few stretches can fail although weaker ones
 * pass. */
#include "stats/persistence.h"

#include <math.h>

#include "stats/components.h"

#define FIRST_LAG 3
#define LAST_LAG 12
#define FADE 0.85              /* of the weights, from one lag to the next */
#define MOST_NOISE 0.5         /* the correlation of neighbours that may be their noise's */
#define STRETCH 16             /* records, at least */
#define MOST_ENTRIES (1 << 22) /* in the tables of all stretches */
#define FEWEST_RECORDS (4 * STRETCH)
#define EDGE 2.3 /* Wigner's 2, and room for the scatter about it */
#define LEAST_PERSISTENCE 0.01
#define LEAST_SHARE 0.07
#define KMEANS_ITERATIONS 10
#define POWER_ITERATIONS 30

void cd_persistence_clear(cd_persistence *found) {
    cd_features_clear(&found->patterns);
    g_clear_pointer(&found->persistence, g_free);
    g_clear_pointer(&found->needed, g_free);
}

/* Each record's weighted mean of the records ahead of it. `weights` gets each lag's share. */
static cd_feature_set look_ahead(const cd_feature_set *features, const double *sequences,
                                 double *weights) {
    size_t count = features->count, size = features->dimensions;
    cd_feature_set ahead = {count, size, g_new0(double, (size * count))};
    g_autofree uint8_t *reach = g_new0(uint8_t, count);
    for (size_t i = count - 1; i-- > 0;)
        if (sequences[i] == sequences[i + 1]) reach[i] = (uint8_t)MIN(reach[i + 1] + 1, LAST_LAG);
    double fades[LAST_LAG + 1], total = 0;
    for (size_t lag = FIRST_LAG; lag <= LAST_LAG; lag++) {
        size_t pairs = 0;
        for (size_t i = 0; i < count; i++) pairs += reach[i] >= lag;
        fades[lag] = pow(FADE, (double)lag);
        total += weights[lag] = fades[lag] * (double)pairs / (double)count;
    }
    if (total == 0) return ahead;
    for (size_t lag = FIRST_LAG; lag <= LAST_LAG; lag++) weights[lag] /= total;
#pragma omp parallel for if (count * size > 1 << 20)
    for (size_t d = 0; d < size; d++) {
        const double *values = cd_feature(features, d);
        for (size_t i = 0; i < count; i++) {
            double sum = 0;
            for (size_t lag = FIRST_LAG; lag <= reach[i]; lag++)
                sum += fades[lag] * values[i + lag];
            cd_feature(&ahead, d)[i] = sum / total;
        }
    }
    return ahead;
}

/* Each stretch's part of the symmetric table, as [stretch][row][column]. */
static double *tables_of(const cd_feature_set *own, const cd_feature_set *ahead, size_t stretches) {
    size_t size = own->dimensions, count = own->count;
    double *tables = g_new0(double, (stretches * size * size));
#pragma omp parallel for if (count * size > 1 << 20)
    for (size_t s = 0; s < stretches; s++) {
        size_t first = s * count / stretches, length = (s + 1) * count / stretches - first;
        double *table = tables + s * size * size;
        for (size_t a = 0; a < size; a++) {
            for (size_t b = 0; b < size; b++) {
                double sum =
                    cd_dot(cd_feature(own, a) + first, cd_feature(ahead, b) + first, length);
                table[a * size + b] += sum / (double)(2 * count);
                table[b * size + a] += sum / (double)(2 * count);
            }
        }
    }
    return tables;
}

/* Of the part of a positive semidefinite matrix from row and column `first` on. */
static double largest_eigenvalue(const double *matrix, size_t size, size_t first) {
    size_t count = size - first;
    g_autofree double *vector = g_new(double, count), *next = g_new(double, count);
    for (size_t i = 0; i < count; i++) vector[i] = 1 / sqrt((double)count);
    double length = 1;
    for (int iteration = 0; iteration < POWER_ITERATIONS && length > 0; iteration++) {
        for (size_t i = 0; i < count; i++)
            next[i] = cd_dot(matrix + (first + i) * size + first, vector, count);
        length = sqrt(cd_dot(next, next, count));
        for (size_t i = 0; i < count; i++) vector[i] = next[i] / length;
    }
    return length;
}

/* `surprises` are the patterns ahead, less what each record's own pattern predicts of them. */
static void find_edges(const cd_feature_set *patterns, const cd_feature_set *surprises,
                       double *edges) {
    size_t size = patterns->dimensions;
    size_t stretches = CLAMP(MOST_ENTRIES / (size * size), 1, patterns->count / STRETCH);
    g_autofree double *tables = tables_of(patterns, surprises, stretches);
    g_autofree double *squares = g_new0(double, (size * size));
    for (size_t j = size; j-- > 0;) {
        for (size_t s = 0; s < stretches; s++) {
            const double *row = tables + (s * size + j) * size;
            for (size_t a = 0; a < size; a++) cd_add_scaled(squares + a * size, row[a], row, size);
        }
        edges[j] = EDGE * sqrt(largest_eigenvalue(squares, size, j));
    }
}

static double left_by_noise(const double *pattern, size_t count, const double *weights) {
    double correlation = cd_dot(pattern, pattern + 1, count - 1) / (double)count, left = 0;
    for (size_t lag = FIRST_LAG; lag <= LAST_LAG; lag++)
        left += weights[lag] * pow(CLAMP(correlation, 0, MOST_NOISE), (double)lag);
    return left;
}

cd_persistence cd_persistence_of(cd_feature_set *features, const double *sequences,
                                 double strongest) {
    cd_features_whiten(features);
    size_t size = features->dimensions, count = features->count;
    cd_persistence found = {.states = 1};
    if (size == 0 || count < FEWEST_RECORDS) return found;
    double weights[LAST_LAG + 1];
    g_auto(cd_feature_set) ahead = look_ahead(features, sequences, weights);
    g_autofree double *table = tables_of(features, &ahead, 1),
                      *vectors = g_new(double, (size * size));
    found.persistence = g_new(double, size);
    found.needed = g_new(double, size);
    cd_symmetric_eigen(table, size, found.persistence, vectors);
    cd_features_clear(&ahead);
    found.patterns = cd_features_combine(features, vectors, size, size);
    cd_features_clear(features);

    ahead = look_ahead(&found.patterns, sequences, weights);
    for (size_t j = 0; j < size; j++) {
        const double *pattern = cd_feature(&found.patterns, j);
        cd_add_scaled(cd_feature(&ahead, j), -found.persistence[j], pattern, count);
        found.persistence[j] -= left_by_noise(pattern, count, weights);
    }
    find_edges(&found.patterns, &ahead, found.needed);
    double least = fmax(LEAST_PERSISTENCE, LEAST_SHARE * fmax(strongest, found.persistence[0]));
    for (size_t j = 0; j < size; j++) {
        found.needed[j] = fmax(found.needed[j], least);
        if (found.persistence[j] > found.needed[j]) found.states = j + 2;
    }
    return found;
}

/* Membership falls off as a normal density with the clusters' own variance. */
void cd_features_add_cells(cd_feature_set *features, const cd_feature_set *points, size_t cells,
                           uint64_t seed) {
    size_t count = points->count, first = features->dimensions;
    if (count == 0 || points->dimensions == 0) return;
    cells = MIN(cells, count);
    g_autofree uint16_t *labels = g_new(uint16_t, count);
    cd_points given = cd_features_points(points);
    cd_random random = {seed};
    double within = cd_kmeans(&given, cells, KMEANS_ITERATIONS, &random, labels);
    double variance = within / (double)(count * points->dimensions) + 1e-9;
    g_autofree double *member = g_new(double, count);
    for (size_t k = 0; k < cells; k++) {
        for (size_t i = 0; i < count; i++) member[i] = labels[i] == k;
        double size = cd_dot(member, member, count);
        double *distances = size > 0 ? cd_features_add(features, NULL) : NULL;
        for (size_t d = 0; distances && d < points->dimensions; d++) {
            const double *values = cd_feature(points, d);
            double centre = cd_dot(member, values, count) / size;
#pragma omp simd
            for (size_t i = 0; i < count; i++)
                distances[i] += (values[i] - centre) * (values[i] - centre);
        }
    }
    size_t end = (features->dimensions - first) * count;
    for (size_t i = 0; i < count; i++) {
        double *own = cd_feature(features, first) + i, least = INFINITY, sum = 0;
        for (size_t at = 0; at < end; at += count) least = MIN(least, own[at]);
        for (size_t at = 0; at < end; at += count)
            sum += own[at] = exp(fmax((least - own[at]) / (2 * variance), -50));
        for (size_t at = 0; at < end; at += count) own[at] /= sum;
    }
}
