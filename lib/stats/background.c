#include "stats/background.h"

#include <glib.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* If two windows have one rate, then given their total the square (a - b)^2 / (a + b) has a mean of
 * exactly 1, however few the reads. The edge of a peak gives a far larger one, so squares are cut
 * off at NOISE_CUT times their mean. Of a chi-square's mean that keeps NOISE_KEPT. */
#define NOISE_CUT 6.0
#define NOISE_KEPT 0.9746
#define NOISE_ROUNDS 20
#define CLASSES_PER_OCTAVE 4

#define MOST_LEVEL_TILES 16384

void cd_noise_add(cd_noise_sums *sums, const double *counts, size_t count, size_t window) {
    for (size_t first = 0; first + 2 * window <= count; first += 2 * window) {
        double a = 0, b = 0;
        for (size_t i = first; i < first + window; i++) {
            a += counts[i];
            b += counts[i + window];
        }
        if (!(a + b > 0) || (sums->skip_ties && a == b)) continue;
        double square = (a - b) * (a - b) / (a + b);
        size_t class = (size_t)fmin(CLASSES_PER_OCTAVE * log2(1 + square), CD_NOISE_CLASSES - 1);
        sums->pairs[class]++;
        sums->squares[class] += square;
    }
}

double cd_noise_of(const cd_noise_sums *sums) {
    double noise = 1;
    for (int round = 0; round < NOISE_ROUNDS; round++) {
        double pairs = 0, squares = 0;
        for (size_t i = 0; i < CD_NOISE_CLASSES; i++) {
            pairs += sums->pairs[i];
            squares += fmin(sums->squares[i], sums->pairs[i] * NOISE_CUT * noise);
        }
        noise = pairs > 0 ? fmax(squares / pairs / NOISE_KEPT, 1) : 1;
    }
    return noise;
}

double cd_tiles_level(const cd_background_tile *tiles, size_t stride, const float *exposure,
                      size_t count) {
    g_autofree double *rates = g_new(double, MIN(count, MOST_LEVEL_TILES) + 1);
    size_t used = 0;
    double reads = 0, bins = 0;
    for (size_t t = 0; t < count; t++) {
        const cd_background_tile *tile = &tiles[t * stride];
        if (!(tile->bins * exposure[t] > 0)) continue;
        reads += tile->reads;
        bins += tile->bins * exposure[t];
        if (t % (count / MOST_LEVEL_TILES + 1) == 0)
            rates[used++] = tile->reads / (tile->bins * exposure[t]);
    }
    if (!(reads > 0)) return 0;
    double median = used ? gsl_stats_median(rates, 1, used) : 0;
    return fmax(median, reads / bins / 100); /* in a sparse library most tiles may be empty */
}

double cd_shared_ratio(double *ratios, size_t count) {
    double middle = gsl_stats_select(ratios, 1, count, count / 2);
    return middle < 1 ? middle : fmax(gsl_stats_min(ratios, 1, count), 1);
}

void cd_running_median(float *values, size_t count, size_t reach) {
    g_autofree float *given = g_memdup2(values, count * sizeof *values);
    g_autofree double *window = g_new(double, 2 * reach + 1);
    for (size_t t = 0; t < count; t++) {
        size_t size = 0;
        for (size_t i = t - MIN(t, reach); i < MIN(t + reach + 1, count); i++)
            if (!isnan(given[i])) window[size++] = given[i];
        values[t] = size ? (float)gsl_stats_median(window, 1, size) : 1;
    }
}

bool cd_excursion_next(const float *reads, const float *expected, size_t count, double fold,
                       double evidence, cd_excursion *found) {
    float per_read = (float)log(fold), per_expected = (float)(1 - fold), score = 0, best = 0;
    size_t first = found->end, end = first;
    for (size_t i = first; i < count; i++) {
        score += reads[i] * per_read + expected[i] * per_expected;
        end = score > best ? i + 1 : end;
        best = score > best ? score : best;
        if (best > evidence && (score <= 0 || score < best - evidence)) break;
        first = score > 0 ? first : i + 1;
        best = score > 0 ? best : 0;
        score = score > 0 ? score : 0;
    }
    if (!(best > evidence)) return false;
    *found = (cd_excursion){.first = first, .end = end};
    for (size_t i = first; i < end; i++) {
        found->reads += reads[i];
        found->expected += expected[i];
    }
    return true;
}

void cd_moving_ratio(const float *reads, const float *expected, size_t count, size_t reach,
                     double prior_reads, float *ratios) {
    double above = 0, below = 0;
    for (size_t i = 0; i < count + reach; i++) {
        if (i < count) {
            above += reads[i];
            below += expected[i];
        }
        if (i > 2 * reach) {
            above -= reads[i - 2 * reach - 1];
            below -= expected[i - 2 * reach - 1];
        }
        if (i >= reach) ratios[i - reach] = (float)cd_shrunken_ratio(above, below, prior_reads);
    }
}
