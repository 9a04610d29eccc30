/* The choice of instruction set. A source file named *_kernel.c is compiled once for each set:
 *
 *     CD_SIMD_DECLARE(double, cd_sum, (const double *values, size_t count));  // header
 *     double CD_SIMD_NAME(cd_sum)(const double *values, size_t count) {...}   // sum_kernel.c
 *     CD_SIMD_PICK(cd_sum)(values, count);                                    // caller */
#ifndef CD_BASE_SIMD_H
#define CD_BASE_SIMD_H

#include <stdbool.h>

typedef enum { CD_SIMD_BASELINE, CD_SIMD_AVX2, CD_SIMD_AVX512, CD_SIMD_LEVELS } cd_simd;

/* The set in use: the best that the processor has, unless cd_simd_choose() said otherwise. */
cd_simd cd_simd_level(void);
const char *cd_simd_name(cd_simd level);

/* Takes a name as in CHROMDOM_SIMD. Fails on an unknown set, or one that the processor lacks. */
bool cd_simd_choose(const char *name);

#if defined(CD_BUILD_AVX512)
#define CD_SIMD_NAME(name) name##_avx512
#elif defined(CD_BUILD_AVX2)
#define CD_SIMD_NAME(name) name##_avx2
#else
#define CD_SIMD_NAME(name) name##_baseline
#endif

#define CD_SIMD_DECLARE(result, name, arguments) \
    result name##_baseline arguments, name##_avx2 arguments, name##_avx512 arguments

#if defined(__x86_64__)
#define CD_SIMD_PICK(name)                             \
    (cd_simd_level() == CD_SIMD_AVX512 ? name##_avx512 \
     : cd_simd_level() == CD_SIMD_AVX2 ? name##_avx2   \
                                       : name##_baseline)
#else
#define CD_SIMD_PICK(name) name##_baseline
#endif

#endif
