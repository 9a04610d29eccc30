/* Fold enrichment along a segmentation.
 *
 * A feature is something that falls on bases: a file's intervals, or the anchors at one offset.
 * Its fold enrichment in a group is the group's share of the feature over its share of the bases.
 *
 * A sample is held as runs of one group, along an axis that has only the bases that count. The
 * p-value is from rotating the feature along that axis, by whole bins. */
#include <gsl/gsl_cdf.h>
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "base/order.h"
#include "formats/genome/anchors.h"
#include "formats/genome/genes.h"
#include "formats/genome/intervals.h"
#include "jobs/enrichment/enrich.h"
#include "jobs/summary/groups.h"
#include "stats/jackknife.h"
#include "stats/rotation.h"
#include "stream/source.h"

#define USUAL_STEP 200
#define MOST_BASES ((int64_t)1 << 52)
#define FEWEST_CIRCLES 8
#define MOST_CIRCLES 128
#define SHORT_CIRCLE 100   /* runs */
#define ROTATION_FREEDOM 4 /* the weight of the rotation's variance, beside the jackknife's */
#define TITLES(of_feature) \
    "group\tlabel\t" of_feature "\tgroup_bases\tall_bases\tfold\tp\tq\tlow\thigh"

/* A run starts where the one before it ends. Row 0 is the background that is in no group, and the
 * groups follow by their numbers. */
typedef struct {
    uint64_t end : 53;
    uint64_t row : 11;
} axis_run;

/* Touching bases of a chromosome, and where they start on the axis. */
typedef struct {
    int64_t start, end, place;
} axis_piece;

typedef struct {
    size_t chromosome, first_piece, end_piece, end_run;
} axis_sequence;

typedef struct {
    const cd_enrich_settings *settings;
    uint64_t seed;
    cd_header *header;
    cd_groups *groups;
    cd_results *results; /* borrowed */
    GPtrArray *names;    /* of the features */
    GPtrArray *files;    /* cd_intervals, if those are the features */
    GArray *anchors;     /* otherwise */
    int64_t step, steps; /* on each side of an anchor */

    /* The sample being read. */
    size_t sample, rows;
    int64_t reached; /* the end of the last record */
    int64_t length;  /* of the axis */
    int64_t divisor; /* of all starts, which is the bins' width where the stream states none */
    GArray *runs, *pieces, *sequences;
} fold_job;

static void free_job(fold_job *job) {
    cd_groups_free(job->groups);
    g_ptr_array_unref(job->names);
    g_ptr_array_unref(job->files);
    if (job->anchors) g_array_unref(job->anchors);
    g_array_unref(job->runs);
    g_array_unref(job->pieces);
    g_array_unref(job->sequences);
    g_free(job);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fold_job, free_job)

#define LAST(array, type) (&g_array_index(array, type, (array)->len - 1))

/* --- A feature on the axis, as cd_base_range. Two of them are either apart or equal. --- */

static bool add_anchors(fold_job *job, const cd_enrich_settings *settings) {
    job->step = settings->step ?: job->header->bin_width ?: USUAL_STEP;
    job->steps = settings->flank / job->step;
    if (2 * job->steps >= CD_MAX_COLUMNS)
        return cd_fail_usage("the limit is %d offsets; use a larger --step", CD_MAX_COLUMNS);
    for (int64_t i = -job->steps; i <= job->steps; i++)
        g_ptr_array_add(job->names, g_strdup_printf("%" PRId64, i * job->step));
    job->anchors = cd_anchors_read(settings->anchors, job->header);
    return job->anchors != NULL;
}

static void place_bases(const fold_job *job, const axis_sequence *sequence, int64_t start,
                        int64_t end, GArray *ranges) {
    const axis_piece *piece = &g_array_index(job->pieces, axis_piece, sequence->first_piece);
    size_t count = sequence->end_piece - sequence->first_piece;
    for (size_t i = CD_COUNT_UP_TO(piece, count, end, start); i < count && piece[i].start < end;
         i++) {
        int64_t move = piece[i].place - piece[i].start;
        cd_base_range range = {MAX(start, piece[i].start) + move, MIN(end, piece[i].end) + move};
        if (range.start < range.end) g_array_append_val(ranges, range);
    }
}

static GArray *place_feature(const fold_job *job, size_t feature) {
    GArray *ranges = g_array_new(false, false, sizeof(cd_base_range));
    for (size_t s = 0; s < job->sequences->len; s++) {
        const axis_sequence *sequence = &g_array_index(job->sequences, axis_sequence, s);
        if (job->anchors) {
            size_t end = cd_anchors_before(job->anchors, sequence->chromosome, INT64_MAX);
            for (size_t i = cd_anchors_before(job->anchors, sequence->chromosome, 0); i < end;
                 i++) {
                const cd_anchor *anchor = &g_array_index(job->anchors, cd_anchor, i);
                int64_t offset = ((int64_t)feature - job->steps) * job->step * anchor->direction;
                place_bases(job, sequence, anchor->position + offset, anchor->position + offset + 1,
                            ranges);
            }
        } else {
            size_t count;
            const cd_interval *intervals =
                cd_intervals_on(job->files->pdata[feature], sequence->chromosome, &count);
            for (size_t i = 0; i < count; i++)
                place_bases(job, sequence, intervals[i].start, intervals[i].end, ranges);
        }
    }
    if (job->anchors) g_array_sort(ranges, cd_order_integers);
    return ranges;
}

/* --- Counting --- */

/* The bases of each row, as [part][row]. */
typedef struct {
    double *by_stretch, *by_circle;
} part_counts;

/* A sample that has been read, made ready for its tests. */
typedef struct {
    const fold_job *job;
    const axis_run *runs;
    int cell_bits;   /* the axis is divided into cells, about two for each run */
    uint32_t *cells; /* the run that holds each one's first base */
    int64_t width;   /* of a bin */
    cd_base_range *circles;
    size_t circle_count;
    part_counts bases;
} indexed_axis;

/* Adds each row's bases in a range that is not empty to sums[row]. */
static inline void count_range(const indexed_axis *axis, int64_t start, int64_t end, double *sums) {
    const axis_run *run = axis->runs + axis->cells[start >> axis->cell_bits];
    run += (int64_t)run->end <= start;
    while ((int64_t)run->end <= start) run++;
    for (; (int64_t)run->end < end; start = (int64_t)run++->end)
        sums[run->row] += (double)((int64_t)run->end - start);
    sums[run->row] += (double)(end - start);
}

/* The first of a feature's ranges that reaches past a place. */
static size_t first_range(const GArray *feature, int64_t place) {
    return CD_COUNT_UP_TO((const cd_base_range *)feature->data, feature->len, end, place);
}

/* The same for the part of a feature that lies on a circle, moved along it. */
static void count_feature(const indexed_axis *axis, const GArray *feature, cd_base_range circle,
                          int64_t shift, double *sums) {
    const cd_base_range *ranges = (const cd_base_range *)feature->data;
    int64_t around = circle.end - circle.start;
    for (size_t i = first_range(feature, circle.start);
         around && i < feature->len && ranges[i].start < circle.end; i++) {
        int64_t start = MAX(ranges[i].start, circle.start) + shift;
        int64_t end = MIN(ranges[i].end, circle.end) + shift;
        if (start < circle.end) count_range(axis, start, MIN(end, circle.end), sums);
        if (end > circle.end)
            count_range(axis, MAX(start, circle.end) - around, end - around, sums);
    }
}

static void clear_counts(part_counts *counts) {
    g_free(counts->by_stretch);
    g_free(counts->by_circle);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(part_counts, clear_counts)

static void clear_axis(indexed_axis *axis) {
    g_free(axis->cells);
    g_free(axis->circles);
    clear_counts(&axis->bases);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(indexed_axis, clear_axis)

static part_counts count_parts(const indexed_axis *axis, const GArray *feature) {
    int64_t length = axis->job->length;
    size_t rows = axis->job->rows;
    part_counts counts = {g_new0(double, (CD_MAX_STRETCHES * rows)),
                          g_new0(double, (axis->circle_count * rows))};
    for (int64_t i = 0; i < CD_MAX_STRETCHES; i++) {
        cd_base_range stretch = {i * length / CD_MAX_STRETCHES,
                                 (i + 1) * length / CD_MAX_STRETCHES};
        count_feature(axis, feature, stretch, 0, counts.by_stretch + (size_t)i * rows);
    }
    for (size_t i = 0; i < axis->circle_count; i++)
        count_feature(axis, feature, axis->circles[i], 0, counts.by_circle + i * rows);
    return counts;
}

static void cut_circles(indexed_axis *axis) {
    const GArray *sequences = axis->job->sequences;
    size_t runs = axis->job->runs->len;
    g_autofree size_t *ends = g_new(size_t, sequences->len);
    for (size_t i = 0; i < sequences->len; i++)
        ends[i] = g_array_index(sequences, axis_sequence, i).end_run;
    g_autoptr(GArray) cuts =
        cd_rotation_cut(ends, sequences->len, NULL, MAX(runs / MOST_CIRCLES, SHORT_CIRCLE),
                        MAX(runs / FEWEST_CIRCLES, 2 * SHORT_CIRCLE));
    axis->circle_count = cuts->len;
    axis->circles = g_new(cd_base_range, cuts->len);
    for (size_t i = 0; i < cuts->len; i++)
        axis->circles[i] =
            (cd_base_range){i ? axis->circles[i - 1].end : 0,
                            (int64_t)axis->runs[g_array_index(cuts, size_t, i) - 1].end};
}

static indexed_axis index_axis(const fold_job *job) {
    indexed_axis axis = {job, (const axis_run *)job->runs->data,
                         .width = job->header->bin_width ?: job->divisor ?: 1};
    while (job->length >> axis.cell_bits > 3 * (int64_t)job->runs->len) axis.cell_bits++;
    axis.cells = g_new(uint32_t, (size_t)(job->length >> axis.cell_bits) + 1);
    for (int64_t cell = 0, run = 0; cell << axis.cell_bits < job->length; cell++) {
        while ((int64_t)axis.runs[run].end <= cell << axis.cell_bits) run++;
        axis.cells[cell] = (uint32_t)run;
    }
    cut_circles(&axis);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(cd_base_range));
    g_array_append_val(all, ((cd_base_range){0, job->length}));
    axis.bases = count_parts(&axis, all);
    return axis;
}

/* --- Testing --- */

/* Some bases in one part of the axis, or in all: those of a group, and those of every row. */
typedef struct {
    double own, all;
} base_share;

typedef struct {
    base_share hits, bases;
    double fold, p;
    cd_bounds interval;
} fold_test;

static base_share share_in(const double *counts, size_t rows, size_t part, size_t row) {
    base_share share = {counts[part * rows + row], 0};
    for (size_t other = 0; other < rows; other++) share.all += counts[part * rows + other];
    return share;
}

/* Fills parts[stretch], and returns their total. */
static base_share shares_of(const double *counts, size_t rows, size_t row, base_share *parts) {
    base_share total = {0};
    for (size_t i = 0; i < CD_MAX_STRETCHES; i++) {
        parts[i] = share_in(counts, rows, i, row);
        total = (base_share){total.own + parts[i].own, total.all + parts[i].all};
    }
    return total;
}

/* The variance of the hits that no rotation shows: a circle that is rich in the group may by chance
 * be rich in the feature too. */
static double variance_between_circles(const indexed_axis *axis, const part_counts *hits,
                                       size_t row, const fold_test *test) {
    double variance = 0;
    for (size_t i = 0; i < axis->circle_count; i++) {
        base_share bases = share_in(axis->bases.by_circle, axis->job->rows, i, row);
        double excess = share_in(hits->by_circle, axis->job->rows, i, row).all -
                        test->hits.all * bases.all / test->bases.all;
        variance += pow(excess * (bases.own / bases.all - test->bases.own / test->bases.all), 2);
    }
    return variance;
}

/* The group's share s of the feature varies as that of n independent points would, by s (1 - s) /
 * n, for an n that the clumps decide. The rotation gives that n where there is no enrichment,
 * however few the hits are. The scatter between stretches gives it at any fold, but needs many
 * hits. The two are averaged by their degrees of freedom, and the interval is Anscombe's, on the
 * arcsine scale. */
static cd_bounds fold_interval(const fold_test *test, cd_rotated_sum rotated, double between) {
    double share = test->hits.own / test->hits.all, spread = share * (1 - share);
    double of_bases = test->bases.own / test->bases.all;
    if (of_bases == 1) return (cd_bounds){1, 1};
    double by_rotation = rotated.variance / (rotated.mean * (test->hits.all - rotated.mean));
    if (!(by_rotation > 0 && by_rotation < 1)) by_rotation = 1;
    double freedom = 0, by_stretches = 0;
    if (spread > 0) {
        by_stretches = between / spread;
        freedom = 1 / (1.0 / (CD_MAX_STRETCHES - 1) + by_rotation / spread);
    }
    double weight = freedom + ROTATION_FREEDOM;
    double points = weight / (freedom * by_stretches + ROTATION_FREEDOM * by_rotation);
    double t = freedom > 0.1 ? gsl_cdf_tdist_Qinv(0.025, weight * weight / freedom)
                             : gsl_cdf_ugaussian_Qinv(0.025);
    double angle = asin(sqrt((share * points + 0.375) / (points + 0.75)));
    double reach = t / 2 / sqrt(points + 0.5);
    return (cd_bounds){fmin(pow(sin(fmax(angle - reach, 0)), 2), share) / of_bases,
                       fmax(pow(sin(fmin(angle + reach, G_PI_2)), 2), share) / of_bases};
}

static fold_test test_row(const indexed_axis *axis, const part_counts *counts, size_t row,
                          cd_rotated_sum rotated) {
    base_share hits[CD_MAX_STRETCHES], bases[CD_MAX_STRETCHES];
    fold_test test = {shares_of(counts->by_stretch, axis->job->rows, row, hits),
                      shares_of(axis->bases.by_stretch, axis->job->rows, row, bases),
                      NAN,
                      NAN,
                      {NAN, NAN}};
    if (test.hits.all == 0 || test.bases.own == 0) return test;
    double share = test.hits.own / test.hits.all, between = 0;
    for (size_t i = 0; i < CD_MAX_STRETCHES;
         i++) { /* what it adds to the fold, in units of share */
        double of_bases = bases[i].own / test.bases.own - bases[i].all / test.bases.all;
        double added = (hits[i].own - share * hits[i].all) / test.hits.all - share * of_bases;
        between += added * added * CD_MAX_STRETCHES / (CD_MAX_STRETCHES - 1);
    }
    test.fold = share / (test.bases.own / test.bases.all);
    test.p = rotated.p;
    rotated.variance += variance_between_circles(axis, counts, row, &test);
    test.interval = fold_interval(&test, rotated, between);
    return test;
}

/* Fills tests[row]. Only the circles that hold some of the feature take part. */
static void test_feature(const indexed_axis *axis, const GArray *feature, fold_test *tests) {
    const fold_job *job = axis->job;
    g_autofree cd_base_range *circles = g_new(cd_base_range, axis->circle_count);
    size_t count = 0, rows = job->rows;
    for (size_t i = 0; i < axis->circle_count; i++) {
        size_t first = first_range(feature, axis->circles[i].start);
        if (first < feature->len &&
            g_array_index(feature, cd_base_range, first).start < axis->circles[i].end)
            circles[count++] = axis->circles[i];
    }
    size_t shifts = cd_rotation_shift_count(count), terms_of_row = count * shifts;
    g_autofree double *terms = g_new(double, (rows * terms_of_row + 1));
    g_auto(part_counts) hits = count_parts(axis, feature);
    cd_tail tail = (cd_tail)job->settings->alternative;
#pragma omp parallel if (feature->len > 100)
    {
#pragma omp for schedule(dynamic, 16)
        for (size_t i = 0; i < terms_of_row; i++) {
            cd_base_range circle = circles[i / shifts];
            size_t bins = (size_t)((circle.end - circle.start - 1) / axis->width + 1);
            size_t shift = cd_rotation_shift(job->seed, i / shifts, i % shifts, bins);
            double sums[CD_MAX_STATES + 1];
            memset(sums, 0, rows * sizeof *sums);
            count_feature(axis, feature, circle, (int64_t)shift * axis->width, sums);
            for (size_t row = 0; row < rows; row++) terms[row * terms_of_row + i] = sums[row];
        }
#pragma omp for schedule(dynamic)
        for (size_t row = 1; row < rows; row++)
            tests[row] = test_row(axis, &hits, row,
                                  cd_rotation_sum(terms + row * terms_of_row, count, shifts, tail));
    }
}

static void print_tests(const fold_job *job, const fold_test *tests) {
    size_t count = job->names->len * job->rows;
    g_autofree double *q = g_new(double, count);
    for (size_t i = 0; i < count; i++) q[i] = i % job->rows ? tests[i].p : NAN;
    cd_enrich_correct(job->settings, q, count);
    g_autofree uint16_t *order = cd_groups_sorted(job->groups);
    for (const uint16_t *group = order; *group != CD_GROUP_MISSING; group++) {
        size_t row = *group + (size_t)1;
        if (row >= job->rows || tests[row].bases.own == 0) continue;
        for (size_t i = row; i < count; i += job->rows) {
            const fold_test *test = &tests[i];
            cd_groups_print(job->groups, job->results, job->sample, *group);
            cd_results_text(job->results, job->names->pdata[i / job->rows]);
            const double counts[] = {test->hits.own, test->hits.all, test->bases.own,
                                     test->bases.all};
            for (size_t c = 0; c < G_N_ELEMENTS(counts); c++)
                cd_results_count(job->results, (size_t)counts[c]);
            CD_RESULTS_NUMBERS(job->results, test->fold, test->p, q[i], test->interval.low,
                               test->interval.high);
        }
    }
}

/* Prints the sample's rows, and empties the axis. */
static void finish_sample(fold_job *job) {
    if (job->length > 0) {
        g_auto(indexed_axis) axis = index_axis(job);
        g_autofree fold_test *tests = g_new0(fold_test, (job->names->len * job->rows));
        for (size_t i = 0; i < job->names->len; i++) {
            cd_progress("annotation %zu of %u", i + 1, job->names->len);
            g_autoptr(GArray) feature = place_feature(job, i);
            test_feature(&axis, feature, tests + i * job->rows);
        }
        cd_progress_end();
        print_tests(job, tests);
    }
    g_array_set_size(job->runs, 0);
    g_array_set_size(job->pieces, 0);
    g_array_set_size(job->sequences, 0);
    job->length = job->divisor = 0;
    job->rows = 0;
}

/* --- Reading --- */

static void add_region(fold_job *job, uint16_t group, int64_t start, int64_t end) {
    axis_sequence *sequence = LAST(job->sequences, axis_sequence);
    bool continues = sequence->end_piece > sequence->first_piece;
    if (continues && LAST(job->pieces, axis_piece)->end == start)
        LAST(job->pieces, axis_piece)->end = end;
    else
        g_array_append_val(job->pieces, ((axis_piece){start, end, job->length}));

    size_t row = group == CD_GROUP_OUTSIDE ? 0 : group + (size_t)1;
    job->rows = MAX(job->rows, row + 1);
    job->length += end - start;
    job->divisor = cd_common_divisor(start, job->divisor);
    axis_run run = {(uint64_t)job->length & (2 * MOST_BASES - 1), row & 0x7ff}; /* both fit */
    if (continues && LAST(job->runs, axis_run)->row == row)
        *LAST(job->runs, axis_run) = run;
    else
        g_array_append_val(job->runs, run);
    sequence->end_piece = job->pieces->len;
    sequence->end_run = job->runs->len;
}

static bool add_block(cd_block *block, void *context) {
    fold_job *job = context;
    if (block->sample != job->sample) finish_sample(job);
    job->sample = block->sample;
    uint16_t codes[CD_BLOCK_RECORDS];
    if (!cd_groups_of_block(job->groups, block, codes)) return false;
    const double *starts = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_END));
    if (!job->sequences->len ||
        LAST(job->sequences, axis_sequence)->chromosome != block->chromosome) {
        axis_sequence added = {block->chromosome, job->pieces->len, job->pieces->len,
                               job->runs->len};
        g_array_append_val(job->sequences, added);
        job->reached = 0;
    }
    for (size_t first = 0, i = 1; i <= block->count; i++) {
        if (i < block->count && codes[i] == codes[first] && starts[i] == ends[i - 1]) continue;
        int64_t start = (int64_t)starts[first];
        if (start < job->reached)
            return cd_fail("records overlap at %s:%" PRId64 ", so they are no segmentation; for "
                           "genes, add a column with chromdom join FILE.bed and test it with -c",
                           cd_names_at(job->header->chromosomes, block->chromosome), start);
        job->reached = (int64_t)ends[i - 1];
        if (codes[first] != CD_GROUP_MISSING && job->reached > start)
            add_region(job, codes[first], start, job->reached);
        if (job->length > MOST_BASES) return cd_fail("the limit is 2^52 bases");
        first = i;
    }
    return true;
}

bool cd_enrich_fold(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source || cd_header_require_role(source->header, CD_ROLE_START) == CD_NONE) return false;
    g_autoptr(fold_job) job = g_new(fold_job, 1);
    *job = (fold_job){settings,
                      call->seed,
                      source->header,
                      .names = g_ptr_array_new_with_free_func(g_free),
                      .files = g_ptr_array_new_with_free_func((GDestroyNotify)cd_intervals_free),
                      .runs = g_array_new(false, false, sizeof(axis_run)),
                      .pieces = g_array_new(false, false, sizeof(axis_piece)),
                      .sequences = g_array_new(false, false, sizeof(axis_sequence))};
    if (!(settings->beds
              ? cd_intervals_read_named(settings->beds, job->header, job->names, job->files)
              : add_anchors(job, settings)))
        return false;
    job->groups = cd_groups_new(job->header, settings->by, settings->significant);
    const char *titles = settings->beds ? TITLES("annotation\toverlap\tannotation_bases")
                                        : TITLES("offset\tanchors\tall_anchors");
    g_autoptr(cd_results) results = job->groups ? cd_results_open(call->output, titles) : NULL;
    job->results = results;
    if (!results || !cd_source_each(source, add_block, job)) return false;
    finish_sample(job);
    return cd_results_finish(results);
}
