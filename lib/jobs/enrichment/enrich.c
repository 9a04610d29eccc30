/* Enrichment in gene sets: every term is tested in every group. Samples hold the same genes, so
 * each is tested by itself.
 *
 * Where the groups come from regions that lie on genes, a long gene is in one by chance more often
 * than a short one, and the genes of a term are often alike in length. A second rotation then moves
 * the groups only among genes of about one length. It parts neighbours, which the first keeps
 * together, so a term must pass both. */
#include "jobs/enrichment/enrich.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/order.h"
#include "formats/genome/genes.h"
#include "jobs/summary/groups.h"
#include "stats/fdr.h"
#include "stats/rotation.h"
#include "stream/results.h"

#define TITLES                                                                                \
    "group\tlabel\tterm\tname\tgenes\tterm_size\tgroup_size\tbackground\texpected\tfold\tp\t" \
    "q\tp_genewise\tq_genewise\tcluster"

#define PROMOTER_BASES 4000 /* that a region can meet beside the gene itself */
#define LENGTH_CLASSES_PER_DOUBLING 2

/* The background of one sample, laid out on circles. Its genes are numbered from 0 along them. */
typedef struct {
    size_t count;
    uint16_t *group_of_gene;
    cd_sets *genes_of_term;
    GArray *circles;
} gene_layout;

static void clear_layout(gene_layout *layout) {
    g_free(layout->group_of_gene);
    cd_sets_free(layout->genes_of_term);
    if (layout->circles) g_array_unref(layout->circles);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gene_layout, clear_layout)

typedef struct {
    const cd_enrich_settings *settings;
    const cd_source *source;
    const cd_groups *groups;
    const uint16_t *codes; /* each record's group; missing unless it is in the background */
    const cd_terms *terms;
    const cd_sets *terms_of_record;
    const double *starts, *ends; /* of the records; NULL unless their lengths matter */

    /* Of one sample: its genes by position; and by length and then position, or NULL. */
    const gene_layout *genes, *by_length;
} term_enrichment;

typedef struct {
    size_t term;
    const char *id; /* breaks ties, so that the order of a file's lines changes nothing */
    uint16_t group;
    cd_contingency table; /* a is the term's size, and b the group's */
    double expected, p, q, p_genewise, q_genewise;
    size_t cluster; /* of similar significant terms in the group, from 1; otherwise 0 */
    bool leads;     /* it is its cluster's best */
} term_test;

/* Whether the term has enough genes in each of the groups that have any. */
static bool is_in_every_group(const term_enrichment *job, size_t term, size_t group_count) {
    size_t least = (size_t)job->settings->min_per_group, filled = 0;
    if (least == 0) return true;
    const uint32_t *members = cd_sets_members(job->genes->genes_of_term, term);
    uint32_t sizes[CD_MAX_STATES] = {0};
    for (size_t i = 0; i < cd_sets_size(job->genes->genes_of_term, term); i++) {
        uint16_t group = job->genes->group_of_gene[members[i]];
        if (group != CD_GROUP_OUTSIDE) filled += ++sizes[group] == least;
    }
    return filled == group_count;
}

static GArray *terms_to_test(const term_enrichment *job) {
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t least = (size_t)job->settings->min_size,
           most = (size_t)job->settings->max_size ?: SIZE_MAX, group_count = 0;
    bool seen[CD_MAX_STATES] = {0};
    for (size_t gene = 0; gene < job->genes->count; gene++) {
        uint16_t group = job->genes->group_of_gene[gene];
        if (group == CD_GROUP_OUTSIDE || seen[group]) continue;
        seen[group] = true;
        group_count++;
    }
    for (size_t term = 0; term < job->genes->genes_of_term->count; term++) {
        size_t size = cd_sets_size(job->genes->genes_of_term, term);
        if (size >= least && size <= most && is_in_every_group(job, term, group_count))
            g_array_append_val(terms, term);
    }
    return terms;
}

/* One group's rotations: of the genes by position, and by length or NULL. */
typedef struct {
    const cd_rotation *by_position, *by_length;
} group_rotations;

static void test_term(const term_enrichment *job, group_rotations rotations, term_test *test) {
    const uint32_t *members = cd_sets_members(job->genes->genes_of_term, test->term);
    cd_tail tail = (cd_tail)job->settings->alternative;
    test->id = cd_terms_id(job->terms, test->term);
    size_t size = test->table.a = cd_sets_size(job->genes->genes_of_term, test->term);
    for (size_t i = 0; i < size; i++)
        test->table.shared += job->genes->group_of_gene[members[i]] == test->group;
    test->expected = (double)size * (double)test->table.b / (double)test->table.total;
    test->p = cd_rotation_test(rotations.by_position, members, size, tail);
    if (rotations.by_length) {
        members = cd_sets_members(job->by_length->genes_of_term, test->term);
        test->p = fmax(test->p, cd_rotation_test(rotations.by_length, members, size, tail));
        test->expected = cd_rotation_mean(rotations.by_length, members, size);
    }
    test->p_genewise = job->settings->test == CD_ENRICH_FISHER
                           ? cd_contingency_fisher(test->table, tail)
                           : cd_contingency_chi_square(test->table, tail);
}

static void test_group(const term_enrichment *job, uint16_t group, const GArray *terms,
                       GArray *tests) {
    size_t size = 0, before = tests->len;
    for (size_t gene = 0; gene < job->genes->count; gene++)
        size += job->genes->group_of_gene[gene] == group;
    if (size == 0) return;
    g_autoptr(cd_rotation) rotation =
        cd_rotation_new(job->genes->circles, job->genes->group_of_gene, group);
    const gene_layout *other = job->by_length;
    g_autoptr(cd_rotation) by_length =
        other ? cd_rotation_new(other->circles, other->group_of_gene, group) : NULL;
    g_array_set_size(tests, tests->len + terms->len);
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t i = 0; i < terms->len; i++) {
        term_test *test = &g_array_index(tests, term_test, before + i);
        *test = (term_test){.term = g_array_index(terms, size_t, i),
                            .group = group,
                            .table = {.b = size, .total = job->genes->count}};
        test_term(job, (group_rotations){rotation, by_length}, test);
        cd_progress("test %zu", before + i + 1);
    }
}

void cd_enrich_correct(const cd_enrich_settings *settings, double *p, size_t count) {
    if (settings->correction == CD_ENRICH_BONFERRONI)
        cd_fdr_bonferroni(p, count, p);
    else
        cd_fdr_benjamini_hochberg(p, count, p);
}

static void correct(term_test *tests, size_t count, const cd_enrich_settings *settings) {
    g_autofree double *rotated = g_new(double, count), *genewise = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        rotated[i] = tests[i].p;
        genewise[i] = tests[i].p_genewise;
    }
    cd_enrich_correct(settings, rotated, count);
    cd_enrich_correct(settings, genewise, count);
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
    g_autofree uint32_t *terms = g_new(uint32_t, count),
                        *genes = g_new(uint32_t, job->genes->count);
    for (size_t i = 0; i < count; i++) terms[i] = (uint32_t)tests[i].term;
    size_t kept = 0;
    for (size_t gene = 0; gene < job->genes->count; gene++)
        if (job->settings->alternative != CD_TAIL_GREATER ||
            job->genes->group_of_gene[gene] == tests->group)
            genes[kept++] = (uint32_t)gene;
    g_autoptr(cd_sets) terms_of_gene = cd_sets_transpose(job->genes->genes_of_term, terms, count);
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
    /* When two groups share out the genes, their two-sided tests of a term are one test. */
    bool mirrored = job->settings->alternative == CD_TAIL_BOTH && tests->len > 0 &&
                    tests->len == 2 * terms->len &&
                    all->table.b + all[terms->len].table.b == job->genes->count;
    size_t family = mirrored ? terms->len : tests->len;
    for (size_t first = 0; first < tests->len; first += family)
        correct(all + first, family, job->settings);
    for (size_t first = 0; first < tests->len; first += terms->len)
        rank_group(job, all + first, terms->len);
    return tests;
}

static void print_test(cd_results *results, const term_enrichment *job, size_t sample,
                       const term_test *test) {
    cd_contingency table = test->table;
    cd_groups_print(job->groups, results, sample, test->group);
    cd_results_text(results, test->id);
    cd_results_text(results, cd_terms_name(job->terms, test->term));
    cd_results_count(results, table.shared);
    cd_results_count(results, table.a);
    cd_results_count(results, table.b);
    cd_results_count(results, table.total);
    CD_RESULTS_NUMBERS(results, test->expected, (double)table.shared / test->expected, test->p,
                       test->q, test->p_genewise, test->q_genewise);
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

/* A gene of the background, and the line that it rotates along: its sequence or class of length. */
typedef struct {
    int64_t line;
    uint32_t record;
} lined_gene;

/* The genes of each line stand together. */
static gene_layout lay_out(const term_enrichment *job, const GArray *genes) {
    const lined_gene *list = (const lined_gene *)genes->data;
    gene_layout layout = {genes->len, .group_of_gene = g_new(uint16_t, genes->len + 1)};
    g_autofree uint32_t *records = g_new(uint32_t, genes->len + 1);
    g_autofree size_t *line_ends = g_new(size_t, genes->len + 1);
    size_t lines = 0;
    for (size_t i = 0; i < genes->len; i++) {
        records[i] = list[i].record;
        layout.group_of_gene[i] = job->codes[records[i]];
        if (i + 1 == genes->len || list[i + 1].line != list[i].line) line_ends[lines++] = i + 1;
    }
    layout.genes_of_term = cd_sets_transpose(job->terms_of_record, records, genes->len);
    layout.circles = cd_rotation_circles(line_ends, lines, layout.group_of_gene);
    return layout;
}

static void sort_by_length(const term_enrichment *job, GArray *genes) {
    for (size_t i = 0; i < genes->len; i++) {
        lined_gene *gene = &g_array_index(genes, lined_gene, i);
        double bases = job->ends[gene->record] - job->starts[gene->record] + PROMOTER_BASES;
        gene->line = (int64_t)(LENGTH_CLASSES_PER_DOUBLING * log2(bases));
    }
    g_array_sort(genes, cd_order_integers); /* stable */
}

static void test_sample(cd_results *results, term_enrichment job, const cd_sequence *sequences,
                        size_t count) {
    g_autoptr(GArray) genes = g_array_new(FALSE, FALSE, sizeof(lined_gene));
    for (size_t i = 0, record = sequences->first; i < count; i++)
        for (; record < sequences[i].first + sequences[i].count; record++)
            if (job.codes[record] != CD_GROUP_MISSING)
                g_array_append_val(genes, ((lined_gene){(int64_t)i, (uint32_t)record}));
    g_auto(gene_layout) by_position = lay_out(&job, genes), by_length = {0};
    job.genes = &by_position;
    if (job.starts) {
        sort_by_length(&job, genes);
        by_length = lay_out(&job, genes);
        job.by_length = &by_length;
    }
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

/* The command of the last step that ran a filter; or NULL. */
static const char *last_command(const cd_header *header, const char *filter) {
    for (size_t step = header->history->len; step-- > 0;)
        if (cd_history_step_ran(header, step, filter))
            return g_array_index(header->history, cd_history_step, step).command;
    return NULL;
}

/* Regions name some genes twice and most not at all, so they are no background for gene sets. */
static bool check_records(const cd_header *header, const cd_term_sources *from) {
    bool of_genes = from->terms || from->sets;
    if (of_genes && cd_genes_column(header, CD_NEAREST_GENE) != CD_NONE)
        return cd_fail("these are regions, but gene sets need one record for every gene, with or "
                       "without a region; annotate them with: %s --per gene",
                       last_command(header, "annotate") ?: "chromdom annotate --genes FILE");
    const char *diff = last_command(header, "diff");
    if (of_genes && diff && !strstr(diff, " --records") &&
        cd_genes_column(header, CD_REGIONS_ON_GENE) == CD_NONE)
        return cd_fail("these are only what changed, but gene sets need one record for every gene; "
                       "run chromdom annotate --genes FILE --per gene before enrich or, if diff "
                       "read genes, give it --records");
    return header->kind != CD_KIND_SEGMENTS ||
           cd_fail("gene sets need a record for each gene; leave out segment, and use "
                   "--significant to test the significant domains");
}

/* The column that makes the groups, or NULL for the state. */
static const char *choose_groups(const cd_header *header, const char *by) {
    if (by || cd_header_has(header, CD_ROLE_STATE)) return by;
    if (cd_header_find(header, "change") != CD_NONE) return "change";
    return cd_genes_column(header, CD_REGIONS_ON_GENE) != CD_NONE ? "location" : NULL;
}

static bool enrich_terms(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_source) source = cd_source_read(call->input);
    if (!source || !check_records(source->header, &settings->from)) return false;
    const cd_header *header = source->header;
    g_autoptr(cd_groups) groups =
        cd_groups_new(header, choose_groups(header, settings->by), settings->significant);
    g_autofree uint16_t *codes = groups ? groups_of_records(groups, source) : NULL;
    g_autoptr(cd_terms) terms = codes ? cd_terms_read(&settings->from, source) : NULL;
    g_autoptr(cd_results) results = terms ? cd_results_open(call->output, TITLES) : NULL;
    if (!results) return false;

    g_autoptr(cd_sets) terms_of_record = cd_terms_of_records(terms);
    term_enrichment job = {settings, source, groups,
                           codes,    terms,  .terms_of_record = terms_of_record};
    if (cd_genes_column(header, CD_REGIONS_ON_GENE) != CD_NONE &&
        cd_header_has(header, CD_ROLE_START)) {
        job.starts = cd_source_numbers(source, cd_header_role(header, CD_ROLE_START));
        job.ends = cd_source_numbers(source, cd_header_role(header, CD_ROLE_END));
        cd_say("regions fall on long genes more often, so the tests allow for the genes' lengths");
    }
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
    cd_enrich_settings chosen = *settings;
    if (chosen.alternative < 0) chosen.alternative = terms ? CD_TAIL_GREATER : CD_TAIL_BOTH;
    return terms ? enrich_terms(call, &chosen) : cd_enrich_fold(call, &chosen);
}
