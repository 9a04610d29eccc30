/* Enrichment in gene sets: every term is tested in every group. Samples hold the same genes, so
 * each is tested by itself. */
#include "jobs/enrichment/enrich.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/enrichment/groups.h"
#include "stats/fdr.h"
#include "stats/overlap.h"
#include "stream/results.h"

#define TITLES                                                                                \
    "group\tlabel\tterm\tname\tgenes\tterm_size\tgroup_size\tbackground\texpected\tfold\tp\t" \
    "q\tp_genewise\tq_genewise\tcluster"

/* The genes that count, numbered from 0 in order of position. */
typedef struct {
    size_t count;
    uint16_t *groups;      /* of each gene */
    GArray *sequence_ends; /* size_t, rising */
    const cd_terms *terms;
    cd_sets *of_term;
} gene_universe;

typedef struct {
    size_t term;
    const char *id; /* breaks ties, so that the order of a file's lines changes nothing */
    uint16_t group;
    cd_contingency table; /* a is the term's size, and b the group's */
    double p, q, p_genewise, q_genewise;
    size_t cluster; /* of similar significant terms in the group, from 1; otherwise 0 */
    bool leads;     /* it is its cluster's best */
} term_test;

static GArray *terms_to_test(const cd_sets *of_term, const cd_enrich_settings *settings) {
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t most = settings->max_size > 0 ? (size_t)settings->max_size : SIZE_MAX;
    for (size_t term = 0; term < of_term->count; term++) {
        size_t size = cd_sets_size(of_term, term);
        if (size >= (size_t)settings->min_size && size <= most) g_array_append_val(terms, term);
    }
    return terms;
}

static void test_term(term_test *test, const gene_universe *genes, const cd_rotation *rotation,
                      const cd_enrich_settings *settings) {
    const uint32_t *members = cd_sets_members(genes->of_term, test->term);
    cd_tail tail = (cd_tail)settings->alternative;
    test->id = cd_terms_id(genes->terms, test->term);
    test->table.a = cd_sets_size(genes->of_term, test->term);
    for (size_t i = 0; i < test->table.a; i++)
        test->table.shared += genes->groups[members[i]] == test->group;
    test->p = cd_rotation_test(rotation, members, test->table.a, tail);
    test->p_genewise = settings->test == CD_ENRICH_FISHER
                           ? cd_contingency_fisher(test->table, tail)
                           : cd_contingency_chi_square(test->table, tail);
}

static void test_group(GArray *tests, const gene_universe *genes, uint16_t group,
                       const GArray *circles, const GArray *terms,
                       const cd_enrich_settings *settings) {
    size_t size = 0, before = tests->len;
    for (size_t gene = 0; gene < genes->count; gene++) size += genes->groups[gene] == group;
    if (size == 0) return;
    g_autoptr(cd_rotation) rotation = cd_rotation_new(circles, genes->groups, group);
    g_array_set_size(tests, tests->len + terms->len);
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t i = 0; i < terms->len; i++) {
        term_test *test = &g_array_index(tests, term_test, before + i);
        *test = (term_test){.term = g_array_index(terms, size_t, i),
                            .group = group,
                            .table = {.b = size, .total = genes->count}};
        test_term(test, genes, rotation, settings);
        cd_progress("test %zu", before + i + 1);
    }
}

/* The family is every term in every group. */
static void correct(term_test *tests, size_t count, cd_enrich_correction correction) {
    void (*adjust)(const double *, size_t, double *) =
        correction == CD_ENRICH_BONFERRONI ? cd_fdr_bonferroni : cd_fdr_benjamini_hochberg;
    g_autofree double *rotated = g_new(double, count), *genewise = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        rotated[i] = tests[i].p;
        genewise[i] = tests[i].p_genewise;
    }
    adjust(rotated, count, rotated);
    adjust(genewise, count, genewise);
    for (size_t i = 0; i < count; i++) {
        tests[i].q = rotated[i];
        tests[i].q_genewise = genewise[i];
    }
}

static int best_first(const void *left, const void *right) {
    const term_test *a = left, *b = right;
    if (a->leads != b->leads) return a->leads ? -1 : 1;
    if (a->p != b->p) return a->p < b->p ? -1 : 1;
    if (a->p_genewise != b->p_genewise) return a->p_genewise < b->p_genewise ? -1 : 1;
    return strcmp(a->id, b->id);
}

/* Terms are alike when the same genes speak for them. For enrichment those are the group's genes;
 * a depleted term may have none there, so the other alternatives use all genes. */
static cd_sets *evidence_of(const term_test *tests, size_t count, const gene_universe *genes,
                            cd_tail tail) {
    g_autofree uint32_t *renumbered = g_new(uint32_t, genes->count);
    uint32_t kept = 0;
    for (size_t gene = 0; gene < genes->count; gene++) {
        bool speaks = tail != CD_TAIL_GREATER || genes->groups[gene] == tests->group;
        renumbered[gene] = speaks ? kept++ : UINT32_MAX;
    }
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(cd_membership));
    for (size_t i = 0; i < count; i++) {
        const uint32_t *members = cd_sets_members(genes->of_term, tests[i].term);
        for (size_t j = 0; j < tests[i].table.a; j++) {
            cd_membership pair = {(uint32_t)i, renumbered[members[j]]};
            if (pair.member != UINT32_MAX) g_array_append_val(pairs, pair);
        }
    }
    return cd_sets_new(count, kept, (const void *)pairs->data, pairs->len);
}

static void rank_group(term_test *tests, size_t count, const gene_universe *genes,
                       const cd_enrich_settings *settings) {
    qsort(tests, count, sizeof *tests, best_first);
    size_t significant = 0, led = 0;
    while (significant < count && tests[significant].q <= settings->fdr) significant++;
    g_autoptr(cd_sets) evidence =
        evidence_of(tests, significant, genes, (cd_tail)settings->alternative);
    g_autofree size_t *clusters = cd_similar_sets_cluster(evidence, settings->similarity);
    for (size_t i = 0; i < significant; i++) {
        tests[i].cluster = clusters[i];
        tests[i].leads = clusters[i] > led;
        led = MAX(led, clusters[i]);
    }
    qsort(tests, significant, sizeof *tests, best_first);
}

/* An array of term_test: the groups as in `order`, and in each the clusters' leaders, then the
 * other terms, the best first. Empty groups, and terms of the wrong size, are left out. */
static GArray *test_terms(const gene_universe *genes, const uint16_t *order, size_t group_count,
                          const cd_enrich_settings *settings) {
    g_autoptr(GArray) terms = terms_to_test(genes->of_term, settings);
    g_autoptr(GArray) circles = cd_rotation_circles((const void *)genes->sequence_ends->data,
                                                    genes->sequence_ends->len, genes->groups);
    GArray *tests = g_array_new(FALSE, FALSE, sizeof(term_test));
    for (size_t i = 0; i < group_count; i++)
        test_group(tests, genes, order[i], circles, terms, settings);
    cd_progress_end();
    term_test *all = (void *)tests->data;
    correct(all, tests->len, (cd_enrich_correction)settings->correction);
    for (size_t first = 0; first < tests->len; first += terms->len)
        rank_group(all + first, terms->len, genes, settings);
    return tests;
}

typedef struct {
    const cd_enrich_settings *settings;
    const cd_source *source;
    const cd_groups *groups;
    const uint16_t *codes; /* each record's group */
    const cd_terms *terms;
    const cd_sets *terms_of_record;
} term_enrichment;

static uint16_t *groups_of_records(cd_groups *groups, const cd_source *source) {
    g_autofree uint16_t *codes = g_new(uint16_t, source->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0, first = 0; cd_source_block(source, i, block); i++, first += block->count)
        if (!cd_groups_of_block(groups, block, codes + first)) return NULL;
    return g_steal_pointer(&codes);
}

/* Whether a record counts in the background, or why not. */
typedef enum { COUNTED, NO_GROUP, NO_TERM, INCLUSIONS } inclusion;

static inclusion inclusion_of(const term_enrichment *job, size_t record) {
    if (job->codes[record] == CD_GROUP_MISSING) return NO_GROUP;
    bool needs_term = job->settings->background == CD_ENRICH_ANNOTATED;
    return needs_term && cd_sets_size(job->terms_of_record, record) == 0 ? NO_TERM : COUNTED;
}

static void report_background(const term_enrichment *job) {
    const char *reasons[INCLUSIONS] = {"in the background", "with no group", "with no term"};
    uint64_t counts[INCLUSIONS] = {0};
    for (size_t record = 0; record < job->source->count; record++)
        counts[inclusion_of(job, record)]++;
    cd_header_report(job->source->header, "records", reasons, counts, INCLUSIONS);
}

static void add_gene(gene_universe *genes, GArray *pairs, const term_enrichment *job,
                     size_t record) {
    for (size_t i = 0; i < cd_sets_size(job->terms_of_record, record); i++) {
        cd_membership pair = {cd_sets_members(job->terms_of_record, record)[i],
                              (uint32_t)genes->count};
        g_array_append_val(pairs, pair);
    }
    genes->groups[genes->count++] = job->codes[record];
}

static gene_universe universe_of(const term_enrichment *job, const cd_sequence *first,
                                 const cd_sequence *end) {
    size_t records = end[-1].first + end[-1].count - first->first;
    gene_universe genes = {.groups = g_new(uint16_t, records),
                           .terms = job->terms,
                           .sequence_ends = g_array_new(FALSE, FALSE, sizeof(size_t))};
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(cd_membership));
    for (const cd_sequence *sequence = first; sequence < end; sequence++) {
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++)
            if (inclusion_of(job, i) == COUNTED) add_gene(&genes, pairs, job, i);
        g_array_append_val(genes.sequence_ends, genes.count);
    }
    genes.of_term = cd_sets_new(job->terms_of_record->universe, genes.count,
                                (const void *)pairs->data, pairs->len);
    return genes;
}

static void universe_clear(gene_universe *genes) {
    g_free(genes->groups);
    g_array_unref(genes->sequence_ends);
    cd_sets_free(genes->of_term);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gene_universe, universe_clear)

static void print_test(cd_results *results, const term_enrichment *job, size_t sample,
                       const term_test *test) {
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

static void test_sample(cd_results *results, const term_enrichment *job, const cd_sequence *first,
                        const cd_sequence *end) {
    const cd_enrich_settings *settings = job->settings;
    g_auto(gene_universe) genes = universe_of(job, first, end);
    g_autofree uint16_t *order = cd_groups_sorted(job->groups);
    g_autoptr(GArray) tests = test_terms(&genes, order, cd_groups_count(job->groups), settings);
    size_t significant = 0;
    for (size_t i = 0; i < tests->len; i++) {
        const term_test *test = &g_array_index(tests, term_test, i);
        significant += test->cluster > 0;
        if (settings->top == 0 || (test->leads && test->cluster <= (size_t)settings->top))
            print_test(results, job, first->sample, test);
    }
    g_autofree char *title = cd_groups_title(job->source->header, first->sample, "tests");
    if (tests->len > 0)
        cd_say("%s: %u made, %zu with q at most %g", title, tests->len, significant, settings->fdr);
    else
        cd_warn("%s: none made, since no group has genes or no term has an allowed size "
                "(--min-size is %" G_GINT64_FORMAT ")",
                title, settings->min_size);
}

static bool test_samples(const cd_call *call, const term_enrichment *job) {
    g_autoptr(cd_results) results = cd_results_open(call->output, TITLES);
    if (!results) return false;
    report_background(job);
    if (job->source->count == 0) cd_warn("the stream has no records");
    for (size_t first = 0, end; first < job->source->sequence_count; first = end) {
        end = first + cd_source_sample_span(job->source, first);
        test_sample(results, job, job->source->sequences + first, job->source->sequences + end);
    }
    return cd_results_finish(results);
}

static bool enrich_terms(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_source) source = cd_source_read(call->input);
    if (!source) return false;
    if (source->header->kind == CD_KIND_SEGMENTS)
        return cd_fail("gene sets need a record for each gene; leave out segment, and use "
                       "--significant to test the significant domains");
    g_autoptr(cd_groups) groups =
        cd_groups_new(source->header, settings->by, settings->significant);
    g_autofree uint16_t *codes = groups ? groups_of_records(groups, source) : NULL;
    g_autoptr(cd_terms) terms = codes ? cd_term_sources_read(&settings->from, source) : NULL;
    if (!terms) return false;
    g_autoptr(cd_sets) records = cd_terms_records(terms);
    g_autoptr(cd_sets) terms_of_record = cd_sets_transpose(records);
    return test_samples(
        call, &(term_enrichment){settings, source, groups, codes, terms, terms_of_record});
}

bool cd_enrich(const cd_call *call, const cd_enrich_settings *settings) {
    bool terms = cd_term_sources_given(&settings->from);
    if (terms + (settings->beds != NULL) + (settings->anchors != NULL) != 1)
        return cd_fail_usage("give one kind of annotation: gene sets (--terms, --set, --columns), "
                             "intervals (--bed) or --anchors");
    return terms ? enrich_terms(call, settings) : cd_enrich_fold(call, settings);
}
