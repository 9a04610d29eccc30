/* Neighbouring genes share both state and function, so a cluster of fifty related genes in one
 * domain is one coincidence and not fifty. The null hypothesis here keeps both kinds of clump: each
 * chromosome is closed into a circle, and its groups are rotated by a uniform shift of their own.
 *
 * The overlap is then a sum of independent terms, X = X(1) + ... + X(C). Trying every shift of a
 * circle gives the distribution of its term, and their convolution is that of X, exactly. So no
 * draws are made and no curve is fitted to the tail, yet p can be as small as one over the product
 * of the circles' lengths. One shift of the whole genome could not go below 1 / genes, which no
 * correction for thousands of terms would leave significant.
 *
 * Sequences are cut or pooled to circles of a useful length: a lone chromosome is one circle, with
 * the same floor on p, and a scaffold of one gene cannot rotate at all.
 *
 * Where the shifts are too many to try, each circle takes a random sample of them beside the one
 * observed. Under the null hypothesis that one is like any of the sample, so p still holds its
 * level exactly. The same goes for rounding the terms to a grid, which lets real numbers be
 * convolved. */
#include "stats/rotation.h"

#include <math.h>

#include "base/random.h"
#include "stats/moments.h"

#define FEWEST_CIRCLES 8
#define SHORT_CIRCLE 100  /* records; shorter ones leave a clump little room to move */
#define NEGLIGIBLE 1e-290 /* keeps the convolution clear of slow subnormal numbers */
#define ALL_SHIFTS 2048   /* that are sampled, over all circles */
#define FEWEST_SHIFTS 32  /* of one circle */
#define GRID_POINTS 1024  /* at least, over the range of a sum */
#define CIRCLE_POINTS 32  /* at least, for each circle */

struct cd_rotation {
    const GArray *circles;
    double *shares;     /* the group's share of each circle */
    int16_t in_group[]; /* each circle twice over */
};

/* The distribution of a sum: chances[i] is the probability of least + i. */
typedef struct {
    size_t least, count;
    double *chances, *spare;
} sum_distribution;

/* The first change of group from `at` on, so that no domain counts on two circles. */
static size_t next_change(const uint16_t *groups, size_t at, size_t last) {
    while (groups && at < last && groups[at] == groups[at - 1]) at++;
    return at;
}

static void cut_into_circles(GArray *circles, size_t first, size_t end, size_t longest,
                             const uint16_t *groups) {
    while (first < end) {
        size_t pieces = (end - first + longest - 1) / longest;
        size_t length = (end - first) / pieces;
        first = next_change(groups, first + length, MIN(end, first + 2 * length));
        g_array_append_val(circles, first);
    }
}

GArray *cd_rotation_cut(const size_t *sequence_ends, size_t sequence_count, const uint16_t *groups,
                        size_t shortest, size_t longest) {
    GArray *circles = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t total = sequence_count > 0 ? sequence_ends[sequence_count - 1] : 0, first = 0;
    for (size_t i = 0; i < sequence_count; i++) {
        size_t end = sequence_ends[i];
        if (end < total && (end - first < shortest || total - end < shortest)) continue;
        cut_into_circles(circles, first, end, longest, groups);
        first = end;
    }
    return circles;
}

GArray *cd_rotation_circles(const size_t *sequence_ends, size_t sequence_count,
                            const uint16_t *groups) {
    size_t total = sequence_count > 0 ? sequence_ends[sequence_count - 1] : 0;
    return cd_rotation_cut(sequence_ends, sequence_count, groups, SHORT_CIRCLE,
                           CLAMP(total / FEWEST_CIRCLES, 2 * SHORT_CIRCLE, CD_SHIFTS_LONGEST / 2));
}

cd_rotation *cd_rotation_new(const GArray *circles, const uint16_t *groups, uint16_t group) {
    size_t total = circles->len > 0 ? g_array_index(circles, size_t, circles->len - 1) : 0;
    cd_rotation *rotation =
        g_malloc0(sizeof *rotation + (2 * total + CD_SHIFTS_SLACK) * sizeof(int16_t));
    rotation->circles = circles;
    rotation->shares = g_new0(double, circles->len + 1);
    for (size_t circle = 0, first = 0; circle < circles->len; circle++) {
        size_t end = g_array_index(circles, size_t, circle);
        for (size_t i = first; i < end; i++)
            rotation->in_group[first + i] = rotation->in_group[end + i] =
                (int16_t)(groups[i] == group);
        for (size_t i = first; i < end; i++) rotation->shares[circle] += groups[i] == group;
        rotation->shares[circle] /= (double)(end - first);
        first = end;
    }
    return rotation;
}

void cd_rotation_free(cd_rotation *rotation) {
    if (rotation) g_free(rotation->shares);
    g_free(rotation);
}

double cd_rotation_mean(const cd_rotation *rotation, const uint32_t *members, size_t count) {
    double mean = 0;
    for (size_t i = 0, circle = 0; i < count; i++) {
        while (members[i] >= g_array_index(rotation->circles, size_t, circle)) circle++;
        mean += rotation->shares[circle];
    }
    return mean;
}

/* Adds a term that is least + x in shifts[x] of all `length` shifts, for x below `width`. */
static void convolve(sum_distribution *sum, const double *shifts, size_t least, size_t width,
                     size_t length) {
    size_t first = 0, end = sum->count + width - 1;
    double *wider = sum->spare;
    memset(wider, 0, end * sizeof *wider);
    for (size_t x = 0; x < width; x++) {
        double chance = shifts[x] / (double)length;
        if (chance == 0) continue;
#pragma omp simd
        for (size_t i = 0; i < sum->count; i++) wider[x + i] += chance * sum->chances[i];
    }
    while (wider[first] < NEGLIGIBLE) first++;
    while (wider[end - 1] < NEGLIGIBLE) end--;
    sum->least += least + first;
    sum->count = end - first;
    memcpy(sum->chances, wider + first, sum->count * sizeof *wider);
}

/* The two-sided p is twice the smaller tail. */
static double tail_chance(const sum_distribution *sum, size_t observed, cd_tail tail) {
    double greater = 0, less = 0, all = 0;
    for (size_t i = 0; i < sum->count; i++) {
        all += sum->chances[i];
        if (sum->least + i >= observed) greater += sum->chances[i];
        if (sum->least + i <= observed) less += sum->chances[i];
    }
    if (tail == CD_TAIL_BOTH) return fmin(1, 2 * fmin(greater, less) / all);
    return (tail == CD_TAIL_GREATER ? greater : less) / all;
}

double cd_rotation_test(const cd_rotation *rotation, const uint32_t *members, size_t count,
                        cd_tail tail) {
    g_autofree double *room = g_new(double, 2 * (count + 1));
    sum_distribution sum = {0, 1, room, room + count + 1};
    sum.chances[0] = 1;
    size_t observed = 0, first = 0;
    cd_shift_counts counts;
    for (size_t circle = 0; count > 0; circle++) {
        size_t end = g_array_index(rotation->circles, size_t, circle), inside = 0;
        while (inside < count && members[inside] < end) inside++;
        if (inside > 0) {
            cd_circle_overlap overlap = {end - first, rotation->in_group + 2 * first, members,
                                         inside, first};
            CD_SIMD_PICK(cd_shifts_count)(&overlap, &counts);
            convolve(&sum, counts.shifts, counts.least, counts.most - counts.least + 1,
                     overlap.length);
            observed += counts.observed;
        }
        members += inside;
        count -= inside;
        first = end;
    }
    return tail_chance(&sum, observed, tail);
}

size_t cd_rotation_shift_count(size_t circles) {
    return MAX(ALL_SHIFTS / MAX(circles, 1), FEWEST_SHIFTS);
}

size_t cd_rotation_shift(uint64_t seed, size_t circle, size_t number, size_t length) {
    cd_random random = cd_random_stream(seed, (uint64_t)circle << 32 | number);
    return number ? cd_random_below(&random, length) : 0;
}

/* The step of the grid is a power of 2, so that small whole numbers stay as they are. */
static double grid_chance(const double *terms, size_t circles, size_t shifts, const double *lowest,
                          double range, cd_tail tail) {
    size_t points = MAX(GRID_POINTS, CIRCLE_POINTS * circles), size = points + circles + 1;
    double scale = exp2(floor(log2((double)points / range)));
    if (!(scale > 0 && isfinite(scale))) return isfinite(range) ? 1 : NAN;
    g_autofree double *room = g_new0(double, 3 * size);
    sum_distribution sum = {0, 1, room, room + size};
    sum.chances[0] = 1;
    double *counts = room + 2 * size;
    size_t observed = 0;
    for (size_t circle = 0; circle < circles; circle++) {
        size_t most = 0;
        for (size_t i = 0; i < shifts; i++) {
            size_t x = (size_t)lrint((terms[circle * shifts + i] - lowest[circle]) * scale);
            if (i == 0) observed += x;
            counts[x]++;
            most = MAX(most, x);
        }
        convolve(&sum, counts, 0, most + 1, shifts);
        memset(counts, 0, (most + 1) * sizeof *counts);
    }
    return tail_chance(&sum, observed, tail);
}

cd_rotated_sum cd_rotation_sum(const double *terms, size_t circles, size_t shifts, cd_tail tail) {
    g_autofree double *lowest = g_new(double, circles + 1);
    cd_rotated_sum sum = {0};
    double range = 0;
    for (size_t circle = 0; circle < circles; circle++) {
        const double *own = terms + circle * shifts;
        double low = own[0], high = own[0];
        for (size_t i = 1; i < shifts; i++) {
            low = MIN(low, own[i]);
            high = MAX(high, own[i]);
        }
        cd_moments random = cd_moments_of(own + 1, shifts - 1);
        if (random.count < (double)(shifts - 1)) return (cd_rotated_sum){NAN, NAN, NAN};
        sum.mean += random.mean;
        sum.variance += random.squares / (random.count - 1);
        lowest[circle] = low;
        range += high - low;
    }
    sum.p = grid_chance(terms, circles, shifts, lowest, range, tail);
    return sum;
}
