/* A piece is summed from its first value and then centred on its own mean, so a large offset costs
 * no digits. Pieces a and b are merged by the update of Chan, Golub and LeVeque:
 *
 *     squares = squares(a) + squares(b) + (mean(b) - mean(a))^2 n(a) n(b) / (n(a) + n(b)). */
#include "stats/moments.h"

#include <math.h>

cd_moments cd_moments_of(const double *values, size_t count) {
    size_t first = 0;
    while (first < count && isnan(values[first])) first++;
    if (first == count) return (cd_moments){0};
    double origin = isinf(values[first]) ? 0 : values[first], observed = 0, sum = 0, squares = 0;
#pragma omp simd reduction(+ : observed, sum)
    for (size_t i = first; i < count; i++) {
        observed += isnan(values[i]) ? 0 : 1;
        sum += (isnan(values[i]) ? origin : values[i]) - origin;
    }
    double mean = origin + sum / observed;
#pragma omp simd reduction(+ : squares)
    for (size_t i = first; i < count; i++) {
        double deviation = (isnan(values[i]) ? mean : values[i]) - mean;
        squares += deviation * deviation;
    }
    return (cd_moments){observed, mean, squares};
}

void cd_moments_merge(cd_moments *total, cd_moments part) {
    if (part.count == 0) return;
    double step = part.mean - total->mean, share = part.count / (total->count + part.count);
    total->squares += part.squares + total->count * share * step * step;
    total->mean += step * share;
    total->count += part.count;
}
