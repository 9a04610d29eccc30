/* R squared rises as a set gets smaller, so neither null distribution is centred on anything known.
 * The two-sided p-value is therefore twice the smaller tail. */
#include "jobs/domains/permute_r2.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/model/model_file.h"
#include "jobs/regression/outcomes.h"
#include "stats/fdr.h"
#include "stats/r2_draws.h"
#include "stream/results.h"

#define MOST_VALUES ((size_t)1 << 23) /* draws held at once, over all sizes */

typedef struct {
    char *name;
    const char *description;
    size_t genes, other_genes;
    double r2, other_r2; /* the others are the second state's, in a difference */
    double observed, expected, smaller, larger, p;
} test;

/* The tests of one response, while they are made. */
typedef struct {
    cd_permutation *job;
    const cd_terms *terms; /* NULL for the one set of all genes */
    const double *states;  /* NULL unless differences are tested */
    GArray *tests;
    size_t tested, too_small;
    const cd_outcome *outcome;
    const char *response; /* NULL when there is no other */
    const cd_r2_pool *pool;
    const cd_sets *sets; /* by place among the outcome's usable records */
} tester;

static test new_test(const tester *self, size_t set, const char *suffix) {
    const char *name = self->terms ? cd_terms_id(self->terms, set) : "all";
    return (test){g_strconcat(name, suffix, self->response ? ":" : NULL, self->response, NULL),
                  .description = self->terms ? cd_terms_name(self->terms, set) : NULL};
}

static void clear_test(void *done) { g_free(((test *)done)->name); }

/* With the draws in the job. */
static bool finish_test(tester *self, test done) {
    cd_permutation *job = self->job;
    done.observed = done.r2 - done.other_r2;
    done.expected = cd_permute_expected(job);
    done.smaller = cd_permute_p(job, done.observed, CD_TAIL_LESS);
    done.larger = cd_permute_p(job, done.observed, CD_TAIL_GREATER);
    done.p = isnan(done.observed) ? NAN : fmin(1, 2 * fmin(done.smaller, done.larger));
    g_array_append_val(self->tests, done);
    self->tested++;
    return job->settings->table != CD_PERMUTE_NULL ||
           cd_permute_print(job, done.name, done.observed, CD_TAIL_BOTH);
}

/* A file of terms has thousands that are too small, but a set that was asked for gets its row. */
static void skip_test(tester *self, test skipped) {
    self->too_small++;
    skipped.r2 = skipped.other_r2 = skipped.observed = skipped.expected = NAN;
    skipped.smaller = skipped.larger = skipped.p = NAN;
    if (self->job->settings->from.terms)
        clear_test(&skipped);
    else
        g_array_append_val(self->tests, skipped);
}

static int smaller_set_first(const void *a, const void *b, void *sets) {
    size_t first = cd_sets_size(sets, *(const size_t *)a);
    size_t second = cd_sets_size(sets, *(const size_t *)b);
    return (first > second) - (first < second);
}

/* Tests sets from the front of `order`, as many sizes as fit in memory; moves `order` past them. */
static bool test_some_sets(tester *self, const size_t **order, const size_t *end) {
    size_t draws = self->job->draw_count, most = MAX(1, MOST_VALUES / draws), size_count = 0;
    g_autofree size_t *sizes = g_new(size_t, (size_t)(end - *order));
    for (const size_t *set = *order; set < end && size_count < most; set++)
        if (size_count == 0 || sizes[size_count - 1] != cd_sets_size(self->sets, *set))
            sizes[size_count++] = cd_sets_size(self->sets, *set);
    g_autofree double *null = g_new(double, (size_count * draws));
    cd_r2_draw_sets(self->pool, sizes, size_count, self->job->seed, draws, null);
    for (size_t i = 0; i < size_count; i++) {
        memcpy(self->job->draws, null + i * draws, draws * sizeof *null);
        for (; *order < end && cd_sets_size(self->sets, **order) == sizes[i]; ++*order) {
            test set = new_test(self, **order, "");
            set.genes = sizes[i];
            set.r2 = cd_r2_of(self->pool, cd_sets_members(self->sets, **order), sizes[i]);
            if (!finish_test(self, set)) return false;
        }
    }
    return true;
}

static bool test_sets(tester *self) {
    g_autofree size_t *order = g_new(size_t, self->sets->count + 1);
    size_t count = 0;
    for (size_t set = 0; set < self->sets->count; set++) {
        size_t genes = cd_sets_size(self->sets, set);
        if (genes > self->outcome->terms) {
            order[count++] = set;
            continue;
        }
        test small = new_test(self, set, "");
        small.genes = genes;
        skip_test(self, small);
    }
    g_qsort_with_data(order, (int)count, sizeof *order, smaller_set_first, (void *)self->sets);
    for (const size_t *next = order; next < order + count;)
        if (!test_some_sets(self, &next, order + count)) return false;
    return true;
}

static size_t take_members(const tester *self, size_t set, size_t state, uint32_t *records) {
    const uint32_t *members = cd_sets_members(self->sets, set);
    size_t count = 0;
    for (size_t i = 0; i < cd_sets_size(self->sets, set); i++)
        if (self->states[self->outcome->usable.index[members[i]]] == (double)state)
            records[count++] = members[i];
    return count;
}

static bool test_pair(tester *self, size_t set, size_t state, size_t other) {
    g_autofree uint32_t *records = g_new(uint32_t, cd_sets_size(self->sets, set) + 1);
    size_t first = take_members(self, set, state, records);
    size_t second = take_members(self, set, other, records + first);
    g_autofree char *suffix = g_strdup_printf(":%zu-%zu", state, other);
    test pair = new_test(self, set, suffix);
    pair.genes = first;
    pair.other_genes = second;
    if (MIN(first, second) <= self->outcome->terms) {
        skip_test(self, pair);
        return true;
    }
    pair.r2 = cd_r2_of(self->pool, records, first);
    pair.other_r2 = cd_r2_of(self->pool, records + first, second);
    cd_r2_draw_splits(self->pool, records, first + second, first, self->job->seed,
                      self->job->draw_count, self->job->draws);
    return finish_test(self, pair);
}

static bool test_differences(tester *self) {
    double most = 0;
    for (size_t i = 0; i < self->job->table->count; i++) most = fmax(most, self->states[i]);
    if (most < 2) return cd_fail("--stat r2-difference needs two states or more");
    for (size_t set = 0; set < self->sets->count; set++) {
        cd_progress("set %zu of %zu", set + 1, self->sets->count);
        for (size_t state = 1; state < (size_t)most; state++)
            for (size_t other = state + 1; other <= (size_t)most; other++)
                if (!test_pair(self, set, state, other)) return false;
    }
    cd_progress_end();
    return true;
}

static cd_sets *usable_members(const cd_terms *terms, cd_rows usable) {
    g_autoptr(cd_sets) records = terms ? cd_terms_records(terms) : NULL;
    g_autoptr(cd_sets) sets_of_record = terms ? cd_sets_transpose(records) : NULL;
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(cd_membership));
    for (uint32_t place = 0; place < usable.count; place++) {
        size_t record = usable.index[place];
        for (size_t i = 0; i < (terms ? cd_sets_size(sets_of_record, record) : 1); i++) {
            cd_membership pair = {terms ? cd_sets_members(sets_of_record, record)[i] : 0, place};
            g_array_append_val(pairs, pair);
        }
    }
    return cd_sets_new(terms ? records->count : 1, usable.count, (cd_membership *)pairs->data,
                       pairs->len);
}

static bool test_outcomes(tester *self, const cd_outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = self->outcome = &outcomes->at[i];
        g_autoptr(cd_r2_pool) pool = cd_r2_pool_new(&outcome->formula, outcome->usable);
        g_autoptr(cd_sets) sets = usable_members(self->terms, outcome->usable);
        self->response = outcomes->count > 1 ? outcome->name : NULL;
        self->pool = pool;
        self->sets = sets;
        if (!(self->states ? test_differences(self) : test_sets(self))) return false;
    }
    if (self->tests->len == 0)
        return cd_fail("no term has more genes%s than the regression's %zu coefficients",
                       self->states ? " in each of two states" : "", self->outcome->terms);
    if (self->too_small)
        cd_say("%zu tested, %zu with no more genes than coefficients%s", self->tested,
               self->too_small, self->states ? " in one of the two states" : "");
    return true;
}

/* Many share the smallest p, and then the larger departure leads. */
static int stronger_first(const void *a, const void *b) {
    const test *first = a, *second = b;
    if (isnan(first->p) || isnan(second->p)) return !isnan(second->p) - !isnan(first->p);
    if (first->p != second->p) return first->p < second->p ? -1 : 1;
    double gap =
        fabs(first->observed - first->expected) - fabs(second->observed - second->expected);
    return (gap < 0) - (gap > 0);
}

static void put_test(cd_results *results, const test *done, double q, bool difference) {
    const double numbers[] = {done->observed, done->expected, done->p, q,
                              done->smaller,  done->larger};
    cd_results_text(results, done->name);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) cd_results_number(results, numbers[i]);
    cd_results_count(results, done->genes);
    if (difference) {
        cd_results_count(results, done->other_genes);
        cd_results_number(results, done->r2);
        cd_results_number(results, done->other_r2);
    }
    cd_results_text(results, done->description);
}

static bool print_tests(const tester *self) {
    g_autofree char *titles =
        g_strconcat("\tq\tp_smaller\tp_larger\tgenes\t",
                    self->states ? "other_genes\tr2\tother_r2\t" : "", "description", NULL);
    cd_results *results = cd_permute_results(self->job, titles);
    if (!results) return false;
    g_array_sort(self->tests, stronger_first);
    const test *tests = (const test *)self->tests->data;
    g_autofree double *q = g_new(double, self->tests->len);
    for (size_t i = 0; i < self->tests->len; i++) q[i] = tests[i].p;
    cd_fdr_benjamini_hochberg(q, self->tests->len, q);
    for (size_t i = 0; i < self->tests->len; i++)
        put_test(results, &tests[i], q[i], self->states != NULL);
    return true;
}

static cd_model *open_model(const cd_permute_settings *settings, const cd_header *header) {
    if (settings->emission) return cd_outcomes_model(settings->emission, header);
    if (header->model) return cd_model_file_open(NULL, header, settings->plugins);
    return cd_fail_null("the stream has no model; run train, or name the regression with "
                        "-e 'regression:RESPONSE~PREDICTORS'");
}

static bool run(cd_permutation *job, const double *states) {
    const cd_permute_settings *settings = job->settings;
    g_autoptr(cd_model) model = open_model(settings, job->table->header);
    g_autoptr(cd_outcomes) outcomes = model ? cd_outcomes_bind(model, job->table) : NULL;
    if (!outcomes) return false;
    g_autoptr(cd_terms) terms = NULL;
    if (cd_term_sources_given(&settings->from) &&
        !(terms = cd_term_sources_read(&settings->from, job->table)))
        return false;
    g_autoptr(GArray) tests = g_array_new(false, false, sizeof(test));
    g_array_set_clear_func(tests, clear_test);
    tester self = {job, terms, states, .tests = tests};
    return test_outcomes(&self, outcomes) &&
           (settings->table == CD_PERMUTE_NULL || print_tests(&self));
}

bool cd_permute_r2(cd_permutation *job) {
    if (!cd_term_sources_given(&job->settings->from))
        return cd_fail_usage("--stat r2 needs --set FILE, --terms FILE or -c COLS");
    return run(job, NULL);
}

bool cd_permute_r2_difference(cd_permutation *job) {
    size_t column = cd_header_require_role(job->table->header, CD_ROLE_STATE);
    return column != CD_NONE && run(job, cd_table_numbers(job->table, column));
}
