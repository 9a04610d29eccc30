/* A random run is equally likely at every place where it fits. A stretch of n records has
 * n - size + 1 such places. With the stretches in falling order of length, those that fit come
 * first, and the first j of them have (their records) - j (size - 1) places: so one table of
 * running totals serves every size. */
#include "stats/random_runs.h"

#include <glib.h>
#include <math.h>

#include "base/message.h"
#include "base/random.h"

typedef struct {
    cd_record_range *stretches; /* the longest first */
    size_t *before;             /* records in the stretches before each, and in all */
    size_t *fitting;            /* for each run, the number of stretches that can hold it */
} run_placements;

static int longest_first(const void *left, const void *right) {
    const cd_record_range *a = left, *b = right;
    if (a->count != b->count) return a->count > b->count ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static size_t count_fitting(const cd_record_range *stretches, size_t count, size_t size) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stretches[middle].count >= size)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static run_placements placements_of(const cd_run_layout *layout) {
    size_t count = layout->stretch_count;
    run_placements all = {g_memdup2(layout->stretches, count * sizeof(cd_record_range)),
                          g_new0(size_t, count + 1), g_new(size_t, layout->run_count)};
    qsort(all.stretches, count, sizeof(cd_record_range), longest_first);
    for (size_t i = 0; i < count; i++) all.before[i + 1] = all.before[i] + all.stretches[i].count;
    for (size_t run = 0; run < layout->run_count; run++)
        all.fitting[run] = count_fitting(all.stretches, count, layout->runs[run].count);
    return all;
}

static void placements_clear(run_placements *all) {
    g_free(all->stretches);
    g_free(all->before);
    g_free(all->fitting);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(run_placements, placements_clear)

static size_t places_before(const run_placements *all, size_t stretch, size_t size) {
    return all->before[stretch] - stretch * (size - 1);
}

static size_t draw_place(const run_placements *all, size_t fitting, size_t size,
                         cd_random *random) {
    size_t place = cd_random_below(random, places_before(all, fitting, size)), stretch = 0;
    for (size_t left = fitting; left > 1; left -= left / 2)
        stretch += places_before(all, stretch + left / 2, size) <= place ? left / 2 : 0;
    return all->stretches[stretch].first + place - places_before(all, stretch, size);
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
    g_auto(run_placements) all = placements_of(layout);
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
