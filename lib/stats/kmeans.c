/* k-means minimises W, the sum of squared distances from each point to the mean of its cluster.
 *
 * The start (Arthur and Vassilvitskii 2007) draws each centre from the points, with probability
 * proportional to the squared distance from the centres so far. So it never draws one place twice,
 * however many points are tied there. Lloyd's iteration then moves each point to its nearest centre
 * and each centre to its cluster's mean. Few points move after the first rounds, so the clusters'
 * sums are updated from those alone. */
#include "stats/kmeans.h"

#include <glib.h>
#include <math.h>

#include "base/message.h"

#define ENOUGH_ITERATIONS 1000
#define CONVERGED_ONE_IN 500
#define MOMENTUM_STEPS 50
#define OVER_RELAXATION 1.5
#define MOMENTUM 0.7

typedef struct {
    size_t count, dimensions, padded; /* the last tile is filled up with zeros */
    double *tiles;
    size_t clusters;
    double *centres, *sums; /* [cluster][dimension] */
    size_t *sizes;
    uint16_t *labels;
    double *distances;
    cd_move *moves;
} clustering;

/* The point's first coordinate; the others follow at steps of CD_TILE_POINTS. */
static double *point_at(const clustering *work, size_t point) {
    size_t within = point % CD_TILE_POINTS;
    return work->tiles + (point - within) * work->dimensions + within;
}

static clustering clustering_of(const cd_points *points, size_t most_clusters) {
    size_t padded = (points->count / CD_TILE_POINTS + 1) * CD_TILE_POINTS;
    size_t dimensions = points->dimensions, cells = most_clusters * dimensions;
    clustering work = {.count = points->count,
                       .dimensions = dimensions,
                       .padded = padded,
                       .tiles = g_aligned_alloc(padded, dimensions * sizeof(double), 64),
                       .centres = g_new(double, cells),
                       .sums = g_new(double, cells),
                       .sizes = g_new(size_t, most_clusters),
                       .labels = g_new0(uint16_t, padded),
                       .distances = g_new(double, padded),
                       .moves = g_new(cd_move, padded + 1)};
    for (size_t first = 0; first < padded; first += CD_TILE_POINTS) {
        size_t filled = MIN(CD_TILE_POINTS, work.count - first);
        for (size_t d = 0; d < dimensions; d++) {
            double *row = point_at(&work, first) + d * CD_TILE_POINTS;
            memcpy(row, points->values + d * work.count + first, filled * sizeof *row);
            memset(row + filled, 0, (CD_TILE_POINTS - filled) * sizeof *row);
        }
    }
    return work;
}

static void clustering_clear(clustering *work) {
    g_aligned_free(work->tiles);
    g_free(work->centres);
    g_free(work->sums);
    g_free(work->sizes);
    g_free(work->labels);
    g_free(work->distances);
    g_free(work->moves);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(clustering, clustering_clear)

static cd_nearest_input against_centres(const clustering *work, size_t first, size_t count) {
    return (cd_nearest_input){work->padded / CD_TILE_POINTS, work->dimensions, work->tiles, count,
                              work->centres + first * work->dimensions};
}

/* With probability proportional to the distances; `count` when all of them are 0. */
static size_t draw_far_point(const clustering *work, cd_random *random) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (size_t i = 0; i < work->count; i++) total += work->distances[i];
    double left = total * cd_random_uniform(random);
    size_t drawn = work->count;
    for (size_t i = 0; i < work->count && left >= 0; i++) {
        if (work->distances[i] > 0) drawn = i;
        left -= work->distances[i];
    }
    return drawn;
}

static void draw_centres(clustering *work, size_t wanted, cd_random *random) {
    for (size_t i = 0; i < work->padded; i++) work->distances[i] = INFINITY;
    size_t point = cd_random_below(random, work->count);
    for (work->clusters = 0; point < work->count; point = draw_far_point(work, random)) {
        double *centre = work->centres + work->clusters * work->dimensions;
        for (size_t d = 0; d < work->dimensions; d++)
            centre[d] = point_at(work, point)[d * CD_TILE_POINTS];
        cd_nearest_input input = against_centres(work, work->clusters++, 1);
        if (work->clusters == wanted) return;
        CD_SIMD_PICK(cd_nearest_lower)(&input, work->distances);
    }
}

static void sum_clusters(clustering *work) {
    memset(work->sums, 0, work->clusters * work->dimensions * sizeof *work->sums);
    memset(work->sizes, 0, work->clusters * sizeof *work->sizes);
    for (size_t i = 0; i < work->count; i++) {
        const double *point = point_at(work, i);
        double *sum = work->sums + work->labels[i] * work->dimensions;
        for (size_t d = 0; d < work->dimensions; d++) sum[d] += point[d * CD_TILE_POINTS];
        work->sizes[work->labels[i]]++;
    }
}

static void account_for_move(clustering *work, cd_move move) {
    const double *point = point_at(work, move.point);
    size_t to = work->labels[move.point];
    for (size_t d = 0; d < work->dimensions; d++) {
        work->sums[move.from * work->dimensions + d] -= point[d * CD_TILE_POINTS];
        work->sums[to * work->dimensions + d] += point[d * CD_TILE_POINTS];
    }
    work->sizes[move.from]--;
    work->sizes[to]++;
}

static double distance_from_centre(const clustering *work, size_t point) {
    const double *values = point_at(work, point);
    const double *centre = work->centres + work->labels[point] * work->dimensions;
    double sum = 0;
    for (size_t d = 0; d < work->dimensions; d++) {
        double gap = values[d * CD_TILE_POINTS] - centre[d];
        sum += gap * gap;
    }
    return sum;
}

/* An empty cluster takes the point that is worst served, from a cluster that can spare one. */
static void refill(clustering *work, size_t cluster) {
    cd_move move = {0};
    double farthest = -1;
    for (size_t i = 0; i < work->count; i++) {
        double distance = distance_from_centre(work, i);
        if (work->sizes[work->labels[i]] < 2 || distance <= farthest) continue;
        farthest = distance;
        move = (cd_move){i, work->labels[i]};
    }
    work->labels[move.point] = (uint16_t)cluster;
    account_for_move(work, move);
}

static void place_centres(clustering *work) {
    for (size_t k = 0; k < work->clusters; k++)
        if (work->sizes[k] == 0) refill(work, k);
    for (size_t i = 0; i < work->clusters * work->dimensions; i++) {
        size_t size = work->sizes[i / work->dimensions];
        work->centres[i] = work->sums[i] / (double)size;
    }
}

/* Returns the number of points that moved. */
static size_t assign_points(clustering *work) {
    cd_nearest_input input = against_centres(work, 0, work->clusters);
    size_t moved = CD_SIMD_PICK(cd_nearest_assign)(&input, work->labels, work->moves);
    while (moved > 0 && work->moves[moved - 1].point >= work->count) moved--;
    return moved;
}

static void begin(clustering *work, size_t clusters, cd_random *random) {
    draw_centres(work, clusters, random);
    assign_points(work);
    sum_clusters(work);
    place_centres(work);
}

/* One of Lloyd's iterations; returns the number of points that moved. */
static size_t lloyd_step(clustering *work) {
    size_t moved = assign_points(work);
    for (size_t i = 0; i < moved; i++) account_for_move(work, work->moves[i]);
    place_centres(work);
    return moved;
}

static void iterate(clustering *work, size_t most_steps, size_t few_moves) {
    for (size_t i = 0; i < most_steps; i++)
        if (lloyd_step(work) <= few_moves) return;
}

/* Where there are no clusters to settle into, the centres creep one way for many steps. So these
 * steps overshoot, and gather speed for as long as the direction holds. */
static void iterate_with_momentum(clustering *work, size_t few_moves) {
    size_t cells = work->clusters * work->dimensions;
    g_autofree double *before = g_new(double, cells), *velocity = g_new0(double, cells);
    for (size_t round = 0; round < MOMENTUM_STEPS; round++) {
        memcpy(before, work->centres, cells * sizeof *before);
        if (lloyd_step(work) <= few_moves) return;
        double onward = 0;
        for (size_t i = 0; i < cells; i++) onward += (work->centres[i] - before[i]) * velocity[i];
        for (size_t i = 0; i < cells; i++) {
            velocity[i] = OVER_RELAXATION * (work->centres[i] - before[i]) +
                          (onward > 0 ? MOMENTUM * velocity[i] : 0);
            work->centres[i] = before[i] + velocity[i];
        }
    }
    place_centres(work);
}

static double within_clusters(const clustering *work) {
    double sum = 0;
    for (size_t i = 0; i < work->count; i++) sum += distance_from_centre(work, i);
    return sum;
}

double cd_kmeans(const cd_points *points, size_t clusters, size_t most_iterations,
                 cd_random *random, uint16_t *labels) {
    if (points->count == 0) return 0;
    if (points->dimensions == 0) {
        memset(labels, 0, points->count * sizeof *labels);
        return 0;
    }
    g_auto(clustering) work = clustering_of(points, clusters);
    begin(&work, clusters, random);
    iterate(&work, MAX(most_iterations, 1) - 1, 0);
    memcpy(labels, work.labels, work.count * sizeof *labels);
    return within_clusters(&work);
}

/* Only the sum of squares, and sooner: it stops once few points move. */
static double estimate_within(const cd_points *points, size_t clusters, cd_random *random) {
    g_auto(clustering) work = clustering_of(points, clusters);
    begin(&work, clusters, random);
    iterate_with_momentum(&work, work.count / CONVERGED_ONE_IN);
    iterate(&work, ENOUGH_ITERATIONS, work.count / CONVERGED_ONE_IN);
    return within_clusters(&work);
}

double cd_kmeans_best(const cd_points *points, size_t clusters, size_t starts, uint64_t seed,
                      uint16_t *labels) {
    double least = INFINITY;
    size_t best = starts;
#pragma omp parallel for schedule(dynamic)
    for (size_t start = 0; start < starts; start++) {
        cd_random random = cd_random_stream(seed, start);
        g_autofree uint16_t *found = g_new(uint16_t, points->count + 1);
        double within = cd_kmeans(points, clusters, ENOUGH_ITERATIONS, &random, found);
#pragma omp critical(cd_kmeans_best)
        if (within < least || (within == least && start < best)) {
            least = within;
            best = start;
            memcpy(labels, found, points->count * sizeof *labels);
        }
    }
    return least;
}

/* The gap statistic. With W(k) the within-cluster sum of squares of k clusters, and B
 * reference sets:
 *
 *     gap(k) = mean of log W(k) over the reference sets - log W(k) of the data
 *     error(k) = standard deviation of log W(k) over the reference sets * sqrt(1 + 1 / B)
 *
 * A reference set has as many points as the data, and draws each dimension by itself. */

#define ROUNDING 1e-9 /* in log W: a shuffle leaves W(1) as it is, but for the order of its sum */

static void draw_uniform(const double *values, size_t count, cd_random *random, double *drawn) {
    double least = values[0], most = values[0];
#pragma omp simd reduction(min : least) reduction(max : most)
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, values[i]);
        most = MAX(most, values[i]);
    }
    for (size_t i = 0; i < count; i++)
        drawn[i] = least + (most - least) * cd_random_uniform(random);
}

static void draw_permuted(const double *values, size_t count, cd_random *random, double *drawn) {
    for (size_t i = 0; i < count; i++) {
        size_t other = cd_random_below(random, i + 1);
        if (other != i) drawn[i] = drawn[other];
        drawn[other] = values[i];
    }
}

/* Sets log W of one reference set, for each number of clusters. */
static void cluster_reference(const cd_points *points, const cd_gap_settings *settings, size_t draw,
                              double *log_within) {
    size_t count = points->count;
    cd_random random = cd_random_stream(~settings->seed, draw);
    g_autofree double *values = g_new(double, (points->dimensions * count));
    for (size_t at = 0; at < points->dimensions * count; at += count) {
        if (settings->null == CD_GAP_UNIFORM)
            draw_uniform(points->values + at, count, &random, values + at);
        else
            draw_permuted(points->values + at, count, &random, values + at);
    }
    cd_points reference = {count, points->dimensions, values};
    for (size_t k = settings->fewest; k <= settings->most; k++) {
        double least = INFINITY;
        for (size_t start = 0; start < settings->null_restarts; start++)
            least = fmin(least, estimate_within(&reference, k, &random));
        log_within[k - settings->fewest] = log(least);
    }
}

static cd_gap summarize(size_t clusters, double log_within, const double *null, size_t draws,
                        size_t stride) {
    double count = (double)draws, sum = 0, squares = 0;
    for (size_t draw = 0; draw < draws; draw++) sum += null[draw * stride];
    double mean = sum / count;
    for (size_t draw = 0; draw < draws; draw++) squares += pow(null[draw * stride] - mean, 2);
    double error = sqrt(squares / (count - 1) * (1 + 1 / count));
    double gap = isfinite(mean) ? mean - log_within : NAN;
    return (cd_gap){clusters, log_within, mean, fabs(gap) < ROUNDING ? 0 : gap,
                    error < ROUNDING ? 0 : error};
}

cd_gap *cd_gap_curve(const cd_points *points, const cd_gap_settings *settings) {
    size_t count = settings->most - settings->fewest + 1;
    g_autofree double *null = g_new(double, (settings->draws * count));
#pragma omp parallel for schedule(dynamic)
    for (size_t draw = 0; draw < settings->draws; draw++) {
        cluster_reference(points, settings, draw, null + draw * count);
        cd_progress("reference set %zu of %zu", draw + 1, settings->draws);
    }
    cd_progress_end();

    cd_gap *curve = g_new(cd_gap, count);
    g_autofree uint16_t *labels = g_new(uint16_t, points->count);
    for (size_t i = 0; i < count; i++) {
        size_t k = settings->fewest + i;
        double within = cd_kmeans_best(points, k, settings->restarts, settings->seed, labels);
        curve[i] = summarize(k, log(within), null + i, settings->draws, count);
    }
    return curve;
}

size_t cd_gap_choose(const cd_gap *curve, size_t count, cd_gap_rule rule) {
    size_t chosen = 0;
    for (size_t next = 1; next < count; next++) {
        double margin = rule == CD_GAP_ONE_ERROR ? curve[next].error : 0;
        if (curve[next].gap - margin > curve[chosen].gap)
            chosen = next;
        else if (rule == CD_GAP_ONE_ERROR)
            break;
    }
    return chosen;
}
