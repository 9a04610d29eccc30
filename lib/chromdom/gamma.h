/* Factorials, for count families. All rest on the error of Stirling's formula,
 *
 *     C(a) = ln Gamma(a) - (a - 1/2) ln a + a - ln(2 pi) / 2,
 *
 * which is small, so that differences of ln Gamma lose no digits. (And lgamma writes a global.) */
#ifndef CHROMDOM_GAMMA_H
#define CHROMDOM_GAMMA_H

#include <math.h>

#include "vector.h"

#define CD_SMALL_COUNTS 256 /* counts below this are looked up in tables */
#define CD_LOG_ROOT_TWO_PI 0.9189385332046727

/* C(a), for a positive. */
static inline double cd_stirling_error(double a) {
    if (a < 32) return log(tgamma(a)) - (a - 0.5) * log(a) + a - CD_LOG_ROOT_TWO_PI;
    double s = 1 / (a * a);
    return (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s / 1680))) / a;
}

/* C(a), for a of CD_SMALL_COUNTS or more. */
CD_INLINE cd_vector cd_vector_stirling_error(cd_vector a) {
    cd_vector inverse = 1 / a;
    return (1.0 / 12 - inverse * inverse * (1.0 / 360)) * inverse;
}

/* ln x!, for x of CD_SMALL_COUNTS or more. */
CD_INLINE cd_vector cd_vector_log_factorial(cd_vector x) {
    return (x + 0.5) * cd_vector_log(x) - x + CD_LOG_ROOT_TWO_PI + cd_vector_stirling_error(x);
}

typedef struct {
    double of[CD_SMALL_COUNTS + 1]; /* ln x!, and then a 0 that stands for any other value */
} cd_factorials;

static inline void cd_factorials_fill(cd_factorials *table) {
    table->of[0] = table->of[CD_SMALL_COUNTS] = 0;
    for (size_t x = 1; x < CD_SMALL_COUNTS; x++) table->of[x] = table->of[x - 1] + log((double)x);
}

/* Subtracts ln x! from sums[record] where x is observed. `count` is a multiple of CD_LANES. */
static inline void cd_factorials_subtract(const cd_factorials *table, const double *column,
                                          size_t count, double *sums) {
    typedef int32_t indices __attribute__((vector_size(CD_LANES * 4)));
    const cd_vector limit = cd_vector_of(CD_SMALL_COUNTS);
    cd_vector largest = {0};
    int32_t index[count + 1];
    for (size_t i = 0; i < count; i += CD_LANES) {
        cd_vector x = cd_vector_load(column + i);
        cd_vector small = cd_vector_max(cd_vector_min(x, limit), cd_vector_of(0));
        indices converted = __builtin_convertvector(small, indices);
        memcpy(index + i, &converted, sizeof converted);
        largest = cd_vector_max(x, largest);
    }
    CD_UNROLL
    for (size_t i = 0; i < count; i++) sums[i] -= table->of[index[i]];
    if (!cd_mask_any(largest >= limit)) return;
    for (size_t i = 0; i < count; i += CD_LANES) {
        cd_vector x = cd_vector_load(column + i);
        cd_vector large =
            cd_vector_keep(x >= limit, cd_vector_log_factorial(cd_vector_max(x, limit)));
        cd_vector_store(sums + i, cd_vector_load(sums + i) - large);
    }
}

/* The rising factorial a (a + 1) ... (a + x - 1) over a^x, as a logarithm:
 *
 *     R(x; a) = sum over j < x of ln(1 + j / a) = (x + a - 1/2) ln(1 + x / a) - x + C(x + a) -
 * C(a).
 *
 * It is what the negative binomial and the beta-binomial add to the Poisson and the binomial, and
 * it goes smoothly to 0 as a grows. This is for x of CD_SMALL_COUNTS or more; `error` is C(a). */
CD_INLINE cd_vector cd_vector_rising(cd_vector x, cd_vector a, cd_vector error) {
    return (x + a - 0.5) * cd_vector_log1p(x / a) - x + cd_vector_stirling_error(x + a) - error;
}

#endif
