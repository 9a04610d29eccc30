#include "stats/state_matches.h"

#include <math.h>

#include "stats/jackknife.h"

#define FEWEST_MARKS 3 /* two always correlate at 1 or -1 */

static double largest_size(const cd_array *means) {
    double largest = 0;
    for (size_t k = 0; k < means->count; k++) largest = fmax(largest, fabs(means->values[k]));
    return largest;
}

static bool are_probabilities(cd_arrays means) {
    for (size_t m = 0; m < means.count; m++)
        for (size_t k = 0; k < means.at[m]->count; k++)
            if (means.at[m]->values[k] < 0 || means.at[m]->values[k] > 1) return false;
    return true;
}

cd_state_match cd_best_match(cd_arrays own, size_t state, cd_arrays other) {
    size_t states = other.count ? other.at[0]->count : 0;
    g_autofree cd_pair_sums *sums = g_new0(cd_pair_sums, states + 1);
    bool probabilities = are_probabilities(own);
    for (size_t m = 0; m < own.count; m++) {
        const cd_array *others = cd_arrays_find(other, own.at[m]->name);
        double unit = probabilities ? 1 : largest_size(own.at[m]);
        for (size_t k = 0; k < states; k++) {
            double x = cd_array_at(own.at[m], state) / unit, y = cd_array_at(others, k) / unit;
            if (isfinite(x + y))
                sums[k] = cd_pair_sums_add(sums[k], (cd_pair_sums){1, x, y, x * x, y * y, x * y});
        }
    }
    cd_state_match best = {CD_NONE, NAN, NAN};
    for (size_t k = 0; k < states; k++) {
        const cd_pair_sums *pair = &sums[k];
        cd_state_match match = {k,
                                pair->count < FEWEST_MARKS ? NAN : cd_pair_sums_correlation(pair),
                                sqrt(fmax(pair->xx - 2 * pair->xy + pair->yy, 0) / pair->count)};
        bool better = isnan(best.correlation)
                          ? !isnan(match.correlation) || !(match.distance >= best.distance)
                          : match.correlation > best.correlation;
        if (pair->count > 0 && better) best = match;
    }
    return best;
}
