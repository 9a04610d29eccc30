/* The background test, for bins. Unmarked DNA has an order of its own, at every length, so a run
 * must stand out from stretches of background that are as long as it is.
 *
 * A sample's base is its unmarked state, and a bin's contrast for state k is log f_k - log f_base.
 * The background's mean contrasts over stretches of 1, 2, 4... bins are taken for log-normal, as
 * coverage is, which gives a run of state k one p-value.
 *
 * A model with nothing to find cuts the background into states, so the base alone varies too
 * little. Runs that do not stand out therefore join the background, round after round, until no
 * more do. Runs of a state that is plainly marked never join: marks come in every strength, and
 * their weak sites would draw in the stronger ones in turn. The other states could be coverage
 * alone, which has outliers, so their p-values come from the heavier tail of Laplace's law.
 *
 * The other p-value guards against a few extreme bins, whatever their distribution. Were the bins
 * drawn independently, the product of f_k / sum of w f, over its mean, would be a martingale, and
 * so would ever reach x with a chance of at most 1 / x (Ville's inequality).
 *
 * A run's p is the larger of the two. Any bin could begin a run, so Benjamini-Hochberg counts each
 * as a test. */
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_float.h>
#include <math.h>

#include "base/message.h"
#include "jobs/domains/lrt_stages.h"
#include "jobs/model/mark_folds.h"

#define POOL_VALUES ((size_t)1 << 23) /* bins times states, from which the null is measured */
#define FEWEST_STRETCHES 16           /* of one length, to measure their spread */
#define MOST_STRETCHES 32768
#define LENGTHS 24
#define JOINING_Q 0.05
#define LEAST_BASE 0.1 /* of the bins, for a base that is not the commonest state */
#define LARGEST_CONTRAST 1e4

/* A state is plainly marked if some mark has MARKED_FOLD times its amount in the base, beyond a
 * change of up to COVERAGE_FOLD that all marks share, and COVERAGE_FOLD times that amount at least.
 */
#define MARKED_FOLD 3.0
#define COVERAGE_FOLD 2.0

/* The background's mean contrasts for one state, on the scale of log_scale(). */
typedef struct {
    double floor, unit;
    size_t lengths;
    double mean[LENGTHS], log_spread[LENGTHS]; /* [log2 of the length] */
    double log_mean_ratio;                     /* over all bins, of f_k / sum of w f */
} state_null;

/* A run, and how many of its bins are in the pool. */
typedef struct {
    size_t run, count;
    bool background;
} pooled_run;

typedef struct {
    const cd_run_tests *tests;
    const cd_tested_sample *sample;
    size_t base, bins;   /* the latter have a state */
    double *contrasts;   /* [run of the tests]: its mean, for its own state */
    state_null *nulls;   /* [state] */
    GArray *pooled_runs; /* pooled_run */
    size_t pooled;       /* bins */
    GArray *pool;        /* float [bin][state]: contrasts */
} background_test;

static bool is_marked(const cd_mark_levels *levels, size_t state, size_t base) {
    double highest = 0, lowest = COVERAGE_FOLD;
    for (const cd_mark_column *one = levels->columns; one < levels->columns + levels->count;
         one++) {
        double fold = cd_fold(one->scale, one->amounts[state], one->amounts[base]);
        highest = fmax(highest, fold);
        lowest = fmin(lowest, fold);
    }
    return highest >= fmax(COVERAGE_FOLD, MARKED_FOLD * lowest);
}

/* The commonest state, unless that is enriched in a mark, as in a compact genome or among chosen
 * regions, and plainly so beside the commonest state that has none. */
static void find_base(background_test *self, const cd_mark_levels *levels,
                      const cd_mark_folds *folds) {
    const cd_run_tests *tests = self->tests;
    g_autofree size_t *sizes = g_new0(size_t, tests->model->states + 1);
    for (size_t r = self->sample->first_run; r < self->sample->end_run; r++)
        sizes[tests->runs[r].state] += tests->runs[r].count;
    self->bins = self->sample->count - sizes[0];
    for (size_t k = 0; k < tests->model->states; k++)
        if (sizes[k + 1] > sizes[self->base + 1]) self->base = k;
    size_t bare = self->base, most = (size_t)(LEAST_BASE * (double)self->bins);
    for (size_t k = 0; k < tests->model->states; k++) {
        if (sizes[k + 1] <= most || folds->empty[k] || !cd_state_is_bare(folds, k)) continue;
        bare = k;
        most = sizes[k + 1];
    }
    if (!cd_state_is_bare(folds, self->base) && is_marked(levels, self->base, bare))
        self->base = bare;
}

static double contrast_of(const background_test *self, const double *ratios, size_t state) {
    return CLAMP(ratios[state] - ratios[self->base], -LARGEST_CONTRAST, LARGEST_CONTRAST);
}

static void add_to_pool(background_test *self, size_t run, const double *ratios, double *sums) {
    size_t states = self->tests->model->states;
    GArray *runs = self->pooled_runs;
    if (runs->len == 0 || g_array_index(runs, pooled_run, runs->len - 1).run != run) {
        pooled_run next = {run, 0, self->tests->runs[run].state == self->base + 1};
        g_array_append_val(runs, next);
    }
    g_array_index(runs, pooled_run, runs->len - 1).count++;
    g_array_set_size(self->pool, (guint)(++self->pooled * states));
    float *row = &g_array_index(self->pool, float, self->pool->len - states);
    for (size_t k = 0; k < states; k++) {
        row[k] = (float)contrast_of(self, ratios, k);
        sums[k] += exp(fmin(ratios[k], 100));
    }
}

/* The pool takes whole blocks, evenly from among the bins that have a state. */
static bool read_sample(background_test *self) {
    const cd_run_tests *tests = self->tests;
    size_t states = tests->model->states, r = self->sample->first_run, record = self->sample->first;
    double share = (double)POOL_VALUES / (double)(self->bins * states), seen = 0;
    g_autofree double *ratios = g_new(double, CD_BLOCK_RECORDS *states);
    g_autofree double *sums = g_new0(double, states);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = self->sample->first_block; b < self->sample->end_block; b++) {
        cd_source_block(tests->source, b, block);
        if (!cd_lrt_ratios(tests, block, ratios, NULL)) return false;
        bool pooled = (double)self->pooled <= share * seen;
        for (size_t i = 0; i < block->count; i++, record++) {
            r += record == tests->runs[r].first + tests->runs[r].count;
            const cd_tested_run *run = &tests->runs[r];
            if (!run->state) continue;
            seen++;
            self->contrasts[r] +=
                contrast_of(self, ratios + i * states, run->state - 1U) / (double)run->count;
            if (pooled) add_to_pool(self, r, ratios + i * states, sums);
        }
    }
    for (size_t k = 0; k < states; k++)
        self->nulls[k].log_mean_ratio = log(sums[k] / (double)self->pooled);
    return true;
}

/* A contrast rises with the reads from about its floor, so this is about their logarithm. */
static double log_scale(const state_null *null, double contrast) {
    return log(fmax(contrast - null->floor, 0) / null->unit + 0.25);
}

/* The floor is the lowest percentile, and the unit the mean's height above it. */
static void find_floor(state_null *null, const float *contrasts, size_t count) {
    size_t stride = count / MOST_STRETCHES + 1, taken = count / stride;
    g_autofree float *some = g_new(float, taken);
    for (size_t i = 0; i < taken; i++) some[i] = contrasts[i * stride];
    null->floor = gsl_stats_float_select(some, 1, taken, taken / 100);
    null->unit = gsl_stats_float_mean(some, 1, taken) - null->floor;
    if (null->unit < 1e-6) null->unit = 1;
}

/* Overwrites the background's contrasts. */
static void measure_null(state_null *null, float *contrasts, size_t count) {
    find_floor(null, contrasts, count);
    for (null->lengths = 0; null->lengths == 0 || count >= FEWEST_STRETCHES; null->lengths++) {
        size_t stride = count / MOST_STRETCHES + 1;
        double sum = 0, squares = 0, taken = 0;
        for (size_t i = 0; i < count; i += stride, taken++) {
            double value = log_scale(null, contrasts[i]);
            sum += value;
            squares += value * value;
        }
        double mean = null->mean[null->lengths] = sum / taken;
        null->log_spread[null->lengths] = log(fmax(squares / taken - mean * mean, 1e-12)) / 2;
        count /= 2;
        for (size_t i = 0; i < count; i++)
            contrasts[i] = (contrasts[2 * i] + contrasts[2 * i + 1]) / 2;
    }
}

static void measure_nulls(const background_test *self) {
    size_t states = self->tests->model->states;
    const pooled_run *runs = (const pooled_run *)self->pooled_runs->data;
#pragma omp parallel for schedule(dynamic) if (self->pool->len > 65536)
    for (size_t k = 0; k < states; k++) {
        if (k == self->base) continue;
        g_autofree float *contrasts = g_new(float, self->pooled);
        const float *column = (const float *)self->pool->data + k;
        size_t count = 0;
        for (size_t r = 0, bin = 0; r < self->pooled_runs->len; bin += runs[r++].count)
            for (size_t i = 0; runs[r].background && i < runs[r].count; i++)
                contrasts[count++] = column[(bin + i) * states];
        if (count) measure_null(&self->nulls[k], contrasts, count);
    }
}

/* Beyond the longest stretches that were measured, the spread is taken to fall no further. */
static double standard_score(const background_test *self, size_t r) {
    const cd_tested_run *run = &self->tests->runs[r];
    const state_null *null = &self->nulls[run->state - 1];
    if (null->lengths == 0) return 0;
    double place = fmin(log2((double)run->count), (double)null->lengths - 1);
    size_t below = (size_t)place, above = MIN(below + 1, null->lengths - 1);
    double part = place - (double)below;
    double mean = (1 - part) * null->mean[below] + part * null->mean[above];
    double spread = exp((1 - part) * null->log_spread[below] + part * null->log_spread[above]);
    return (log_scale(null, self->contrasts[r]) - mean) / spread;
}

static double background_p(const background_test *self, size_t r, bool marked) {
    double score = standard_score(self, r);
    return marked ? gsl_cdf_ugaussian_Q(score) : gsl_cdf_laplace_Q(score, M_SQRT1_2);
}

static double order_p(const background_test *self, size_t r) {
    const cd_tested_run *run = &self->tests->runs[r];
    double log_product = self->tests->scores[r] / 2 -
                         (double)run->count * self->nulls[run->state - 1].log_mean_ratio;
    return exp(-fmax(log_product, 0));
}

/* Turns p into q, as if there were `tests` in all and the others had a p of 1. */
static void correct_for(double *p, size_t count, size_t tests) {
    double given = 0;
    for (size_t i = 0; i < count; i++) given += !isnan(p[i]);
    for (size_t i = 0; i < count; i++) p[i] *= (double)tests / given;
    cd_fdr_benjamini_hochberg(p, count, p);
}

static void grow_background(const background_test *self, const bool *marked) {
    pooled_run *runs = (pooled_run *)self->pooled_runs->data;
    size_t count = self->pooled_runs->len;
    g_autofree double *q = g_new(double, count);
    for (bool grew = true; grew;) {
        measure_nulls(self);
        for (size_t i = 0; i < count; i++)
            q[i] = runs[i].background || marked[self->tests->runs[runs[i].run].state - 1]
                       ? NAN
                       : gsl_cdf_ugaussian_Q(standard_score(self, runs[i].run));
        correct_for(q, count, self->pooled);
        grew = false;
        for (size_t i = 0; i < count; i++)
            if (q[i] > JOINING_Q) grew = runs[i].background = true;
    }
}

static bool test_sample(background_test self, const cd_mark_levels *levels,
                        const cd_mark_folds *folds) {
    const cd_run_tests *tests = self.tests;
    size_t states = tests->model->states, first = self.sample->first_run,
           end = self.sample->end_run;
    for (size_t r = first; r < end; r++) tests->q[r] = tests->runs[r].state ? 1 : NAN;
    find_base(&self, levels, folds);
    if (self.bins == 0) return true;
    g_autofree state_null *nulls = self.nulls = g_new0(state_null, states);
    g_autoptr(GArray) runs = self.pooled_runs = g_array_new(false, false, sizeof(pooled_run));
    g_autoptr(GArray) pool = self.pool = g_array_new(false, false, sizeof(float));
    if (!read_sample(&self)) return false;
    g_autofree bool *marked = g_new(bool, states);
    for (size_t k = 0; k < states; k++) marked[k] = is_marked(levels, k, self.base);
    grow_background(&self, marked);
    for (size_t r = first; r < end; r++)
        if (tests->runs[r].state)
            tests->q[r] =
                fmax(background_p(&self, r, marked[tests->runs[r].state - 1]), order_p(&self, r));
    correct_for(tests->q + first, end - first, self.bins);
    const char *name = cd_names_at(tests->source->header->samples,
                                   tests->source->sequences[self.sample->first_sequence].sample);
    cd_say("%s%sstate %zu is the background, so its runs are no domains", name, *name ? ": " : "",
           self.base + 1);
    return true;
}

bool cd_lrt_background_test(const cd_run_tests *tests) {
    g_autoptr(cd_mark_levels) levels = cd_mark_levels_new(tests->model, tests->source->header);
    g_autoptr(cd_mark_folds) folds = cd_mark_folds_new(levels, tests->model);
    g_autofree double *contrasts = g_new0(double, tests->run_count);
    for (size_t s = 0; s < tests->sample_count; s++)
        if (!test_sample((background_test){tests, &tests->samples[s], .contrasts = contrasts},
                         levels, folds))
            return false;
    return true;
}
