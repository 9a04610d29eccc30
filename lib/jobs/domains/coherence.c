/* Are the records of a significant domain more alike than those of any run of its size?
 *
 * Samples share their loci, and often their expression and annotation. Pooling them would count the
 * same evidence twice, so each is tested by itself. */
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/domains/permute.h"
#include "jobs/enrichment/groups.h"
#include "stats/kappa.h"
#include "stats/random_runs.h"
#include "stats/run_variance.h"
#include "stream/columns.h"
#include "stream/runs.h"

typedef struct {
    GArray *domains, *stretches; /* of cd_record_range */
} sample_layout;

static void clear_layout(void *layout) {
    g_array_unref(((sample_layout *)layout)->domains);
    g_array_unref(((sample_layout *)layout)->stretches);
}

static GArray *new_layouts(size_t sample_count) {
    GArray *layouts = g_array_new(FALSE, FALSE, sizeof(sample_layout));
    g_array_set_clear_func(layouts, clear_layout);
    for (size_t sample = 0; sample < sample_count; sample++) {
        sample_layout layout = {g_array_new(FALSE, FALSE, sizeof(cd_record_range)),
                                g_array_new(FALSE, FALSE, sizeof(cd_record_range))};
        g_array_append_val(layouts, layout);
    }
    return layouts;
}

static void add_stretches(GArray *layouts, cd_table *table) {
    g_autofree bool *breaks = cd_breaks_of_table(table);
    for (size_t s = 0; s < table->sequence_count; s++) {
        const cd_sequence *sequence = &table->sequences[s];
        GArray *stretches = g_array_index(layouts, sample_layout, sequence->sample).stretches;
        size_t first = sequence->first, end = first + sequence->count;
        for (size_t i = first + 1; i <= end; i++) {
            if (i < end && !breaks[i]) continue;
            cd_record_range stretch = {first, i - first};
            g_array_append_val(stretches, stretch);
            first = i;
        }
    }
}

/* Runs are told apart by lrt's numbers, which stay right when records have been selected since. */
static void add_domains(GArray *layouts, cd_table *table, const double *domain,
                        const double *significant) {
    uint64_t used = 0, single = 0;
    for (size_t sample = 0; sample < layouts->len; sample++) {
        sample_layout *layout = &g_array_index(layouts, sample_layout, sample);
        for (size_t s = 0; s < layout->stretches->len; s++) {
            cd_record_range stretch = g_array_index(layout->stretches, cd_record_range, s);
            size_t first = stretch.first, end = first + stretch.count;
            for (size_t i = first + 1; i <= end; i++) {
                if (i < end && domain[i] == domain[first]) continue;
                cd_record_range run = {first, i - first};
                if (significant[first] == 1 && run.count > 1)
                    g_array_append_val(layout->domains, run);
                single += significant[first] == 1 && run.count == 1;
                first = i;
            }
        }
        used += layout->domains->len;
    }
    const char *reasons[] = {"tested", "of one record"};
    cd_header_report(table->header, "significant domains", reasons, (uint64_t[]){used, single}, 2);
    if (used == 0) cd_warn("there is no significant domain of two records or more to test");
}

static GArray *find_layouts(cd_table *table) {
    const cd_header *header = table->header;
    if (header->kind == CD_KIND_SEGMENTS)
        return cd_fail_null("this needs the records inside the domains; put permute straight after "
                            "lrt, with no segment in between");
    if (cd_header_find(header, "domain") == CD_NONE ||
        cd_header_find(header, "significant") == CD_NONE)
        return cd_fail_null("the stream has no tested domains (columns domain and significant); "
                            "run chromdom decode and chromdom lrt first");
    size_t domain = cd_header_require_number(header, "domain");
    size_t significant = cd_header_require_number(header, "significant");
    if (domain == CD_NONE || significant == CD_NONE) return NULL;

    GArray *layouts = new_layouts(cd_names_count(header->samples));
    add_stretches(layouts, table);
    add_domains(layouts, table, cd_table_numbers(table, domain),
                cd_table_numbers(table, significant));
    return layouts;
}

static bool test_samples(cd_permutation *job, const GArray *layouts, const char *name,
                         const cd_run_statistic *statistic, cd_tail tail) {
    for (size_t sample = 0; sample < layouts->len; sample++) {
        const sample_layout *own = &g_array_index(layouts, sample_layout, sample);
        if (own->stretches->len == 0) continue;
        cd_run_layout layout = {(const void *)own->domains->data, own->domains->len,
                                (const void *)own->stretches->data, own->stretches->len};
        double observed =
            cd_random_runs_compare(&layout, statistic, job->seed, job->draws, job->draw_count);
        g_autofree char *title = cd_groups_title(job->table->header, sample, name);
        if (isnan(observed) && layout.run_count > 0)
            cd_warn("%s: no domain has enough values or terms for the statistic", title);
        if (!cd_permute_print(job, title, observed, tail)) return false;
    }
    return true;
}

static double variance_of_run(const void *index, cd_record_range run, void *scratch) {
    (void)scratch;
    return cd_run_variance_at(index, run.first, run.count);
}

bool cd_permute_variance(cd_permutation *job) {
    cd_table *table = job->table;
    if (job->settings->from.terms) return cd_fail_usage("--stat variance takes no --terms");
    g_autoptr(GArray) layouts = find_layouts(table);
    if (!layouts) return false;
    g_autofree cd_columns *columns =
        cd_columns_choose_numbers(table->header, job->settings->from.columns);
    if (!columns) return false;
    for (size_t i = 0; i < columns->count; i++) {
        size_t column = columns->index[i];
        g_autoptr(cd_run_variance) index =
            cd_run_variance_new(cd_table_numbers(table, column), table->count);
        cd_run_statistic statistic = {variance_of_run, index, 0};
        if (!test_samples(job, layouts, table->header->columns[column].name, &statistic,
                          CD_TAIL_LESS))
            return false;
    }
    return true;
}

static double kappa_of_run(const void *terms_of_records, cd_record_range run, void *tally) {
    return cd_kappa_of_sets(terms_of_records, run.first, run.count, tally);
}

bool cd_permute_kappa(cd_permutation *job) {
    const cd_permute_settings *settings = job->settings;
    if (!settings->from.terms) return cd_fail_usage("--stat kappa needs --terms FILE");
    if (settings->from.columns) return cd_fail_usage("--stat kappa takes no --columns");
    g_autoptr(GArray) layouts = find_layouts(job->table);
    g_autoptr(cd_terms) terms = layouts ? cd_term_sources_read(&settings->from, job->table) : NULL;
    if (!terms) return false;
    g_autoptr(cd_sets) records = cd_terms_records(terms);
    g_autoptr(cd_sets) terms_of_records = cd_sets_transpose(records);
    cd_run_statistic statistic = {kappa_of_run, terms_of_records,
                                  records->count * sizeof(uint32_t)};
    return test_samples(job, layouts, "kappa", &statistic, CD_TAIL_GREATER);
}
