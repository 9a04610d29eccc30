/* With W(k) the within-cluster sum of squares of k clusters, and B reference sets:
 *
 *     gap(k) = mean of log W(k) over the reference sets - log W(k) of the data
 *     error(k) = standard deviation of log W(k) over the reference sets * sqrt(1 + 1 / B)
 *
 * A reference set has as many points as the data, and draws each dimension by itself. */
#include "stats/gap.h"

#include <glib.h>
#include <math.h>

#include "base/message.h"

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
            least = fmin(least, cd_kmeans_estimate(&reference, k, &random));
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
