/* The tables of correlations, and of tests between strata. */
#include <math.h>

#include "base/error.h"
#include "jobs/summary/describe.h"
#include "jobs/summary/strata_sums.h"
#include "stats/fdr.h"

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

bool cd_describe_correlations(const cd_strata *strata, const char *output) {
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

static bool describe(const cd_strata *strata, bool crossed, const char *output,
                     const char *titles) {
    g_autoptr(GArray) comparisons = list_comparisons(strata);
    if (!comparisons->len)
        return cd_fail("differences need records in two states or groups; run decode, or use --by");
    g_autoptr(cd_strata_sums) sums =
        cd_strata_sums_new(strata, crossed, cd_jackknife_stretches(strata->records));
    if (!sums) return false;
    if (comparisons->len * sums->pair_count > MOST_TESTS)
        return cd_fail("that would be over %d tests; choose fewer columns with -c", MOST_TESTS);
    g_autofree cd_contrast *tests = test_all(sums, comparisons, crossed);
    g_autoptr(cd_results) results = cd_results_open(output, titles);
    return results && write_tests(sums, comparisons, tests, results);
}

bool cd_describe_differences(const cd_strata *strata, const char *output) {
    return describe(strata, false, output, STRATA_TITLES "column\tmean_difference" TEST_TITLES);
}

bool cd_describe_correlation_differences(const cd_strata *strata, const char *output) {
    return describe(strata, true, output,
                    STRATA_TITLES "column\tother_column\tcorrelation_difference" TEST_TITLES);
}
