/* A rare state seldom holds one of a skewed column's few large values. Its mean and its standard
 * error are then both too small, and their ratio looks significant. Rotation shows how often that
 * happens by chance: the records of the two strata are laid on circles, without any others, and the
 * strata are moved past the values.
 *
 * A difference of means rises with the sum over one stratum, whose distribution is known exactly. A
 * difference of Fisher's z is no sum over the circles. It is drawn some hundred times, and referred
 * to the Student's t with the draws' mean, variance and kurtosis. Each stratum is standardised
 * first, since the two may differ in mean and spread. */
#include "jobs/summary/rotated_strata.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

#include "base/random.h"
#include "chromdom/vector.h"
#include "stats/rotation.h"

#define LONGEST_RUN 4096 /* records; cutting the longer ones bounds a circle's memory */
#define SHORT_CIRCLE 4   /* turns of the two strata */
#define MOST_MOVES 65536 /* of runs, in one test */
#define FEWEST_SHIFTS 8
#define DRAWS 400
#define MOST_FREEDOM 60.0
#define SMALL_COLUMN 200000 /* records, of which each thread may hold its own */

/* Records that are next to each other in the genome, and in one stratum. */
typedef struct {
    uint32_t first, count;
} stratum_run;

typedef struct {
    const cd_strata_sums *sums;
    uint64_t seed;
    uint32_t *places; /* of each record in the order of the genome; NULL for a single sample */
    GPtrArray *runs;  /* a GArray of stratum_run for each stratum */
} strata_layout;

/* Samples repeat their loci, so they must turn together. They are dealt into one sequence, each at
 * its own pace. */
static uint32_t *interleave_samples(const cd_source *source) {
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(stratum_run));
    size_t longest = 0;
    for (size_t first = 0, span; first < source->sequence_count; first += span) {
        span = cd_source_sample_span(source, first);
        const cd_sequence *last = &source->sequences[first + span - 1];
        size_t start = source->sequences[first].first, count = last->first + last->count - start;
        g_array_append_val(samples, ((stratum_run){(uint32_t)start, (uint32_t)count}));
        longest = MAX(longest, count);
    }
    if (samples->len < 2) return NULL;
    uint32_t *places = g_new(uint32_t, source->count), place = 0;
    for (size_t step = 0; step < longest; step++)
        for (size_t i = 0; i < samples->len; i++) {
            stratum_run sample = g_array_index(samples, stratum_run, i);
            size_t record = step * sample.count / longest;
            if ((step + 1) * sample.count / longest > record)
                places[sample.first + record] = place++;
        }
    return places;
}

static GPtrArray *find_runs(const cd_strata *strata, const uint32_t *places) {
    size_t total = strata->source->count;
    g_autofree uint32_t *of_place = g_new(uint32_t, total);
    g_autoptr(cd_block) block = cd_block_new();
    uint32_t found[CD_BLOCK_RECORDS];
    for (size_t index = 0, at = 0; cd_strata_block(strata, index, block, found); index++)
        for (size_t i = 0; i < block->count; i++, at++)
            of_place[places ? places[at] : at] = found[i];
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < strata->count; i++)
        g_ptr_array_add(runs, g_array_new(false, false, sizeof(stratum_run)));
    for (uint32_t first = 0, end = 0; first < total; first = end) {
        while (end < total && end - first < LONGEST_RUN && of_place[end] == of_place[first]) end++;
        if (of_place[first] != CD_NO_STRATUM)
            g_array_append_val(runs->pdata[of_place[first]], ((stratum_run){first, end - first}));
    }
    return runs;
}

static double *read_column(const strata_layout *layout, size_t column) {
    const cd_strata *strata = layout->sums->strata;
    double *values = g_new(double, strata->source->count), own[CD_BLOCK_RECORDS];
    for (size_t block = 0, at = 0; block < strata->source->block_count; block++) {
        cd_source_gather_blocks(strata->source, strata->columns->index[column], block, 1, own);
        for (size_t i = 0, count = cd_source_block_size(strata->source, block); i < count;
             i++, at++)
            values[layout->places ? layout->places[at] : at] = own[i];
    }
    return values;
}

/* --- The circles of two strata --- */

typedef struct {
    stratum_run records;
    bool moved; /* it is of the stratum with fewer runs, whose sums are taken */
} paired_run;

typedef struct {
    size_t strata[2]; /* the other one, and the moved one */
    paired_run *runs;
    GArray *circles;
    size_t mixed;  /* circles that hold both strata */
    size_t shifts; /* of each circle */
} paired_strata;

static void clear_pair(paired_strata *pair) {
    g_free(pair->runs);
    g_array_unref(pair->circles);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(paired_strata, clear_pair)

static paired_strata pair_up(const strata_layout *layout, cd_strata_pair strata) {
    GArray **of = (GArray **)layout->runs->pdata;
    if (of[strata.first]->len < of[strata.second]->len)
        strata = (cd_strata_pair){strata.second, strata.first};
    const GArray *lists[] = {of[strata.first], of[strata.second]};
    size_t count = (size_t)lists[0]->len + lists[1]->len, next[2] = {0}, turns = 1;
    paired_strata pair = {{strata.first, strata.second}, .runs = g_new(paired_run, count)};
    for (size_t i = 0; i < count; i++) {
        bool moved =
            next[0] == lists[0]->len ||
            (next[1] < lists[1]->len && g_array_index(lists[1], stratum_run, next[1]).first <
                                            g_array_index(lists[0], stratum_run, next[0]).first);
        pair.runs[i] = (paired_run){g_array_index(lists[moved], stratum_run, next[moved]), moved};
        next[moved]++;
        turns += i > 0 && moved != pair.runs[i - 1].moved;
    }
    size_t circles = CLAMP(turns / SHORT_CIRCLE, 1, CD_MAX_STRETCHES);
    size_t records = layout->sums->strata->sizes[strata.first];
    circles = MAX(circles, MIN(records / SMALL_COLUMN, CD_MAX_STRETCHES));
    pair.circles = cd_rotation_cut(&count, 1, NULL, 0, (count + circles - 1) / circles);
    for (size_t circle = 0, i = 0; circle < pair.circles->len; circle++) {
        bool has[2] = {0};
        for (; i < g_array_index(pair.circles, size_t, circle); i++) has[pair.runs[i].moved] = true;
        pair.mixed += has[0] && has[1];
    }
    pair.shifts =
        MIN(cd_rotation_shift_count(pair.mixed), MAX(MOST_MOVES / lists[1]->len, FEWEST_SHIFTS));
    return pair;
}

/* --- Sums under rotation --- */

enum { X, Y, XX, YY, XY, SUMS };

/* One column for a mean, or two for a correlation. A value v counts as (v - centre) * scale. */
typedef struct {
    const double *values[2];
    double centre[2][2], scale[2][2]; /* [moved][column] */
} tested_columns;

typedef struct {
    double *moved;                /* [circle][shift][sum] */
    double all[SUMS], records[2]; /* over all circles; the latter by `moved` */
} rotated_sums;

/* Fills running[place][sum], lists the places of the moved runs, and returns the circle's length.
 * Records with a missing value take no place. */
CD_INLINE size_t accumulate(const tested_columns *columns, size_t width, const paired_run *run,
                            const paired_run *end, double *running, GArray *moved) {
    double sums[SUMS] = {0};
    uint32_t length = 0;
    memset(running, 0, width * sizeof *running);
    for (; run < end; run++) {
        const double *centre = columns->centre[run->moved], *scale = columns->scale[run->moved];
        uint32_t first = length;
        for (size_t i = run->records.first; i < (size_t)run->records.first + run->records.count;
             i++) {
            double x = (columns->values[0][i] - centre[0]) * scale[0];
            double y = width > 1 ? (columns->values[1][i] - centre[1]) * scale[1] : 0;
            if (!isfinite(x + y)) continue;
            const double added[SUMS] = {x, y, x * x, y * y, x * y};
            length++;
            CD_UNROLL
            for (size_t j = 0; j < width; j++) running[length * width + j] = sums[j] += added[j];
        }
        if (run->moved) g_array_append_val(moved, ((stratum_run){first, length - first}));
    }
    return length;
}

CD_INLINE void sum_moved(const double *running, size_t width, size_t length, const GArray *moved,
                         size_t shift, double *total) {
    double sums[SUMS] = {0}, turns = 0;
    for (size_t i = 0; i < moved->len; i++) {
        stratum_run run = g_array_index(moved, stratum_run, i);
        size_t first = run.first + shift;
        if (first >= length) first -= length;
        size_t end = first + run.count;
        if (end > length) {
            end -= length;
            turns++;
        }
        CD_UNROLL
        for (size_t j = 0; j < width; j++)
            sums[j] += running[end * width + j] - running[first * width + j];
    }
    for (size_t j = 0; j < width; j++) total[j] = sums[j] + turns * running[length * width + j];
}

/* `width` is 1 for a mean, and SUMS for a correlation. */
CD_INLINE rotated_sums rotate(const paired_strata *pair, const tested_columns *columns,
                              size_t width, uint64_t seed) {
    rotated_sums found = {.moved = g_new(double, (pair->circles->len * pair->shifts * width))};
    g_autoptr(GArray) moved = g_array_new(false, false, sizeof(stratum_run));
    g_autoptr(GArray) running = g_array_new(false, false, (guint)(width * sizeof(double)));
    const paired_run *first = pair->runs;
    for (size_t circle = 0; circle < pair->circles->len; circle++) {
        const paired_run *end = pair->runs + g_array_index(pair->circles, size_t, circle);
        guint records = 1;
        for (const paired_run *run = first; run < end; run++) records += run->records.count;
        double *sums = (double *)g_array_set_size(running, records)->data;
        size_t length = accumulate(columns, width, first, end, sums, g_array_set_size(moved, 0));
        for (size_t i = 0; i < pair->shifts; i++)
            sum_moved(sums, width, length, moved, cd_rotation_shift(seed, circle, i, length),
                      found.moved + (circle * pair->shifts + i) * width);
        for (size_t j = 0; j < width; j++) found.all[j] += sums[length * width + j];
        first = end;
    }
    return found;
}

/* --- The tests --- */

static double fisher_z(double count, const double *sums) {
    cd_pair_sums all = {count, sums[X], sums[Y], sums[XX], sums[YY], sums[XY]};
    return atanh(cd_pair_sums_correlation(&all));
}

/* With no `random`, the observed one. */
static double draw_difference(const paired_strata *pair, const rotated_sums *found,
                              cd_random *random) {
    double moved[SUMS] = {0}, other[SUMS];
    for (size_t circle = 0; circle < pair->circles->len; circle++) {
        size_t shift = random ? 1 + cd_random_below(random, pair->shifts - 1) : 0;
        for (size_t j = 0; j < SUMS; j++)
            moved[j] += found->moved[(circle * pair->shifts + shift) * SUMS + j];
    }
    for (size_t j = 0; j < SUMS; j++) other[j] = found->all[j] - moved[j];
    return fisher_z(found->records[1], moved) - fisher_z(found->records[0], other);
}

static double test_correlations(const paired_strata *pair, const rotated_sums *found,
                                uint64_t seed) {
    cd_random random = {seed};
    double draws[DRAWS], mean = 0, squares = 0, fourths = 0;
    size_t count = 0;
    for (size_t i = 0; i < DRAWS; i++)
        if (isfinite(draws[count] = draw_difference(pair, found, &random))) mean += draws[count++];
    mean /= (double)count;
    for (size_t i = 0; i < count; i++) {
        double square = (draws[i] - mean) * (draws[i] - mean);
        squares += square / (double)count;
        fourths += square * square / (double)count;
    }
    double freedom = fmin(4 + 6 / fmax(fourths / (squares * squares) - 3, 0), MOST_FREEDOM);
    double t = fabs(draw_difference(pair, found, NULL) - mean) / sqrt(squares * (1 - 2 / freedom));
    return isfinite(t) ? 2 * gsl_cdf_tdist_Q(t, freedom) : NAN;
}

static double test_pair(const strata_layout *layout, cd_strata_pair strata, size_t column_pair,
                        tested_columns columns) {
    const cd_strata_sums *sums = layout->sums;
    g_auto(paired_strata) pair = pair_up(layout, strata);
    if (pair.mixed == 0) return NAN;
    if (!columns.values[1]) {
        double origin = cd_strata_sums_of(sums, pair.strata[0], column_pair).origin;
        columns.centre[0][0] = columns.centre[1][0] = origin;
        columns.scale[0][0] = columns.scale[1][0] = 1;
        g_autofree double *terms = rotate(&pair, &columns, 1, layout->seed).moved;
        return cd_rotation_sum(terms, pair.circles->len, pair.shifts, CD_TAIL_BOTH).p;
    }
    double records[2];
    for (size_t i = 0; i < 2; i++) {
        cd_jackknife_set set = cd_strata_sums_of(sums, pair.strata[i], column_pair);
        cd_pair_sums own = cd_jackknife_total(set, sums->stretches);
        records[i] = own.count;
        columns.centre[i][0] = set.origin + own.x / own.count;
        columns.centre[i][1] = set.other_origin + own.y / own.count;
        columns.scale[i][0] = sqrt(own.count / (own.xx - own.x * own.x / own.count));
        columns.scale[i][1] = sqrt(own.count / (own.yy - own.y * own.y / own.count));
    }
    rotated_sums found = rotate(&pair, &columns, SUMS, layout->seed);
    g_autofree double *terms = found.moved;
    memcpy(found.records, records, sizeof records);
    return test_correlations(&pair, &found, layout->seed);
}

void cd_strata_rotate(const cd_strata_sums *sums, const cd_strata_pair *comparisons, size_t count,
                      uint64_t seed, double *p) {
    const cd_strata *strata = sums->strata;
    g_autofree uint32_t *places = interleave_samples(strata->source);
    g_autoptr(GPtrArray) runs = find_runs(strata, places);
    strata_layout layout = {sums, seed, places, runs};
    bool small = strata->source->count <= SMALL_COLUMN && sums->pair_count > count;
#pragma omp parallel for schedule(dynamic) if (small)
    for (size_t pair = 0; pair < sums->pair_count; pair++) {
        cd_column_pair which = sums->pairs[pair];
        g_autofree double *first = read_column(&layout, which.first);
        g_autofree double *second =
            which.second == which.first ? NULL : read_column(&layout, which.second);
#pragma omp parallel for schedule(dynamic) if (!small)
        for (size_t i = 0; i < count; i++) {
            bool of_samples = strata->group_of_sample && comparisons[i].first % strata->groups !=
                                                             comparisons[i].second % strata->groups;
            p[i * sums->pair_count + pair] =
                of_samples ? NAN
                           : test_pair(&layout, comparisons[i], pair,
                                       (tested_columns){.values = {first, second}});
        }
    }
}
