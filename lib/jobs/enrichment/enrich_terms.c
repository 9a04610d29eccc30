/* Enrichment in gene sets. Samples hold the same genes, so each is tested by itself. */
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/enrichment/enrich.h"
#include "jobs/enrichment/groups.h"
#include "jobs/enrichment/term_tests.h"
#include "stream/results.h"

#define TITLES                                                                                \
    "group\tlabel\tterm\tname\tgenes\tterm_size\tgroup_size\tbackground\texpected\tfold\tp\t" \
    "q\tp_genewise\tq_genewise\tcluster"

typedef struct {
    const cd_enrich_settings *settings;
    const cd_table *table;
    const cd_groups *groups;
    const uint16_t *codes; /* each record's group */
    const cd_terms *terms;
    const cd_sets *terms_of_record;
} enrichment;

static uint16_t *groups_of_table(cd_groups *groups, cd_table *table) {
    g_autofree uint16_t *codes = g_new(uint16_t, table->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0, first = 0; cd_table_block(table, i, block); i++, first += block->count)
        if (!cd_groups_of_block(groups, block, codes + first)) return NULL;
    return g_steal_pointer(&codes);
}

typedef enum { COUNTED, NO_GROUP, NO_TERM, FATES } fate;

static fate fate_of(const enrichment *job, size_t record) {
    if (job->codes[record] == CD_GROUP_MISSING) return NO_GROUP;
    bool needs_term = job->settings->background == CD_ENRICH_ANNOTATED;
    return needs_term && cd_sets_size(job->terms_of_record, record) == 0 ? NO_TERM : COUNTED;
}

static void report_fates(const enrichment *job) {
    const char *reasons[FATES] = {"in the background", "with no group", "with no term"};
    uint64_t counts[FATES] = {0};
    for (size_t record = 0; record < job->table->count; record++) counts[fate_of(job, record)]++;
    cd_header_report(job->table->header, "records", reasons, counts, FATES);
}

static void add_gene(cd_gene_universe *genes, GArray *pairs, const enrichment *job, size_t record) {
    for (size_t i = 0; i < cd_sets_size(job->terms_of_record, record); i++) {
        cd_membership pair = {cd_sets_members(job->terms_of_record, record)[i],
                              (uint32_t)genes->count};
        g_array_append_val(pairs, pair);
    }
    genes->groups[genes->count++] = job->codes[record];
}

static cd_gene_universe universe_of(const enrichment *job, const cd_sequence *first,
                                    const cd_sequence *end) {
    size_t records = end[-1].first + end[-1].count - first->first;
    cd_gene_universe genes = {.groups = g_new(uint16_t, records),
                              .terms = job->terms,
                              .sequence_ends = g_array_new(FALSE, FALSE, sizeof(size_t))};
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(cd_membership));
    for (const cd_sequence *sequence = first; sequence < end; sequence++) {
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++)
            if (fate_of(job, i) == COUNTED) add_gene(&genes, pairs, job, i);
        g_array_append_val(genes.sequence_ends, genes.count);
    }
    genes.of_term = cd_sets_new(job->terms_of_record->universe, genes.count,
                                (const void *)pairs->data, pairs->len);
    return genes;
}

static void universe_clear(cd_gene_universe *genes) {
    g_free(genes->groups);
    g_array_unref(genes->sequence_ends);
    cd_sets_free(genes->of_term);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_gene_universe, universe_clear)

static void print_test(cd_results *results, const enrichment *job, size_t sample,
                       const cd_term_test *test) {
    cd_contingency table = test->table;
    double expected = (double)table.a * (double)table.b / (double)table.total;
    cd_groups_print(job->groups, results, sample, test->group);
    cd_results_text(results, test->id);
    cd_results_text(results, cd_terms_name(job->terms, test->term));
    cd_results_count(results, table.shared);
    cd_results_count(results, table.a);
    cd_results_count(results, table.b);
    cd_results_count(results, table.total);
    cd_results_number(results, expected);
    cd_results_number(results, (double)table.shared / expected);
    cd_results_number(results, test->p);
    cd_results_number(results, test->q);
    cd_results_number(results, test->p_genewise);
    cd_results_number(results, test->q_genewise);
    cd_results_number(results, test->cluster > 0 ? (double)test->cluster : NAN);
}

static void test_sample(cd_results *results, const enrichment *job, const cd_sequence *first,
                        const cd_sequence *end) {
    const cd_enrich_settings *settings = job->settings;
    g_auto(cd_gene_universe) genes = universe_of(job, first, end);
    g_autofree uint16_t *order = cd_groups_sorted(job->groups);
    g_autoptr(GArray) tests =
        cd_term_tests_run(&genes, order, cd_groups_count(job->groups), settings);
    size_t significant = 0;
    for (size_t i = 0; i < tests->len; i++) {
        const cd_term_test *test = &g_array_index(tests, cd_term_test, i);
        significant += test->cluster > 0;
        if (settings->top == 0 || (test->leads && test->cluster <= (size_t)settings->top))
            print_test(results, job, first->sample, test);
    }
    g_autofree char *title = cd_groups_title(job->table->header, first->sample, "tests");
    if (tests->len > 0)
        cd_say("%s: %u made, %zu with q at most %g", title, tests->len, significant, settings->fdr);
    else
        cd_warn("%s: none made, since no group has genes or no term has an allowed size "
                "(--min-size is %" G_GINT64_FORMAT ")",
                title, settings->min_size);
}

static bool test_samples(const cd_call *call, const enrichment *job) {
    g_autoptr(cd_results) results = cd_results_open(call->output, TITLES);
    if (!results) return false;
    report_fates(job);
    if (job->table->count == 0) cd_warn("the stream has no records");
    const cd_sequence *sequences = job->table->sequences;
    for (size_t first = 0, end = 1; end <= job->table->sequence_count; end++) {
        if (end < job->table->sequence_count && sequences[end].sample == sequences[first].sample)
            continue;
        test_sample(results, job, sequences + first, sequences + end);
        first = end;
    }
    return cd_results_finish(results);
}

bool cd_enrich_terms(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_table) table = cd_table_read(call->input);
    if (!table) return false;
    if (table->header->kind == CD_KIND_SEGMENTS)
        return cd_fail("gene sets need a record for each gene; leave out segment, and use "
                       "--significant to test the significant domains");
    g_autoptr(cd_groups) groups = cd_groups_new(table->header, settings->by, settings->significant);
    g_autofree uint16_t *codes = groups ? groups_of_table(groups, table) : NULL;
    g_autoptr(cd_terms) terms = codes ? cd_term_sources_read(&settings->from, table) : NULL;
    if (!terms) return false;
    g_autoptr(cd_sets) records = cd_terms_records(terms);
    g_autoptr(cd_sets) terms_of_record = cd_sets_transpose(records);
    return test_samples(call,
                        &(enrichment){settings, table, groups, codes, terms, terms_of_record});
}
