/* Given the margins, the shared count X is hypergeometric:
 *
 *     P(x + 1) / P(x) = (a - x) (b - x) / ((x + 1) (total - a - b + x + 1))
 *
 * Fisher's test sums these outward from the mode, until they vanish. Its two-sided p is the chance
 * of a table no likelier than the observed one. Pearson's statistic is the square of
 *
 *     z = (x - E) / sqrt(E (1 - a / total) (1 - b / total)),   E = a b / total,
 *
 * and Yates' correction moves x toward E by up to a half. */
#include "stats/overlap.h"

#include <float.h>
#include <glib.h>
#include <math.h>
#include <stdbool.h>

#define TIE 1e-7 /* probabilities this close, relatively, are equal but for rounding */

/* P(x + step) / P(x), for a step of 1 or -1; it is 0 at the ends of the range. */
static double step_ratio(cd_contingency table, double x, double step) {
    double a = (double)table.a, b = (double)table.b, rest = (double)table.total - a - b;
    if (step > 0) return (a - x) * (b - x) / ((x + 1) * (rest + x + 1));
    return x * (rest + x) / ((a - x + 1) * (b - x + 1));
}

/* P(shared) / P(mode) */
static double weight_of_observed(cd_contingency table, double mode) {
    double shared = (double)table.shared, step = shared > mode ? 1 : -1, weight = 1, x = mode;
    while (x != shared && weight > DBL_MIN) {
        weight *= step_ratio(table, x, step);
        x += step;
    }
    return weight;
}

double cd_contingency_fisher(cd_contingency table, cd_tail tail) {
    size_t whole_mode = (table.a + 1) * (table.b + 1) / (table.total + 2);
    double mode = (double)whole_mode, shared = (double)table.shared, all = 0, extreme = 0;
    double observed = weight_of_observed(table, mode);
    double negligible = fmax(observed * DBL_EPSILON, DBL_MIN);
    for (int step = 1; step >= -1; step -= 2) {
        double x = step > 0 ? mode : mode - 1;
        double weight = step > 0 ? 1 : step_ratio(table, mode, step);
        while (weight > negligible) {
            bool counts = tail == CD_TAIL_GREATER ? x >= shared
                          : tail == CD_TAIL_LESS  ? x <= shared
                                                  : weight <= observed * (1 + TIE);
            all += weight;
            if (counts) extreme += weight;
            weight *= step_ratio(table, x, step);
            x += step;
        }
    }
    return extreme / all;
}

double cd_contingency_chi_square(cd_contingency table, cd_tail tail) {
    double total = (double)table.total, a = (double)table.a, b = (double)table.b;
    double expected = a * b / total, excess = (double)table.shared - expected;
    double variance = expected * (1 - a / total) * (1 - b / total);
    if (!(variance > 0)) return 1;
    double z = copysign(fmax(fabs(excess) - 0.5, 0), excess) / sqrt(variance);
    if (tail == CD_TAIL_BOTH) return erfc(fabs(z) / G_SQRT2);
    return erfc((tail == CD_TAIL_GREATER ? z : -z) / G_SQRT2) / 2;
}
