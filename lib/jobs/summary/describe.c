#include "jobs/summary/describe.h"

#include <gsl/gsl_errno.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/summary/strata.h"
#include "stats/fdr.h"

/* The tables of means and quartiles: by state, and of neighbours' differences by distance. */

#define SUMMARY_TITLES "mean\tvariance\tminimum\tlower_quartile\tmedian\tupper_quartile\tmaximum"
#define DECADES 14 /* of distance: 0, from 1, from 10, ..., up to past the largest coordinate */

typedef struct {
    size_t count;
    cd_multiset_summary figures;
} cell_summary;

/* The first member of each collector's context. */
typedef struct {
    size_t width;
    cell_summary *results; /* [column][width] */
} summary_grid;

static void keep_summaries(void *context, size_t column, cd_multiset *multisets) {
    const summary_grid *all = context;
    for (size_t i = 0; i < all->width; i++)
        all->results[column * all->width + i] =
            (cell_summary){multisets[i].count, cd_multiset_summarize(&multisets[i])};
}

static void write_result(cd_results *results, const cell_summary *one) {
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

static bool print_summary(const cd_strata *strata, const char *output) {
    g_autofree cell_summary *found = g_new0(cell_summary, strata->columns->count * strata->count);
    summary_grid all = {strata->count, found};
    cd_strata_collector collector = {strata->count, NULL, add_values, keep_summaries, &all};
    cd_strata_collect(strata, &collector);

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
    summary_grid all;
    const cd_header *header;
    size_t sample, chromosome; /* of the record before the block, as are the next three */
    double position;
    uint32_t stratum;
    double *previous;                  /* [column] */
    uint8_t decades[CD_BLOCK_RECORDS]; /* of the gap before each record; DECADES for none */
    double pairs[DECADES], alike[DECADES];
} neighbor_walk;

static uint8_t decade_of(double distance) {
    uint8_t decade = 0;
    for (int64_t bound = 1; distance >= (double)bound && decade < DECADES - 1; bound *= 10)
        decade++;
    return decade;
}

static void measure_gaps(void *context, cd_block *block, const uint32_t *strata) {
    neighbor_walk *walk = context;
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
    neighbor_walk *walk = context;
    for (size_t i = 0; i < count; i++) {
        double difference = fabs(values[i] - (i ? values[i - 1] : walk->previous[column]));
        if (walk->decades[i] < DECADES && isfinite(difference))
            cd_multiset_add(&multisets[walk->decades[i]], difference);
    }
    walk->previous[column] = values[count - 1];
}

static bool write_neighbors(const cd_strata *strata, const neighbor_walk *walk,
                            const char *output) {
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

static bool print_neighbors(const cd_strata *strata, const char *output) {
    if (strata->groups > 1) return cd_fail_usage("--table neighbors cannot be split with --by");
    if (cd_header_role(strata->source->header, CD_ROLE_START) == CD_NONE &&
        cd_header_role(strata->source->header, CD_ROLE_TSS) == CD_NONE)
        return cd_fail("distances need coordinates, and the stream has none");
    g_autofree cell_summary *found = g_new0(cell_summary, strata->columns->count * DECADES);
    g_autofree double *previous = g_new(double, strata->columns->count);
    for (size_t i = 0; i < strata->columns->count; i++) previous[i] = NAN;
    neighbor_walk walk = {.all = {DECADES, found},
                          .header = strata->source->header,
                          .sample = CD_NONE,
                          .previous = previous};
    cd_strata_collector collector = {DECADES, measure_gaps, add_differences, keep_summaries, &walk};
    cd_strata_collect(strata, &collector);
    return write_neighbors(strata, &walk, output);
}

/* The tables of correlations, and of tests between strata. */

#define STRATA_TITLES "state\tlabel\tgroup\tother_state\tother_label\tother_group\t"
#define TEST_TITLES "\tse\tp\tq\tp_bonferroni\tp_independent"
#define MOST_TESTS 20000000

typedef struct {
    size_t first, second;
} strata_pair;

static void write_columns(const cd_strata_sums *sums, size_t pair, cd_results *results) {
    cd_column_pair columns = sums->pairs[pair];
    cd_results_text(results, cd_strata_column(sums->strata, columns.first)->name);
    if (columns.second != columns.first)
        cd_results_text(results, cd_strata_column(sums->strata, columns.second)->name);
}

static bool print_correlations(const cd_strata *strata, const char *output) {
    g_autoptr(cd_strata_sums) sums = cd_strata_sums_new(strata, true, 1);
    if (!sums) return false;
    g_autoptr(cd_results) results =
        cd_results_open(output, "state\tlabel\tgroup\tcolumn\tother_column\tobserved\tcorrelation");
    if (!results) return false;
    for (size_t stratum = 0; stratum < strata->count; stratum++) {
        for (size_t pair = 0; strata->sizes[stratum] && pair < sums->pair_count; pair++) {
            const cd_pair_sums *whole = cd_strata_sums_of(sums, stratum, pair).stretches;
            cd_strata_write(strata, stratum, results);
            write_columns(sums, pair, results);
            cd_results_count(results, (size_t)whole->count);
            cd_results_number(results, cd_pair_sums_correlation(whole));
        }
    }
    return cd_results_finish(results);
}

/* Two states within a group, or two groups within a state. */
static GArray *list_comparisons(const cd_strata *strata) {
    GArray *list = g_array_new(false, false, sizeof(strata_pair));
    for (size_t first = 0; first < strata->count && list->len <= MOST_TESTS; first++) {
        size_t next_state = (first / strata->groups + 1) * strata->groups;
        for (size_t second = first + 1; strata->sizes[first] && second < strata->count; second++) {
            strata_pair pair = {first, second};
            if (strata->sizes[second] &&
                (second < next_state || (second - first) % strata->groups == 0))
                g_array_append_val(list, pair);
        }
    }
    return list;
}

static cd_contrast *test_all(const cd_strata_sums *sums, const GArray *comparisons, bool crossed) {
    size_t count = comparisons->len * sums->pair_count;
    cd_contrast *tests = g_new(cd_contrast, count);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) {
        strata_pair pair = g_array_index(comparisons, strata_pair, i / sums->pair_count);
        cd_stretched first = cd_strata_sums_of(sums, pair.first, i % sums->pair_count);
        cd_stretched second = cd_strata_sums_of(sums, pair.second, i % sums->pair_count);
        tests[i] = crossed ? cd_jackknife_correlations(first, second, sums->stretches)
                           : cd_jackknife_means(first, second, sums->stretches);
    }
    return tests;
}

static bool write_tests(const cd_strata_sums *sums, const GArray *comparisons,
                        const cd_contrast *tests, cd_results *results) {
    size_t count = comparisons->len * sums->pair_count;
    g_autofree double *q = g_new(double, count);
    g_autofree double *bonferroni = g_new(double, count);
    for (size_t i = 0; i < count; i++) q[i] = tests[i].p;
    cd_fdr_bonferroni(q, count, bonferroni);
    cd_fdr_benjamini_hochberg(q, count, q);
    for (size_t i = 0; i < count; i++) {
        strata_pair pair = g_array_index(comparisons, strata_pair, i / sums->pair_count);
        cd_strata_write(sums->strata, pair.first, results);
        cd_strata_write(sums->strata, pair.second, results);
        write_columns(sums, i % sums->pair_count, results);
        double figures[] = {tests[i].difference, tests[i].error,        tests[i].p, q[i],
                            bonferroni[i],       tests[i].p_independent};
        for (size_t j = 0; j < G_N_ELEMENTS(figures); j++) cd_results_number(results, figures[j]);
    }
    return cd_results_finish(results);
}

static bool print_tests(const cd_strata *strata, bool crossed, const char *output,
                        const char *titles) {
    g_autoptr(GArray) comparisons = list_comparisons(strata);
    if (!comparisons->len)
        return cd_fail("differences need records in two states or groups; run decode, or use --by");
    g_autoptr(cd_strata_sums) sums =
        cd_strata_sums_new(strata, crossed, cd_jackknife_stretches(strata->source->count));
    if (!sums) return false;
    if (comparisons->len * sums->pair_count > MOST_TESTS)
        return cd_fail("that would be over %d tests; choose fewer columns with -c", MOST_TESTS);
    g_autofree cd_contrast *tests = test_all(sums, comparisons, crossed);
    g_autoptr(cd_results) results = cd_results_open(output, titles);
    return results && write_tests(sums, comparisons, tests, results);
}

static bool print_differences(const cd_strata *strata, const char *output) {
    return print_tests(strata, false, output, STRATA_TITLES "column\tmean_difference" TEST_TITLES);
}

static bool print_correlation_differences(const cd_strata *strata, const char *output) {
    return print_tests(strata, true, output,
                       STRATA_TITLES "column\tother_column\tcorrelation_difference" TEST_TITLES);
}

/* The tables that set Gaussian and Poisson fits of a column beside its observed distribution. */

#define MOST_CLASSES 40
#define TAIL 0.005 /* share of the values that a histogram's outer classes may pool */

/* A distribution for each column and stratum, and one more for each column as a whole. */
typedef struct {
    const cd_strata *strata;
    size_t width;
    cd_multiset_entry **entries; /* [column][width] */
    size_t *entry_counts;
    bool *rounded; /* [column] */
} distributions;

typedef void row_writer(const cd_strata *strata, size_t column, size_t stratum,
                        const cd_family_fit *fit, cd_results *results);

static void add_rounded(void *context, size_t column, const double *values, const uint32_t *strata,
                        size_t count, cd_multiset *multisets) {
    const distributions *all = context;
    for (size_t i = 0; i < count; i++) {
        if (strata[i] == CD_NO_STRATUM || !isfinite(values[i])) continue;
        double whole = round(values[i]) + 0.0;
        if (whole != values[i]) all->rounded[column] = true;
        cd_multiset_add(&multisets[0], whole);
        if (all->width > 1) cd_multiset_add(&multisets[strata[i] + 1], whole);
    }
}

static void keep_entries(void *context, size_t column, cd_multiset *multisets) {
    const distributions *all = context;
    for (size_t i = 0, at = column * all->width; i < all->width; i++, at++)
        all->entries[at] = cd_multiset_entries(&multisets[i], &all->entry_counts[at]);
}

static bool write_rows(const distributions *all, const char *output, const char *titles,
                       row_writer *write) {
    g_autoptr(cd_results) results = cd_results_open(output, titles);
    if (!results) return false;
    for (size_t column = 0; column < all->strata->columns->count; column++) {
        if (all->rounded[column])
            cd_say("%s is rounded to whole numbers, since a Poisson has no others",
                   cd_strata_column(all->strata, column)->name);
        for (size_t i = 0, at = column * all->width; i < all->width; i++, at++) {
            if (!all->entry_counts[at]) continue;
            cd_family_fit fit = cd_family_fit_to(all->entries[at], all->entry_counts[at]);
            write(all->strata, column, i ? i - 1 : CD_NONE, &fit, results);
        }
    }
    return cd_results_finish(results);
}

static bool print_fits(const cd_strata *strata, const char *output, const char *titles,
                       row_writer *write) {
    size_t width = strata->count > 1 ? strata->count + 1 : 1;
    size_t count = strata->columns->count * width;
    g_autofree cd_multiset_entry **entries = g_new0(cd_multiset_entry *, count);
    g_autofree size_t *entry_counts = g_new0(size_t, count);
    g_autofree bool *rounded = g_new0(bool, strata->columns->count);
    distributions all = {strata, width, entries, entry_counts, rounded};
    cd_strata_collector collector = {width, NULL, add_rounded, keep_entries, &all};
    cd_strata_collect(strata, &collector);
    bool ok = write_rows(&all, output, titles, write);
    for (size_t i = 0; i < count; i++) g_free(entries[i]);
    return ok;
}

static void write_families(const cd_strata *strata, size_t column, size_t stratum,
                           const cd_family_fit *fit, cd_results *results) {
    double likelihoods[CD_FAMILY_COUNT];
    cd_strata_write(strata, stratum, results);
    cd_results_text(results, cd_strata_column(strata, column)->name);
    cd_results_count(results, (size_t)fit->count);
    cd_results_number(results, fit->mean);
    cd_results_number(results, fit->variance);
    for (cd_family family = 0; family < CD_FAMILY_COUNT; family++) {
        likelihoods[family] = cd_family_log_likelihood(fit, family);
        cd_results_number(results, likelihoods[family]);
        cd_results_number(results, cd_family_distance(fit, family));
    }
    /* By BIC: the Gaussian has one parameter more. */
    double gaussian = likelihoods[CD_FAMILY_GAUSSIAN] - log(fit->count) / 2;
    cd_results_text(results, likelihoods[CD_FAMILY_POISSON] >= gaussian ? "poisson" : "gaussian");
}

static bool print_families(const cd_strata *strata, const char *output) {
    return print_fits(strata, output,
                      "state\tlabel\tgroup\tcolumn\tobserved\tmean\tvariance\t"
                      "gaussian_log_likelihood\tgaussian_distance\t"
                      "poisson_log_likelihood\tpoisson_distance\tbetter",
                      write_families);
}

static double value_at_share(const cd_family_fit *fit, double share) {
    const cd_multiset_entry *entry = fit->entries;
    double seen = entry->times;
    while (seen < share * fit->count) seen += (++entry)->times;
    return entry->value;
}

static void write_histogram(const cd_strata *strata, size_t column, size_t stratum,
                            const cd_family_fit *fit, cd_results *results) {
    double low = value_at_share(fit, TAIL), high = value_at_share(fit, 1 - TAIL);
    double width = ceil((high - low + 1) / MOST_CLASSES);
    size_t classes = (size_t)fmin((high - low) / width, MOST_CLASSES) + 1, entry = 0;
    /* One class more at each end takes the tails; counts have none below zero. */
    for (size_t i = low == 0 && fit->entries[0].value == 0; i <= classes + 1; i++) {
        double from = i ? low + (double)(i - 1) * width : -INFINITY;
        double to = i <= classes ? low + (double)i * width : INFINITY;
        double observed = 0;
        while (entry < fit->entry_count && fit->entries[entry].value < to)
            observed += fit->entries[entry++].times;
        cd_strata_write(strata, stratum, results);
        cd_results_text(results, cd_strata_column(strata, column)->name);
        cd_results_number(results, from);
        cd_results_number(results, to);
        cd_results_count(results, (size_t)observed);
        for (cd_family family = 0; family < CD_FAMILY_COUNT; family++)
            cd_results_number(results, fit->count * (cd_family_at_most(fit, family, to - 1) -
                                                     cd_family_at_most(fit, family, from - 1)));
    }
}

static bool print_histogram(const cd_strata *strata, const char *output) {
    return print_fits(strata, output,
                      "state\tlabel\tgroup\tcolumn\tfrom\tto\tobserved\tgaussian\tpoisson",
                      write_histogram);
}

bool cd_describe(const cd_call *call, const cd_describe_settings *settings) {
    static bool (*const tables[])(const cd_strata *, const char *) = {
        print_summary,   print_differences, print_correlations, print_correlation_differences,
        print_neighbors, print_families,    print_histogram};
    gsl_set_error_handler_off();
    g_autoptr(cd_strata) strata = cd_strata_read(call->input, settings->columns, settings->by);
    return strata && tables[settings->table](strata, call->output);
}
