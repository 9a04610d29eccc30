/* k-means runs on the complete records, or on a uniform sample of them when they are very many.
 * The stream is held meanwhile, and then each record joins its nearest centre. */
#include "jobs/model/cluster.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "stats/modes.h"
#include "stream/columns.h"
#include "stream/results.h"
#include "stream/source.h"

#define LARGEST_VALUE 1e100  /* sums of squares stay finite */
#define RESTART_POINTS 20000 /* see null_restarts() */

typedef struct {
    const cd_header *header;
    const cd_columns *columns;
    GArray *rows; /* an element is a record's doubles */
    size_t room;
    uint64_t complete, incomplete;
    cd_random random;
} reservoir;

typedef struct {
    size_t count, dimensions;
    double *means; /* [centre][dimension] */
    /* For labelling blocks: */
    const cd_columns *columns;
    size_t target; /* column */
} centres;

static bool check_values(const reservoir *sample, size_t column, const double *values,
                         size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fabs(values[i]) > LARGEST_VALUE)
            return cd_fail("column %s holds %g, which is too large to cluster",
                           sample->header->columns[column].name, values[i]);
    return true;
}

/* Keeps every complete record with the same probability (Vitter's algorithm R). */
static bool sample_block(cd_block *block, void *context) {
    reservoir *sample = context;
    size_t dimensions = sample->columns->count;
    g_autofree const double **values = g_new(const double *, dimensions);
    for (size_t d = 0; d < dimensions; d++) {
        values[d] = cd_block_numbers(block, sample->columns->index[d]);
        if (!check_values(sample, sample->columns->index[d], values[d], block->count)) return false;
    }
    for (size_t i = 0; i < block->count; i++) {
        double sum = 0;
        for (size_t d = 0; d < dimensions; d++) sum += values[d][i];
        if (isnan(sum)) {
            sample->incomplete++;
            continue;
        }
        size_t place = sample->complete++;
        if (place < sample->room)
            g_array_set_size(sample->rows, (guint)place + 1);
        else if ((place = cd_random_below(&sample->random, place + 1)) >= sample->room)
            continue;
        for (size_t d = 0; d < dimensions; d++)
            g_array_index(sample->rows, double, (place * dimensions + d)) = values[d][i];
    }
    return true;
}

static bool sample_stream(reservoir *sample, cd_source *source, bool hold) {
    if (!hold) return cd_source_each(source, sample_block, sample);
    source->compress = true;
    cd_source_watch(source, sample_block, sample);
    return cd_source_hold(source, CD_SOURCE_MEMORY);
}

static double *values_by_column(const reservoir *sample) {
    size_t count = sample->rows->len, dimensions = sample->columns->count;
    double *values = g_new(double, (count * dimensions));
    for (size_t i = 0; i < count; i++)
        for (size_t d = 0; d < dimensions; d++)
            values[d * count + i] = g_array_index(sample->rows, double, (i * dimensions + d));
    return values;
}

/* Restarts on the data alone would widen the gap. That matters for few points, which have many
 * poor optima; and just there, restarts on the reference sets are cheap. */
static size_t null_restarts(size_t points, size_t restarts) {
    return CLAMP(RESTART_POINTS / points, 1, restarts);
}

static bool print_gap(const cd_call *call, const cd_cluster_settings *settings,
                      const cd_points *points) {
    g_autoptr(cd_results) results =
        cd_results_open(call->output, "k\tlog_w\texpected_log_w\tgap\tse\tchosen\tvalley");
    if (!results) return false;
    cd_gap_settings gap = {.fewest = (size_t)settings->clusters.first,
                           .most = (size_t)settings->clusters.last,
                           .null = (cd_gap_null)settings->null,
                           .draws = (size_t)settings->draws,
                           .restarts = (size_t)settings->restarts,
                           .null_restarts =
                               null_restarts(points->count, (size_t)settings->restarts),
                           .seed = call->seed};
    size_t count = gap.most - gap.fewest + 1;
    g_autofree cd_gap *curve = cd_gap_curve(points, &gap);
    g_autofree double *valleys = g_new(double, gap.most);
    size_t by_rule[] = {cd_count_modes(points, gap.most, call->seed, valleys),
                        curve[cd_gap_choose(curve, count, CD_GAP_ONE_ERROR)].clusters,
                        curve[cd_gap_choose(curve, count, CD_GAP_LARGEST)].clusters};
    size_t best = by_rule[settings->rule];
    bool too_few = best == gap.most, too_many = best <= gap.fewest && gap.fewest > 1;
    for (size_t i = 0; i < count; i++) {
        cd_results_count(results, curve[i].clusters);
        CD_RESULTS_NUMBERS(results, curve[i].log_within, curve[i].expected, curve[i].gap,
                           curve[i].error, curve[i].clusters == best && !too_few && !too_many,
                           valleys[curve[i].clusters - 1]);
    }
    cd_say("valleys give k = %zu, the one-standard-error rule %zu, and the largest gap %zu",
           by_rule[CD_RULE_VALLEYS], by_rule[CD_RULE_ONE_ERROR], by_rule[CD_RULE_LARGEST]);
    if (too_few || too_many)
        cd_warn("no number of clusters was found: the best is %zu, which is not inside the range. "
                "Run cluster with -k 1-%zu%s",
                best, too_few ? MIN(2 * gap.most, CD_MAX_STATES) : gap.most,
                too_few && settings->rule != CD_RULE_VALLEYS
                    ? ", or without --rule, since on skewed values the gap keeps rising"
                    : "");
    return cd_results_finish(results);
}

/* By falling sum, so that two seeds that find one optimum give the same labels. */
static int compare_centres(const void *left, const void *right, void *dimensions) {
    const double *a = left, *b = right;
    double excess = 0, first_difference = 0;
    for (size_t d = *(const size_t *)dimensions; d-- > 0;) {
        excess += a[d] - b[d];
        if (a[d] != b[d]) first_difference = a[d] - b[d];
    }
    if (excess == 0) excess = first_difference;
    return (excess < 0) - (excess > 0);
}

static centres find_centres(const cd_points *points, size_t wanted, size_t restarts,
                            uint64_t seed) {
    g_autofree uint16_t *labels = g_new(uint16_t, points->count);
    double within = cd_kmeans_best(points, wanted, restarts, seed, labels);
    g_autofree double *sizes = g_new0(double, wanted);
    centres found = {0, points->dimensions, .means = g_new0(double, (wanted * points->dimensions))};
    for (size_t i = 0; i < points->count; i++) found.count += sizes[labels[i]]++ == 0;
    for (size_t d = 0; d < found.dimensions; d++)
        for (size_t i = 0; i < points->count; i++)
            found.means[labels[i] * found.dimensions + d] +=
                points->values[d * points->count + i] / sizes[labels[i]];
    qsort_r(found.means, found.count, found.dimensions * sizeof(double), compare_centres,
            &found.dimensions);
    if (found.count < wanted)
        cd_warn("only %zu clusters, since no more records differ from each other", found.count);
    cd_say("the within-cluster sum of squares is %.10g", within);
    return found;
}

/* A missing value drops out of its record's distances. */
static cd_block *label_block(cd_block *block, void *context) {
    const centres *found = context;
    size_t count = block->count;
    g_autofree double *least = g_new(double, count), *distance = g_new(double, count);
    g_autofree double *labels = g_new(double, count), *seen = g_new0(double, count);
    for (size_t k = 0; k < found->count; k++) {
        memset(distance, 0, count * sizeof *distance);
        for (size_t d = 0; d < found->dimensions; d++) {
            const double *values = cd_block_numbers(block, found->columns->index[d]);
            for (size_t i = 0; i < count; i++) {
                double gap = values[i] - found->means[k * found->dimensions + d];
                if (isnan(gap)) continue;
                distance[i] += gap * gap;
                seen[i] = 1;
            }
        }
        for (size_t i = 0; i < count; i++) {
            if (k > 0 && distance[i] >= least[i]) continue;
            least[i] = distance[i];
            labels[i] = seen[i] > 0 ? (double)k + 1 : NAN;
        }
    }
    memcpy(cd_block_put_numbers(block, found->target), labels, count * sizeof *labels);
    return block;
}

static bool report_sample(const reservoir *sample, cd_header *header, size_t clusters) {
    if (sample->rows->len < clusters)
        return cd_fail("too few records with no value missing for k = %zu: there are %u", clusters,
                       sample->rows->len);
    const char *reasons[] = {"clustered", "beyond --sample", "with a missing value"};
    uint64_t counts[] = {sample->rows->len, sample->complete - sample->rows->len,
                         sample->incomplete};
    cd_header_report(header, "records", reasons, counts, G_N_ELEMENTS(counts));
    return true;
}

bool cd_cluster(const cd_call *call, const cd_cluster_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    cd_header *header = source->header;
    g_autofree cd_columns *columns = cd_columns_choose_numbers(header, settings->columns);
    if (!columns) return false;

    size_t most = (size_t)settings->clusters.last;
    bool labelling = settings->clusters.first == settings->clusters.last;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, (guint)(columns->count * sizeof(double)));
    reservoir sample = {.header = header,
                        .columns = columns,
                        .rows = rows,
                        .room = (size_t)settings->sample,
                        .random = {call->seed}};
    if (!sample_stream(&sample, source, labelling) || !report_sample(&sample, header, most))
        return false;

    g_autofree double *values = values_by_column(&sample);
    cd_points points = {rows->len, columns->count, values};
    if (!labelling) return print_gap(call, settings, &points);
    centres found = find_centres(&points, most, (size_t)settings->restarts, call->seed);
    found.columns = columns;
    found.target = cd_header_put(header, "cluster", CD_INTEGER, CD_ROLE_OTHER);
    bool written = cd_source_map(call, header, source, label_block, &found);
    g_free(found.means);
    return written;
}
