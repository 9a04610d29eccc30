/* A sum of squares, or a likelihood, gains from cutting up any cloud of points that is skewed, long
 * or heavy-tailed. But a cut through one cloud passes through no valley. So for each number of
 * groups, the points are divided by a mixture of normals with one covariance, each pair of groups
 * is projected on the line that best separates them, and the histogram along it is searched for a
 * window that is emptier than a window on each side. The evidence is the Poisson deviance between
 * that window and the emptier of the two others. */
#include "stats/modes.h"

#include <math.h>

#include "stats/components.h"
#include "stats/features.h"

#define MOST_POINTS 12000
#define FEWEST_POINTS 5 /* for each group */
#define STARTS 6
#define KMEANS_ITERATIONS 10
#define EM_ITERATIONS 15
#define LEAST_VARIANCE 1e-4
#define PATIENCE 4 /* numbers of groups that are tried past the last good one */

#define CLASSES 64 /* of the histogram, which has the two centres at its quarters */
#define NARROWEST 4
#define WIDEST 16
#define SHALLOWEST 0.85 /* a valley's density, beside its lower side's */

/* The points are whitened, so the groups' covariance is the identity less that of their means. */
typedef struct {
    size_t groups;
    double *means;   /* [group][dimension] */
    double *weights; /* [dimension][group]: the inverse covariance times the means */
    uint16_t *labels;
    double log_likelihood; /* for each point, but for a constant */
} tied_mixture;

static void clear_mixture(tied_mixture *mixture) {
    g_free(mixture->means);
    g_free(mixture->weights);
    g_free(mixture->labels);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tied_mixture, clear_mixture)

/* The M step. A group's log-density at x is then its offset + its weights . x, plus a common term.
 */
static void maximize(const cd_feature_set *points, const cd_feature_set *members,
                     tied_mixture *mixture, double *offsets) {
    size_t size = points->dimensions, count = points->count, groups = mixture->groups;
    g_autofree double *matrix = g_new0(double, (size * size));
    for (size_t d = 0; d < size; d++) matrix[d * size + d] = 1;
    for (size_t k = 0; k < groups; k++) {
        double *mean = mixture->means + k * size, total = 1e-9;
        for (size_t i = 0; i < count; i++) total += cd_feature(members, k)[i];
        for (size_t d = 0; d < size; d++)
            mean[d] = cd_dot(cd_feature(members, k), cd_feature(points, d), count) / total;
        for (size_t d = 0; d < size; d++)
            cd_add_scaled(matrix + d * size, -mean[d] * total / (double)count, mean, size);
        offsets[k] = log(total / (double)count);
    }
    mixture->log_likelihood = -cd_symmetric_invert(matrix, size, LEAST_VARIANCE) / 2;
    for (size_t d = 0; d < size; d++) {
        mixture->log_likelihood -= matrix[d * size + d] / 2;
        for (size_t k = 0; k < groups; k++) {
            const double *mean = mixture->means + k * size;
            mixture->weights[d * groups + k] = cd_dot(matrix + d * size, mean, size);
            offsets[k] -= mixture->weights[d * groups + k] * mean[d] / 2;
        }
    }
}

static cd_feature_set expect(const cd_feature_set *points, tied_mixture *mixture,
                             const double *offsets) {
    size_t count = points->count, groups = mixture->groups;
    cd_feature_set members = cd_features_combine(points, mixture->weights, groups, groups);
    for (size_t i = 0; i < count; i++) {
        double *own = members.values + i, highest = -INFINITY, sum = 0;
        for (size_t k = 0; k < groups; k++) {
            if ((own[k * count] += offsets[k]) <= highest) continue;
            highest = own[k * count];
            mixture->labels[i] = (uint16_t)k;
        }
        for (size_t k = 0; k < groups; k++)
            sum += own[k * count] = expf((float)MAX(own[k * count] - highest, -50));
        for (size_t k = 0; k < groups; k++) own[k * count] /= sum;
        mixture->log_likelihood += (highest + logf((float)sum)) / (double)count;
    }
    return members;
}

static tied_mixture fit_mixture(const cd_feature_set *points, const cd_feature_set *for_kmeans,
                                size_t groups, cd_random random) {
    size_t count = points->count, cells = groups * points->dimensions;
    tied_mixture mixture = {groups, g_new(double, cells), g_new(double, cells),
                            .labels = g_new(uint16_t, count)};
    cd_points start = cd_features_points(for_kmeans);
    cd_kmeans(&start, groups, KMEANS_ITERATIONS, &random, mixture.labels);
    g_auto(cd_feature_set) members = {count, groups, g_new0(double, (groups * count))};
    for (size_t i = 0; i < count; i++) cd_feature(&members, mixture.labels[i])[i] = 1;
    g_autofree double *offsets = g_new(double, groups);
    for (int iteration = 0; iteration < EM_ITERATIONS; iteration++) {
        maximize(points, &members, &mixture, offsets);
        cd_features_clear(&members);
        members = expect(points, &mixture, offsets);
    }
    return mixture;
}

static double dip_deviance(double middle, double middle_width, double side, double side_width) {
    if (middle / middle_width >= SHALLOWEST * side / side_width) return 0;
    double rate = (middle + side) / (middle_width + side_width);
    return 2 * side * log(side / (rate * side_width)) +
           (middle > 0 ? 2 * middle * log(middle / (rate * middle_width)) : 0);
}

/* below[c] is the number of points in the classes before c. */
static double deepest_valley(const double *below) {
    double deepest = 0;
    for (int side = NARROWEST; side <= WIDEST; side *= 2) {
        for (int width = NARROWEST; width <= WIDEST; width *= 2) {
            double left = 0;
            for (int at = side; at + width + side <= CLASSES; at++) {
                double right = 0;
                left = fmax(left, below[at] - below[at - side]);
                for (int c = at + width; c + side <= CLASSES; c++)
                    right = fmax(right, below[c + side] - below[c]);
                deepest = fmax(deepest, dip_deviance(below[at + width] - below[at], width,
                                                     fmin(left, right), side));
            }
        }
    }
    return deepest;
}

static double valley_between(const cd_feature_set *points, const tied_mixture *mixture, size_t a,
                             size_t b) {
    size_t size = points->dimensions, groups = mixture->groups;
    g_autofree double *line = g_new(double, size);
    for (size_t d = 0; d < size; d++)
        line[d] = mixture->weights[d * groups + b] - mixture->weights[d * groups + a];
    double from = cd_dot(line, mixture->means + a * size, size);
    double length = cd_dot(line, mixture->means + b * size, size) - from, below[CLASSES + 1] = {0};
    for (size_t i = 0; i < points->count; i++) {
        if (mixture->labels[i] != a && mixture->labels[i] != b) continue;
        double along = -from;
        for (size_t d = 0; d < size; d++) along += line[d] * cd_feature(points, d)[i];
        double class = (along / length + 0.5) * CLASSES / 2;
        if (class >= 0 && class < CLASSES) below[(size_t) class + 1]++;
    }
    for (size_t c = 0; c < CLASSES; c++) below[c + 1] += below[c];
    return deepest_valley(below);
}

/* Half of the starts come from k-means on the whitened points, which finds groups that lie across
 * the longest axis of the cloud. */
static double shallowest_valley(const cd_feature_set *plain, const cd_feature_set *white,
                                size_t groups, uint64_t seed) {
    tied_mixture fits[STARTS];
#pragma omp parallel for schedule(dynamic)
    for (size_t s = 0; s < STARTS; s++)
        fits[s] = fit_mixture(white, s % 2 ? white : plain, groups, cd_random_stream(seed, s + 1));
    const tied_mixture *best = fits;
    for (size_t s = 1; s < STARTS; s++)
        if (fits[s].log_likelihood > best->log_likelihood) best = &fits[s];
    double shallowest = INFINITY;
    for (size_t a = 0; a < groups; a++)
        for (size_t b = 0; b < a; b++)
            shallowest = fmin(shallowest, valley_between(white, best, a, b));
    for (size_t s = 0; s < STARTS; s++) clear_mixture(&fits[s]);
    return shallowest;
}

size_t cd_count_modes(const cd_points *points, size_t most, uint64_t seed, double *valleys) {
    cd_random random = cd_random_stream(seed, 0);
    g_auto(cd_feature_set) plain = {.count = MIN(points->count, MOST_POINTS)};
    for (size_t d = 0; d < points->dimensions; d++) {
        double *values = cd_features_add(&plain, NULL);
        for (size_t i = 0; i < plain.count; i++)
            values[i] = points->values[d * points->count + i * points->count / plain.count];
    }
    cd_features_symmetrize(&plain, &random);
    g_auto(cd_feature_set) white = {.count = plain.count};
    cd_features_add_all(&white, &plain);
    cd_features_whiten(&white);

    size_t found = 1;
    for (size_t k = 1; k <= most; k++) {
        bool tried = k > 1 && k <= found + PATIENCE && white.dimensions > 0 &&
                     k * FEWEST_POINTS <= white.count;
        double valley = tried ? shallowest_valley(&plain, &white, k, seed) : NAN;
        if (valley > CD_VALLEY) found = k;
        if (valleys) valleys[k - 1] = valley;
    }
    return found;
}
