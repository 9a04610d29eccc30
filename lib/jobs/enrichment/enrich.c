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

typedef struct {
    const cd_enrich_settings *settings;
    const cd_source *source;
    const cd_groups *groups;
    const uint16_t *codes; /* each record's group; missing unless it is in the background */
    const cd_terms *terms;
    const cd_sets *terms_of_record;

    /* The background of one sample. Its genes are numbered from 0 in order of position. */
    size_t gene_count;
    const uint16_t *group_of_gene;
    const cd_sets *genes_of_term;
    const GArray *circles;
} term_enrichment;

typedef struct {
    size_t term;
    const char *id; /* breaks ties, so that the order of a file's lines changes nothing */
    uint16_t group;
    cd_contingency table; /* a is the term's size, and b the group's */
    double p, q, p_genewise, q_genewise;
    size_t cluster; /* of similar significant terms in the group, from 1; otherwise 0 */
    bool leads;     /* it is its cluster's best */
} term_test;

static GArray *terms_to_test(const term_enrichment *job) {
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t least = (size_t)job->settings->min_size,
           most = (size_t)job->settings->max_size ?: SIZE_MAX;
    for (size_t term = 0; term < job->genes_of_term->count; term++) {
        size_t size = cd_sets_size(job->genes_of_term, term);
        if (size >= least && size <= most) g_array_append_val(terms, term);
    }
    return terms;
}

static void test_term(const term_enrichment *job, const cd_rotation *rotation, term_test *test) {
    const uint32_t *members = cd_sets_members(job->genes_of_term, test->term);
    cd_tail tail = (cd_tail)job->settings->alternative;
    test->id = cd_terms_id(job->terms, test->term);
    test->table.a = cd_sets_size(job->genes_of_term, test->term);
    for (size_t i = 0; i < test->table.a; i++)
        test->table.shared += job->group_of_gene[members[i]] == test->group;
    test->p = cd_rotation_test(rotation, members, test->table.a, tail);
    test->p_genewise = job->settings->test == CD_ENRICH_FISHER
                           ? cd_contingency_fisher(test->table, tail)
                           : cd_contingency_chi_square(test->table, tail);
}

static void test_group(const term_enrichment *job, uint16_t group, const GArray *terms,
                       GArray *tests) {
    size_t size = 0, before = tests->len;
    for (size_t gene = 0; gene < job->gene_count; gene++) size += job->group_of_gene[gene] == group;
    if (size == 0) return;
    g_autoptr(cd_rotation) rotation = cd_rotation_new(job->circles, job->group_of_gene, group);
    g_array_set_size(tests, tests->len + terms->len);
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t i = 0; i < terms->len; i++) {
        term_test *test = &g_array_index(tests, term_test, before + i);
        *test = (term_test){.term = g_array_index(terms, size_t, i),
                            .group = group,
                            .table = {.b = size, .total = job->gene_count}};
        test_term(job, rotation, test);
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

/* Terms are alike when the same genes support them. For enrichment those are the group's genes;
 * a depleted term may have none there, so the other alternatives use all genes. */
static cd_sets *supporting_genes(const term_enrichment *job, const term_test *tests, size_t count) {
    g_autofree uint32_t *terms = g_new(uint32_t, count), *genes = g_new(uint32_t, job->gene_count);
    for (size_t i = 0; i < count; i++) terms[i] = (uint32_t)tests[i].term;
    size_t kept = 0;
    for (size_t gene = 0; gene < job->gene_count; gene++)
        if (job->settings->alternative != CD_TAIL_GREATER ||
            job->group_of_gene[gene] == tests->group)
            genes[kept++] = (uint32_t)gene;
    g_autoptr(cd_sets) terms_of_gene = cd_sets_transpose(job->genes_of_term, terms, count);
    return cd_sets_transpose(terms_of_gene, genes, kept);
}

static void rank_group(const term_enrichment *job, term_test *tests, size_t count) {
    qsort(tests, count, sizeof *tests, best_first);
    size_t significant = 0, led = 0;
    while (significant < count && tests[significant].q <= job->settings->fdr) significant++;
    g_autoptr(cd_sets) genes = supporting_genes(job, tests, significant);
    g_autofree size_t *clusters = cd_similar_sets_cluster(genes, job->settings->similarity);
    for (size_t i = 0; i < significant; i++) {
        tests[i].cluster = clusters[i];
        tests[i].leads = clusters[i] > led;
        led = MAX(led, clusters[i]);
    }
    qsort(tests, significant, sizeof *tests, best_first);
}

/* An array of term_test: the groups in order, and in each the clusters' leaders, then the other
 * terms, the best first. Empty groups, and terms of the wrong size, are left out. */
static GArray *test_terms(const term_enrichment *job) {
    g_autoptr(GArray) terms = terms_to_test(job);
    g_autofree uint16_t *order = cd_groups_sorted(job->groups);
    GArray *tests = g_array_new(FALSE, FALSE, sizeof(term_test));
    for (size_t i = 0; order[i] != CD_GROUP_MISSING; i++) test_group(job, order[i], terms, tests);
    cd_progress_end();
    term_test *all = (void *)tests->data;
    correct(all, tests->len, (cd_enrich_correction)job->settings->correction);
    for (size_t first = 0; first < tests->len; first += terms->len)
        rank_group(job, all + first, terms->len);
    return tests;
}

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
    CD_RESULTS_NUMBERS(results, expected, (double)table.shared / expected, test->p, test->q,
                       test->p_genewise, test->q_genewise);
    cd_results_number(results, test->cluster > 0 ? (double)test->cluster : NAN);
}

static void print_tests(cd_results *results, const term_enrichment *job, size_t sample) {
    const cd_enrich_settings *settings = job->settings;
    g_autoptr(GArray) tests = test_terms(job);
    size_t significant = 0;
    for (size_t i = 0; i < tests->len; i++) {
        const term_test *test = &g_array_index(tests, term_test, i);
        significant += test->cluster > 0;
        if (settings->top == 0 || (test->leads && test->cluster <= (size_t)settings->top))
            print_test(results, job, sample, test);
    }
    g_autofree char *title = cd_groups_title(job->source->header, sample, "tests");
    if (tests->len > 0)
        cd_say("%s: %u made, %zu with q at most %g", title, tests->len, significant, settings->fdr);
    else
        cd_warn("%s: none made, since no group has genes or no term has an allowed size "
                "(--min-size is %" G_GINT64_FORMAT ")",
                title, settings->min_size);
}

static void test_sample(cd_results *results, term_enrichment job, const cd_sequence *sequences,
                        size_t count) {
    size_t size = sequences[count - 1].first + sequences[count - 1].count - sequences->first;
    g_autofree uint32_t *records = g_new(uint32_t, size);
    g_autofree size_t *sequence_ends = g_new(size_t, count);
    g_autofree uint16_t *group_of_gene = g_new(uint16_t, size);
    for (size_t i = 0, record = sequences->first; i < count; i++) {
        for (; record < sequences[i].first + sequences[i].count; record++) {
            if (job.codes[record] == CD_GROUP_MISSING) continue;
            group_of_gene[job.gene_count] = job.codes[record];
            records[job.gene_count++] = (uint32_t)record;
        }
        sequence_ends[i] = job.gene_count;
    }
    g_autoptr(cd_sets) genes = cd_sets_transpose(job.terms_of_record, records, job.gene_count);
    g_autoptr(GArray) circles = cd_rotation_circles(sequence_ends, count, group_of_gene);
    job.group_of_gene = group_of_gene;
    job.genes_of_term = genes;
    job.circles = circles;
    print_tests(results, &job, sequences->sample);
}

static uint16_t *groups_of_records(cd_groups *groups, const cd_source *source) {
    g_autofree uint16_t *codes = g_new(uint16_t, source->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0, first = 0; cd_source_block(source, i, block); i++, first += block->count)
        if (!cd_groups_of_block(groups, block, codes + first)) return NULL;
    return g_steal_pointer(&codes);
}

/* Takes the group from the records that are not to count, and says how many those are. */
static void choose_background(const term_enrichment *job, uint16_t *codes) {
    enum { COUNTED, NO_GROUP, NO_TERM, REASONS };
    const char *reasons[REASONS] = {"in the background", "with no group", "with no term"};
    uint64_t counts[REASONS] = {0};
    bool needs_term = job->settings->background == CD_ENRICH_ANNOTATED;
    for (size_t record = 0; record < job->source->count; record++) {
        bool lacks_term = needs_term && cd_sets_size(job->terms_of_record, record) == 0;
        counts[codes[record] == CD_GROUP_MISSING ? NO_GROUP : lacks_term ? NO_TERM : COUNTED]++;
        if (lacks_term) codes[record] = CD_GROUP_MISSING;
    }
    cd_header_report(job->source->header, "records", reasons, counts, REASONS);
    if (job->source->count == 0) cd_warn("the stream has no records");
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
    g_autoptr(cd_terms) terms = codes ? cd_terms_read(&settings->from, source) : NULL;
    g_autoptr(cd_results) results = terms ? cd_results_open(call->output, TITLES) : NULL;
    if (!results) return false;

    g_autoptr(cd_sets) terms_of_record = cd_terms_of_records(terms);
    term_enrichment job = {settings, source, groups,
                           codes,    terms,  .terms_of_record = terms_of_record};
    choose_background(&job, codes);
    for (size_t first = 0, count; first < source->sequence_count; first += count) {
        count = cd_source_sample_span(source, first);
        test_sample(results, job, source->sequences + first, count);
    }
    return cd_results_finish(results);
}

bool cd_enrich(const cd_call *call, const cd_enrich_settings *settings) {
    bool terms = cd_term_sources_given(&settings->from);
    if (terms + (settings->beds != NULL) + (settings->anchors != NULL) != 1)
        return cd_fail_usage("give one kind of annotation: gene sets (--terms, --set, --columns), "
                             "intervals (--bed) or --anchors");
    return terms ? enrich_terms(call, settings) : cd_enrich_fold(call, settings);
}
