/* Four floats at a time, which every instruction set has. Chances are needed to three digits, but
 * for every state of every record, so these trade the other digits for speed. */
#ifndef CD_STATS_QUADS_H
#define CD_STATS_QUADS_H

#include <stddef.h>
#include <stdint.h>

/* An array of floats whose length is a multiple of four may be read as these. */
typedef float cd_quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t cd_quad_bits __attribute__((vector_size(16)));

static inline cd_quad cd_quad_max(cd_quad a, cd_quad b) {
    cd_quad_bits greater = a > b;
    return (cd_quad)((greater & (cd_quad_bits)a) | (~greater & (cd_quad_bits)b));
}

/* The base-2 logarithm of positive x, exact at powers of 2 and straight between them. */
static inline cd_quad cd_quad_octaves(cd_quad x) {
    return __builtin_convertvector((cd_quad_bits)x - (127 << 23), cd_quad) * 0x1p-23F;
}

/* ln x for positive normal x, to 2e-5. With x = m 2^n, ln m = 2 atanh((m - 1) / (m + 1)). */
static inline cd_quad cd_quad_log(cd_quad x) {
    cd_quad_bits n = ((cd_quad_bits)x - 0x3f3504f3) >> 23; /* leaves m within a factor of sqrt 2 */
    cd_quad m = (cd_quad)((cd_quad_bits)x - n * (1 << 23));
    cd_quad s = (m - 1) / (m + 1), square = s * s;
    return __builtin_convertvector(n, cd_quad) * 0.69314718F +
           s * (2 + square * (2.0F / 3 + square * 0.4F));
}

/* e^x for x from -80 to 80, with a relative error below 1e-5. */
static inline cd_quad cd_quad_exp(cd_quad x) {
    const float rounder = 0x1.8p23F;
    cd_quad shifted = x * 1.44269504F + rounder;
    cd_quad r = x - (shifted - rounder) * 0.69314718F, square = r * r;
    cd_quad series =
        (1 + r) + square * ((0.5F + r * (1.0F / 6)) + square * (1.0F / 24 + r * (1.0F / 120)));
    return (cd_quad)((cd_quad_bits)series + ((cd_quad_bits)shifted - 0x4b400000) * (1 << 23));
}

/* Replaces scores by chances in proportion to their exponentials, none below e^-30 of the top. */
static inline void cd_quad_softmax(cd_quad *scores, size_t quads) {
    cd_quad top = scores[0], sum = {0};
    for (size_t q = 1; q < quads; q++) top = cd_quad_max(top, scores[q]);
    top = cd_quad_max(top, __builtin_shufflevector(top, top, 1, 0, 3, 2));
    top = cd_quad_max(top, __builtin_shufflevector(top, top, 2, 3, 0, 1));
    for (size_t q = 0; q < quads; q++)
        sum += scores[q] = cd_quad_exp(cd_quad_max(scores[q] - top, (cd_quad){0} - 30));
    float share = 1 / ((sum[0] + sum[1]) + (sum[2] + sum[3]));
    for (size_t q = 0; q < quads; q++) scores[q] *= share;
}

/* The score of the padding after the last state. */
#define CD_QUAD_NEVER (-1e6F)

#endif
