#include "stats/opinion_pool.h"

#include "base/order.h"
#include "chromdom/normal.h"
#include "stats/quads.h"

/* With few trials, g stays near what most replicates give. At 0 the pool is the mean, and at the
 * most, two forecasts that agree are multiplied. */
#define USUAL_SHARPENING 0.5
#define MOST_SHARPENING 2.0
#define RIDGE 2.0 /* the precision of each unknown's prior, in records */
#define LEAST_WEIGHT 0.1
#define MOST_STEPS 30
#define LONGEST_STEP 0.5
#define LEAST_STEP 1e-3
#define NEGLIGIBLE 1e-5F /* a chance that adds nothing to the derivatives of other states */

static float strength_of(size_t count) { return 1 - 1 / (float)count; }

void cd_opinion_add(float *sums, const float *chances, size_t states, float weight) {
#pragma omp simd
    for (size_t k = 0; k < cd_forecast_stride(states); k++) sums[k] += weight * sqrtf(chances[k]);
}

void cd_opinion_pool_apply(const cd_opinion_pool *pool, size_t states, size_t count, float *sums) {
    size_t quads = cd_forecast_stride(states) / 4;
    float strength = strength_of(count);
    cd_quad *scores = (cd_quad *)sums;
    for (size_t q = 0; q < quads; q++) {
        scores[q] = 2 * cd_quad_log(scores[q]);
        if (!pool) continue;
        scores[q] +=
            strength * (scores[q] * pool->sharpening + ((const cd_quad *)pool->offsets)[q]);
    }
    cd_quad_softmax(scores, quads);
}

/* Two replicates differ about as often as the sum of their own errors, so among three or more each
 * one's error can be told, as by the three-cornered hat. One that errs more than the median has a
 * weight in inverse proportion. None has more, since two that are alike may share their errors. */
static void weigh_replicates(const cd_trials *trials, size_t replicates, float *weights) {
    g_autofree double *errors = g_new0(double, replicates), *rows = g_new0(double, replicates);
    g_autofree size_t *votes = g_new0(size_t, trials->states);
    for (guint i = 0; i < trials->trials->len; i++) {
        const cd_trial *trial = &g_array_index(trials->trials, cd_trial, i);
        const cd_shown *shown = &g_array_index(trials->shown, cd_shown, trial->first);
        for (size_t r = 0; r < trial->count; r++) votes[shown[r].state]++;
        for (size_t r = 0; r < trial->count; r++) {
            double differing = (double)(trial->count - votes[shown[r].state]);
            errors[shown[r].replicate] += trial->weight * differing / (double)(trial->count - 1);
            rows[shown[r].replicate] += trial->weight;
        }
        for (size_t r = 0; r < trial->count; r++) votes[shown[r].state] = 0;
    }
    g_autoptr(GArray) known = g_array_new(false, false, sizeof(double));
    double sum = 0;
    for (size_t r = 0; r < replicates; r++) {
        weights[r] = 1;
        if (rows[r] == 0) continue;
        sum += errors[r] /= rows[r];
        g_array_append_val(known, errors[r]);
    }
    if (known->len < 3) return;
    g_array_sort(known, cd_order_numbers);
    /* Each error is in proportion to the replicate's rate of differing, less this. */
    double others = sum / (2 * (known->len - 1.0));
    double median = g_array_index(known, double, known->len / 2) - others;
    for (size_t r = 0; r < replicates; r++)
        if (errors[r] - others > fmax(median, 0))
            weights[r] = (float)fmax(median / (errors[r] - others), LEAST_WEIGHT);
}

/* What the equations need of the trials. Arrays are [trial][stride]. */
typedef struct {
    const cd_trials *trials;
    size_t states, stride;
    float *sums;        /* of the forecasts' roots */
    float *instruments; /* the mean over typical r of ln(the others' p) */
    double *observed;   /* the sums of each instrument at the state that r shows; g's comes last */
} pool_moments;

static void measure_trial(pool_moments *moments, size_t index, const cd_forecast *forecast,
                          const float *weights) {
    const cd_trials *trials = moments->trials;
    const cd_trial *trial = &g_array_index(trials->trials, cd_trial, index);
    const cd_shown *shown = &g_array_index(trials->shown, cd_shown, trial->first);
    double weight = 0, typical = 0;
    size_t stride = moments->stride;
    g_autofree float *roots = g_new0(float, (trial->count * stride));
    for (size_t r = 0; r < trial->count; r++) {
        float chances[stride];
        cd_forecast_apply(forecast, shown[r].state, cd_trials_evidence(trials, trial->first + r),
                          chances);
        cd_opinion_add(roots + r * stride, chances, moments->states, weights[shown[r].replicate]);
        weight += weights[shown[r].replicate];
        typical += shown[r].typical;
    }
    for (size_t k = 0; k < stride; k++) {
        double sum = 0, instrument = 0;
        for (size_t r = 0; r < trial->count; r++) sum += roots[r * stride + k];
        for (size_t r = 0; r < trial->count; r++) {
            if (!shown[r].typical) continue;
            double others =
                2 *
                log((sum - roots[r * stride + k]) / (weight - weights[shown[r].replicate]) + 1e-9) /
                typical;
            instrument += others;
            if (shown[r].state != k) continue;
            moments->observed[k] += trial->weight / typical;
            moments->observed[moments->states] += trial->weight * others;
        }
        moments->sums[index * stride + k] = (float)sum;
        moments->instruments[index * stride + k] = (float)instrument;
    }
}

/* The equations, made linear: [offsets, by_sharpening; last_row, corner] step = misses. */
typedef struct {
    double *offsets; /* symmetric; the lower triangle */
    double *by_sharpening, *last_row, corner;
    double *misses;
} pool_system;

static void add_trial(const pool_moments *moments, size_t index, const cd_opinion_pool *pool,
                      pool_system *system) {
    const cd_trial *trial = &g_array_index(moments->trials->trials, cd_trial, index);
    size_t states = moments->states, stride = moments->stride;
    const float *sums = moments->sums + index * stride, *z = moments->instruments + index * stride;
    float f[stride], x[stride];
    memcpy(f, sums, sizeof f);
    cd_opinion_pool_apply(pool, states, trial->count, f);
    for (size_t q = 0; q < stride / 4; q++)
        ((cd_quad *)x)[q] = 2 * cd_quad_log(((const cd_quad *)sums)[q]);
    double mean_x = 0, mean_z = 0;
    for (size_t k = 0; k < states; k++) mean_x += f[k] * x[k], mean_z += f[k] * z[k];
    system->misses[states] -= trial->weight * mean_z;
    for (size_t k = 0; k < states; k++) {
        double part = trial->weight * strength_of(trial->count) * f[k];
        system->misses[k] -= trial->weight * f[k];
        system->by_sharpening[k] += part * (x[k] - mean_x);
        system->last_row[k] += part * (z[k] - mean_z);
        system->corner += part * (x[k] - mean_x) * (z[k] - mean_z);
        system->offsets[k * states + k] += part;
        if (f[k] < NEGLIGIBLE) continue;
        for (size_t j = 0; j <= k; j++) system->offsets[k * states + j] -= part * f[j];
    }
}

/* Takes a step of Newton's method, and returns its length. The offsets are eliminated first. */
static double improve(const pool_moments *moments, cd_opinion_pool *pool) {
    size_t states = moments->states;
    g_autofree double *space = g_new0(double, (states + 3) * states + 1);
    pool_system system = {space + 3 * states + 1, space, space + states, RIDGE, space + 2 * states};
    memcpy(system.misses, moments->observed, (states + 1) * sizeof(double));
    system.misses[states] -= RIDGE * (pool->sharpening - USUAL_SHARPENING);
    for (size_t k = 0; k < states; k++) {
        system.misses[k] -= RIDGE * pool->offsets[k];
        system.offsets[k * states + k] = RIDGE;
    }
    for (size_t i = 0; i < moments->trials->trials->len; i++) add_trial(moments, i, pool, &system);

    cd_normal_factor(system.offsets, states, 0);
    cd_normal_solve(system.offsets, states, system.misses);
    cd_normal_solve(system.offsets, states, system.by_sharpening);
    for (size_t k = 0; k < states; k++) {
        system.misses[states] -= system.last_row[k] * system.misses[k];
        system.corner -= system.last_row[k] * system.by_sharpening[k];
    }
    double step = system.misses[states] / fmax(system.corner, RIDGE);
    step = CLAMP(step, -pool->sharpening, MOST_SHARPENING - pool->sharpening);
    double length = fabs(step);
    for (size_t k = 0; k < states; k++) {
        system.misses[k] -= system.by_sharpening[k] * step;
        length = fmax(length, fabs(system.misses[k]));
    }
    double share = LONGEST_STEP / fmax(length, LONGEST_STEP);
    pool->sharpening += (float)(share * step);
    for (size_t k = 0; k < states; k++) pool->offsets[k] += (float)(share * system.misses[k]);
    return length;
}

cd_opinion_pool *cd_opinion_pool_fit(const cd_trials *trials, size_t replicates,
                                     const cd_forecast *forecast) {
    size_t states = trials->states, stride = cd_forecast_stride(states);
    g_autofree float *sums = g_new(float, (trials->trials->len * stride));
    g_autofree float *instruments = g_new(float, (trials->trials->len * stride));
    g_autofree double *observed = g_new0(double, states + 1);
    pool_moments moments = {trials, states, stride, sums, instruments, observed};
    cd_opinion_pool *pool = g_malloc0(sizeof *pool + (stride + replicates) * sizeof(float));
    pool->weights = pool->offsets + stride;
    weigh_replicates(trials, replicates, pool->weights);
    for (size_t i = 0; i < trials->trials->len; i++)
        measure_trial(&moments, i, forecast, pool->weights);

    pool->sharpening = USUAL_SHARPENING;
    for (size_t k = states; k < stride; k++) pool->offsets[k] = CD_QUAD_NEVER;
    for (int i = 0; i < MOST_STEPS && improve(&moments, pool) > LEAST_STEP; i++) {
    }
    return pool;
}
