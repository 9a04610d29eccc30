/* The tables that set Gaussian and Poisson fits of a column beside its observed distribution. */
#include <math.h>

#include "base/message.h"
#include "jobs/summary/describe.h"
#include "stats/families.h"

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

static bool describe(const cd_strata *strata, const char *output, const char *titles,
                     row_writer *write) {
    size_t width = strata->count > 1 ? strata->count + 1 : 1;
    size_t count = strata->columns->count * width;
    g_autofree cd_multiset_entry **entries = g_new0(cd_multiset_entry *, count);
    g_autofree size_t *entry_counts = g_new0(size_t, count);
    g_autofree bool *rounded = g_new0(bool, strata->columns->count);
    distributions all = {strata, width, entries, entry_counts, rounded};
    cd_strata_tallier tallier = {width, NULL, add_rounded, keep_entries, &all};
    bool ok = cd_strata_tally(strata, &tallier) && write_rows(&all, output, titles, write);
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

bool cd_describe_families(const cd_strata *strata, const char *output) {
    return describe(strata, output,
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

bool cd_describe_histogram(const cd_strata *strata, const char *output) {
    return describe(strata, output,
                    "state\tlabel\tgroup\tcolumn\tfrom\tto\tobserved\tgaussian\tpoisson",
                    write_histogram);
}
