#include "jobs/enrichment/term_tests.h"

#include <math.h>

#include "base/message.h"
#include "stats/fdr.h"
#include "stats/rotation.h"
#include "stats/similar_sets.h"

static GArray *terms_to_test(const cd_sets *of_term, const cd_enrich_settings *settings) {
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t most = settings->max_size > 0 ? (size_t)settings->max_size : SIZE_MAX;
    for (size_t term = 0; term < of_term->count; term++) {
        size_t size = cd_sets_size(of_term, term);
        if (size >= (size_t)settings->min_size && size <= most) g_array_append_val(terms, term);
    }
    return terms;
}

static void test_term(cd_term_test *test, const cd_gene_universe *genes,
                      const cd_rotation *rotation, const cd_enrich_settings *settings) {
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

static void test_group(GArray *tests, const cd_gene_universe *genes, uint16_t group,
                       const GArray *circles, const GArray *terms,
                       const cd_enrich_settings *settings) {
    size_t size = 0, before = tests->len;
    for (size_t gene = 0; gene < genes->count; gene++) size += genes->groups[gene] == group;
    if (size == 0) return;
    g_autoptr(cd_rotation) rotation = cd_rotation_new(circles, genes->groups, group);
    g_array_set_size(tests, tests->len + terms->len);
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t i = 0; i < terms->len; i++) {
        cd_term_test *test = &g_array_index(tests, cd_term_test, before + i);
        *test = (cd_term_test){.term = g_array_index(terms, size_t, i),
                               .group = group,
                               .table = {.b = size, .total = genes->count}};
        test_term(test, genes, rotation, settings);
        cd_progress("test %zu", before + i + 1);
    }
}

/* The family is every term in every group. */
static void correct(cd_term_test *tests, size_t count, cd_enrich_correction correction) {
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
    const cd_term_test *a = left, *b = right;
    if (a->leads != b->leads) return a->leads ? -1 : 1;
    if (a->p != b->p) return a->p < b->p ? -1 : 1;
    if (a->p_genewise != b->p_genewise) return a->p_genewise < b->p_genewise ? -1 : 1;
    return strcmp(a->id, b->id);
}

/* Terms are alike when the same genes speak for them. For enrichment those are the group's genes;
 * a depleted term may have none there, so the other alternatives use all genes. */
static cd_sets *evidence_of(const cd_term_test *tests, size_t count, const cd_gene_universe *genes,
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

static void rank_group(cd_term_test *tests, size_t count, const cd_gene_universe *genes,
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

GArray *cd_term_tests_run(const cd_gene_universe *genes, const uint16_t *order, size_t group_count,
                          const cd_enrich_settings *settings) {
    g_autoptr(GArray) terms = terms_to_test(genes->of_term, settings);
    g_autoptr(GArray) circles = cd_rotation_circles((const void *)genes->sequence_ends->data,
                                                    genes->sequence_ends->len, genes->groups);
    GArray *tests = g_array_new(FALSE, FALSE, sizeof(cd_term_test));
    for (size_t i = 0; i < group_count; i++)
        test_group(tests, genes, order[i], circles, terms, settings);
    cd_progress_end();
    cd_term_test *all = (void *)tests->data;
    correct(all, tests->len, (cd_enrich_correction)settings->correction);
    for (size_t first = 0; first < tests->len; first += terms->len)
        rank_group(all + first, terms->len, genes, settings);
    return tests;
}
