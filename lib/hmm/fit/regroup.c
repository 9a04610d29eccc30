/* With many states nearly every start ends with two of them on one kind of record and one on two
 * kinds, and EM cannot carry a state across. Neighbours show both faults, under any family.
 *
 * Two halves of one kind alternate at random. So the pair to merge has the least G statistic in the
 * two-by-two table of moves between and within its states.
 *
 * Inside a state that holds two kinds, neighbours are alike. So the state to split has the greatest
 * n r^2, where r is the largest correlation of neighbours along any direction, over n pairs. Its
 * records are parted along that direction, which power iteration finds. */
#include "hmm/fit/regroup.h"

#include <math.h>

#include "stats/moments.h"

#define POWER_STEPS 6
#define KMEANS_STEPS 20

typedef struct {
    size_t kept, freed;
    double loss;
} merger;

static double x_log_x(double x) { return x > 0 ? x * log(x) : 0; }

static double g_statistic(double a, double b, double c, double d) {
    return x_log_x(a) + x_log_x(b) + x_log_x(c) + x_log_x(d) + x_log_x(a + b + c + d) -
           x_log_x(a + b) - x_log_x(c + d) - x_log_x(a + c) - x_log_x(b + d);
}

/* The best pair, and the next best. */
static void find_mergers(const uint16_t *labels, size_t count, size_t states, merger best[2]) {
    g_autofree double *moves = g_new0(double, (states * states));
    for (size_t i = 1; i < count; i++) moves[labels[i - 1] * states + labels[i]]++;
    best[0] = best[1] = (merger){.loss = INFINITY};
    for (size_t a = 0; a < states; a++) {
        for (size_t b = a + 1; b < states; b++) {
            merger pair = {a, b,
                           g_statistic(moves[a * states + a], moves[a * states + b],
                                       moves[b * states + a], moves[b * states + b])};
            if (pair.loss < best[1].loss) best[1] = pair.loss < best[0].loss ? best[0] : pair;
            if (pair.loss < best[0].loss) best[0] = pair;
        }
    }
}

/* One state's records. */
typedef struct {
    size_t count, dimensions;
    size_t *records;
    double *values; /* [dimension][member], standardised within the state */
} members;

static members members_of(const cd_points *points, const uint16_t *labels, size_t state) {
    members own = {0, points->dimensions, g_new(size_t, points->count), NULL};
    for (size_t i = 0; i < points->count; i++)
        if (labels[i] == state) own.records[own.count++] = i;
    own.values = g_new(double, (own.count * own.dimensions + 1));
    for (size_t d = 0; d < own.dimensions; d++) {
        double *values = own.values + d * own.count;
        for (size_t i = 0; i < own.count; i++)
            values[i] = points->values[d * points->count + own.records[i]];
        cd_moments moments = cd_moments_of(values, own.count);
        double scale = moments.squares > 0 ? sqrt(moments.count / moments.squares) : 0;
        for (size_t i = 0; i < own.count; i++) values[i] = (values[i] - moments.mean) * scale;
    }
    return own;
}

static void members_clear(members *own) {
    g_free(own->records);
    g_free(own->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(members, members_clear)

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* Each member's place along the direction that `around` correlates with best. */
static void project(const members *own, const double *around, double *places) {
    double length = sqrt(dot(around, around, own->count));
    memset(places, 0, own->count * sizeof *places);
    for (size_t d = 0; length > 0 && d < own->dimensions; d++) {
        const double *values = own->values + d * own->count;
        double weight = dot(values, around, own->count) / length;
#pragma omp simd
        for (size_t i = 0; i < own->count; i++) places[i] += weight * values[i];
    }
}

static void sum_neighbours(const members *own, const double *places, double *around) {
    memset(around, 0, own->count * sizeof *around);
    for (size_t i = 1; i < own->count; i++) {
        if (own->records[i] != own->records[i - 1] + 1) continue;
        around[i] += places[i - 1];
        around[i - 1] += places[i];
    }
}

/* Sets the state's records in `halves` to 0 or 1, and returns n r^2. */
static double split(const cd_points *points, const uint16_t *labels, size_t state,
                    uint16_t *halves) {
    g_auto(members) own = members_of(points, labels, state);
    if (own.count < 2) return 0;
    g_autofree double *places = g_new(double, own.count), *around = g_new(double, own.count);
    cd_random random = cd_random_stream(own.count, state);
    for (size_t i = 0; i < own.count; i++) around[i] = cd_random_uniform(&random) - 0.5;
    for (size_t step = 0; step < POWER_STEPS; step++) {
        project(&own, around, places);
        sum_neighbours(&own, places, around);
    }
    double r = dot(places, around, own.count) / 2 / dot(places, places, own.count);

    for (size_t i = 0; i < own.count; i++) places[i] += around[i];
    g_autofree uint16_t *sides = g_new(uint16_t, own.count);
    cd_kmeans(&(cd_points){own.count, 1, places}, 2, KMEANS_STEPS, &random, sides);
    for (size_t i = 0; i < own.count; i++) halves[own.records[i]] = sides[i];
    return r > 0 ? (double)own.count * r * r : 0;
}

/* The state outside the pair with the greatest gain, or with the second. */
static size_t choose_split(const double *gains, size_t states, merger pair, bool second) {
    size_t best = CD_NONE, next = CD_NONE;
    for (size_t k = 0; k < states; k++) {
        if (k == pair.kept || k == pair.freed) continue;
        if (best == CD_NONE || gains[k] > gains[best]) {
            next = best;
            best = k;
        } else if (next == CD_NONE || gains[k] > gains[next]) {
            next = k;
        }
    }
    return second ? next : best;
}

static cd_model *move_state(const cd_starts *starts, const uint16_t *labels, const uint16_t *halves,
                            merger pair, size_t parted) {
    size_t count = cd_starts_points(starts)->count;
    g_autofree uint16_t *moved = g_memdup2(labels, count * sizeof *labels);
    for (size_t i = 0; i < count; i++) {
        if (labels[i] == pair.freed) moved[i] = (uint16_t)pair.kept;
        if (labels[i] == parted && halves[i]) moved[i] = (uint16_t)pair.freed;
    }
    return cd_starts_from_labels(starts, moved);
}

bool cd_regroup(const cd_starts *starts, const cd_model *model, cd_model **models) {
    const cd_points *points = cd_starts_points(starts);
    g_autofree uint16_t *labels = cd_starts_decode(starts, model);
    if (!labels) return false;
    merger pairs[2];
    find_mergers(labels, points->count, model->states, pairs);
    g_autofree uint16_t *halves = g_new0(uint16_t, points->count);
    g_autofree double *gains = g_new(double, model->states);
#pragma omp parallel for schedule(dynamic)
    for (size_t k = 0; k < model->states; k++) gains[k] = split(points, labels, k, halves);

    bool done = true;
#pragma omp parallel for reduction(&& : done)
    for (size_t i = 0; i < CD_REGROUP_STARTS; i++) {
        size_t parted = choose_split(gains, model->states, pairs[i / 2], i % 2);
        models[i] = move_state(starts, labels, halves, pairs[i / 2], parted);
        done = done && models[i];
    }
    return done;
}
