/* The tables of means and quartiles: by state, and of neighbours' differences by distance. */
#include <math.h>

#include "base/error.h"
#include "jobs/summary/describe.h"

#define SUMMARY_TITLES "mean\tvariance\tminimum\tlower_quartile\tmedian\tupper_quartile\tmaximum"
#define DECADES 14 /* of distance: 0, from 1, from 10, ..., up to past the largest coordinate */

typedef struct {
    size_t count;
    cd_multiset_summary figures;
} result;

/* The first member of each tallier's context. */
typedef struct {
    size_t width;
    result *results; /* [column][width] */
} collection;

static void keep_summaries(void *context, size_t column, cd_multiset *multisets) {
    const collection *all = context;
    for (size_t i = 0; i < all->width; i++)
        all->results[column * all->width + i] =
            (result){multisets[i].count, cd_multiset_summarize(&multisets[i])};
}

static void write_result(cd_results *results, const result *one) {
    const cd_multiset_summary *of = &one->figures;
    double figures[] = {of->mean,   of->variance,       of->minimum, of->lower_quartile,
                        of->median, of->upper_quartile, of->maximum};
    cd_results_count(results, one->count);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) cd_results_number(results, figures[i]);
}

static void add_values(G_GNUC_UNUSED void *context, G_GNUC_UNUSED size_t column,
                       const double *values, const uint32_t *strata, size_t count,
                       cd_multiset *multisets) {
    for (size_t i = 0; i < count; i++)
        if (strata[i] != CD_NO_STRATUM && isfinite(values[i]))
            cd_multiset_add(&multisets[strata[i]], values[i]);
}

static void write_column(cd_results *results, const cd_column *column) {
    cd_results_text(results, column->name);
    cd_results_text(results, column->attributes.mark);
    cd_results_number(results, column->attributes.offset);
}

bool cd_describe_summary(const cd_strata *strata, const char *output) {
    g_autofree result *found = g_new0(result, strata->columns->count * strata->count);
    collection all = {strata->count, found};
    cd_strata_tallier tallier = {strata->count, NULL, add_values, keep_summaries, &all};
    if (!cd_strata_tally(strata, &tallier)) return false;

    g_autoptr(cd_results) results = cd_results_open(
        output, "state\tlabel\tgroup\tcolumn\tmark\toffset\tsize\tobserved\t" SUMMARY_TITLES);
    if (!results) return false;
    for (size_t stratum = 0; stratum < strata->count; stratum++) {
        for (size_t i = 0; strata->sizes[stratum] && i < strata->columns->count; i++) {
            cd_strata_write(strata, stratum, results);
            write_column(results, cd_strata_column(strata, i));
            cd_results_count(results, strata->sizes[stratum]);
            write_result(results, &found[i * strata->count + stratum]);
        }
    }
    return cd_results_finish(results);
}

typedef struct {
    collection all;
    const cd_header *header;
    size_t sample, chromosome; /* of the record before the block, as are the next three */
    double position;
    uint32_t stratum;
    double *previous;                  /* [column] */
    uint8_t decades[CD_BLOCK_RECORDS]; /* of the gap before each record; DECADES for none */
    double pairs[DECADES], alike[DECADES];
} neighbors;

static uint8_t decade_of(double distance) {
    uint8_t decade = 0;
    for (int64_t bound = 1; distance >= (double)bound && decade < DECADES - 1; bound *= 10)
        decade++;
    return decade;
}

static void measure_gaps(void *context, cd_block *block, const uint32_t *strata) {
    neighbors *walk = context;
    double positions[CD_BLOCK_RECORDS];
    cd_block_positions(block, walk->header, positions);
    bool continues = block->sample == walk->sample && block->chromosome == walk->chromosome;
    for (size_t i = 0; i < block->count; i++) {
        /* Each turn of columns starts the stream again, perhaps in the same sequence. */
        bool follows = (i || continues) && positions[i] >= walk->position;
        walk->decades[i] = follows ? decade_of(positions[i] - walk->position) : DECADES;
        if (follows && strata[i] != CD_NO_STRATUM && walk->stratum != CD_NO_STRATUM) {
            walk->pairs[walk->decades[i]]++;
            walk->alike[walk->decades[i]] += strata[i] == walk->stratum;
        }
        walk->position = positions[i];
        walk->stratum = strata[i];
    }
    walk->sample = block->sample;
    walk->chromosome = block->chromosome;
}

static void add_differences(void *context, size_t column, const double *values,
                            G_GNUC_UNUSED const uint32_t *strata, size_t count,
                            cd_multiset *multisets) {
    neighbors *walk = context;
    for (size_t i = 0; i < count; i++) {
        double difference = fabs(values[i] - (i ? values[i - 1] : walk->previous[column]));
        if (walk->decades[i] < DECADES && isfinite(difference))
            cd_multiset_add(&multisets[walk->decades[i]], difference);
    }
    walk->previous[column] = values[count - 1];
}

static bool write_neighbors(const cd_strata *strata, const neighbors *walk, const char *output) {
    g_autoptr(cd_results) results = cd_results_open(
        output, "column\tdistance_from\tdistance_to\tsame_state\tpairs\t" SUMMARY_TITLES);
    if (!results) return false;
    for (size_t i = 0; i < strata->columns->count * DECADES; i++) {
        size_t decade = i % DECADES;
        if (!walk->all.results[i].count) continue;
        cd_results_text(results, cd_strata_column(strata, i / DECADES)->name);
        cd_results_count(results, (size_t)pow(10, (double)decade) / 10);
        cd_results_count(results, (size_t)pow(10, (double)decade));
        cd_results_number(results, strata->state_column == CD_NONE
                                       ? NAN
                                       : walk->alike[decade] / walk->pairs[decade]);
        write_result(results, &walk->all.results[i]);
    }
    return cd_results_finish(results);
}

bool cd_describe_neighbors(const cd_strata *strata, const char *output) {
    if (strata->groups > 1) return cd_fail_usage("--table neighbors cannot be split with --by");
    if (cd_header_role(strata->header, CD_ROLE_START) == CD_NONE &&
        cd_header_role(strata->header, CD_ROLE_TSS) == CD_NONE)
        return cd_fail("distances need coordinates, and the stream has none");
    g_autofree result *found = g_new0(result, strata->columns->count * DECADES);
    g_autofree double *previous = g_new(double, strata->columns->count);
    for (size_t i = 0; i < strata->columns->count; i++) previous[i] = NAN;
    neighbors walk = {
        .all = {DECADES, found}, .header = strata->header, .sample = CD_NONE, .previous = previous};
    cd_strata_tallier tallier = {DECADES, measure_gaps, add_differences, keep_summaries, &walk};
    return cd_strata_tally(strata, &tallier) && write_neighbors(strata, &walk, output);
}
