#include "jobs/summary/describe.h"

#include <gsl/gsl_errno.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/summary/rotated_strata.h"
#include "stats/fdr.h"
#include "stats/multiset.h"

/* The distributions of the columns, for the tables of quartiles and of fits. */

#define MULTISET_MEMORY ((size_t)256 << 20)
#define LARGEST_COUNTED ((size_t)1 << 20)
#define DECADES 14 /* of distance: 0, from 1, from 10, ..., up to past the largest coordinate */

typedef enum {
    VALUES,  /* in each stratum */
    ROUNDED, /* to whole numbers: in all records, and then in each stratum if there are several */
    DIFFERENCES /* between neighbours, in each decade of their distance */
} collected_kind;

typedef struct {
    size_t count;                /* of values, or of entries */
    cd_multiset_summary summary; /* unless they are rounded */
    cd_multiset_entry *entries;  /* if they are; g_free it */
} distribution;

typedef struct {
    const cd_strata *strata;
    collected_kind kind;
    size_t width;                 /* distributions of each column */
    bool changed[CD_MAX_COLUMNS]; /* by rounding */

    /* For differences: the record before the block, and the pairs of neighbours in each decade. */
    size_t sample, chromosome;
    double position, values[CD_MAX_COLUMNS];
    uint32_t stratum;
    double pairs[DECADES], alike[DECADES];

    distribution at[]; /* [column][width] */
} distributions;

static uint32_t decade_of(double distance) {
    uint32_t decade = 0;
    for (int64_t bound = 1; distance >= (double)bound && decade < DECADES - 1; bound *= 10)
        decade++;
    return decade;
}

/* Replaces each record's stratum by the decade of its distance from the record before. */
static void classify_by_distance(distributions *all, cd_block *block, uint32_t *classes) {
    double positions[CD_BLOCK_RECORDS];
    cd_block_positions(block, all->strata->header, positions);
    bool continues = block->sample == all->sample && block->chromosome == all->chromosome;
    for (size_t i = 0; i < block->count; i++) {
        uint32_t stratum = classes[i];
        bool follows = (i || continues) && positions[i] >= all->position;
        classes[i] = CD_NO_STRATUM;
        if (follows && stratum != CD_NO_STRATUM && all->stratum != CD_NO_STRATUM) {
            classes[i] = decade_of(positions[i] - all->position);
            all->pairs[classes[i]]++;
            all->alike[classes[i]] += stratum == all->stratum;
        }
        all->position = positions[i];
        all->stratum = stratum;
    }
    all->sample = block->sample;
    all->chromosome = block->chromosome;
}

static void add_column(distributions *all, cd_block *block, size_t column, const uint32_t *classes,
                       cd_multiset *multisets) {
    const double *values = cd_block_numbers(block, all->strata->columns->index[column]);
    size_t count = block->count;
    switch (all->kind) {
    case VALUES:
        for (size_t i = 0; i < count; i++)
            if (classes[i] != CD_NO_STRATUM && isfinite(values[i]))
                cd_multiset_add(&multisets[classes[i]], values[i]);
        break;
    case ROUNDED:
        for (size_t i = 0; i < count; i++) {
            if (classes[i] == CD_NO_STRATUM || !isfinite(values[i])) continue;
            double whole = round(values[i]) + 0.0;
            if (whole != values[i]) all->changed[column] = true;
            cd_multiset_add(&multisets[0], whole);
            if (all->width > 1) cd_multiset_add(&multisets[classes[i] + 1], whole);
        }
        break;
    case DIFFERENCES:
        for (size_t i = 0; i < count; i++) {
            double difference = fabs(values[i] - (i ? values[i - 1] : all->values[column]));
            if (classes[i] != CD_NO_STRATUM && isfinite(difference))
                cd_multiset_add(&multisets[classes[i]], difference);
        }
        all->values[column] = values[count - 1];
    }
}

/* One pass over the records, for `count` columns from `first` on. */
static void collect_columns(distributions *all, size_t first, size_t count) {
    size_t width = all->width;
    g_autofree cd_multiset *multisets = g_new0(cd_multiset, count * width);
    for (size_t i = 0; i < count * width; i++)
        multisets[i].limit = MIN(all->strata->source->count / width + 2, LARGEST_COUNTED);
    g_autoptr(cd_block) block = cd_block_new();
    uint32_t classes[CD_BLOCK_RECORDS];
    all->sample = CD_NONE;
    for (size_t index = 0; cd_strata_block(all->strata, index, block, classes); index++) {
        if (all->kind == DIFFERENCES) classify_by_distance(all, block, classes);
#pragma omp parallel for if (block->count * count > 16000)
        for (size_t i = 0; i < count; i++)
            add_column(all, block, first + i, classes, multisets + i * width);
    }
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count * width; i++) {
        distribution *one = &all->at[first * width + i];
        one->count = multisets[i].count;
        if (all->kind == ROUNDED)
            one->entries = cd_multiset_entries(&multisets[i], &one->count);
        else
            one->summary = cd_multiset_summarize(&multisets[i]);
        cd_multiset_clear(&multisets[i]);
    }
}

/* Exact quantiles need all of a column's values, so each pass takes as many columns as fit in
 * memory. Whole numbers are expected to be counted, and not listed. g_free the result. */
static distributions *collect(const cd_strata *strata, collected_kind kind, size_t width) {
    size_t columns = strata->columns->count, first = 0, bytes = 0;
    distributions *all = g_malloc0(sizeof *all + columns * width * sizeof(distribution));
    all->strata = strata;
    all->kind = kind;
    all->width = width;
    for (size_t column = 0; column < columns; column++) {
        bool whole = cd_strata_column(strata, column)->type == CD_INTEGER;
        size_t own = strata->source->count * (whole ? 1 : sizeof(double));
        bytes += own;
        if (column == first || bytes <= MULTISET_MEMORY) continue;
        collect_columns(all, first, column - first);
        first = column;
        bytes = own;
    }
    collect_columns(all, first, columns - first);
    return all;
}

/* The tables of means and quartiles: by state, and of neighbours' differences by distance. */

#define SUMMARY_TITLES "mean\tvariance\tminimum\tlower_quartile\tmedian\tupper_quartile\tmaximum"

static void write_summary(cd_results *results, const distribution *one) {
    const cd_multiset_summary *of = &one->summary;
    cd_results_count(results, one->count);
    CD_RESULTS_NUMBERS(results, of->mean, of->variance, of->minimum, of->lower_quartile, of->median,
                       of->upper_quartile, of->maximum);
}

static bool print_summary(const cd_strata *strata, const char *output) {
    g_autoptr(cd_results) results = cd_results_open(
        output, "state\tlabel\tgroup\tcolumn\tmark\toffset\tsize\tobserved\t" SUMMARY_TITLES);
    if (!results) return false;
    g_autofree distributions *all = collect(strata, VALUES, strata->count);
    for (size_t stratum = 0; stratum < strata->count; stratum++) {
        for (size_t i = 0; strata->sizes[stratum] && i < strata->columns->count; i++) {
            const cd_column *column = cd_strata_column(strata, i);
            cd_strata_write(strata, stratum, results);
            cd_results_text(results, column->name);
            cd_results_text(results, column->attributes.mark);
            cd_results_number(results, column->attributes.offset);
            cd_results_count(results, strata->sizes[stratum]);
            write_summary(results, &all->at[i * strata->count + stratum]);
        }
    }
    return cd_results_finish(results);
}

static bool print_neighbors(const cd_strata *strata, const char *output) {
    if (strata->groups > 1) return cd_fail_usage("--table neighbors cannot be split with --by");
    if (!cd_header_has_positions(strata->header))
        return cd_fail("distances need coordinates, and the stream has none");
    g_autoptr(cd_results) results = cd_results_open(
        output, "column\tdistance_from\tdistance_to\tsame_state\tpairs\t" SUMMARY_TITLES);
    if (!results) return false;
    g_autofree distributions *all = collect(strata, DIFFERENCES, DECADES);
    for (size_t i = 0; i < strata->columns->count * DECADES; i++) {
        size_t decade = i % DECADES;
        if (!all->at[i].count) continue;
        cd_results_text(results, cd_strata_column(strata, i / DECADES)->name);
        cd_results_count(results, (size_t)pow(10, (double)decade) / 10);
        cd_results_count(results, (size_t)pow(10, (double)decade));
        cd_results_number(results, strata->state_column == CD_NONE
                                       ? NAN
                                       : all->alike[decade] / all->pairs[decade]);
        write_summary(results, &all->at[i]);
    }
    return cd_results_finish(results);
}

/* The tables of correlations, and of tests between strata. */

#define TEST_TITLES(tested)                                                       \
    "state\tlabel\tgroup\tother_state\tother_label\tother_group\tcolumn\t" tested \
    "\tse\tp\tq\tp_bonferroni\tp_independent\tp_jackknife"
#define MOST_TESTS 20000000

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
    GArray *list = g_array_new(false, false, sizeof(cd_strata_pair));
    for (size_t first = 0; first < strata->count && list->len <= MOST_TESTS; first++) {
        size_t next_state = (first / strata->groups + 1) * strata->groups;
        for (size_t second = first + 1; strata->sizes[first] && second < strata->count; second++) {
            cd_strata_pair pair = {first, second};
            if (strata->sizes[second] &&
                (second < next_state || (second - first) % strata->groups == 0))
                g_array_append_val(list, pair);
        }
    }
    return list;
}

/* The jackknife allows for strata that differ in spread, and the rotation for skew. A difference
 * must pass both. */
static bool write_tests(const cd_strata_sums *sums, const GArray *comparisons, bool crossed,
                        uint64_t seed, cd_results *results) {
    size_t count = comparisons->len * sums->pair_count;
    g_autofree cd_jackknife_contrast *tests = g_new(cd_jackknife_contrast, count);
    g_autofree double *q = g_new(double, count), *bonferroni = g_new(double, count);
    g_autofree double *p = g_new(double, count);
    cd_strata_rotate(sums, (const cd_strata_pair *)comparisons->data, comparisons->len, seed, p);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) {
        cd_strata_pair pair = g_array_index(comparisons, cd_strata_pair, i / sums->pair_count);
        cd_jackknife_set first = cd_strata_sums_of(sums, pair.first, i % sums->pair_count);
        cd_jackknife_set second = cd_strata_sums_of(sums, pair.second, i % sums->pair_count);
        tests[i] = crossed ? cd_jackknife_correlations(first, second, sums->stretches)
                           : cd_jackknife_means(first, second, sums->stretches);
        q[i] = p[i] = isnan(tests[i].p) ? NAN : fmax(tests[i].p, p[i]);
    }
    cd_fdr_bonferroni(q, count, bonferroni);
    cd_fdr_benjamini_hochberg(q, count, q);
    for (size_t i = 0; i < count; i++) {
        cd_strata_pair pair = g_array_index(comparisons, cd_strata_pair, i / sums->pair_count);
        cd_strata_write(sums->strata, pair.first, results);
        cd_strata_write(sums->strata, pair.second, results);
        write_columns(sums, i % sums->pair_count, results);
        CD_RESULTS_NUMBERS(results, tests[i].difference, tests[i].error, p[i], q[i], bonferroni[i],
                           tests[i].p_independent, tests[i].p);
    }
    return cd_results_finish(results);
}

/* Of correlations if `crossed`, and else of means. */
static bool print_tests(const cd_strata *strata, bool crossed, const cd_call *call) {
    g_autoptr(GArray) comparisons = list_comparisons(strata);
    if (!comparisons->len)
        return cd_fail("differences need records in two states or groups; run decode, or use --by");
    if (strata->source->count > UINT32_MAX) return cd_fail("too many records for these tests");
    g_autoptr(cd_strata_sums) sums =
        cd_strata_sums_new(strata, crossed, cd_jackknife_stretches(strata->source->count));
    if (!sums) return false;
    if (comparisons->len * sums->pair_count > MOST_TESTS)
        return cd_fail("that would be over %d tests; choose fewer columns with -c", MOST_TESTS);
    const char *titles = crossed ? TEST_TITLES("other_column\tcorrelation_difference")
                                 : TEST_TITLES("mean_difference");
    g_autoptr(cd_results) results = cd_results_open(call->output, titles);
    return results && write_tests(sums, comparisons, crossed, call->seed, results);
}

/* The tables that set Gaussian and Poisson fits of a column beside its observed distribution. */

#define MOST_CLASSES 40
#define TAIL 0.005 /* share of the values that a histogram's outer classes may pool */
#define FAMILY_TITLES                                                                  \
    "state\tlabel\tgroup\tcolumn\tobserved\tmean\tvariance\tgaussian_log_likelihood\t" \
    "gaussian_distance\tpoisson_log_likelihood\tpoisson_distance\tbetter"
#define HISTOGRAM_TITLES "state\tlabel\tgroup\tcolumn\tfrom\tto\tobserved\tgaussian\tpoisson"

static void write_families(const cd_strata *strata, size_t column, size_t stratum,
                           const cd_distribution_fit *fit, cd_results *results) {
    double likelihoods[CD_DISTRIBUTION_COUNT];
    cd_strata_write(strata, stratum, results);
    cd_results_text(results, cd_strata_column(strata, column)->name);
    cd_results_count(results, (size_t)fit->count);
    cd_results_number(results, fit->mean);
    cd_results_number(results, fit->variance);
    for (cd_distribution family = 0; family < CD_DISTRIBUTION_COUNT; family++) {
        likelihoods[family] = cd_distribution_log_likelihood(fit, family);
        cd_results_number(results, likelihoods[family]);
        cd_results_number(results, cd_distribution_distance(fit, family));
    }
    /* By BIC: the Gaussian has one parameter more. */
    double gaussian = likelihoods[CD_DISTRIBUTION_GAUSSIAN] - log(fit->count) / 2;
    cd_results_text(results,
                    likelihoods[CD_DISTRIBUTION_POISSON] >= gaussian ? "poisson" : "gaussian");
}

static double value_at_share(const cd_distribution_fit *fit, double share) {
    const cd_multiset_entry *entry = fit->entries;
    double seen = entry->times;
    while (seen < share * fit->count) seen += (++entry)->times;
    return entry->value;
}

static void write_histogram(const cd_strata *strata, size_t column, size_t stratum,
                            const cd_distribution_fit *fit, cd_results *results) {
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
        for (cd_distribution family = 0; family < CD_DISTRIBUTION_COUNT; family++)
            cd_results_number(results,
                              fit->count * (cd_distribution_at_most(fit, family, to - 1) -
                                            cd_distribution_at_most(fit, family, from - 1)));
    }
}

static bool print_fits(const cd_strata *strata, bool histogram, const char *output) {
    g_autoptr(cd_results) results =
        cd_results_open(output, histogram ? HISTOGRAM_TITLES : FAMILY_TITLES);
    if (!results) return false;
    g_autofree distributions *all =
        collect(strata, ROUNDED, strata->count > 1 ? strata->count + 1 : 1);
    for (size_t column = 0; column < strata->columns->count; column++) {
        if (all->changed[column])
            cd_say("%s is rounded to whole numbers, since a Poisson has no others",
                   cd_strata_column(strata, column)->name);
        for (size_t i = 0; i < all->width; i++) {
            const distribution *one = &all->at[column * all->width + i];
            g_autofree cd_multiset_entry *entries = one->entries;
            if (!one->count) continue;
            cd_distribution_fit fit = cd_distribution_fit_to(entries, one->count);
            (histogram ? write_histogram : write_families)(strata, column, i ? i - 1 : CD_NONE,
                                                           &fit, results);
        }
    }
    return cd_results_finish(results);
}

bool cd_describe(const cd_call *call, const cd_describe_settings *settings) {
    enum { SUMMARY, MEAN_TESTS, CORRELATIONS, CORRELATION_TESTS, NEIGHBORS, FAMILIES, HISTOGRAM };
    gsl_set_error_handler_off();
    g_autoptr(cd_strata) strata = cd_strata_read(call->input, settings->columns, settings->by);
    if (!strata) return false;
    switch (settings->table) {
    case SUMMARY: return print_summary(strata, call->output);
    case MEAN_TESTS: return print_tests(strata, false, call);
    case CORRELATIONS: return print_correlations(strata, call->output);
    case CORRELATION_TESTS: return print_tests(strata, true, call);
    case NEIGHBORS: return print_neighbors(strata, call->output);
    default: return print_fits(strata, settings->table == HISTOGRAM, call->output);
    }
}
