/* How well does a regression explain a set of genes, or a set's genes in one state and in another?
 *
 * R squared depends on more than the regression: it rises as a set gets smaller, and as its
 * predictors vary more. So the default null keeps every gene's predictors, and draws the responses
 * from one regression for all genes. If the response helped to choose the states, they differ in R
 * squared by construction, and each draw is then decoded as the data were.
 *
 * The 2014 paper's null takes random sets, or random splits of the set, from anywhere. Neither null
 * is centred on anything known, so the two-sided p-value is twice the smaller tail. */
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/engine/engine.h"
#include "jobs/domains/permute_stages.h"
#include "jobs/model/model_file.h"
#include "jobs/regression/outcomes.h"
#include "stats/fdr.h"
#include "stats/one_regression.h"
#include "stats/r2_draws.h"
#include "stats/rotation.h"

#define MOST_VALUES ((size_t)1 << 23) /* draws held at once, over all sizes */
#define MOST_DRAWN ((size_t)1 << 21)  /* responses held at once */
#define MOST_BATCHES 16
#define LEAST_AGREEMENT 0.8 /* of a model with the stream's states, if it has chosen them */

typedef struct {
    const char *name, *description;
    size_t set, state, other; /* the states count from 1, and are 0 except in a difference */
    size_t genes, other_genes;
    double r2, other_r2, observed;
    cd_null_tally tally, anywhere;
    double *draws; /* if they are to be printed: the default null's, and then the paper's */
} r2_test;

static void clear_test(void *test) { g_free(((r2_test *)test)->draws); }

/* The tests of one response, while they are made. */
typedef struct {
    cd_permutation *job;
    const cd_terms *terms; /* NULL for the one set of all genes */
    GArray *tests;
    size_t tested, too_small;
    const cd_outcome *outcome;
    const char *response; /* NULL when there is no other */

    /* These go by place among the outcome's usable records. */
    const cd_r2_pool *pool;
    const cd_sets *sets;
    const double *states; /* NULL unless differences are tested */
} r2_tester;

/* --- Listing the tests, with the paper's null --- */

/* A test with no results yet. Its name is interned. */
static r2_test new_test(const r2_tester *self, size_t set, size_t state, size_t other) {
    const char *id = self->terms ? cd_terms_id(self->terms, set) : "all";
    const char *description = self->terms ? cd_terms_name(self->terms, set) : NULL;
    g_autofree char *states = other ? g_strdup_printf(":%zu-%zu", state, other) : g_strdup("");
    g_autofree char *name =
        g_strconcat(id, states, self->response ? ":" : NULL, self->response, NULL);
    return (r2_test){g_intern_string(name),
                     description,
                     set,
                     state,
                     other,
                     cd_sets_size(self->sets, set),
                     .r2 = NAN,
                     .other_r2 = NAN,
                     .observed = NAN};
}

static void add_test(r2_tester *self, r2_test test, const double *anywhere) {
    size_t count = self->job->draw_count;
    test.observed = test.other ? test.r2 - test.other_r2 : test.r2;
    cd_null_tally_add(&test.anywhere, test.observed, anywhere, count);
    if (self->job->settings->table == CD_PERMUTE_NULL) {
        test.draws = g_new(double, 2 * count);
        for (size_t i = 0; i < count; i++) test.draws[i] = NAN;
        memcpy(test.draws + count, anywhere, count * sizeof *anywhere);
    }
    g_array_append_val(self->tests, test);
    self->tested++;
}

/* A file of terms has thousands that are too small, but a set that was asked for gets its row. */
static void skip_test(r2_tester *self, r2_test skipped) {
    self->too_small++;
    if (!self->job->settings->from.terms) g_array_append_val(self->tests, skipped);
}

static int smaller_set_first(const void *a, const void *b, void *sets) {
    size_t first = cd_sets_size(sets, *(const size_t *)a);
    size_t second = cd_sets_size(sets, *(const size_t *)b);
    return (first > second) - (first < second);
}

/* Tests sets from the front of `order`, as many sizes as fit in memory; moves `order` past them. */
static void test_some_sets(r2_tester *self, const size_t **order, const size_t *end) {
    size_t draws = self->job->draw_count, most = MAX(1, MOST_VALUES / draws), size_count = 0;
    g_autofree size_t *sizes = g_new(size_t, (size_t)(end - *order));
    for (const size_t *set = *order; set < end && size_count < most; set++)
        if (size_count == 0 || sizes[size_count - 1] != cd_sets_size(self->sets, *set))
            sizes[size_count++] = cd_sets_size(self->sets, *set);
    g_autofree double *null = g_new(double, (size_count * draws));
    cd_r2_draw_sets(self->pool, sizes, size_count, self->job->seed, draws, null);
    for (size_t i = 0; i < size_count; i++) {
        for (; *order < end && cd_sets_size(self->sets, **order) == sizes[i]; ++*order) {
            r2_test set = new_test(self, **order, 0, 0);
            set.r2 = cd_r2_of(self->pool, cd_sets_members(self->sets, **order), sizes[i]);
            add_test(self, set, null + i * draws);
        }
    }
}

static void test_sets(r2_tester *self) {
    g_autofree size_t *order = g_new(size_t, self->sets->count + 1);
    size_t count = 0;
    for (size_t set = 0; set < self->sets->count; set++) {
        if (cd_sets_size(self->sets, set) > self->outcome->terms)
            order[count++] = set;
        else
            skip_test(self, new_test(self, set, 0, 0));
    }
    g_qsort_with_data(order, (int)count, sizeof *order, smaller_set_first, (void *)self->sets);
    for (const size_t *next = order; next < order + count;)
        test_some_sets(self, &next, order + count);
}

static size_t take_members(const r2_tester *self, size_t set, size_t state, uint32_t *records) {
    const uint32_t *members = cd_sets_members(self->sets, set);
    size_t count = 0;
    for (size_t i = 0; i < cd_sets_size(self->sets, set); i++)
        if (self->states[members[i]] == (double)state) records[count++] = members[i];
    return count;
}

static void test_pair(r2_tester *self, size_t set, size_t state, size_t other) {
    g_autofree uint32_t *records = g_new(uint32_t, cd_sets_size(self->sets, set) + 1);
    r2_test pair = new_test(self, set, state, other);
    size_t first = pair.genes = take_members(self, set, state, records);
    size_t second = pair.other_genes = take_members(self, set, other, records + first);
    if (MIN(first, second) <= self->outcome->terms) {
        skip_test(self, pair);
        return;
    }
    pair.r2 = cd_r2_of(self->pool, records, first);
    pair.other_r2 = cd_r2_of(self->pool, records + first, second);
    g_autofree double *draws = g_new(double, self->job->draw_count);
    cd_r2_draw_splits(self->pool, records, first + second, first, self->job->seed,
                      self->job->draw_count, draws);
    add_test(self, pair, draws);
}

static bool test_differences(r2_tester *self) {
    double most = 0;
    for (size_t i = 0; i < self->pool->count; i++) most = fmax(most, self->states[i]);
    if (most < 2) return cd_fail("--stat r2-difference needs two states or more");
    for (size_t set = 0; set < self->sets->count; set++) {
        cd_progress("set %zu of %zu", set + 1, self->sets->count);
        for (size_t state = 1; state < (size_t)most; state++)
            for (size_t other = state + 1; other <= (size_t)most; other++)
                test_pair(self, set, state, other);
    }
    cd_progress_end();
    return true;
}

/* --- The default null --- */

/* What is needed to draw the responses of one outcome, and their states. */
typedef struct {
    const cd_source *source;
    const cd_outcome *outcome;
    const cd_model *model; /* NULL unless the response chose the states */
    bool viterbi;
} state_finder;

/* Sets each usable record's state, from 1, with these responses in the place of its own. */
static bool find_states(const state_finder *finder, const double *responses, double *states) {
    const cd_source *source = finder->source;
    cd_rows usable = finder->outcome->usable;
    size_t column = cd_header_find(source->header, finder->outcome->name);
    bool counts = finder->outcome->emission->spec->plugin->support == CD_SUPPORT_COUNT;
    g_autoptr(cd_data) data = cd_data_for_model(source->header, finder->model);
    g_autoptr(cd_block) block = cd_block_new();
    if (!data) return false;
    for (size_t i = 0, first = 0, row = 0; cd_source_block(source, i, block); i++) {
        double *values = cd_block_edit_numbers(block, column);
        for (; responses && row < usable.count && usable.index[row] < first + block->count; row++)
            values[usable.index[row] - first] =
                counts ? fmax(round(responses[row]), 0) : responses[row];
        if (!cd_data_append(data, block)) return false;
        first += block->count;
    }
    g_autofree uint16_t *found = g_new(uint16_t, source->count);
    if (!cd_data_finish(data) ||
        !(finder->viterbi ? cd_engine_viterbi(finder->model, data, found)
                          : cd_engine_posteriors(finder->model, data, found, NULL)))
        return false;
    for (size_t row = 0; row < usable.count; row++) states[row] = found[usable.index[row]] + 1;
    return true;
}

static bool has_response(const cd_stored_model *model, const char *name) {
    for (size_t i = 0; model && i < model->emission_count; i++)
        if (g_strv_contains((const char *const *)model->emissions[i].columns, name)) return true;
    return false;
}

/* Learns how the stream was decoded, by trying both methods. Drops the model if neither fits. */
static bool choose_method(state_finder *finder, const double *states) {
    cd_rows usable = finder->outcome->usable;
    g_autofree double *found = g_new(double, usable.count);
    double agreed[2] = {0};
    for (int viterbi = 0; viterbi < 2; viterbi++) {
        finder->viterbi = viterbi;
        if (!find_states(finder, NULL, found)) return false;
        for (size_t i = 0; i < usable.count; i++) agreed[viterbi] += found[i] == states[i];
    }
    finder->viterbi = agreed[1] >= agreed[0];
    if (agreed[finder->viterbi] >= LEAST_AGREEMENT * (double)usable.count) {
        cd_say("%s helped to choose the states, so every draw is decoded anew",
               finder->outcome->name);
        return true;
    }
    cd_warn("the stream's model does not give its states, so p takes them as chosen without %s; if "
            "they were not, run decode straight before permute",
            finder->outcome->name);
    finder->model = NULL;
    return true;
}

/* Fills the room of `drawn` with the draws from `first` on. */
static bool draw_responses(const r2_tester *self, const cd_one_regression *null,
                           const state_finder *finder, size_t first, const cd_r2_drawn *drawn) {
    size_t rows = self->pool->count;
    bool done = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : done)
    for (size_t i = 0; i < drawn->batches * CD_SUBSET_DRAWS; i++) {
        g_autofree double *responses = g_new(double, rows);
        g_autofree double *found = finder->model ? g_new0(double, rows) : NULL;
        (found ? cd_one_regression_sample : cd_one_regression_rotate)(null, self->job->seed,
                                                                      first + i, responses);
        if (found) done = done && find_states(finder, responses, found);
        size_t at = i / CD_SUBSET_DRAWS * rows * CD_SUBSET_DRAWS + i % CD_SUBSET_DRAWS;
        for (size_t row = 0; row < rows; row++, at += CD_SUBSET_DRAWS) {
            drawn->responses[at] = responses[row] - self->pool->centre;
            if (found) drawn->states[at] = found[row];
        }
    }
    return done;
}

/* R squared in each of the draws, of a set's genes in one state; or of all of them, for state 0. */
static void r2_of_draws(const r2_tester *self, const cd_r2_drawn *drawn, size_t set, size_t state,
                        double *r2) {
    size_t count = cd_sets_size(self->sets, set);
    g_autofree uint32_t *records =
        g_memdup2(cd_sets_members(self->sets, set), count * sizeof *records);
    if (state && !drawn->states) count = take_members(self, set, state, records);
    CD_SIMD_PICK(cd_drawn_r2)(self->pool, records, count, drawn, state, r2);
}

static void tally_draws(const r2_tester *self, const cd_r2_drawn *drawn, size_t first_draw,
                        r2_test *test) {
    size_t count = MIN(drawn->batches * CD_SUBSET_DRAWS, self->job->draw_count - first_draw);
    double values[MOST_BATCHES * CD_SUBSET_DRAWS], others[MOST_BATCHES * CD_SUBSET_DRAWS];
    r2_of_draws(self, drawn, test->set, test->state, values);
    if (test->other) {
        r2_of_draws(self, drawn, test->set, test->other, others);
        for (size_t i = 0; i < count; i++) values[i] -= others[i];
    }
    cd_null_tally_add(&test->tally, test->observed, values, count);
    if (test->draws) memcpy(test->draws + first_draw, values, count * sizeof *values);
}

static GArray *circles_of_rows(const cd_source *source, cd_rows rows) {
    g_autofree size_t *ends = g_new(size_t, source->sequence_count);
    for (size_t i = 0, row = 0; i < source->sequence_count; i++) {
        const cd_sequence *sequence = &source->sequences[i];
        while (row < rows.count && rows.index[row] < sequence->first + sequence->count) row++;
        ends[i] = row;
    }
    /* Samples repeat their genes, so they turn together, as one circle. */
    if (cd_source_sample_span(source, 0) < source->sequence_count)
        return cd_rotation_cut(&rows.count, 1, NULL, 0, rows.count);
    return cd_rotation_circles(ends, source->sequence_count, NULL);
}

/* Gives these tests of the present outcome their draws under one regression. */
static bool draw_from_one_regression(const r2_tester *self, r2_test *tests, size_t count) {
    const cd_permutation *job = self->job;
    const cd_header *header = job->source->header;
    cd_rows usable = self->outcome->usable;
    g_autoptr(cd_model) model = NULL;
    if (self->states && has_response(header->model, self->outcome->name) &&
        !(model = cd_model_file_open(NULL, header, job->settings->plugins)))
        return false;
    state_finder finder = {job->source, self->outcome, .model = model};
    if (model && !choose_method(&finder, self->states)) return false;

    g_autoptr(GArray) circles = circles_of_rows(job->source, usable);
    g_autoptr(cd_one_regression) null = cd_one_regression_new(
        &self->outcome->formula, usable, finder.model ? NULL : self->states, circles);
    size_t batch = CD_SUBSET_DRAWS * usable.count,
           most = CLAMP(MOST_DRAWN / batch, 1, MOST_BATCHES);
    g_autofree double *responses = g_new(double, (most * batch));
    g_autofree double *states = finder.model ? g_new(double, (most * batch)) : NULL;
    for (size_t first = 0; first < job->draw_count; first += most * CD_SUBSET_DRAWS) {
        cd_progress("draw %zu of %zu", first + 1, job->draw_count);
        cd_r2_drawn drawn = {MIN(most, (job->draw_count - first - 1) / CD_SUBSET_DRAWS + 1),
                             responses, states};
        if (!draw_responses(self, null, &finder, first, &drawn)) return false;
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < count; i++)
            if (!isnan(tests[i].observed)) tally_draws(self, &drawn, first, &tests[i]);
    }
    cd_progress_end();
    return true;
}

/* --- All tests --- */

static cd_sets *usable_members(const cd_terms *terms, cd_rows usable) {
    if (terms) {
        g_autoptr(cd_sets) terms_of_records = cd_terms_of_records(terms);
        return cd_sets_transpose(terms_of_records, usable.index, usable.count);
    }
    g_autofree cd_membership *all = g_new(cd_membership, usable.count);
    for (uint32_t place = 0; place < usable.count; place++) all[place] = (cd_membership){0, place};
    return cd_sets_new(1, usable.count, all, usable.count);
}

/* `states` has those of all records, or is NULL. */
static bool test_outcome(r2_tester *self, const cd_outcome *outcome, const double *states) {
    g_autofree cd_r2_pool *pool = cd_r2_pool_new(&outcome->formula, outcome->usable);
    g_autoptr(cd_sets) sets = usable_members(self->terms, outcome->usable);
    g_autofree double *own = states ? g_new(double, outcome->usable.count) : NULL;
    for (size_t i = 0; own && i < outcome->usable.count; i++)
        own[i] = states[outcome->usable.index[i]];
    self->outcome = outcome;
    self->pool = pool;
    self->sets = sets;
    self->states = own;
    size_t first = self->tests->len, tested = self->tested;
    if (!own) test_sets(self);
    if (own && !test_differences(self)) return false;
    return self->tested == tested ||
           draw_from_one_regression(self, &g_array_index(self->tests, r2_test, first),
                                    self->tests->len - first);
}

static bool test_outcomes(r2_tester *self, const cd_outcomes *outcomes, const double *states) {
    for (size_t i = 0; i < outcomes->count; i++) {
        self->response = outcomes->count > 1 ? outcomes->at[i].name : NULL;
        if (!test_outcome(self, &outcomes->at[i], states)) return false;
    }
    if (self->tests->len == 0)
        return cd_fail("no term has more genes%s than the regression's %zu coefficients",
                       states ? " in each of two states" : "", self->outcome->terms);
    if (self->too_small)
        cd_say("%zu tested, %zu with no more genes than coefficients%s", self->tested,
               self->too_small, states ? " in one of the two states" : "");
    return true;
}

static double p_of(const r2_test *test) {
    return cd_null_tally_p(&test->tally, test->observed, CD_TAIL_BOTH);
}

static double departure(const r2_test *test) {
    return fabs(test->observed - test->tally.sum / test->tally.used);
}

/* Many share the smallest p, and then the larger departure leads. */
static int stronger_first(const void *a, const void *b) {
    double first = p_of(a), second = p_of(b), gap = departure(a) - departure(b);
    if (isnan(first) || isnan(second)) return !isnan(second) - !isnan(first);
    if (first != second) return first < second ? -1 : 1;
    return (gap < 0) - (gap > 0);
}

static void put_test(cd_results *results, const r2_test *done, double q, double q_anywhere) {
    cd_results_text(results, done->name);
    CD_RESULTS_NUMBERS(results, done->observed, done->tally.sum / done->tally.used, p_of(done), q,
                       cd_null_tally_p(&done->tally, done->observed, CD_TAIL_LESS),
                       cd_null_tally_p(&done->tally, done->observed, CD_TAIL_GREATER));
    cd_results_count(results, done->genes);
    if (done->other) {
        cd_results_count(results, done->other_genes);
        CD_RESULTS_NUMBERS(results, done->r2, done->other_r2);
    }
    cd_results_text(results, done->description);
    CD_RESULTS_NUMBERS(results, done->anywhere.sum / done->anywhere.used,
                       cd_null_tally_p(&done->anywhere, done->observed, CD_TAIL_BOTH), q_anywhere,
                       cd_null_tally_p(&done->anywhere, done->observed, CD_TAIL_LESS),
                       cd_null_tally_p(&done->anywhere, done->observed, CD_TAIL_GREATER));
}

static bool print_tests(cd_permutation *job, GArray *all) {
    const r2_test *tests = (const r2_test *)all->data;
    g_autofree char *titles = g_strconcat("\tq\tp_smaller\tp_larger\tgenes\t",
                                          tests->other ? "other_genes\tr2\tother_r2\t" : "",
                                          "description\texpected_anywhere\tp_anywhere\tq_anywhere",
                                          "\tp_smaller_anywhere\tp_larger_anywhere", NULL);
    if (!cd_permutation_open(job, titles)) return false;
    g_array_sort(all, stronger_first);
    g_autofree double *q = g_new(double, all->len), *anywhere = g_new(double, all->len);
    for (size_t i = 0; i < all->len; i++) {
        q[i] = p_of(&tests[i]);
        anywhere[i] = cd_null_tally_p(&tests[i].anywhere, tests[i].observed, CD_TAIL_BOTH);
    }
    cd_fdr_benjamini_hochberg(q, all->len, q);
    cd_fdr_benjamini_hochberg(anywhere, all->len, anywhere);
    for (size_t i = 0; i < all->len; i++) put_test(job->results, &tests[i], q[i], anywhere[i]);
    return true;
}

static bool print_draws(cd_permutation *job, const GArray *all) {
    for (size_t i = 0; i < all->len; i++) {
        const r2_test *test = &g_array_index(all, r2_test, i);
        if (test->draws && !cd_permutation_print_draws(job, test->name, test->observed, test->draws,
                                                       test->draws + job->draw_count))
            return false;
    }
    return true;
}

static cd_model *open_model(const cd_permute_settings *settings, const cd_header *header) {
    if (settings->emission) return cd_outcomes_model(settings->emission, header);
    if (header->model) return cd_model_file_open(NULL, header, settings->plugins);
    return cd_fail_null("the stream has no model; run train, or name the regression with "
                        "-e 'regression:RESPONSE~PREDICTORS'");
}

bool cd_permute_r2(cd_permutation *job) {
    const cd_permute_settings *settings = job->settings;
    size_t column = CD_NONE; /* of the states, for differences */
    if (settings->statistic == CD_PERMUTE_R2_DIFFERENCE) {
        column = cd_header_require_role(job->source->header, CD_ROLE_STATE);
        if (column == CD_NONE) return false;
    } else if (!cd_term_sources_given(&settings->from)) {
        return cd_fail_usage("--stat r2 needs --set FILE, --terms FILE or -c COLS");
    }
    if (!cd_source_hold(job->source, CD_ANALYSIS_MEMORY)) return false;
    const double *states = column == CD_NONE ? NULL : cd_source_numbers(job->source, column);
    g_autoptr(cd_model) model = open_model(settings, job->source->header);
    g_autoptr(cd_outcomes) outcomes = model ? cd_outcomes_bind(model, job->source) : NULL;
    if (!outcomes) return false;
    g_autoptr(cd_terms) terms = NULL;
    if (cd_term_sources_given(&settings->from) &&
        !(terms = cd_terms_read(&settings->from, job->source)))
        return false;
    g_autoptr(GArray) tests = g_array_new(false, false, sizeof(r2_test));
    g_array_set_clear_func(tests, clear_test);
    r2_tester self = {job, terms, .tests = tests};
    return test_outcomes(&self, outcomes, states) &&
           (settings->table == CD_PERMUTE_NULL ? print_draws(job, tests) : print_tests(job, tests));
}
