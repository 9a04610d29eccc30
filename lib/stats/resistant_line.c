/* As in Tukey's resistant line, a low and a high group of pairs each give a point, from their
 * medians. Here the groups are the pairs that are low in both x and y, and high in both, so that
 * the two are treated alike and a pair that has changed is in neither. The high group is small,
 * because a mark may be high at few genes. Each round moves y onto x, and chooses the groups anew.
 */
#include "stats/resistant_line.h"

#include <glib.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#define ROUNDS 30
#define SETTLED 1e-4 /* of the span between the groups */
#define LOW_SHARE 0.4
#define HIGH_SHARE 0.15
#define LEAST_PAIRS 50

/* The medians of a group's (x + y) / 2, and of its y - x. */
typedef struct {
    double level, gap;
} group_medians;

/* The group is the lowest `share` by the larger of x and y, after both are multiplied by `sign`. */
static group_medians summarise(const double *x, const double *y, size_t count, double sign,
                               double share) {
    g_autofree double *levels = g_new(double, count), *gaps = g_new(double, count);
    for (size_t i = 0; i < count; i++) levels[i] = fmax(sign * x[i], sign * y[i]);
    double limit = gsl_stats_select(levels, 1, count, (size_t)(share * (double)count));
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (fmax(sign * x[i], sign * y[i]) > limit) continue;
        levels[size] = (x[i] + y[i]) / 2;
        gaps[size++] = y[i] - x[i];
    }
    return (group_medians){gsl_stats_median(levels, 1, size), gsl_stats_median(gaps, 1, size)};
}

cd_resistant_line cd_resistant_line_fit(const double *x, const double *y, size_t count) {
    cd_resistant_line line = {0, 1};
    g_autofree double *moved = g_new(double, count);
    for (int round = 0; round < ROUNDS && count >= LEAST_PAIRS; round++) {
        for (size_t i = 0; i < count; i++) moved[i] = (y[i] - line.intercept) / line.slope;
        group_medians low = summarise(x, moved, count, 1, LOW_SHARE);
        group_medians high = summarise(x, moved, count, -1, HIGH_SHARE);
        double span = high.level - low.level, tilt = (high.gap - low.gap) / 2;
        double slope = span > fabs(tilt) ? (span + tilt) / (span - tilt) : 1;
        line.intercept +=
            line.slope * (low.level + low.gap / 2 - slope * (low.level - low.gap / 2));
        line.slope *= slope;
        if (fmax(fabs(low.gap), fabs(high.gap)) <= SETTLED * span) break;
    }
    return line;
}
