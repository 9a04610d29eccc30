/* A gene's level is the mean of its marks, and its kind is a cluster of the marks less that mean.
 * Copy number shifts the level and leaves the kind alone. So two steps alternate: a histogram of
 * the levels of each kind, with the shifts taken off; and the likeliest shifts under the
 * histograms, by Viterbi's recursion with a price on each change.
 *
 * A state in which all marks are high looks the same, but for its length. So the shifts count only
 * if they are long on average, and leave a third of the genes or more alone. */
#include "stats/usual_copies.h"

#include <math.h>

#define KINDS 8
#define ROUNDS 4
#define STEP 5            /* genes that share a shift */
#define CHANGE 9.0        /* its price, in log-likelihood */
#define SHORTEST_MEAN 75  /* genes in a shifted stretch */
#define MARGIN 10         /* genes beside a stretch, whose ends are uncertain */
#define LEAST_SHARE 0.001 /* of a class, so that one wild gene shifts nothing */

/* Levels are counted in classes. */
#define CLASSES_IN_SD 8
#define BLUR 1.5
#define LEAST_SHIFT 3
#define MOST_SHIFT 20
#define MOST_LEVEL 40
#define SHIFTS (2 * MOST_SHIFT + 1)
#define MIDDLE (MOST_LEVEL + 2 * MOST_SHIFT)
#define CLASSES (2 * MIDDLE + 1)

typedef struct {
    size_t count;
    uint16_t *kinds;
    int *classes, *shifts;
    double costs[KINDS][CLASSES];
} level_classes;

static void classify(const cd_feature_set *marks, uint64_t seed, level_classes *genes) {
    size_t count = marks->count;
    g_autofree double *levels = g_new0(double, count);
    for (size_t d = 0; d < marks->dimensions; d++)
        cd_add_scaled(levels, 1 / (double)marks->dimensions, cd_feature(marks, d), count);
    g_auto(cd_feature_set) contrasts = {.count = count};
    for (size_t d = 0; d < marks->dimensions; d++)
        cd_add_scaled(cd_features_add(&contrasts, cd_feature(marks, d)), -1, levels, count);
    cd_points points = cd_features_points(&contrasts);
    cd_random random = {seed};
    cd_kmeans(&points, marks->dimensions > 1 ? KINDS : 1, 10, &random, genes->kinds);

    double sums[KINDS] = {0}, sizes[KINDS] = {0};
    for (size_t i = 0; i < count; i++) {
        sums[genes->kinds[i]] += levels[i];
        sizes[genes->kinds[i]]++;
    }
    for (size_t i = 0; i < count; i++) levels[i] -= sums[genes->kinds[i]] / sizes[genes->kinds[i]];
    cd_standardize(levels, count);
    for (size_t i = 0; i < count; i++)
        genes->classes[i] =
            MIDDLE + (int)lround(CLAMP(CLASSES_IN_SD * levels[i], -MOST_LEVEL, MOST_LEVEL));
}

static void learn_costs(level_classes *genes) {
    double counts[KINDS][CLASSES] = {0}, sizes[KINDS] = {0};
    for (size_t i = 0; i < genes->count; i++) {
        counts[genes->kinds[i]][genes->classes[i] - genes->shifts[i]]++;
        sizes[genes->kinds[i]]++;
    }
    int reach = (int)(4 * BLUR);
    for (size_t k = 0; k < KINDS; k++) {
        for (int c = 0; c < CLASSES; c++) {
            double sum = 0;
            for (int near = MAX(c - reach, 0); near <= MIN(c + reach, CLASSES - 1); near++)
                sum += counts[k][near] * exp(-pow((near - c) / BLUR, 2) / 2);
            genes->costs[k][c] =
                -log(sum / (BLUR * sqrt(2 * G_PI) * fmax(sizes[k], 1)) + LEAST_SHARE);
        }
    }
}

static int cheapest(const double *costs) {
    int best = MOST_SHIFT;
    for (int s = 0; s < SHIFTS; s++)
        if (costs[s] < costs[best]) best = s;
    return best;
}

/* The median shift becomes 0. */
static void find_shifts(level_classes *genes) {
    size_t count = genes->count, steps = (count + STEP - 1) / STEP, sizes[SHIFTS] = {0};
    g_autofree uint8_t *from = g_new(uint8_t, (steps * SHIFTS));
    double costs[SHIFTS] = {0};
    for (size_t step = 0; step < steps; step++) {
        int best = cheapest(costs);
        double changed = costs[best] + CHANGE;
        for (int s = 0; s < SHIFTS; s++) {
            from[step * SHIFTS + (size_t)s] = (uint8_t)(costs[s] > changed ? best : s);
            costs[s] = MIN(costs[s], changed);
            for (size_t i = step * STEP; i < MIN(count, (step + 1) * STEP); i++)
                costs[s] += genes->costs[genes->kinds[i]][genes->classes[i] - s + MOST_SHIFT];
        }
    }
    for (size_t i = count, s = (size_t)cheapest(costs); i-- > 0;) {
        genes->shifts[i] = (int)s;
        sizes[s]++;
        if (i % STEP == 0) s = from[i / STEP * SHIFTS + s];
    }
    int median = 0;
    for (size_t below = sizes[0]; 2 * below < count;) below += sizes[++median];
    for (size_t i = 0; i < count; i++) genes->shifts[i] -= median;
}

size_t cd_find_usual_copies(const cd_feature_set *marks, uint64_t seed, bool *usual) {
    size_t count = marks->count, shifted = 0, stretches = 0, left_out = 0;
    memset(usual, true, count * sizeof *usual);
    if (count < 2 * SHORTEST_MEAN) return 0;
    g_autofree uint16_t *kinds = g_new(uint16_t, count);
    g_autofree int *classes = g_new(int, count), *shifts = g_new0(int, count);
    level_classes genes = {count, kinds, classes, .shifts = shifts};
    classify(marks, seed, &genes);
    for (int round = 0; round < ROUNDS; round++) {
        learn_costs(&genes);
        find_shifts(&genes);
    }
    for (size_t i = 0; i < count; i++) {
        if (abs(shifts[i]) < LEAST_SHIFT) continue;
        shifted++;
        stretches += i == 0 || shifts[i] != shifts[i - 1];
        for (size_t near = i - MIN(i, MARGIN); near < MIN(count, i + MARGIN + 1); near++) {
            left_out += usual[near];
            usual[near] = false;
        }
    }
    if (shifted >= SHORTEST_MEAN * stretches && 3 * left_out <= 2 * count) return left_out;
    memset(usual, true, count * sizeof *usual);
    return 0;
}
