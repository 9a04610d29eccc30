#include "base/simd.h"

#include <string.h>

#include "base/error.h"

static cd_simd best, chosen;

__attribute__((constructor)) static void detect(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))
        best = CD_SIMD_AVX2;
    if (best == CD_SIMD_AVX2 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        best = CD_SIMD_AVX512;
#endif
    chosen = best;
}

cd_simd cd_simd_level(void) { return chosen; }

const char *cd_simd_name(cd_simd level) {
    static const char *const names[CD_SIMD_LEVELS] = {"baseline", "avx2", "avx512"};
    return names[level];
}

bool cd_simd_choose(const char *name) {
    for (cd_simd level = 0; level < CD_SIMD_LEVELS; level++) {
        if (strcmp(name, cd_simd_name(level)) != 0) continue;
        if (level > best) return cd_fail("this processor lacks %s", name);
        chosen = level;
        return true;
    }
    return cd_fail_usage("expected baseline, avx2 or avx512, not '%s'", name);
}
