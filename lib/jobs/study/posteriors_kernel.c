/* A posterior is held in a byte as its fourth root, so that small ones keep their order of size. */
#include "chromdom/vector.h"
#include "jobs/study/panel_parts.h"

#define STEPS 254 /* 255 is the stream's missing byte */

/* A record with no state has 0. One with a state but no posterior, as after cat, is certain. */
CD_INLINE cd_vector known_posterior(double own, cd_vector posterior, cd_vector state) {
    cd_vector certain = cd_vector_keep(state == own, cd_vector_of(1));
    return cd_vector_keep(
        state > 0, cd_vector_select((posterior >= 0) & (posterior <= 1), posterior, certain));
}

void CD_SIMD_NAME(cd_posteriors_encode)(size_t state, const double *posteriors,
                                        const double *states, size_t count, uint8_t *codes) {
    double known[CD_BLOCK_RECORDS], own = (double)state + 1;
    size_t done = 0;
    for (; done + CD_LANES <= count; done += CD_LANES)
        cd_vector_store(known + done, known_posterior(own, cd_vector_load(posteriors + done),
                                                      cd_vector_load(states + done)));
    for (; done < count; done++)
        known[done] =
            known_posterior(own, cd_vector_of(posteriors[done]), cd_vector_of(states[done]))[0];
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        codes[i] =
            (uint8_t)(int32_t)(__builtin_sqrtf(__builtin_sqrtf((float)known[i])) * STEPS + 0.5F);
}

void CD_SIMD_NAME(cd_posteriors_decode)(const uint8_t *codes, size_t count, float *posteriors) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float root = (float)codes[i] * (1.0F / STEPS);
        posteriors[i] = (root * root) * (root * root);
    }
}
