#include "stats/coherence.h"

#include <math.h>

#include "base/limits.h"
#include "base/message.h"
#include "base/random.h"
#include "stats/moments.h"
#include "stats/ranks.h"
#include "stats/rotation.h"

/* A genome of bins has too many runs to place them all in every draw. They are then divided into
 * parts, each part is placed some dozens of times, and a draw combines one placement of each. */

#define MOST_PLACED ((size_t)1 << 25) /* runs, over all placements, unless that leaves too few */
#define FEWEST_PLACEMENTS 64
#define FEWEST_PARTS 8
#define ANYWHERE_PARTS 32
#define COMBINING UINT32_MAX /* tells its random numbers from the placements' */

typedef struct {
    double sum, used;
} run_total;

static inline void add_run(run_total *total, double value) {
    if (isnan(value)) return;
    total->sum += value;
    total->used++;
}

static size_t count_placements(size_t runs, size_t parts, size_t draws) {
    return parts < FEWEST_PARTS ? draws : MIN(draws, MAX(MOST_PLACED / runs, FEWEST_PLACEMENTS));
}

/* From totals[part][placement]. */
static void combine(const run_total *totals, size_t parts, size_t placements, uint64_t seed,
                    double *draws, size_t draw_count) {
    cd_random random = cd_random_stream(seed, COMBINING);
    for (size_t draw = 0; draw < draw_count; draw++) {
        run_total all = {0};
        for (size_t part = 0; part < parts; part++) {
            size_t placement =
                placements < draw_count ? cd_random_below(&random, placements) : draw;
            all.sum += totals[part * placements + placement].sum;
            all.used += totals[part * placements + placement].used;
        }
        draws[draw] = all.sum / all.used;
    }
}

/* Anywhere. A random run is equally likely at every place where it fits. A region of n records has
 * n - size + 1 such places. With the regions in falling order of length, those that fit come
 * first, and the first j of them have (their records) - j (size - 1) places: so one table of
 * running totals serves every size. */

#define AHEAD 16 /* runs whose places are drawn together, so that their loads overlap */

typedef struct {
    cd_record_range *regions; /* the longest first */
    size_t *before;           /* records in the regions before each, and in all */
    size_t *fitting;          /* for each run, the number of regions that can hold it */
    const cd_record_range *runs;
} run_placements;

static int longest_first(const void *left, const void *right) {
    const cd_record_range *a = left, *b = right;
    if (a->count != b->count) return a->count > b->count ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static size_t count_fitting(const cd_record_range *regions, size_t count, size_t size) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions[middle].count >= size)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t places_before(const run_placements *all, size_t region, size_t size) {
    return all->before[region] - region * (size - 1);
}

static size_t draw_place(const run_placements *all, size_t fitting, size_t size,
                         cd_random *random) {
    size_t place = cd_random_below(random, places_before(all, fitting, size)), region = 0;
    for (size_t left = fitting; left > 1; left -= left / 2)
        region += places_before(all, region + left / 2, size) <= place ? left / 2 : 0;
    return all->regions[region].first + place - places_before(all, region, size);
}

/* With no `random`, the runs stay where they are. */
static run_total total_over_runs(cd_record_range part, const run_placements *all,
                                 const cd_run_statistic *statistic, cd_random *random,
                                 void *scratch) {
    run_total total = {0};
    for (size_t first = part.first, end = first + part.count; first < end; first += AHEAD) {
        cd_record_range runs[AHEAD];
        size_t count = MIN(AHEAD, end - first);
        for (size_t i = 0; i < count; i++) {
            runs[i] = all->runs[first + i];
            if (random)
                runs[i].first = draw_place(all, all->fitting[first + i], runs[i].count, random);
            if (statistic->fetch) statistic->fetch(statistic->context, runs[i]);
        }
        for (size_t i = 0; i < count; i++)
            add_run(&total, statistic->of_run(statistic->context, runs[i], scratch));
    }
    return total;
}

double cd_random_runs_compare(const cd_run_layout *layout, const cd_run_statistic *statistic,
                              uint64_t seed, double *draws, size_t draw_count) {
    size_t count = layout->region_count, runs = layout->run_count;
    size_t placements = count_placements(runs, MIN(runs, ANYWHERE_PARTS), draw_count);
    size_t parts = placements < draw_count ? ANYWHERE_PARTS : 1;
    /* The loops over runs of one size end where the processor expects, which is quicker. */
    g_autofree cd_record_range *sorted = g_memdup2(layout->runs, runs * sizeof *sorted);
    for (size_t i = 0; parts > 1 && i < parts; i++)
        qsort(sorted + i * runs / parts, (i + 1) * runs / parts - i * runs / parts, sizeof *sorted,
              longest_first);
    g_autofree cd_record_range *regions = g_memdup2(layout->regions, count * sizeof *regions);
    g_autofree size_t *before = g_new0(size_t, count + 1);
    g_autofree size_t *fitting = g_new(size_t, layout->run_count);
    qsort(regions, count, sizeof *regions, longest_first);
    for (size_t i = 0; i < count; i++) before[i + 1] = before[i] + regions[i].count;
    for (size_t run = 0; run < layout->run_count; run++)
        fitting[run] = count_fitting(regions, count, sorted[run].count);
    run_placements all = {regions, before, fitting, sorted};

    g_autofree run_total *totals = g_new(run_total, (parts * placements));
    run_total observed;
#pragma omp parallel
    {
        g_autofree void *scratch = g_malloc0(statistic->scratch_size);
#pragma omp single nowait
        observed = total_over_runs((cd_record_range){0, runs}, &all, statistic, NULL, scratch);
#pragma omp for schedule(dynamic, 8)
        for (size_t i = 0; i < parts * placements; i++) {
            cd_random random = cd_random_stream(seed, i);
            size_t first = i / placements * runs / parts, end = (i / placements + 1) * runs / parts;
            totals[i] = total_over_runs((cd_record_range){first, end - first}, &all, statistic,
                                        &random, scratch);
            cd_progress("draw %zu of %zu", i + 1, parts * placements);
        }
    }
    cd_progress_end();
    combine(totals, parts, placements, seed, draws, draw_count);
    return observed.sum / observed.used;
}

/* With d = x - pivot, the variance is (sum d^2 - (sum d)^2 / n) / (n - 1).
 *
 * Running totals give those sums in two look-ups. One outlier would blur every run after it, so
 * they start again in each page of values, and are not used where too much cancels. The sure way
 * takes the run's own first value for the pivot, so that a constant run gives exactly 0. For it,
 * the sums of each piece of PIECE values are kept. Moving a piece's pivot by h adds n h to sum d,
 * and 2 h sum d + n h^2 to sum d^2. */

#define PIECE 32
#define PAGE 1024
#define MOST_TOTALLED ((size_t)1 << 20) /* values; the totals take thrice their memory */
#define MOST_EXACT 16384                /* whole values up to this give totals with no rounding */
#define LEAST_LEFT 1e-5                 /* of a running total of squares, after cancelling */

typedef struct {
    double count, sum, squares;
} running_total;

typedef struct {
    double count, pivot, sum, squares;
} pivoted_sums;

struct cd_run_variance {
    const double *values;
    running_total *totals; /* of the values up to each in its page; or NULL */
    bool exact;
    pivoted_sums pieces[];
};

static inline void add_values(pivoted_sums *total, const double *values, size_t first, size_t end) {
    if (first == end) return;
    double pivot = total->count ? total->pivot : values[first], sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
    for (size_t i = first; i < end; i++) {
        sum += values[i] - pivot;
        squares += (values[i] - pivot) * (values[i] - pivot);
    }
    if (isfinite(sum)) { /* so all of them are */
        *total = (pivoted_sums){total->count + (double)(end - first), pivot, total->sum + sum,
                                total->squares + squares};
        return;
    }
    for (size_t i = first; i < end; i++) {
        if (!isfinite(values[i])) continue;
        if (total->count++ == 0) total->pivot = values[i];
        double gap = values[i] - total->pivot;
        total->sum += gap;
        total->squares += gap * gap;
    }
}

static inline void add_piece(pivoted_sums *total, const pivoted_sums *piece) {
    if (piece->count == 0) return;
    if (total->count == 0) total->pivot = piece->pivot;
    double shift = piece->pivot - total->pivot;
    total->count += piece->count;
    total->sum += piece->sum + piece->count * shift;
    total->squares += piece->squares + shift * (2 * piece->sum + piece->count * shift);
}

static void total_page(const double *values, size_t count, running_total *totals) {
    size_t first = 0;
    while (first + 1 < count && !isfinite(values[first])) first++;
    running_total total = {0};
    for (size_t i = 0; i < count; i++) {
        double gap = values[i] - values[first];
        if (isfinite(values[i]))
            total = (running_total){total.count + 1, total.sum + gap, total.squares + gap * gap};
        totals[i] = total;
    }
}

cd_run_variance *cd_run_variance_new(const double *values, size_t count) {
    size_t pieces = count / PIECE, totalled = count <= MOST_TOTALLED ? count : 0;
    cd_run_variance *index =
        g_malloc(sizeof *index + pieces * sizeof(pivoted_sums) + totalled * sizeof(running_total));
    *index = (cd_run_variance){values, totalled ? (running_total *)(index->pieces + pieces) : NULL,
                               true};
    for (size_t i = 0; index->exact && i < totalled; i++)
        index->exact =
            !isfinite(values[i]) || (fabs(values[i]) <= MOST_EXACT && values[i] == (int)values[i]);
    memset(index->pieces, 0, pieces * sizeof(pivoted_sums));
    for (size_t piece = 0; piece < pieces; piece++)
        add_values(&index->pieces[piece], values, piece * PIECE, (piece + 1) * PIECE);
    for (size_t first = 0; first < totalled; first += PAGE)
        total_page(values + first, MIN(PAGE, count - first), index->totals + first);
    return index;
}

static double variance_by_pieces(const cd_run_variance *index, size_t first, size_t count) {
    size_t end = first + count, at = count < 2 * PIECE ? end : (first + PIECE - 1) / PIECE * PIECE;
    pivoted_sums total = {0};
    add_values(&total, index->values, first, at);
    for (; at + PIECE <= end; at += PIECE) add_piece(&total, &index->pieces[at / PIECE]);
    add_values(&total, index->values, at, end);
    if (total.count < 2) return NAN;
    return (total.squares - total.sum * total.sum / total.count) / (total.count - 1);
}

static inline bool is_totalled(const cd_run_variance *index, size_t first, size_t count) {
    return index->totals && first % PAGE > 0 && first % PAGE + count <= PAGE;
}

static inline double variance_at(const cd_run_variance *index, size_t first, size_t count) {
    if (is_totalled(index, first, count)) {
        running_total before = index->totals[first - 1], last = index->totals[first + count - 1];
        double used = last.count - before.count, sum = last.sum - before.sum;
        double left = (last.squares - before.squares) * used - sum * sum;
        if (index->exact || left > LEAST_LEFT * last.squares * used)
            return left / (used * (used - 1));
    }
    return variance_by_pieces(index, first, count);
}

double cd_run_variance_at(const cd_run_variance *index, size_t first, size_t count) {
    return variance_at(index, first, count);
}

/* Keeping the states. A record's marks predict its own expression and terms, so any records of one
 * state are alike, wherever they lie. And any neighbours are alike, whatever their states. A domain
 * means something only if it is more alike than these two facts make it. So the runs are rotated
 * along the records that have a state, and what they meet there is brought to their own state. */

#define CIRCLE_RECORDS ((size_t)1 << 18) /* fewer than twice this are one circle */

/* The records of a circle, by their places on it. The list goes on for as long as the longest run,
 * from the start again. */
typedef struct {
    size_t length, extent;
    uint32_t *records;
    cd_record_range *runs; /* by place */
    size_t run_count;
    size_t before[CD_MAX_STATES + 2]; /* records in the states before each */
} run_circle;

static void clear_circle(run_circle *circle) {
    g_free(circle->records);
    g_free(circle->runs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(run_circle, clear_circle)

/* Of the records from `first` up to `end`, which hold these of the layout's runs. */
static void lay_circle(const cd_run_layout *layout, size_t first, size_t end, cd_record_range runs,
                       run_circle *circle) {
    const cd_record_range *own = layout->runs + runs.first;
    size_t longest = 0;
    for (size_t i = 0; i < runs.count; i++) longest = MAX(longest, own[i].count);
    circle->records = g_new(uint32_t, end - first + longest);
    circle->runs = g_new(cd_record_range, runs.count);
    for (size_t record = first; record < end; record++) {
        if (circle->run_count < runs.count && own->first == record)
            circle->runs[circle->run_count++] = (cd_record_range){circle->length, own++->count};
        if (layout->states[record]) circle->records[circle->length++] = (uint32_t)record;
    }
    circle->extent = circle->length + longest;
    memcpy(circle->records + circle->length, circle->records, longest * sizeof *circle->records);
}

/* The first place of a run that has been moved. */
static size_t rotated(const run_circle *circle, cd_record_range run, size_t shift) {
    return run.first + shift - (run.first + shift < circle->length ? 0 : circle->length);
}

static uint32_t *list_below(size_t count) {
    uint32_t *list = g_new(uint32_t, count + 1);
    for (size_t i = 0; i < count; i++) list[i] = (uint32_t)i;
    return list;
}

static cd_coherence *new_coherence(size_t draw_count) {
    cd_coherence *found = g_malloc(sizeof *found + 2 * draw_count * sizeof(double));
    found->in_states = (double *)(found + 1);
    found->anywhere = found->in_states + draw_count;
    return found;
}

/* Values. Each has a quantile among the values of its own state. A run that meets it takes the
 * value with that quantile in the run's state. */

static double first_of_ties(G_GNUC_UNUSED double value, double rank, size_t ties,
                            G_GNUC_UNUSED size_t total, G_GNUC_UNUSED void *context) {
    return rank - ((double)ties + 1) / 2;
}

/* Returns the places of the finite values, in rising order of those and with ties in random order.
 */
static uint32_t *order_places(const run_circle *circle, const double *values, cd_random random,
                              size_t *count) {
    g_autofree uint32_t *places = list_below(circle->length);
    g_autofree uint32_t *taken = g_new0(uint32_t, circle->length);
    g_autofree double *ranks = g_new(double, circle->length);
    for (size_t i = 0; i < circle->length; i++)
        ranks[i] = isfinite(values[circle->records[i]]) ? values[circle->records[i]] : NAN;
    cd_ranks_replace(ranks, circle->length, first_of_ties, NULL);
    cd_random_shuffle(&random, places, circle->length, circle->length);
    uint32_t *order = g_new(uint32_t, circle->length);
    for (size_t i = *count = 0; i < circle->length; i++) {
        if (isnan(ranks[places[i]])) continue;
        size_t first = (size_t)ranks[places[i]];
        order[first + taken[first]++] = places[i];
        ++*count;
    }
    return order;
}

/* Fills quantiles[place], which is NaN for no value, and sorted[circle->before[state] + rank]. */
static void find_quantiles(run_circle *circle, const uint16_t *states, const double *values,
                           cd_random random, double *quantiles, double *sorted) {
    size_t count, *before = circle->before, seen[CD_MAX_STATES + 1] = {0};
    g_autofree uint32_t *order = order_places(circle, values, random, &count);
    for (size_t i = 0; i < circle->length; i++) {
        before[states[circle->records[i]] + 1] += isfinite(values[circle->records[i]]) != 0;
        quantiles[i] = NAN;
    }
    for (size_t state = 1; state <= CD_MAX_STATES; state++) before[state + 1] += before[state];
    for (size_t i = 0; i < count; i++) {
        size_t record = circle->records[order[i]], state = states[record], rank = seen[state]++;
        sorted[before[state] + rank] = values[record];
        quantiles[order[i]] = ((double)rank + 0.5) / (double)(before[state + 1] - before[state]);
    }
    memcpy(quantiles + circle->length, quantiles,
           (circle->extent - circle->length) * sizeof *quantiles);
}

/* Adds the variances of the runs in one state to totals[placement]. */
static void rotate_state(const run_circle *circle, const uint16_t *states, size_t state,
                         const double *values, const size_t *shifts, size_t placements,
                         run_total *totals) {
    g_autofree cd_run_variance *index = cd_run_variance_new(values, circle->extent);
    g_autofree cd_record_range *own = g_new(cd_record_range, circle->run_count);
    size_t count = 0;
    for (const cd_record_range *run = circle->runs; run < circle->runs + circle->run_count; run++)
        if (states[circle->records[run->first]] == state) own[count++] = *run;
#pragma omp parallel for schedule(dynamic, 8)
    for (size_t i = 0; i < placements; i++) {
        run_total total = totals[i];
        for (size_t j = 0; j < count; j++)
            add_run(&total, variance_at(index, rotated(circle, own[j], shifts[i]), own[j].count));
        totals[i] = total;
    }
}

static void rotate_values(run_circle *circle, const uint16_t *states, const double *values,
                          uint64_t seed, size_t placements, run_total *totals) {
    g_autofree double *quantiles = g_new(double, circle->extent);
    g_autofree double *sorted = g_new(double, circle->length), *met = g_new(double, circle->extent);
    find_quantiles(circle, states, values, (cd_random){seed}, quantiles, sorted);
    g_autofree size_t *shifts = g_new(size_t, placements);
    for (size_t i = 0; i < placements; i++)
        shifts[i] = cd_rotation_shift(seed, 0, i + 1, circle->length);
    bool done[CD_MAX_STATES + 1] = {0};
    for (size_t run = 0; run < circle->run_count; run++) {
        size_t state = states[circle->records[circle->runs[run].first]];
        const double *own = sorted + circle->before[state];
        double size = (double)(circle->before[state + 1] - circle->before[state]);
        if (done[state] || size == 0) continue;
        done[state] = true;
        for (size_t i = 0; i < circle->extent; i++)
            met[i] = isnan(quantiles[i]) ? NAN : own[(int64_t)(quantiles[i] * size)];
        rotate_state(circle, states, state, met, shifts, placements, totals);
    }
}

typedef struct {
    size_t first, end;    /* records */
    cd_record_range runs; /* among the layout's */
} circle_bounds;

/* The circles that hold a run. None is cut in two. */
static GArray *cut_circles(const cd_run_layout *layout) {
    GArray *circles = g_array_new(false, false, sizeof(circle_bounds));
    size_t count = MAX(layout->record_count / CIRCLE_RECORDS, 1);
    circle_bounds next = {0};
    for (size_t i = 1; i <= count; i++) {
        next = (circle_bounds){next.end,
                               MAX(next.end, i * layout->record_count / count),
                               {next.runs.first + next.runs.count, 0}};
        for (size_t run = next.runs.first;
             run < layout->run_count && layout->runs[run].first < next.end; run++) {
            next.end = MAX(next.end, layout->runs[run].first + layout->runs[run].count);
            next.runs.count++;
        }
        if (next.runs.count) g_array_append_val(circles, next);
    }
    return circles;
}

static double variance_of_run(const void *index, cd_record_range run, G_GNUC_UNUSED void *scratch) {
    return variance_at(index, run.first, run.count);
}

static void fetch_values(const void *context, cd_record_range run) {
    const cd_run_variance *index = context;
    if (is_totalled(index, run.first, run.count)) {
        __builtin_prefetch(index->totals + run.first - 1);
        __builtin_prefetch(index->totals + run.first + run.count - 1);
        return;
    }
    const double *values = index->values + run.first;
    for (size_t i = 0; i < MIN(run.count, PIECE); i += 8) __builtin_prefetch(values + i);
    __builtin_prefetch(values + run.count - 1);
}

cd_coherence *cd_coherence_of_values(cd_run_layout layout, const double *values, uint64_t seed,
                                     size_t draw_count) {
    cd_coherence *found = new_coherence(draw_count);
    g_autofree cd_run_variance *index = cd_run_variance_new(values, layout.record_count);
    found->observed = cd_random_runs_compare(
        &layout, &(cd_run_statistic){variance_of_run, index, 0, fetch_values}, seed,
        found->anywhere, draw_count);

    g_autoptr(GArray) circles = cut_circles(&layout);
    size_t placements = count_placements(layout.run_count, circles->len, draw_count);
    g_autofree run_total *totals = g_new0(run_total, (circles->len * placements));
#pragma omp parallel for schedule(dynamic) if (circles->len >= FEWEST_PARTS)
    for (size_t i = 0; i < circles->len; i++) {
        circle_bounds bounds = g_array_index(circles, circle_bounds, i);
        g_auto(run_circle) circle = {0};
        lay_circle(&layout, bounds.first, bounds.end, bounds.runs, &circle);
        rotate_values(&circle, layout.states, values, cd_random_stream(seed, i).counter, placements,
                      totals + i * placements);
    }
    combine(totals, circles->len, placements, seed, found->in_states, draw_count);
    return found;
}

/* Sets have no quantiles, so their draws are corrected instead. With the records shuffled within
 * their states, the runs differ from rotated runs only by what the states explain. That difference
 * is added to the mean of the rotated runs' draws, and to their variance. */

#define SHUFFLES 200

typedef struct {
    const cd_sets *sets;
    const uint32_t *records; /* all of them, in order */
} listed_sets;

static double kappa_of_run(const void *context, cd_record_range run, void *votes) {
    const listed_sets *listed = context;
    return cd_kappa_of_sets(listed->sets, listed->records + run.first, run.count, votes);
}

static double mean_kappa(const run_circle *circle, const cd_sets *sets, const uint32_t *records,
                         size_t shift, uint32_t *votes) {
    run_total total = {0};
    for (size_t i = 0; i < circle->run_count; i++) {
        const uint32_t *met = records + rotated(circle, circle->runs[i], shift);
        add_run(&total, cd_kappa_of_sets(sets, met, circle->runs[i].count, votes));
    }
    return total.sum / total.used;
}

/* Returns the records in the order of their states, and fills the circle's `before`. */
static uint32_t *sort_by_state(run_circle *circle, const uint16_t *states) {
    size_t next[CD_MAX_STATES + 2], *before = circle->before;
    for (size_t i = 0; i < circle->length; i++) before[states[circle->records[i]] + 1]++;
    for (size_t state = 1; state <= CD_MAX_STATES; state++) before[state + 1] += before[state];
    memcpy(next, before, sizeof next);
    uint32_t *sorted = g_new(uint32_t, circle->length);
    for (size_t i = 0; i < circle->length; i++)
        sorted[next[states[circle->records[i]]]++] = circle->records[i];
    return sorted;
}

/* Returns a list like the circle's own. */
static uint32_t *shuffle_within_states(const run_circle *circle, const uint16_t *states,
                                       const uint32_t *by_state, cd_random *random) {
    g_autofree uint32_t *left = g_memdup2(by_state, circle->length * sizeof *by_state);
    size_t next[CD_MAX_STATES + 2];
    memcpy(next, circle->before, sizeof next);
    uint32_t *records = g_new(uint32_t, circle->extent);
    for (size_t i = 0; i < circle->length; i++) {
        size_t state = states[circle->records[i]];
        cd_random_shuffle(random, left + next[state], circle->before[state + 1] - next[state], 1);
        records[i] = left[next[state]++];
    }
    memcpy(records + circle->length, records, (circle->extent - circle->length) * sizeof *records);
    return records;
}

static double variance_of(cd_moments moments) { return moments.squares / moments.count; }

static void correct_draws(cd_moments in_place, cd_moments moved, double *draws, size_t count) {
    cd_moments all = cd_moments_of(draws, count);
    double wanted = variance_of(in_place) + fmax(variance_of(all) - variance_of(moved), 0);
    double scale = all.squares > 0 ? sqrt(wanted / variance_of(all)) : 1;
    for (size_t i = 0; in_place.count && moved.count && i < count; i++)
        draws[i] = all.mean + in_place.mean - moved.mean + scale * (draws[i] - all.mean);
}

static void rotate_sets(run_circle *circle, const uint16_t *states, const cd_sets *sets,
                        uint64_t seed, double *draws, size_t draw_count) {
    g_autofree uint32_t *by_state = sort_by_state(circle, states);
    size_t shuffles = states[by_state[0]] == states[by_state[circle->length - 1]] ? 0 : SHUFFLES;
    double in_place[SHUFFLES], moved[SHUFFLES];
#pragma omp parallel
    {
        g_autofree uint32_t *votes = g_new0(uint32_t, sets->universe + 1);
#pragma omp for schedule(dynamic, 8) nowait
        for (size_t i = 0; i < draw_count; i++)
            draws[i] = mean_kappa(circle, sets, circle->records,
                                  cd_rotation_shift(seed, 1, i + 1, circle->length), votes);
#pragma omp for schedule(dynamic, 8)
        for (size_t i = 0; i < shuffles; i++) {
            cd_random random = cd_random_stream(~seed, i);
            g_autofree uint32_t *records = shuffle_within_states(circle, states, by_state, &random);
            in_place[i] = mean_kappa(circle, sets, records, 0, votes);
            moved[i] =
                mean_kappa(circle, sets, records, cd_random_below(&random, circle->length), votes);
        }
    }
    if (shuffles)
        correct_draws(cd_moments_of(in_place, shuffles), cd_moments_of(moved, shuffles), draws,
                      draw_count);
}

cd_coherence *cd_coherence_of_sets(cd_run_layout layout, const cd_sets *sets, uint64_t seed,
                                   size_t draw_count) {
    cd_coherence *found = new_coherence(draw_count);
    g_autofree uint32_t *records = list_below(layout.record_count);
    cd_run_statistic statistic = {kappa_of_run, &(listed_sets){sets, records},
                                  .scratch_size = (sets->universe + 1) * sizeof(uint32_t)};
    found->observed =
        cd_random_runs_compare(&layout, &statistic, seed, found->anywhere, draw_count);
    for (size_t i = 0; i < draw_count; i++) found->in_states[i] = NAN;
    if (layout.run_count == 0) return found;
    g_auto(run_circle) circle = {0};
    lay_circle(&layout, 0, layout.record_count, (cd_record_range){0, layout.run_count}, &circle);
    rotate_sets(&circle, layout.states, sets, seed, found->in_states, draw_count);
    return found;
}
