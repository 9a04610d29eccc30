/* Subtracting what leaves a window would let one huge value spoil every later sum, and leave
 * rounding dust where all values are 0. So the window [left, right) is cut at `middle`: before it
 * are sums from each value up to the cut, and after it one growing sum. When the left edge reaches
 * the cut, the cut moves to the right edge. Each value is added twice and never subtracted. */
#include "stats/moving_sum.h"

#include <glib.h>
#include <math.h>

void cd_moving_sum(const double *values, const double *places, size_t count, double reach,
                   double *sums, uint32_t *sizes) {
    g_autofree double *up_to_cut = g_new(double, count);
    size_t left = 0, middle = 0, right = 0;
    uint32_t observed = 0;
    double after_cut = 0;
    for (size_t i = 0; i < count; i++) {
        for (; right < count && (right <= i || places[right] <= places[i] + reach); right++) {
            if (isnan(values[right])) continue;
            after_cut += values[right];
            observed++;
        }
        for (; places[left] < places[i] - reach; left++)
            if (!isnan(values[left])) observed--;
        if (left >= middle) {
            double sum = 0;
            for (size_t k = right; k-- > left;)
                up_to_cut[k] = sum += isnan(values[k]) ? 0 : values[k];
            middle = right;
            after_cut = 0;
        }
        sums[i] = up_to_cut[left] + after_cut;
        sizes[i] = observed;
    }
}
