/* p = (1 + draws at least as extreme) / (1 + draws), which is valid for any number of draws. */
#include <math.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/domains/permute_stages.h"
#include "jobs/summary/groups.h"
#include "stats/coherence.h"
#include "stream/columns.h"
#include "stream/runs.h"

#define TIE 1e-10 /* values this close, relatively, are equal but for rounding */
#define LARGE_PAGE ((size_t)2 << 20)
#define ANYWHERE_TITLES "\texpected_anywhere\tp_anywhere"

void cd_null_tally_add(cd_null_tally *tally, double observed, const double *draws, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (isnan(draws[i])) continue;
        tally->used++;
        tally->sum += draws[i];
        tally->smaller += draws[i] <= observed + TIE * fabs(observed);
        tally->larger += draws[i] >= observed - TIE * fabs(observed);
    }
}

double cd_null_tally_p(const cd_null_tally *tally, double observed, cd_tail tail) {
    double smaller = (1 + tally->smaller) / (1 + tally->used);
    double larger = (1 + tally->larger) / (1 + tally->used);
    if (isnan(observed)) return NAN;
    if (tail == CD_TAIL_BOTH) return fmin(1, 2 * fmin(smaller, larger));
    return tail == CD_TAIL_LESS ? smaller : larger;
}

cd_results *cd_permutation_open(cd_permutation *job, const char *more_titles) {
    if (job->results) return job->results;
    g_autofree char *titles = g_strconcat("name\tobserved\texpected\tp", more_titles, NULL);
    return job->results =
               cd_results_open(job->output, job->settings->table == CD_PERMUTE_TESTS
                                                ? titles
                                                : "name\tobserved\tdraw\tvalue\tvalue_anywhere");
}

bool cd_permutation_print_draws(cd_permutation *job, const char *name, double observed,
                                const double *draws, const double *anywhere) {
    if (!cd_permutation_open(job, "")) return false;
    for (size_t draw = 0; draw < job->draw_count; draw++) {
        cd_results_text(job->results, name);
        cd_results_number(job->results, observed);
        cd_results_count(job->results, draw + 1);
        CD_RESULTS_NUMBERS(job->results, draws[draw], anywhere[draw]);
    }
    return true;
}

/* Coherence: are the records of a significant domain more alike than their state, and their being
 * neighbours, would make them?
 *
 * Samples share their loci, and often their expression and annotation. Pooling them would count the
 * same evidence twice, so each is tested by itself. */

/* Where a sample's significant domains lie, and where random runs may. */
typedef struct {
    size_t sample, first;      /* the sample, and its first record */
    GArray *domains, *regions; /* of cd_record_range, counted from that record */
    GArray *states; /* uint16_t for each record: 0 for none, and 1 if the stream has no states */
    size_t single;  /* significant domains of one record, which cannot be tested */
} sample_layout;

static void clear_layout(void *layout) {
    g_array_unref(((sample_layout *)layout)->domains);
    g_array_unref(((sample_layout *)layout)->regions);
    g_array_unref(((sample_layout *)layout)->states);
}

static sample_layout *layout_at(const GArray *layouts, size_t index) {
    return &g_array_index(layouts, sample_layout, index);
}

typedef struct {
    GArray *layouts;
    bool has_states;
} layout_scan;

static bool lay_out_run(const cd_run *run, void *context) {
    const layout_scan *scan = context;
    GArray *layouts = scan->layouts;
    if (!layouts->len || layout_at(layouts, layouts->len - 1)->sample != run->sample) {
        sample_layout added = {run->sample,
                               run->first,
                               g_array_new(false, false, sizeof(cd_record_range)),
                               g_array_new(false, false, sizeof(cd_record_range)),
                               g_array_new(false, false, sizeof(uint16_t)),
                               0};
        g_array_append_val(layouts, added);
    }
    sample_layout *own = layout_at(layouts, layouts->len - 1);
    cd_record_range records = {run->first - own->first, run->count};
    if (records.first + records.count >= UINT32_MAX)
        return cd_fail("a sample has too many records");
    g_array_set_size(own->states, (guint)(records.first + records.count));
    for (size_t i = records.first; i < own->states->len; i++)
        g_array_index(own->states, uint16_t, i) = (uint16_t)(scan->has_states ? run->state : 1);
    if (scan->has_states && !run->state) { /* no domain can lie here, so a region starts after it */
        g_array_append_val(own->regions, ((cd_record_range){records.first + records.count, 0}));
        return true;
    }
    if (run->boundary == CD_RUN_SEQUENCE || run->boundary == CD_RUN_GAP)
        g_array_append_val(own->regions, records);
    else
        g_array_index(own->regions, cd_record_range, own->regions->len - 1).count += run->count;
    if (!cd_run_is_significant(run)) return true;
    if (run->count > 1) g_array_append_val(own->domains, records);
    own->single += run->count == 1;
    return true;
}

static bool check_tested(const cd_header *header) {
    if (header->kind == CD_KIND_SEGMENTS)
        return cd_fail("this needs the records inside the domains; put permute straight after "
                       "lrt, with no segment in between");
    bool delimited = cd_header_has(header, CD_ROLE_STATE) || cd_header_has(header, CD_ROLE_DOMAIN);
    return (delimited && cd_header_has(header, CD_ROLE_SIGNIFICANT)) ||
           cd_fail("the stream has no tested domains (lrt's columns domain and significant); "
                   "run chromdom decode and chromdom lrt first");
}

/* Holds the stream, and finds a layout for each sample that has records as they arrive. */
static GArray *hold_domains(cd_source *source) {
    g_autoptr(GArray) layouts = g_array_new(false, false, sizeof(sample_layout));
    g_array_set_clear_func(layouts, clear_layout);
    layout_scan found = {layouts, cd_header_has(source->header, CD_ROLE_STATE)};
    cd_run_scan scan = {cd_header_role(source->header, CD_ROLE_STATE), lay_out_run,
                        .context = &found};
    g_autoptr(cd_run_scanner) scanner = cd_run_scanner_new(source->header, scan);
    cd_source_watch(source, cd_run_scanner_add, scanner);
    if (!cd_source_hold(source, CD_ANALYSIS_MEMORY) || !cd_run_scanner_finish(scanner)) return NULL;
    uint64_t tested = 0, single = 0;
    for (size_t i = 0; i < layouts->len; i++) {
        tested += layout_at(layouts, i)->domains->len;
        single += layout_at(layouts, i)->single;
    }
    const char *reasons[] = {"tested", "of one record"};
    cd_header_report(source->header, "significant domains", reasons, (uint64_t[]){tested, single},
                     2);
    if (tested == 0) cd_warn("there is no significant domain of two records or more to test");
    return g_steal_pointer(&layouts);
}

static cd_run_layout runs_of(const sample_layout *own) {
    return (cd_run_layout){(const void *)own->domains->data, own->domains->len,
                           (const void *)own->regions->data, own->regions->len,
                           (const void *)own->states->data,  own->states->len};
}

/* `tail` is the side on which draws count as extreme. */
static bool print_test(cd_permutation *job, const sample_layout *own, const char *name,
                       const cd_coherence *found, cd_tail tail) {
    g_autofree char *title = cd_groups_title(job->source->header, own->sample, name);
    if (isnan(found->observed) && own->domains->len > 0)
        cd_warn("%s: no domain has enough values or terms for the statistic", title);
    if (job->settings->table == CD_PERMUTE_NULL)
        return cd_permutation_print_draws(job, title, found->observed, found->in_states,
                                          found->anywhere);
    if (!cd_permutation_open(job, ANYWHERE_TITLES)) return false;
    cd_results_text(job->results, title);
    cd_results_number(job->results, found->observed);
    const double *nulls[] = {found->in_states, found->anywhere};
    for (size_t i = 0; i < G_N_ELEMENTS(nulls); i++) {
        cd_null_tally tally = {0};
        cd_null_tally_add(&tally, found->observed, nulls[i], job->draw_count);
        CD_RESULTS_NUMBERS(job->results, tally.sum / tally.used,
                           cd_null_tally_p(&tally, found->observed, tail));
    }
    return true;
}

/* Random runs read all over it, which is quicker on large pages. g_free it. */
static double *new_column(size_t count) {
    double *values = g_new(double, count);
    size_t bytes = count * sizeof *values, skipped = -(uintptr_t)values % LARGE_PAGE;
    if (bytes > skipped) madvise((char *)values + skipped, bytes - skipped, MADV_HUGEPAGE);
    return values;
}

/* Only one column of one sample is unpacked at a time. */
static bool test_column(cd_permutation *job, const GArray *layouts, size_t column) {
    const cd_source *source = job->source;
    for (size_t i = 0, sequence = 0; i < layouts->len; i++) {
        size_t span = cd_source_sample_span(source, sequence);
        const sample_layout *own = layout_at(layouts, i);
        g_autofree double *values = new_column(own->states->len);
        cd_source_gather(source, column, sequence, span, values);
        g_autofree cd_coherence *found =
            cd_coherence_of_values(runs_of(own), values, job->seed, job->draw_count);
        if (!print_test(job, own, source->header->columns[column].name, found, CD_TAIL_LESS))
            return false;
        sequence += span;
    }
    return true;
}

static bool permute_variance(cd_permutation *job) {
    if (job->settings->from.terms) return cd_fail_usage("--stat variance takes no --terms");
    if (!check_tested(job->source->header)) return false;
    g_autofree cd_columns *columns =
        cd_columns_choose_numbers(job->source->header, job->settings->from.columns);
    if (!columns) return false;
    cd_source_keep(job->source, columns->index, columns->count);
    g_autoptr(GArray) layouts = hold_domains(job->source);
    if (!layouts) return false;
    for (size_t i = 0; i < columns->count; i++)
        if (!test_column(job, layouts, columns->index[i])) return false;
    return true;
}

static bool permute_kappa(cd_permutation *job) {
    const cd_permute_settings *settings = job->settings;
    if (!settings->from.terms) return cd_fail_usage("--stat kappa needs --terms FILE");
    if (settings->from.columns) return cd_fail_usage("--stat kappa takes no --columns");
    if (!check_tested(job->source->header)) return false;
    g_autoptr(GArray) layouts = hold_domains(job->source);
    g_autoptr(cd_terms) terms = layouts ? cd_terms_read(&settings->from, job->source) : NULL;
    if (!terms) return false;
    g_autoptr(cd_sets) terms_of_records = cd_terms_of_records(terms);
    for (size_t i = 0; i < layouts->len; i++) {
        const sample_layout *own = layout_at(layouts, i);
        cd_sets of_sample = *terms_of_records;
        of_sample.first += own->first; /* so that its sets count from the sample's first */
        g_autofree cd_coherence *found =
            cd_coherence_of_sets(runs_of(own), &of_sample, job->seed, job->draw_count);
        if (!print_test(job, own, "kappa", found, CD_TAIL_GREATER)) return false;
    }
    return true;
}

bool cd_permute(const cd_call *call, const cd_permute_settings *settings) {
    static bool (*const statistics[])(cd_permutation *) = {
        [CD_PERMUTE_VARIANCE] = permute_variance,
        [CD_PERMUTE_KAPPA] = permute_kappa,
        [CD_PERMUTE_R2] = cd_permute_r2,
        [CD_PERMUTE_R2_DIFFERENCE] = cd_permute_r2,
    };
    if ((settings->from.sets || settings->emission) && settings->statistic < CD_PERMUTE_R2)
        return cd_fail_usage("--set and --emission belong to --stat r2 and r2-difference");
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    cd_permutation job = {.settings = settings,
                          .seed = call->seed,
                          .source = source,
                          .draw_count = (size_t)settings->draws,
                          .output = call->output};
    bool done = statistics[settings->statistic](&job) && cd_permutation_open(&job, ANYWHERE_TITLES);
    g_autoptr(cd_results) results = job.results;
    return done && cd_results_finish(results);
}
