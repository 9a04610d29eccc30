/* A random run is equally likely at every place where it fits. A region of n records has
 * n - size + 1 such places. With the regions in falling order of length, those that fit come
 * first, and the first j of them have (their records) - j (size - 1) places: so one table of
 * running totals serves every size. */
#include "stats/coherence.h"

#include <math.h>

#include "base/message.h"
#include "base/random.h"

typedef struct {
    cd_record_range *regions; /* the longest first */
    size_t *before;           /* records in the regions before each, and in all */
    size_t *fitting;          /* for each run, the number of regions that can hold it */
} run_placements;

static int longest_first(const void *left, const void *right) {
    const cd_record_range *a = left, *b = right;
    if (a->count != b->count) return a->count > b->count ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static size_t count_fitting(const cd_record_range *regions, size_t count, size_t size) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions[middle].count >= size)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t places_before(const run_placements *all, size_t region, size_t size) {
    return all->before[region] - region * (size - 1);
}

static size_t draw_place(const run_placements *all, size_t fitting, size_t size,
                         cd_random *random) {
    size_t place = cd_random_below(random, places_before(all, fitting, size)), region = 0;
    for (size_t left = fitting; left > 1; left -= left / 2)
        region += places_before(all, region + left / 2, size) <= place ? left / 2 : 0;
    return all->regions[region].first + place - places_before(all, region, size);
}

/* With no `random`, the runs stay where they are. */
static double mean_over_runs(const cd_run_layout *layout, const run_placements *all,
                             const cd_run_statistic *statistic, cd_random *random, void *scratch) {
    double sum = 0, used = 0;
    for (size_t i = 0; i < layout->run_count; i++) {
        cd_record_range run = layout->runs[i];
        if (random) run.first = draw_place(all, all->fitting[i], run.count, random);
        double value = statistic->of_run(statistic->context, run, scratch);
        if (isnan(value)) continue;
        sum += value;
        used++;
    }
    return used > 0 ? sum / used : NAN;
}

double cd_random_runs_compare(const cd_run_layout *layout, const cd_run_statistic *statistic,
                              uint64_t seed, double *draws, size_t draw_count) {
    size_t count = layout->region_count;
    g_autofree cd_record_range *regions = g_memdup2(layout->regions, count * sizeof *regions);
    g_autofree size_t *before = g_new0(size_t, count + 1);
    g_autofree size_t *fitting = g_new(size_t, layout->run_count);
    qsort(regions, count, sizeof *regions, longest_first);
    for (size_t i = 0; i < count; i++) before[i + 1] = before[i] + regions[i].count;
    for (size_t run = 0; run < layout->run_count; run++)
        fitting[run] = count_fitting(regions, count, layout->runs[run].count);
    run_placements all = {regions, before, fitting};

    double observed = NAN;
#pragma omp parallel
    {
        g_autofree void *scratch = g_malloc0(statistic->scratch_size);
#pragma omp single nowait
        observed = mean_over_runs(layout, &all, statistic, NULL, scratch);
#pragma omp for schedule(dynamic, 8)
        for (size_t draw = 0; draw < draw_count; draw++) {
            cd_random random = cd_random_stream(seed, draw);
            draws[draw] = mean_over_runs(layout, &all, statistic, &random, scratch);
            cd_progress("draw %zu of %zu", draw + 1, draw_count);
        }
    }
    cd_progress_end();
    return observed;
}

/* With d = x - pivot, the variance is (sum d^2 - (sum d)^2 / n) / (n - 1). The pivot is the run's
 * own first value, so little cancels and a constant run gives exactly 0. Running totals over the
 * whole column would be quicker still, but one outlier would blur every run after it.
 *
 * The sums of each piece of PIECE values are kept. Moving a piece's pivot by h adds n h to sum d,
 * and 2 h sum d + n h^2 to sum d^2. */

#define PIECE 32

typedef struct {
    double count, pivot, sum, squares;
} pivoted_sums;

struct cd_run_variance {
    const double *values;
    pivoted_sums pieces[];
};

static inline void add_values(pivoted_sums *total, const double *values, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        if (!isfinite(values[i])) continue;
        if (total->count++ == 0) total->pivot = values[i];
        double gap = values[i] - total->pivot;
        total->sum += gap;
        total->squares += gap * gap;
    }
}

static inline void add_piece(pivoted_sums *total, const pivoted_sums *piece) {
    if (piece->count == 0) return;
    if (total->count == 0) total->pivot = piece->pivot;
    double shift = piece->pivot - total->pivot;
    total->count += piece->count;
    total->sum += piece->sum + piece->count * shift;
    total->squares += piece->squares + shift * (2 * piece->sum + piece->count * shift);
}

cd_run_variance *cd_run_variance_new(const double *values, size_t count) {
    cd_run_variance *index = g_malloc0(sizeof *index + count / PIECE * sizeof(pivoted_sums));
    index->values = values;
    for (size_t piece = 0; piece < count / PIECE; piece++)
        add_values(&index->pieces[piece], values, piece * PIECE, (piece + 1) * PIECE);
    return index;
}

double cd_run_variance_at(const cd_run_variance *index, size_t first, size_t count) {
    size_t end = first + count, at = MIN(end, (first + PIECE - 1) / PIECE * PIECE);
    pivoted_sums total = {0};
    add_values(&total, index->values, first, at);
    for (; at + PIECE <= end; at += PIECE) add_piece(&total, &index->pieces[at / PIECE]);
    add_values(&total, index->values, at, end);
    if (total.count < 2) return NAN;
    return (total.squares - total.sum * total.sum / total.count) / (total.count - 1);
}
