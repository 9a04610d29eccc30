/* A site that lies between two states, or that no state fits, may be put in one by a deep library
 * and in the other by a shallow one. Its marks are then the same in both, so they are asked too.
 *
 * Each library gives a level for the region, and its variance. With Y the library's reads there, E
 * those of the local background and e its efficiency, the level is the fold 1 + (Y / E - 1) / e. If
 * all have the fold f, and g = 1 + e (f - 1), the variance is
 *
 *     (noise g / E + (SPREAD g)^2) / e^2.
 *
 * Under a family with no background, each library is first standardised over all its records, so
 * that its scale does not matter. The level is then the mean of the region's n records, and its
 * variance that of replicates in those records' states, times 1 / n + SPREAD^2. Where the region's
 * own replicates scatter more than that, the variance is raised, as in a moderated t test.
 *
 * Few reads give a level a long upper tail. So f is taken a third of the way from the mean of all
 * towards the group with less weight, which brings the result close to the likelihood ratio's.
 *
 * The groups' weighted means are compared inside each stratum, and the strata are weighted in turn,
 * as by Cochran, Mantel and Haenszel. The relabellings calibrate the result, so these variances
 * need only rank the regions well.
 *
 * A change of copy number moves every mark the same way, which no change of chromatin does. Where
 * all do, their folds must still differ once the least of their changes is taken out. Other values
 * may have been transformed, so nothing can be taken out. There a mark does not count if a control
 * moves with it, or else if all marks do; for a gene, also if they do so over its neighbours. */
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "jobs/study/diff_libraries.h"

#define SHARED \
    2.0 /* standard errors by which a control, or every mark, moves with the copy number */
#define SHARED_AROUND 3.0 /* likewise, over a gene and its neighbours on one side */
#define NEAR ((size_t)7)  /* neighbours on one side */
#define FAR ((size_t)31)
#define PRIOR_FREEDOM 4.0 /* of the variance that is usual among replicates */
#define SPREAD 0.2        /* between libraries, however many reads they have */

/* The sums are [track][sample][SUMS]. The weight is that of the backgrounds, or else the records.
 */
enum { VALUES, WEIGHT, VARIANCES, SUMS };

size_t cd_diff_marks_size(const cd_diff_marks *marks) {
    return SUMS * marks->tracks * marks->samples;
}

void cd_diff_marks_add(const cd_diff_marks *marks, const cd_tile *tile, size_t first, size_t end,
                       double *sums) {
    for (size_t m = 0; m < marks->tracks; m++) {
        for (size_t s = 0; s < marks->samples; s++, sums += SUMS) {
            const float *own = tile->values + s * marks->columns->len * CD_TILE_ROWS;
            const float *values = own + m * CD_TILE_ROWS;
            const float *percents = marks->enriched[m] ? own + marks->tracks * CD_TILE_ROWS : NULL;
            const uint16_t *states = tile->states + s * CD_TILE_ROWS;
            double sum = 0, weight = 0, variances = 0;
            for (size_t i = first; i < end; i++) {
                double each = percents ? 0.01 * percents[i] : states[i] < marks->states;
                if (!(each > 0) || !isfinite(values[i])) continue;
                sum += values[i];
                weight += each;
                if (!percents) variances += marks->variance[m * marks->states + states[i]];
            }
            sums[VALUES] += sum;
            sums[WEIGHT] += weight;
            sums[VARIANCES] += variances;
        }
    }
}

typedef struct {
    double weight, sum, squares, count;
} weighted_sum;

static void add_weighted(weighted_sum *total, double value, double weight) {
    *total = (weighted_sum){total->weight + weight, total->sum + weight * value,
                            total->squares + weight * value * value, total->count + 1};
}

/* Adds the weighted squares about the mean, and their degrees of freedom. */
static void add_scatter(double scatter[2], weighted_sum part) {
    if (part.count == 0) return;
    scatter[0] += part.squares - part.sum * part.sum / part.weight;
    scatter[1] += part.count - 1;
}

/* Adds up each stratum's two groups, with the variances that hold at the fold `common`, and returns
 * a better one. */
static double add_levels(const cd_diff_marks *marks, size_t mark, const double *sums,
                         const bool *second, double common, weighted_sum *groups) {
    const cd_contrast *contrast = marks->plan->contrast;
    memset(groups, 0, 2 * contrast->strata * sizeof *groups);
    weighted_sum all[2] = {{0}};
    for (size_t s = 0; s < marks->samples; s++, sums += SUMS) {
        const cd_diff_library *own = &marks->libraries[mark * marks->samples + s];
        double expected = sums[WEIGHT] * own->depth, e = own->efficiency,
               gain = 1 + e * (common - 1);
        if (!(expected > 0)) continue;
        double level = (sums[VALUES] / sums[WEIGHT] - own->centre) / own->scale;
        double variance =
            marks->enriched[mark]
                ? (own->noise * gain / expected + SPREAD * SPREAD * gain * gain) / (e * e)
                : sums[VARIANCES] / sums[WEIGHT] * (1 / sums[WEIGHT] + SPREAD * SPREAD);
        add_weighted(&groups[2 * contrast->stratum[s] + second[s]], level, 1 / variance);
        add_weighted(&all[second[s]], level, 1 / variance);
    }
    double weight = all[0].weight + all[1].weight, mean = (all[0].sum + all[1].sum) / weight;
    weighted_sum lighter = all[all[1].weight < all[0].weight];
    return mean + (lighter.sum / lighter.weight - mean) * (1 - 2 * lighter.weight / weight) / 3;
}

static double score_mark(const cd_diff_marks *marks, size_t mark, const double *sums,
                         const bool *second, weighted_sum *groups) {
    sums += SUMS * mark * marks->samples;
    double common = add_levels(marks, mark, sums, second, 1, groups);
    if (marks->enriched[mark] && common > 1) add_levels(marks, mark, sums, second, common, groups);
    weighted_sum change = {0};
    double scatter[2] = {PRIOR_FREEDOM, PRIOR_FREEDOM};
    for (size_t i = 0; i < marks->plan->contrast->strata; i++, groups += 2) {
        add_scatter(scatter, groups[0]);
        add_scatter(scatter, groups[1]);
        if (groups[0].weight == 0 || groups[1].weight == 0) continue;
        add_weighted(&change, groups[1].sum / groups[1].weight - groups[0].sum / groups[0].weight,
                     1 / (1 / groups[0].weight + 1 / groups[1].weight));
    }
    add_scatter(scatter, change);
    double excess = marks->enriched[mark] ? 1 : fmax(scatter[0] / scatter[1], 1);
    return change.weight > 0 ? change.sum / sqrt(change.weight * excess) : 0;
}

/* A mark's change from the first group to the second. */
typedef struct {
    double logarithm;  /* of the ratio; NaN if a group lacks the mark */
    bool second_moved; /* that group is the further from the background */
} fold_change;

/* A ratio of few reads is brought a standard error closer to 1. */
static fold_change change_of(const cd_diff_marks *marks, size_t mark, const double *sums,
                             const bool *second) {
    double seen[2] = {0.5, 0.5}, expected[2] = {0};
    for (size_t s = 0, at = mark * marks->samples; s < marks->samples && marks->enriched[mark];
         s++, at++) {
        if (marks->libraries[at].scale == 0) continue;
        seen[second[s]] += sums[SUMS * at + VALUES];
        expected[second[s]] += sums[SUMS * at + WEIGHT] * marks->libraries[at].depth;
    }
    if (!(expected[0] > 0 && expected[1] > 0)) return (fold_change){NAN, false};
    double from = log(seen[0] / expected[0]), to = log(seen[1] / expected[1]);
    double size = fmax(fabs(to - from) - sqrt(1 / seen[0] + 1 / seen[1]), 0);
    return (fold_change){copysign(size, to - from), fabs(to) > fabs(from)};
}

/* Lowers the scores to those without the change that all marks share. */
static void discount_folds(const cd_diff_marks *marks, const double *sums, const bool *second,
                           weighted_sum *groups, double *scores) {
    fold_change least = {INFINITY, false};
    size_t rising = 0, falling = 0;
    for (size_t m = 0; m < marks->count && !(rising && falling); m++) {
        fold_change own = change_of(marks, m, sums, second);
        rising += own.logarithm >= 0;
        falling += own.logarithm <= 0;
        if (fabs(own.logarithm) < fabs(least.logarithm)) least = own;
    }
    if ((rising && falling) || rising + falling < 2) return;
    g_autofree double *rest = g_memdup2(sums, cd_diff_marks_size(marks) * sizeof *sums);
    double factor = exp(least.second_moved ? -least.logarithm : least.logarithm);
    for (size_t at = 0; at < marks->count * marks->samples; at++)
        if (second[at % marks->samples] == least.second_moved) rest[SUMS * at + VALUES] *= factor;
    for (size_t m = 0; m < marks->count; m++) {
        double left = score_mark(marks, m, rest, second, groups);
        if (fabs(left) < fabs(scores[m])) scores[m] = left;
    }
}

/* The score of the controls or, if there are none, the least that all marks have. */
static double shared_score(const cd_diff_marks *marks, const double *scores) {
    size_t controls = marks->tracks - marks->count;
    double shared = controls || !marks->tells_copies ? 0 : scores[0];
    for (size_t t = marks->count; t < marks->tracks; t++)
        shared += scores[t] / sqrt((double)controls);
    for (size_t m = 1; m < marks->count && !controls; m++)
        shared = shared * scores[m] > 0 ? copysign(fmin(fabs(shared), fabs(scores[m])), shared) : 0;
    return shared;
}

/* Sets to 0 the scores of marks that move with a shared score, if that is over `least`. */
static void discount_values(const cd_diff_marks *marks, double shared, double least,
                            double *scores) {
    for (size_t m = 0; m < marks->count && fabs(shared) > least; m++)
        if (shared * scores[m] > 0) scores[m] = 0;
}

/* Finds each track's median score over some genes, which a gain of few of them leaves be. Returns
 * what the tracks share, in standard errors. */
static double shared_by_genes(const cd_diff_marks *marks, const double *scores, size_t count,
                              double *medians) {
    double column[FAR + 1];
    for (size_t t = 0; t < marks->tracks; t++) {
        for (size_t i = 0; i < count; i++) column[i] = scores[i * marks->tracks + t];
        medians[t] = gsl_stats_median(column, 1, count);
    }
    return shared_score(marks, medians) * sqrt((double)count / G_PI_2);
}

/* One gene has too few reads to show its copy number, which its neighbours on one side or the other
 * share. So a mark's score counts only beyond the usual scores of both sides, which are 0 where the
 * marks do not move together. A change so strong that the nearest genes show it leaves nothing of a
 * mark that moves with it. */
static void discount_neighbors(const cd_diff_marks *marks, cd_diff_gene gene, const bool *second,
                               weighted_sum *groups, double *scores) {
    size_t reach[2] = {MIN(gene.row, FAR), MIN(gene.tile->count - gene.row - 1, FAR)};
    size_t tracks = marks->tracks, first = gene.row - reach[0], count = reach[0] + 1 + reach[1];
    g_autofree double *around = g_new(double, (count * tracks)), *usual = g_new(double, 2 * tracks),
                      *sums = g_new(double, cd_diff_marks_size(marks));
    for (size_t i = 0; i < count; i++) {
        memset(sums, 0, cd_diff_marks_size(marks) * sizeof *sums);
        cd_diff_marks_add(marks, gene.tile, first + i, first + i + 1, sums);
        for (size_t t = 0; t < tracks; t++)
            around[i * tracks + t] = score_mark(marks, t, sums, second, groups);
    }
    const double *own = around + reach[0] * tracks;
    for (size_t after = 0; after < 2; after++) {
        double *medians = usual + after * tracks;
        size_t near = MIN(reach[after], NEAR);
        double shared =
            shared_by_genes(marks, after ? own : own - near * tracks, near + 1, medians);
        discount_values(marks, shared, SHARED_AROUND, scores);
        shared = shared_by_genes(marks, after ? own : around, reach[after] + 1, medians);
        if (!(fabs(shared) > SHARED)) memset(medians, 0, tracks * sizeof *medians);
    }
    for (size_t m = 0; m < marks->count; m++) {
        double low = fmin(usual[m], usual[tracks + m]), high = fmax(usual[m], usual[tracks + m]);
        if (scores[m] != 0) scores[m] -= CLAMP(scores[m], low, high);
    }
}

static size_t find_largest(const double *scores, size_t count) {
    size_t largest = 0;
    for (size_t m = 1; m < count; m++)
        if (fabs(scores[m]) > fabs(scores[largest])) largest = m;
    return largest;
}

double cd_diff_marks_judge(const cd_diff_marks *marks, const double *sums, size_t labelling,
                           cd_diff_gene gene, GString *drivers) {
    const cd_contrast *contrast = marks->plan->contrast;
    g_autofree weighted_sum *groups = g_new(weighted_sum, 2 * contrast->strata);
    const bool *second = contrast->second + labelling * marks->samples;
    g_autofree double *scores = g_new0(double, marks->tracks);
    for (size_t t = 0; t < marks->tracks; t++)
        scores[t] = score_mark(marks, t, sums, second, groups);
    if (!marks->has_background) {
        discount_values(marks, shared_score(marks, scores), SHARED, scores);
        if (gene.tile && fabs(scores[find_largest(scores, marks->count)]) > CD_DIFF_LEAST_MARK)
            discount_neighbors(marks, gene, second, groups, scores);
    } else if (marks->tells_copies) {
        discount_folds(marks, sums, second, groups, scores);
    }
    size_t mark = find_largest(scores, marks->count);
    double most = fabs(scores[mark]);
    if (drivers) g_string_truncate(drivers, 0);
    while (drivers && (drivers->len == 0 || fabs(scores[mark]) >= CD_DIFF_LEAST_MARK)) {
        g_string_append_printf(drivers, "%s%s %s", drivers->len ? "," : "",
                               cd_diff_track(marks, mark)->name, scores[mark] > 0 ? "up" : "down");
        scores[mark] = 0;
        mark = find_largest(scores, marks->count);
    }
    return most;
}
