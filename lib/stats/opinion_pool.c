#include "stats/opinion_pool.h"

#include "chromdom/normal.h"
#include "stats/quads.h"

/* With few trials, g stays near what most replicates give. At 0 the pool is the mean, and at the
 * most, two forecasts that agree are multiplied. */
#define USUAL_SHARPENING 0.5
#define MOST_SHARPENING 2.0
#define RIDGE 2.0 /* the precision of each unknown's prior, in records */
#define MOST_STEPS 30
#define LONGEST_STEP 0.5
#define LEAST_STEP 1e-3
#define NEGLIGIBLE 1e-5F /* a chance that adds nothing to the derivatives of other states */

static float strength_of(size_t count) { return 1 - 1 / (float)count; }

void cd_opinion_add(float *sums, const float *chances, size_t states) {
#pragma omp simd
    for (size_t k = 0; k < cd_forecast_stride(states); k++) sums[k] += sqrtf(chances[k]);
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

/* What the equations need of the trials. Arrays are [trial][stride]. */
typedef struct {
    const cd_trials *trials;
    size_t states, stride;
    float *sums;        /* of the forecasts' roots */
    float *instruments; /* the mean over r of ln(the others' p) */
    double *observed;   /* the sums of each instrument at the state that r shows; g's comes last */
} pool_moments;

static void measure_trial(pool_moments *moments, size_t index, const cd_forecast *forecast) {
    const cd_trials *trials = moments->trials;
    const cd_trial *trial = &g_array_index(trials->trials, cd_trial, index);
    const uint16_t *shown = &g_array_index(trials->shown, uint16_t, trial->first);
    size_t stride = moments->stride;
    g_autofree float *roots = g_new0(float, (trial->count * stride));
    for (size_t r = 0; r < trial->count; r++) {
        float chances[stride];
        cd_forecast_apply(forecast, shown[r], cd_trials_evidence(trials, trial->first + r),
                          chances);
        cd_opinion_add(roots + r * stride, chances, moments->states);
    }
    double count = (double)trial->count;
    for (size_t k = 0; k < stride; k++) {
        double sum = 0, instrument = 0;
        for (size_t r = 0; r < trial->count; r++) sum += roots[r * stride + k];
        for (size_t r = 0; r < trial->count; r++) {
            double others = 2 * log((sum - roots[r * stride + k]) / (count - 1) + 1e-9) / count;
            instrument += others;
            if (shown[r] != k) continue;
            moments->observed[k] += trial->weight / count;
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

cd_opinion_pool *cd_opinion_pool_fit(const cd_trials *trials, const cd_forecast *forecast) {
    size_t states = trials->states, stride = cd_forecast_stride(states);
    g_autofree float *sums = g_new(float, (trials->trials->len * stride));
    g_autofree float *instruments = g_new(float, (trials->trials->len * stride));
    g_autofree double *observed = g_new0(double, states + 1);
    pool_moments moments = {trials, states, stride, sums, instruments, observed};
    for (size_t i = 0; i < trials->trials->len; i++) measure_trial(&moments, i, forecast);

    cd_opinion_pool *pool = g_malloc0(sizeof *pool + stride * sizeof(float));
    pool->sharpening = USUAL_SHARPENING;
    for (size_t k = states; k < stride; k++) pool->offsets[k] = CD_QUAD_NEVER;
    for (int i = 0; i < MOST_STEPS && improve(&moments, pool) > LEAST_STEP; i++) {
    }
    return pool;
}
