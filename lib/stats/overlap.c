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
#include <math.h>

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
 * the same floor on p, and a scaffold of one gene cannot rotate at all. */

#define FEWEST_CIRCLES 8
#define SHORT_CIRCLE 100  /* records; shorter ones leave a clump little room to move */
#define NEGLIGIBLE 1e-290 /* keeps the convolution clear of slow subnormal numbers */

struct cd_rotation {
    const GArray *circles;
    double *shares;     /* the group's share of each circle */
    int16_t in_group[]; /* each circle twice over */
};

/* The distribution of a sum: chances[i] is the probability of least + i. */
typedef struct {
    size_t least, count;
    double *chances, *spare;
} overlap_distribution;

/* The first change of group from `at` on, so that no domain counts on two circles. */
static size_t next_change(const uint16_t *groups, size_t at, size_t last) {
    while (at < last && groups[at] == groups[at - 1]) at++;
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

GArray *cd_rotation_circles(const size_t *sequence_ends, size_t sequence_count,
                            const uint16_t *groups) {
    GArray *circles = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t total = sequence_count > 0 ? sequence_ends[sequence_count - 1] : 0, first = 0;
    size_t longest = CLAMP(total / FEWEST_CIRCLES, 2 * SHORT_CIRCLE, CD_SHIFTS_LONGEST / 2);
    for (size_t i = 0; i < sequence_count; i++) {
        size_t end = sequence_ends[i];
        if (end < total && (end - first < SHORT_CIRCLE || total - end < SHORT_CIRCLE)) continue;
        cut_into_circles(circles, first, end, longest, groups);
        first = end;
    }
    return circles;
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

static void convolve(overlap_distribution *sum, const cd_shift_counts *counts, size_t length) {
    size_t width = counts->most - counts->least + 1, first = 0, end = sum->count + width - 1;
    double *wider = sum->spare;
    memset(wider, 0, end * sizeof *wider);
    for (size_t x = 0; x < width; x++) {
        double chance = counts->shifts[x] / (double)length;
#pragma omp simd
        for (size_t i = 0; i < sum->count; i++) wider[x + i] += chance * sum->chances[i];
    }
    while (wider[first] < NEGLIGIBLE) first++;
    while (wider[end - 1] < NEGLIGIBLE) end--;
    sum->least += counts->least + first;
    sum->count = end - first;
    memcpy(sum->chances, wider + first, sum->count * sizeof *wider);
}

/* The two-sided p is twice the smaller tail. */
static double tail_chance(const overlap_distribution *sum, size_t observed, cd_tail tail) {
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
    overlap_distribution sum = {0, 1, room, room + count + 1};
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
            convolve(&sum, &counts, overlap.length);
            observed += counts.observed;
        }
        members += inside;
        count -= inside;
        first = end;
    }
    return tail_chance(&sum, observed, tail);
}
