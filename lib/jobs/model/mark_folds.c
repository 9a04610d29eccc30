/* The states' means and shares say how a mark is spread over the genome. Three figures sum that up,
 * and none of them moves much when a fit splits a state in two.
 *
 * The background is the mark's mean over the second quarter of the genome, from the lowest up. The
 * first quarter may be poorly mappable, and a broad mark may cover half. It is found for each mark
 * by itself, so no one state need be the background, which a fit often cuts into several levels.
 *
 * The average is its mean over the whole genome. In sparse data such as CUT&Tag the background is
 * next to nothing, and every state is many times that; few of them are above the average.
 *
 * The peak is the height at which the signal above the background typically lies: with e a state's
 * excess and w its share, sum(w e e) / sum(w e). The highest state would not do, since it grows
 * higher and rarer with the number of states. */
#include "jobs/model/mark_folds.h"

#include <math.h>

#include "jobs/model/shares.h"

#define ENRICHED_FOLD 2.0
#define BROAD_FOLD 1.75 /* a fit blurs a twofold domain a little */
#define PREVALENT_FOLD 2.5
#define COMMON_SHARE 0.1
#define ENRICHED_CALLS 0.03 /* the lowest probability that counts */
#define LOWEST_SPAN 4.0     /* the most that the background may be over the first quarter */
#define PROMOTER_SHARE 0.02
#define SHARP_SHARE 0.05
#define EMPTY_FOLD 0.05
#define EMPTY_SURPRISE 2.0 /* background reads in a bin; with fewer, an empty one is no news */
#define TOWER_FOLD 4.0
#define TOWER_CALLS (1.0 / 3)
#define TOWER_SPREAD 3.0 /* between the highest and the lowest fold, when they count as even */
#define TOWER_SHARE 0.01
#define MARKS_FOR_BIAS 5 /* among so many, some mark is absent from any true state */

static void pool_columns(cd_mark_folds *folds, const cd_mark_levels *levels) {
    folds->marks = g_new0(cd_pooled_mark, levels->count);
    g_autofree double *columns = g_new0(double, levels->count);
    for (cd_mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        const char *name = *one->mark.name ? one->mark.name : one->name;
        size_t m = *one->mark.name ? 0 : folds->count;
        while (m < folds->count &&
               (strcmp(folds->marks[m].name, name) != 0 || folds->marks[m].scale != one->scale))
            m++;
        if (m == folds->count)
            folds->marks[folds->count++] =
                (cd_pooled_mark){name,
                                 one->mark.group,
                                 one->scale,
                                 .means = g_new0(double, folds->states),
                                 .folds = g_new0(double, folds->states),
                                 .strengths = g_new0(double, folds->states)};
        double *means = folds->marks[m].means;
        columns[m]++;
        for (size_t state = 0; state < folds->states; state++)
            means[state] += (one->amounts[state] - means[state]) / columns[m];
    }
}

typedef struct {
    double mean, share;
} genome_part;

static int compare_parts(const void *first, const void *second) {
    double a = ((const genome_part *)first)->mean, b = ((const genome_part *)second)->mean;
    return (a > b) - (a < b);
}

/* Of sorted parts, between two points of their summed shares. */
static double mean_between(const genome_part *parts, size_t count, double from, double to) {
    double sum = 0, start = 0;
    for (size_t i = 0; i < count; start += parts[i++].share)
        sum += parts[i].mean * fmax(0, fmin(start + parts[i].share, to) - fmax(start, from));
    return sum / (to - from);
}

static bool is_broad(const cd_pooled_mark *mark) {
    return mark->group == CD_MARK_TRANSCRIBED || mark->group == CD_MARK_POLYCOMB ||
           mark->group == CD_MARK_HETEROCHROMATIN;
}

/* A mark that the fit found nowhere must not be strong in whichever state has most. So the peak is
 * at least that of a poor experiment: 5 times the background, or 9 for a mark with sharp peaks. */
static double lowest_peak(const cd_pooled_mark *mark) {
    double fold = is_broad(mark) || mark->group == CD_MARK_ENHANCER ? 5 : 9;
    if (mark->scale == CD_SCALE_SIGNED) return log2(fold);
    double excess = (fold - 1) * mark->background;
    return mark->scale == CD_SCALE_SMALL ? fmin(excess, log2(fold)) : excess;
}

static double share_of(const cd_mark_folds *folds, size_t state) {
    return folds->artifact[state] || folds->empty[state] ? 0 : folds->shares[state];
}

static void find_background(const cd_mark_folds *folds, cd_pooled_mark *mark, double total) {
    size_t count = folds->states;
    g_autofree genome_part *parts = g_new(genome_part, count);
    for (size_t state = 0; state < count; state++)
        parts[state] = (genome_part){mark->means[state], share_of(folds, state)};
    qsort(parts, count, sizeof *parts, compare_parts);
    mark->average = mean_between(parts, count, 0, total);
    mark->background = mean_between(parts, count, total / 4, total / 2);
    if (mark->scale != CD_SCALE_SIGNED) /* in chosen regions, a mark may cover more than half */
        mark->background =
            fmin(mark->background, LOWEST_SPAN * mean_between(parts, count, 0, total / 4));
}

static double excess_of(const cd_mark_folds *folds, const cd_pooled_mark *mark, size_t state) {
    return fmax(0, mark->means[state] / folds->bias[state] - mark->background);
}

/* As an excess. Promoters take a fiftieth of a genome, so fifty times the average of H3K4me3 is a
 * promoter's height, however much higher the tallest are. Other sharp marks take a twentieth at
 * most, so signal that is spread more thinly is not at its peak. */
static double peak_of(const cd_mark_folds *folds, const cd_pooled_mark *mark) {
    double signal = 0, squares = 0, highest = 0;
    for (size_t state = 0; state < folds->states; state++) {
        double excess = excess_of(folds, mark, state);
        signal += share_of(folds, state) * excess;
        squares += share_of(folds, state) * excess * excess;
        if (share_of(folds, state) > 0) highest = fmax(highest, excess);
    }
    double peak = signal > 0 ? squares / signal : 0;
    if (mark->group == CD_MARK_PROMOTER && mark->scale != CD_SCALE_SIGNED)
        peak = fmin(peak, mark->average / PROMOTER_SHARE);
    if (mark->group == CD_MARK_ACETYL || mark->group == CD_MARK_OPEN ||
        mark->group == CD_MARK_INSULATOR)
        peak = fmax(peak, fmin(signal / SHARP_SHARE, highest));
    return fmax(peak, lowest_peak(mark));
}

static void find_strengths(const cd_mark_folds *folds, cd_pooled_mark *mark) {
    double peak = peak_of(folds, mark);
    for (size_t state = 0; state < folds->states; state++) {
        double mean = mark->means[state];
        mark->folds[state] = cd_fold(mark->scale, mean / folds->bias[state], mark->background);
        bool enriched = mean > mark->average &&
                        mark->folds[state] >= (is_broad(mark) ? BROAD_FOLD : ENRICHED_FOLD) &&
                        (mark->scale != CD_SCALE_CALLS || mean >= ENRICHED_CALLS);
        mark->strengths[state] = !enriched ? 0
                                 : mark->scale == CD_SCALE_CALLS
                                     ? mean
                                     : excess_of(folds, mark, state) / peak;
    }
}

/* Over the states that are chromatin. False, with nothing changed, if those have no share. */
static bool measure(cd_mark_folds *folds) {
    double total = 0;
    for (size_t state = 0; state < folds->states; state++) total += share_of(folds, state);
    for (size_t m = 0; total > 0 && m < folds->count; m++) {
        find_background(folds, &folds->marks[m], total);
        find_strengths(folds, &folds->marks[m]);
    }
    return total > 0;
}

static double total_of(const cd_mark_folds *folds, size_t state) {
    double total = 0;
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++)
        total += mark->means[state];
    return total;
}

bool cd_state_is_bare(const cd_mark_folds *folds, size_t state) {
    for (size_t m = 0; m < folds->count; m++)
        if (folds->marks[m].strengths[state] > 0) return false;
    return true;
}

static bool has_background_state(const cd_mark_folds *folds) {
    for (size_t state = 0; state < folds->states; state++)
        if (!folds->empty[state] && cd_state_is_bare(folds, state)) return true;
    return false;
}

static bool lacks_reads(const cd_mark_folds *folds, size_t state) {
    double background = 0;
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++) {
        if (mark->means[state] > mark->background / 2) return false;
        background += mark->background;
    }
    return background >= EMPTY_SURPRISE && total_of(folds, state) < EMPTY_FOLD * background;
}

/* Assembly gaps get a state with next to no reads. It is told from the background by another state
 * that has no mark either, and far more reads. Calls and z-scores are as low in both. */
static void find_empty(cd_mark_folds *folds) {
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++)
        if (mark->scale == CD_SCALE_CALLS || mark->scale == CD_SCALE_SIGNED) return;
    size_t lowest = 0;
    for (size_t state = 1; state < folds->states; state++)
        if (total_of(folds, state) < total_of(folds, lowest)) lowest = state;
    folds->empty[lowest] = true;
    bool found = folds->shares[lowest] < 0.5 && measure(folds) && has_background_state(folds);
    for (size_t state = 0; state < folds->states; state++)
        folds->empty[state] = found && lacks_reads(folds, state);
}

static bool is_raised(const cd_pooled_mark *mark, size_t state) {
    double mean = mark->means[state];
    return mark->folds[state] >= TOWER_FOLD &&
           (mark->scale != CD_SCALE_CALLS || mean >= TOWER_CALLS);
}

/* No stretch of chromatin has all of these, and the control should have nothing. */
static bool is_witness(const cd_pooled_mark *mark) {
    return is_broad(mark) || mark->group == CD_MARK_PROMOTER || mark->group == CD_MARK_CONTROL;
}

/* A tower multiplies each library's background, or adds reads in proportion to its size. */
static bool is_even(const cd_mark_folds *folds, size_t state, bool over_average) {
    double lowest = INFINITY, highest = 0;
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++) {
        double base = over_average ? mark->average : mark->background;
        double fold = cd_fold(mark->scale, mark->means[state], base);
        lowest = fmin(lowest, fold);
        highest = fmax(highest, fold);
    }
    return lowest >= TOWER_FOLD && isfinite(highest) && highest <= TOWER_SPREAD * lowest;
}

/* Whether no other state has twice as much of any mark, or of any witness. */
static bool is_tall(const cd_mark_folds *folds, size_t state, bool in_all) {
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++)
        for (size_t other = 0; (in_all || is_witness(mark)) && other < folds->states; other++)
            if (!folds->artifact[other] && mark->strengths[other] > 2 * mark->strengths[state])
                return false;
    return true;
}

/* A tower is high in every mark. So is a bivalent promoter in a model of just its own marks, and
 * the one state that holds all signal when there are few. With under four kinds of witness, the
 * marks must therefore conflict, and be even, or tall in a rare state. */
static bool is_tower(const cd_mark_folds *folds, size_t state) {
    unsigned witnesses = 0, lagging = 0, groups = 0;
    size_t enriched = 0;
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++) {
        if (is_witness(mark) && !mark->strengths[state]) return false;
        if (is_witness(mark) && !is_raised(mark, state)) lagging |= 1U << mark->group;
        if (is_witness(mark)) witnesses |= 1U << mark->group;
        groups |= 1U << mark->group;
        enriched += mark->strengths[state] > 0;
    }
    int kinds = __builtin_popcount(witnesses);
    if (4 * enriched < 3 * folds->count) return false;
    if (kinds >= 4) return !(lagging & ~(1U << CD_MARK_PROMOTER)); /* it is the last to be called */
    bool repressive = groups & (1U << CD_MARK_POLYCOMB | 1U << CD_MARK_HETEROCHROMATIN);
    bool conflict = groups & 1U << CD_MARK_CONTROL ||
                    (repressive && __builtin_popcount(groups & ~(1U << CD_MARK_ENHANCER)) >= 3);
    if (lagging || !conflict) return false;
    bool rare = folds->shares[state] <= TOWER_SHARE && folds->states >= 5;
    return is_even(folds, state, false) || is_even(folds, state, true) ||
           (rare && is_tall(folds, state, kinds < 3));
}

/* Tall towers raise the average, and so hide lower ones until they are left out. */
static void find_towers(cd_mark_folds *folds) {
    for (bool found = true; found && measure(folds);) {
        found = false;
        for (size_t state = 0; state < folds->states; state++)
            if (!folds->artifact[state] && is_tower(folds, state))
                found = folds->artifact[state] = true;
    }
}

/* Extra copies and open chromatin give more reads to every library. The control shows how many
 * more, or else the least enriched of many marks. */
static double bias_of(const cd_mark_folds *folds, size_t state) {
    double lowest = INFINITY, control = 0;
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++) {
        if (mark->scale == CD_SCALE_CALLS || mark->scale == CD_SCALE_SIGNED) return 1;
        double ratio = mark->background > 0 ? mark->means[state] / mark->background : 1;
        if (mark->group == CD_MARK_CONTROL) control = fmax(1, ratio);
        lowest = fmin(lowest, ratio);
    }
    if (control > 0) return control;
    return folds->count >= MARKS_FOR_BIAS ? CLAMP(lowest, 1, TOWER_FOLD) : 1;
}

/* A state whose many reads are all bias is a tower too. */
static void remove_bias(cd_mark_folds *folds) {
    for (size_t state = 0; state < folds->states; state++)
        folds->bias[state] = bias_of(folds, state);
    measure(folds);
    for (size_t state = 0; state < folds->states; state++)
        folds->artifact[state] |=
            folds->bias[state] >= TOWER_FOLD && cd_state_is_bare(folds, state);
}

/* How much more of a mark one state has than another, beyond what it has more of every mark. */
static double own_ratio(const cd_mark_folds *folds, const cd_pooled_mark *mark, size_t state,
                        size_t other) {
    double shared = INFINITY;
    for (cd_pooled_mark *rest = folds->marks; rest < folds->marks + folds->count; rest++)
        if (rest != mark) shared = fmin(shared, rest->means[state] / rest->means[other]);
    return mark->means[state] / mark->means[other] / (isfinite(shared) ? fmax(shared, 1) : 1);
}

/* A broad mark that covers most of the genome sets its own background, and so leaves its domains
 * bare. They still have far more of it than another common state that is bare. */
static void find_prevalent_domains(cd_mark_folds *folds) {
    g_autofree bool *bare = g_new(bool, folds->states);
    for (size_t state = 0; state < folds->states; state++)
        bare[state] = share_of(folds, state) > 0 && cd_state_is_bare(folds, state);
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++) {
        if (!is_broad(mark) || mark->scale == CD_SCALE_CALLS || mark->scale == CD_SCALE_SIGNED)
            continue;
        for (size_t i = 0; i < folds->states * folds->states; i++) {
            size_t state = i / folds->states, other = i % folds->states;
            if (!bare[state] || !bare[other] || folds->shares[other] < COMMON_SHARE ||
                mark->means[state] < mark->average)
                continue;
            double fold = own_ratio(folds, mark, state, other);
            if (!(fold >= PREVALENT_FOLD)) continue;
            mark->folds[state] = fmax(mark->folds[state], fold);
            mark->strengths[state] = 1;
        }
    }
}

cd_mark_folds *cd_mark_folds_new(const cd_mark_levels *levels, const cd_model *model) {
    size_t states = levels->states;
    cd_mark_folds *folds = g_new(cd_mark_folds, 1);
    *folds =
        (cd_mark_folds){states, .shares = g_new(double, states), .artifact = g_new0(bool, states),
                        .empty = g_new0(bool, states), .bias = g_new(double, states)};
    for (size_t state = 0; state < states; state++) folds->bias[state] = 1;
    cd_state_shares(model, folds->shares);
    pool_columns(folds, levels);
    find_empty(folds);
    find_towers(folds);
    remove_bias(folds);
    find_prevalent_domains(folds);
    return folds;
}

void cd_mark_folds_free(cd_mark_folds *folds) {
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++) {
        g_free(mark->means);
        g_free(mark->folds);
        g_free(mark->strengths);
    }
    g_free(folds->marks);
    g_free(folds->shares);
    g_free(folds->artifact);
    g_free(folds->empty);
    g_free(folds->bias);
    g_free(folds);
}
