#include "stats/copy_number.h"

#include <glib.h>
#include <math.h>

#include "stats/moments.h"

#define GROUP 20       /* genes, whose level is compared with that of the next group but one */
#define LEAST_ERRORS 3 /* standard errors, by which their correlation must pass 0 */
#define REACH 25       /* genes on each side, of the track's window */

static double mean_level(const cd_gene_levels *levels, size_t first, size_t end) {
    cd_moments all = {0};
    for (size_t m = 0; m < levels->marks; m++)
        cd_moments_merge(&all,
                         cd_moments_of(levels->logs + m * levels->genes + first, end - first));
    return all.mean;
}

bool cd_copy_number_varies(const cd_gene_levels *levels) {
    size_t groups = levels->genes / GROUP;
    if (levels->marks < 2 || groups < 3) return false;
    g_autofree double *means = g_new(double, groups);
    for (size_t g = 0; g < groups; g++) means[g] = mean_level(levels, g * GROUP, (g + 1) * GROUP);
    cd_moments all = cd_moments_of(means, groups);
    double products = 0;
    for (size_t g = 2; g < groups; g++)
        products += (means[g] - all.mean) * (means[g - 2] - all.mean);
    return products * sqrt((double)groups) > LEAST_ERRORS * all.squares;
}

double cd_copy_number_scatter(const cd_gene_levels *levels) {
    double squares = 0, freedom = 0;
    g_autofree double *own = g_new(double, levels->marks);
    for (size_t i = 0; i < levels->genes; i++) {
        for (size_t m = 0; m < levels->marks; m++) own[m] = levels->logs[m * levels->genes + i];
        cd_moments gene = cd_moments_of(own, levels->marks);
        squares += gene.squares;
        freedom += fmax(gene.count - 1, 0);
    }
    return sqrt(squares / fmax(freedom, 1));
}

/* The marks' mean change, as far as each of them has it, give or take one standard error. Silent
 * chromatin lowers all marks too, but unequally, so a loss of over one copy counts only as far as
 * they agree. */
static double shared_change(const cd_gene_levels *levels, size_t first, size_t end) {
    double lowest = INFINITY, highest = -INFINITY, sum = 0, seen = 0;
    for (size_t m = 0; m < levels->marks; m++) {
        cd_moments own = cd_moments_of(levels->logs + m * levels->genes + first, end - first);
        if (own.count == 0) continue;
        sum += own.mean;
        seen++;
        lowest = fmin(lowest, own.mean);
        highest = fmax(highest, own.mean);
    }
    if (seen == 0) return 0;
    double mean = sum / seen, slack = levels->scatter / sqrt((double)(end - first));
    double change = CLAMP(mean, fmin(highest - slack, 0), fmax(lowest + slack, 0));
    if (change >= levels->one_copy) return change;
    return fmin(levels->one_copy, change + fmax(highest - lowest - 2 * slack, 0));
}

double cd_copy_number_of(const cd_gene_levels *levels, size_t first, size_t end) {
    double shared = shared_change(levels, first, end);
    return 2 * fabs(shared) >= fabs(mean_level(levels, first, end)) ? shared : 0;
}

void cd_copy_number_track(const cd_gene_levels *levels, double *changes) {
    for (size_t first = 0, end = 0; first < levels->genes; first = end) {
        for (end++; end < levels->genes && !levels->starts[end];) end++;
        for (size_t i = first; i < end; i++)
            changes[i] = shared_change(levels, i - MIN(i - first, REACH), MIN(i + REACH + 1, end));
    }
}
