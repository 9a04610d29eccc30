/* With many states nearly every start ends with two of them on one kind of record and one on two
 * kinds, and EM cannot carry a state across. Neighbours show both faults, under any family.
 *
 * Two halves of one kind alternate at random. So the pair to merge has the least G statistic in the
 * two-by-two table of moves between and within its states.
 *
 * Inside a state that holds two kinds, neighbours are alike. So the state to split has the greatest
 * n r^2, where r is the largest correlation of neighbours along any direction, over n pairs. Its
 * records are parted along that direction, which power iteration finds.
 *
 * Counts over a background differ. Their shared level drifts, which makes neighbours alike in every
 * state, and two levels of one kind come in long runs. So there the level is taken out before a
 * split, the pair to merge is the one with the likest densities, and more splits are tried. */
#include "hmm/fit/split_merge.h"

#include <float.h>
#include <math.h>

#include "stats/moments.h"

#define POWER_STEPS 6
#define WIDEST_BLUR 64      /* steps */
#define SPLIT_ITERATIONS 20 /* of the k-means that parts one state */

typedef struct {
    size_t kept, freed;
    double loss;
} merge_pair;

static double x_log_x(double x) { return x > 0 ? x * log(x) : 0; }

static double g_statistic(double a, double b, double c, double d) {
    return x_log_x(a) + x_log_x(b) + x_log_x(c) + x_log_x(d) + x_log_x(a + b + c + d) -
           x_log_x(a + b) - x_log_x(c + d) - x_log_x(a + c) - x_log_x(b + d);
}

/* Each of these fills in losses[a][b], for a below b. */
static void weigh_moves(const uint16_t *labels, size_t count, size_t states, double *losses) {
    g_autofree double *moves = g_new0(double, (states * states));
    for (size_t i = 1; i < count; i++) moves[labels[i - 1] * states + labels[i]]++;
    for (size_t a = 0; a < states; a++)
        for (size_t b = a + 1; b < states; b++)
            losses[a * states + b] = g_statistic(moves[a * states + a], moves[a * states + b],
                                                 moves[b * states + a], moves[b * states + b]);
}

/* Two like states of n and m records lose J n m / (n + m) / 2 of log-likelihood as one, where J is
 * the sum of their two Kullback-Leibler divergences. */
static bool weigh_densities(const cd_model *model, const cd_data *data, const uint16_t *labels,
                            double *losses) {
    size_t states = model->states;
    g_autofree double *densities = g_new(double, (data->count * states));
    g_autofree double *gaps = g_new0(double, (states * states)), *sizes = g_new0(double, states);
    if (!cd_engine_densities(model, data, densities)) return false;
    for (size_t i = 0; i < data->count; i++) {
        const double *own = densities + i * states;
        sizes[labels[i]]++;
        for (size_t k = 0; k < states; k++) gaps[labels[i] * states + k] += own[labels[i]] - own[k];
    }
    for (size_t a = 0; a < states; a++)
        for (size_t b = a + 1; b < states; b++)
            losses[a * states + b] =
                fmin((gaps[a * states + b] * sizes[b] + gaps[b * states + a] * sizes[a]) /
                         (sizes[a] + sizes[b] + 1),
                     DBL_MAX);
    return true;
}

/* The best pair, and the next best. */
static void find_merges(const double *losses, size_t states, merge_pair best[2]) {
    best[0] = best[1] = (merge_pair){.loss = INFINITY};
    for (size_t a = 0; a < states; a++) {
        for (size_t b = a + 1; b < states; b++) {
            merge_pair pair = {a, b, losses[a * states + b]};
            if (pair.loss < best[1].loss) best[1] = pair.loss < best[0].loss ? best[0] : pair;
            if (pair.loss < best[0].loss) best[0] = pair;
        }
    }
}

/* One state's records. */
typedef struct {
    size_t count, dimensions;
    size_t *records;
    double *values; /* [dimension][member], standardised within the state, or without its level */
} state_members;

/* Takes out of each member its part along the state's mean, which is the level that marks share. */
static void remove_level(const state_members *own) {
    g_autofree double *means = g_new(double, own->dimensions);
    double length = 0;
    for (size_t d = 0; d < own->dimensions; d++) {
        means[d] = cd_moments_of(own->values + d * own->count, own->count).mean;
        length += means[d] * means[d];
    }
    for (size_t i = 0; i < own->count; i++) {
        double level = 0, *values = own->values + i;
        for (size_t d = 0; d < own->dimensions; d++) level += values[d * own->count] * means[d];
        for (size_t d = 0; d < own->dimensions; d++)
            values[d * own->count] -= level / length * means[d];
    }
}

static state_members members_of(const cd_starts *starts, const uint16_t *labels, size_t state) {
    const cd_points *points = &starts->points;
    state_members own = {0, points->dimensions, g_new(size_t, points->count), NULL};
    for (size_t i = 0; i < points->count; i++)
        if (labels[i] == state) own.records[own.count++] = i;
    own.values = g_new(double, (own.count * own.dimensions + 1));
    for (size_t d = 0; d < own.dimensions; d++)
        for (size_t i = 0; i < own.count; i++)
            own.values[d * own.count + i] = points->values[d * points->count + own.records[i]];
    if (cd_problem_has_folds(starts->problem) && own.dimensions > 2) { /* one is the background's */
        remove_level(&own);
        return own;
    }
    for (size_t d = 0; d < own.dimensions; d++) {
        double *values = own.values + d * own.count;
        cd_moments moments = cd_moments_of(values, own.count);
        double scale = moments.squares > 0 ? sqrt(moments.count / moments.squares) : 0;
        for (size_t i = 0; i < own.count; i++) values[i] = (values[i] - moments.mean) * scale;
    }
    return own;
}

static void members_clear(state_members *own) {
    g_free(own->records);
    g_free(own->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(state_members, members_clear)

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* Each member's score along the direction that `around` correlates with best. */
static void project(const state_members *own, const double *around, double *scores) {
    double length = sqrt(dot(around, around, own->count));
    memset(scores, 0, own->count * sizeof *scores);
    for (size_t d = 0; length > 0 && d < own->dimensions; d++) {
        const double *values = own->values + d * own->count;
        double weight = dot(values, around, own->count) / length;
#pragma omp simd
        for (size_t i = 0; i < own->count; i++) scores[i] += weight * values[i];
    }
}

static void sum_neighbours(const state_members *own, const double *scores, double *around) {
    memset(around, 0, own->count * sizeof *around);
    for (size_t i = 1; i < own->count; i++) {
        if (own->records[i] != own->records[i - 1] + 1) continue;
        around[i] += scores[i - 1];
        around[i - 1] += scores[i];
    }
}

/* Sets the state's records in `halves` to 0 or 1, and returns n r^2. */
static double split(const cd_starts *starts, const uint16_t *labels, size_t state,
                    uint16_t *halves) {
    g_auto(state_members) own = members_of(starts, labels, state);
    if (own.count < 2) return 0;
    g_autofree double *scores = g_new(double, own.count), *around = g_new(double, own.count);
    cd_random random = cd_random_stream(own.count, state);
    for (size_t i = 0; i < own.count; i++) around[i] = cd_random_uniform(&random) - 0.5;
    for (size_t step = 0; step < POWER_STEPS; step++) {
        project(&own, around, scores);
        sum_neighbours(&own, scores, around);
    }
    double r = dot(scores, around, own.count) / 2 / dot(scores, scores, own.count);

    for (size_t i = 0; i < own.count; i++) scores[i] += around[i];
    /* A faint difference shows only over many neighbours. */
    for (size_t step = 0;
         cd_problem_has_folds(starts->problem) && step < WIDEST_BLUR && (double)step * r * r < 1;
         step++) {
        sum_neighbours(&own, scores, around);
        for (size_t i = 0; i < own.count; i++) scores[i] = (scores[i] + around[i]) / 3;
    }
    g_autofree uint16_t *sides = g_new(uint16_t, own.count);
    cd_kmeans(&(cd_points){own.count, 1, scores}, 2, SPLIT_ITERATIONS, &random, sides);
    for (size_t i = 0; i < own.count; i++) halves[own.records[i]] = sides[i];
    return r > 0 ? (double)own.count * r * r : 0;
}

/* The state outside the pair whose gain has this rank, from 0 for the greatest. */
static size_t choose_split(const double *gains, size_t states, merge_pair pair, size_t rank) {
    for (size_t k = 0;; k++) {
        size_t ahead = 0;
        for (size_t j = 0; j < states; j++)
            ahead += j != pair.kept && j != pair.freed &&
                     (gains[j] > gains[k] || (gains[j] == gains[k] && j < k));
        if (k != pair.kept && k != pair.freed && ahead == rank) return k;
    }
}

static cd_model *split_and_merge(const cd_starts *starts, const uint16_t *labels,
                                 const uint16_t *halves, merge_pair pair, size_t parted) {
    size_t count = starts->points.count;
    g_autofree uint16_t *moved = g_memdup2(labels, count * sizeof *labels);
    for (size_t i = 0; i < count; i++) {
        if (labels[i] == pair.freed) moved[i] = (uint16_t)pair.kept;
        if (labels[i] == parted && halves[i]) moved[i] = (uint16_t)pair.freed;
    }
    return cd_starts_from_labels(starts, moved);
}

bool cd_split_merge(const cd_starts *starts, const cd_model *model, cd_model **models) {
    const cd_points *points = &starts->points;
    g_autofree uint16_t *labels = g_new(uint16_t, points->count);
    if (!cd_engine_posteriors(model, starts->problem->parts[0], labels, NULL)) return false;
    merge_pair pairs[2];
    g_autofree double *losses = g_new(double, (model->states * model->states));
    if (!cd_problem_has_folds(starts->problem))
        weigh_moves(labels, points->count, model->states, losses);
    else if (!weigh_densities(model, starts->problem->parts[0], labels, losses))
        return false;
    find_merges(losses, model->states, pairs);
    g_autofree uint16_t *halves = g_new0(uint16_t, points->count);
    g_autofree double *gains = g_new(double, model->states);
#pragma omp parallel for schedule(dynamic)
    for (size_t k = 0; k < model->states; k++) gains[k] = split(starts, labels, k, halves);

    size_t splits = cd_problem_has_folds(starts->problem)
                        ? MIN(model->states - 2, CD_SPLIT_MERGE_STARTS / 2)
                        : 2;
    bool done = true;
#pragma omp parallel for reduction(&& : done)
    for (size_t i = 0; i < 2 * splits; i++) {
        size_t parted = choose_split(gains, model->states, pairs[i / splits], i % splits);
        models[i] = split_and_merge(starts, labels, halves, pairs[i / splits], parted);
        done = done && models[i];
    }
    return done;
}
