/* The distance of two samples in a row, from their posteriors p and q and the states' priors:
 *
 *     d = max(0, 1 - sum over states k of p[k] q[k] / prior[k]).
 *
 * The sum is the Bayes factor for the two having one state, against each having its own. So d is
 * near 1 only when each sample's reads rule out the other's state. A weak or shallow sample, whose
 * posteriors stay near the priors, is at no distance from any other, and neither is one with no
 * state. Any plain distance between p and q would take its lack of evidence for a change.
 *
 * For certain states d is 0 or 1. A labelling's difference is its weighted sum of the distances. */
#include "chromdom/matrix.h"
#include "stats/contrast.h"

#define STEP ((size_t)CD_CONTRAST_STEP)

/* Sets scaled[state][STEP] to a sample's posteriors over the roots of the priors, and after them
 * a row that is 1 where it has a state. */
static void scale_sample(const cd_contrast_rows *rows, const float *posteriors, const float *scales,
                         float *scaled) {
    float *known = scaled + rows->states * STEP;
    memset(known, 0, STEP * sizeof *known);
    for (size_t k = 0; k < rows->states; k++) {
#pragma omp simd
        for (size_t i = 0; i < STEP; i++) {
            float posterior = posteriors[k * rows->stride + i];
            scaled[k * STEP + i] = posterior * scales[k];
            known[i] = posterior > 0 ? 1 : known[i];
        }
    }
}

typedef float float_vector __attribute__((vector_size(CD_LANES * 8), aligned(4)));
#define WIDE (STEP * sizeof(float) / sizeof(float_vector))

static void find_distances(size_t states, const float *first, const float *second,
                           double *distances) {
    const float_vector *p = (const float_vector *)first, *q = (const float_vector *)second;
    float_vector rest[WIDE];
    CD_UNROLL
    for (size_t v = 0; v < WIDE; v++) rest[v] = p[states * WIDE + v] * q[states * WIDE + v];
    for (size_t k = 0; k < states; k++) {
        CD_UNROLL
        for (size_t v = 0; v < WIDE; v++) rest[v] -= p[k * WIDE + v] * q[k * WIDE + v];
    }
    float each[STEP];
    memcpy(each, rest, sizeof each);
#pragma omp simd
    for (size_t i = 0; i < STEP; i++) distances[i] = each[i] > 0 ? each[i] : 0;
}

void CD_SIMD_NAME(cd_contrast_differences)(const cd_contrast *contrast,
                                           const cd_contrast_rows *rows, double *differences) {
    size_t samples = contrast->samples, states = rows->states, size = (states + 1) * STEP;
    g_autofree float *scales = g_new(float, states);
    g_autofree float *scaled = g_new(float, (samples * size));
    g_autofree double *distances = g_new(double, (samples * STEP));
    g_autofree double *sums = g_new(double, (contrast->labellings * STEP));
    for (size_t k = 0; k < states; k++) scales[k] = (float)(1 / __builtin_sqrt(rows->priors[k]));
    for (size_t first = 0; first < rows->rows; first += STEP) {
        memset(sums, 0, contrast->labellings * STEP * sizeof *sums);
        for (size_t i = 0; i < samples; i++) {
            scale_sample(rows, rows->posteriors + i * states * rows->stride + first, scales,
                         scaled + i * size);
            for (size_t j = 0; j < i; j++)
                find_distances(states, scaled + i * size, scaled + j * size, distances + j * STEP);
            cd_matrix weights = {contrast->weights + cd_contrast_pairs(i), contrast->labellings,
                                 cd_contrast_pairs(samples)};
            cd_matrix_combine(weights, (cd_matrix){distances, i, STEP}, STEP, sums, STEP);
        }
        for (size_t r = 0; r < contrast->labellings; r++)
            memcpy(differences + r * rows->stride + first, sums + r * STEP, STEP * sizeof *sums);
    }
}
