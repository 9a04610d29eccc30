/* Vectors of doubles at the width of the instruction set that this file is compiled for.
 *
 * A kernel is written once with these and compiled once per instruction set. The arithmetic and
 * comparison operators work on them; a comparison gives a cd_mask. Needs gcc 12 or clang. */
#ifndef CHROMDOM_VECTOR_H
#define CHROMDOM_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define CD_LANES 8
#define CD_LANES_EVEN 0, 2, 4, 6, 8, 10, 12, 14
#define CD_LANES_ODD 1, 3, 5, 7, 9, 11, 13, 15
#define CD_X86_MAX(a, b) _mm512_max_pd(a, b)
#define CD_X86_MIN(a, b) _mm512_min_pd(a, b)
#define CD_X86_ANY(a) _mm512_test_epi64_mask((__m512i)(a), (__m512i)(a))
#define CD_X86_SQRT(a) _mm512_sqrt_pd(a)
#include <immintrin.h>
#elif defined(__AVX2__)
#define CD_LANES 4
#define CD_LANES_EVEN 0, 2, 4, 6
#define CD_LANES_ODD 1, 3, 5, 7
#define CD_X86_MAX(a, b) __builtin_ia32_maxpd256(a, b)
#define CD_X86_MIN(a, b) __builtin_ia32_minpd256(a, b)
#define CD_X86_ANY(a) __builtin_ia32_movmskpd256((cd_vector)(a))
#define CD_X86_SQRT(a) __builtin_ia32_sqrtpd256(a)
#else
#define CD_LANES 2
#define CD_LANES_EVEN 0, 2
#define CD_LANES_ODD 1, 3
#if defined(__SSE2__)
#define CD_X86_MAX(a, b) __builtin_ia32_maxpd(a, b)
#define CD_X86_MIN(a, b) __builtin_ia32_minpd(a, b)
#endif
#endif

#define CD_INLINE static inline __attribute__((always_inline))
#ifdef CD_NO_UNROLL /* for sanitizer builds, which would take minutes */
#define CD_UNROLL
#else
#define CD_UNROLL _Pragma("GCC unroll 16")
#endif

typedef double cd_vector __attribute__((vector_size(CD_LANES * 8)));
typedef int64_t cd_mask __attribute__((vector_size(CD_LANES * 8)));
typedef uint64_t cd_bits __attribute__((vector_size(CD_LANES * 8)));

/* Loads and stores need no alignment. */
CD_INLINE cd_vector cd_vector_load(const double *from) {
    cd_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

CD_INLINE void cd_vector_store(double *to, cd_vector value) {
    typedef double unaligned __attribute__((vector_size(CD_LANES * 8), aligned(8)));
    *(unaligned *)to = value;
}

CD_INLINE cd_vector cd_vector_of(double value) { return value - (cd_vector){0}; }

CD_INLINE cd_vector cd_vector_select(cd_mask mask, cd_vector yes, cd_vector no) {
    return (cd_vector)((mask & (cd_mask)yes) | (~mask & (cd_mask)no));
}

/* `value` where the mask is set, and 0 elsewhere. */
CD_INLINE cd_vector cd_vector_keep(cd_mask mask, cd_vector value) {
    return (cd_vector)(mask & (cd_mask)value);
}

/* Set where the value is not NaN. */
CD_INLINE cd_mask cd_vector_observed(cd_vector value) {
    return value == value; // NOLINT(misc-redundant-expression)
}

/* Both give `b` where either is NaN. */
CD_INLINE cd_vector cd_vector_max(cd_vector a, cd_vector b) {
#ifdef CD_X86_MAX
    return CD_X86_MAX(a, b);
#else
    return cd_vector_select(a > b, a, b);
#endif
}

CD_INLINE cd_vector cd_vector_min(cd_vector a, cd_vector b) {
#ifdef CD_X86_MIN
    return CD_X86_MIN(a, b);
#else
    return cd_vector_select(a < b, a, b);
#endif
}

CD_INLINE cd_vector cd_vector_abs(cd_vector value) {
    return (cd_vector)((cd_mask)value & INT64_MAX);
}

CD_INLINE cd_vector cd_vector_sqrt(cd_vector value) {
#ifdef CD_X86_SQRT
    return CD_X86_SQRT(value);
#else
    return (cd_vector){__builtin_sqrt(value[0]), __builtin_sqrt(value[1])};
#endif
}

CD_INLINE double cd_vector_sum(cd_vector value) {
    CD_UNROLL
    for (int width = CD_LANES; width > 1; width /= 2)
        value = __builtin_shufflevector(value, value, CD_LANES_EVEN) +
                __builtin_shufflevector(value, value, CD_LANES_ODD);
    return value[0];
}

CD_INLINE bool cd_mask_any(cd_mask mask) {
#ifdef CD_X86_ANY
    return CD_X86_ANY(mask) != 0;
#else
    int64_t any = 0;
    CD_UNROLL
    for (int lane = 0; lane < CD_LANES; lane++) any |= mask[lane];
    return any != 0;
#endif
}

/* Transposes a square of CD_LANES vectors in place. */
CD_INLINE void cd_vector_transpose(cd_vector *rows) {
    CD_UNROLL
    for (int width = CD_LANES; width > 1; width /= 2) {
        cd_vector dealt[CD_LANES];
        CD_UNROLL
        for (size_t i = 0; i < CD_LANES / 2; i++) {
            cd_vector a = rows[2 * i], b = rows[2 * i + 1];
            dealt[i] = __builtin_shufflevector(a, b, CD_LANES_EVEN);
            dealt[i + CD_LANES / 2] = __builtin_shufflevector(a, b, CD_LANES_ODD);
        }
        CD_UNROLL
        for (size_t i = 0; i < CD_LANES; i++) rows[i] = dealt[i];
    }
}

/* e^x for x in [-708, 709], which the caller ensures; relative error below 1e-12.
 * x = n ln 2 + r, with a Taylor series for e^r and n added to its exponent. */
CD_INLINE cd_vector cd_vector_exp(cd_vector x) {
    const double rounder = 0x1.8p52;
    cd_vector shifted = x * 1.4426950408889634 + rounder;
    cd_vector r = x - (shifted - rounder) * 0.6931471805599453;
    cd_vector square = r * r, fourth = square * square; /* Estrin's scheme: short chains */
    cd_vector low = (r + 1) + square * (r * (1.0 / 6) + 0.5);
    cd_vector middle = (r * (1.0 / 120) + 1.0 / 24) + square * (r * (1.0 / 5040) + 1.0 / 720);
    cd_vector high = (r * (1.0 / 362880) + 1.0 / 40320) + square * (1.0 / 3628800);
    cd_vector series = low + fourth * (middle + fourth * high);
    return (cd_vector)((cd_bits)series + ((cd_bits)shifted << 52));
}

/* Splits positive normal x into m 2^n with m in [1/sqrt 2, sqrt 2); returns m. */
CD_INLINE cd_vector cd_vector_split(cd_vector x, cd_vector *exponent) {
    const uint64_t root_half = 0x3fe6a09e667f3bcdU, one = 0x3ff0000000000000U;
    cd_bits moved = (cd_bits)x + (one - root_half);
    *exponent = (cd_vector)((moved >> 52) | 0x4330000000000000U) - (0x1p52 + 1023);
    return (cd_vector)((moved & 0x000fffffffffffffU) + root_half);
}

/* ln x for positive normal x; relative error below 1e-14. ln m = 2 atanh((m - 1) / (m + 1)). */
CD_INLINE cd_vector cd_vector_log(cd_vector x) {
    cd_vector exponent, m = cd_vector_split(x, &exponent);
    cd_vector s = (m - 1) / (m + 1), square = s * s, series = cd_vector_of(2.0 / 17);
    CD_UNROLL
    for (int odd = 15; odd > 0; odd -= 2) series = series * square + 2.0 / odd;
    return exponent * 0.6931471805599453 + series * s;
}

/* ln(1 + x) for finite x above -1, accurate for tiny x: it adds back what 1 + x rounds away. */
CD_INLINE cd_vector cd_vector_log1p(cd_vector x) {
    cd_vector sum = 1 + x;
    return cd_vector_log(sum) + (x - (sum - 1)) / sum;
}

#endif
