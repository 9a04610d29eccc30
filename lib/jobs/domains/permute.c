/* p = (1 + draws at least as extreme) / (1 + draws), which is valid for any number of draws. */
#include "jobs/domains/permute.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/model/model_file.h"
#include "jobs/regression/outcomes.h"
#include "jobs/summary/groups.h"
#include "stats/coherence.h"
#include "stats/fdr.h"
#include "stats/overlap.h"
#include "stats/r2_draws.h"
#include "stream/columns.h"
#include "stream/results.h"
#include "stream/runs.h"

#define TIE 1e-10 /* values this close, relatively, are equal but for rounding */
#define MOST_VALUES ((size_t)1 << 23) /* draws held at once, over all sizes */

typedef struct {
    const cd_permute_settings *settings;
    uint64_t seed;
    cd_source *source; /* each statistic holds what it needs of it */
    size_t draw_count;
    double *draws; /* for each test to fill; NaN where a draw gave no value */
    const char *output;
    cd_results *results;
} permutation;

static double extremity(double value, cd_tail tail) {
    return tail == CD_TAIL_BOTH ? fabs(value) : tail == CD_TAIL_LESS ? -value : value;
}

static double mean_of_draws(const permutation *job) {
    double sum = 0, used = 0;
    for (size_t draw = 0; draw < job->draw_count; draw++) {
        if (isnan(job->draws[draw])) continue;
        sum += job->draws[draw];
        used++;
    }
    return sum / used;
}

static double p_of(const permutation *job, double observed, cd_tail tail) {
    double bar = extremity(observed, tail) - TIE * fabs(observed);
    size_t used = 0, extreme = 0;
    for (size_t draw = 0; draw < job->draw_count; draw++) {
        extreme += extremity(job->draws[draw], tail) >= bar;
        if (!isnan(job->draws[draw])) used++;
    }
    return isnan(observed) ? NAN : (double)(1 + extreme) / (double)(1 + used);
}

static void print_null(const permutation *job, const char *name, double observed) {
    for (size_t draw = 0; draw < job->draw_count; draw++) {
        cd_results_text(job->results, name);
        cd_results_number(job->results, observed);
        cd_results_count(job->results, draw + 1);
        cd_results_number(job->results, job->draws[draw]);
    }
}

/* Put off until there is a result, so that a failure leaves no header line behind. Each of
 * `more_titles` stands behind a tab. */
static cd_results *open_results(permutation *job, const char *more_titles) {
    static const char *const titles[] = {[CD_PERMUTE_TESTS] = "name\tobserved\texpected\tp",
                                         [CD_PERMUTE_NULL] = "name\tobserved\tdraw\tvalue"};
    if (job->results) return job->results;
    g_autofree char *all = g_strconcat(titles[job->settings->table], more_titles, NULL);
    return job->results = cd_results_open(job->output, all);
}

/* Prints one test from the draws. `tail` is the side on which draws count as extreme; with both, it
 * is their absolute values that count. */
static bool print_result(permutation *job, const char *name, double observed, cd_tail tail) {
    if (!open_results(job, "")) return false;
    if (job->settings->table == CD_PERMUTE_NULL) {
        print_null(job, name, observed);
        return true;
    }
    cd_results_text(job->results, name);
    cd_results_number(job->results, observed);
    cd_results_number(job->results, mean_of_draws(job));
    cd_results_number(job->results, p_of(job, observed, tail));
    return true;
}

/* Coherence: are the records of a significant domain more alike than those of any run of its size?
 *
 * Samples share their loci, and often their expression and annotation. Pooling them would count the
 * same evidence twice, so each is tested by itself. */

/* Where a sample's significant domains lie, and where random runs may. */
typedef struct {
    size_t sample, first;      /* the sample, and its first record */
    GArray *domains, *regions; /* of cd_record_range, counted from that record */
    size_t single;             /* significant domains of one record, which cannot be tested */
} sample_layout;

static void clear_layout(void *layout) {
    g_array_unref(((sample_layout *)layout)->domains);
    g_array_unref(((sample_layout *)layout)->regions);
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
        sample_layout added = {run->sample, run->first,
                               g_array_new(false, false, sizeof(cd_record_range)),
                               g_array_new(false, false, sizeof(cd_record_range)), 0};
        g_array_append_val(layouts, added);
    }
    sample_layout *own = layout_at(layouts, layouts->len - 1);
    cd_record_range records = {run->first - own->first, run->count};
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

static bool test_sample(permutation *job, const sample_layout *own, const char *name,
                        const cd_run_statistic *statistic, cd_tail tail) {
    cd_run_layout layout = {(const void *)own->domains->data, own->domains->len,
                            (const void *)own->regions->data, own->regions->len};
    double observed =
        cd_random_runs_compare(&layout, statistic, job->seed, job->draws, job->draw_count);
    g_autofree char *title = cd_groups_title(job->source->header, own->sample, name);
    if (isnan(observed) && layout.run_count > 0)
        cd_warn("%s: no domain has enough values or terms for the statistic", title);
    return print_result(job, title, observed, tail);
}

static double variance_of_run(const void *index, cd_record_range run, void *scratch) {
    (void)scratch;
    return cd_run_variance_at(index, run.first, run.count);
}

/* Only one column of one sample is unpacked at a time. */
static bool test_column(permutation *job, const GArray *layouts, size_t column) {
    const cd_source *source = job->source;
    for (size_t i = 0, sequence = 0; i < layouts->len; i++) {
        size_t span = cd_source_sample_span(source, sequence);
        const cd_sequence *last = &source->sequences[sequence + span - 1];
        size_t count = last->first + last->count - layout_at(layouts, i)->first;
        g_autofree double *values = g_new(double, count);
        cd_source_gather(source, column, sequence, span, values);
        g_autofree cd_run_variance *index = cd_run_variance_new(values, count);
        if (!test_sample(job, layout_at(layouts, i), source->header->columns[column].name,
                         &(cd_run_statistic){variance_of_run, index, 0}, CD_TAIL_LESS))
            return false;
        sequence += span;
    }
    return true;
}

static bool permute_variance(permutation *job) {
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

static double kappa_of_run(const void *terms, cd_record_range run, void *votes) {
    return cd_kappa_of_sets(terms, run.first, run.count, votes);
}

static bool permute_kappa(permutation *job) {
    const cd_permute_settings *settings = job->settings;
    if (!settings->from.terms) return cd_fail_usage("--stat kappa needs --terms FILE");
    if (settings->from.columns) return cd_fail_usage("--stat kappa takes no --columns");
    if (!check_tested(job->source->header)) return false;
    g_autoptr(GArray) layouts = hold_domains(job->source);
    g_autoptr(cd_terms) terms = layouts ? cd_terms_read(&settings->from, job->source) : NULL;
    if (!terms) return false;
    g_autoptr(cd_sets) terms_of_records = cd_terms_of_records(terms);
    for (size_t i = 0; i < layouts->len; i++) {
        cd_sets own = *terms_of_records;
        own.first +=
            layout_at(layouts, i)->first; /* so that its sets count from the sample's first */
        cd_run_statistic statistic = {kappa_of_run, &own, own.universe * sizeof(uint32_t)};
        if (!test_sample(job, layout_at(layouts, i), "kappa", &statistic, CD_TAIL_GREATER))
            return false;
    }
    return true;
}

/* How well does a regression explain a set of genes? R squared rises as a set gets smaller, so
 * neither null distribution is centred on anything known. The two-sided p-value is therefore twice
 * the smaller tail. */

typedef struct {
    const char *name, *description;
    size_t genes, other_genes;
    double r2, other_r2; /* the others are the second state's, in a difference */
    double observed, expected, smaller, larger, p;
} r2_test;

/* The tests of one response, while they are made. */
typedef struct {
    permutation *job;
    const cd_terms *terms; /* NULL for the one set of all genes */
    const double *states;  /* NULL unless differences are tested */
    GArray *tests;
    size_t tested, too_small;
    const cd_outcome *outcome;
    const char *response; /* NULL when there is no other */
    const cd_r2_pool *pool;
    const cd_sets *sets; /* by place among the outcome's usable records */
} r2_tester;

/* A test with no results yet. Its name is interned. */
static r2_test new_test(const r2_tester *self, size_t set, const char *suffix, size_t genes,
                        size_t other_genes) {
    const char *id = self->terms ? cd_terms_id(self->terms, set) : "all";
    const char *description = self->terms ? cd_terms_name(self->terms, set) : NULL;
    g_autofree char *name =
        g_strconcat(id, suffix, self->response ? ":" : NULL, self->response, NULL);
    return (r2_test){
        g_intern_string(name), description, genes, other_genes, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
}

/* With the draws in the job. */
static bool finish_test(r2_tester *self, r2_test done) {
    permutation *job = self->job;
    done.observed = self->states ? done.r2 - done.other_r2 : done.r2;
    done.expected = mean_of_draws(job);
    done.smaller = p_of(job, done.observed, CD_TAIL_LESS);
    done.larger = p_of(job, done.observed, CD_TAIL_GREATER);
    done.p = isnan(done.observed) ? NAN : fmin(1, 2 * fmin(done.smaller, done.larger));
    g_array_append_val(self->tests, done);
    self->tested++;
    return job->settings->table != CD_PERMUTE_NULL ||
           print_result(job, done.name, done.observed, CD_TAIL_BOTH);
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
static bool test_some_sets(r2_tester *self, const size_t **order, const size_t *end) {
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
            r2_test set = new_test(self, **order, "", sizes[i], 0);
            set.r2 = cd_r2_of(self->pool, cd_sets_members(self->sets, **order), sizes[i]);
            if (!finish_test(self, set)) return false;
        }
    }
    return true;
}

static bool test_sets(r2_tester *self) {
    g_autofree size_t *order = g_new(size_t, self->sets->count + 1);
    size_t count = 0;
    for (size_t set = 0; set < self->sets->count; set++) {
        size_t genes = cd_sets_size(self->sets, set);
        if (genes > self->outcome->terms)
            order[count++] = set;
        else
            skip_test(self, new_test(self, set, "", genes, 0));
    }
    g_qsort_with_data(order, (int)count, sizeof *order, smaller_set_first, (void *)self->sets);
    for (const size_t *next = order; next < order + count;)
        if (!test_some_sets(self, &next, order + count)) return false;
    return true;
}

static size_t take_members(const r2_tester *self, size_t set, size_t state, uint32_t *records) {
    const uint32_t *members = cd_sets_members(self->sets, set);
    size_t count = 0;
    for (size_t i = 0; i < cd_sets_size(self->sets, set); i++)
        if (self->states[self->outcome->usable.index[members[i]]] == (double)state)
            records[count++] = members[i];
    return count;
}

static bool test_pair(r2_tester *self, size_t set, size_t state, size_t other) {
    g_autofree uint32_t *records = g_new(uint32_t, cd_sets_size(self->sets, set) + 1);
    size_t first = take_members(self, set, state, records);
    size_t second = take_members(self, set, other, records + first);
    g_autofree char *suffix = g_strdup_printf(":%zu-%zu", state, other);
    r2_test pair = new_test(self, set, suffix, first, second);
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

static bool test_differences(r2_tester *self) {
    double most = 0;
    for (size_t i = 0; i < self->job->source->count; i++) most = fmax(most, self->states[i]);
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
    if (terms) {
        g_autoptr(cd_sets) terms_of_records = cd_terms_of_records(terms);
        return cd_sets_transpose(terms_of_records, usable.index, usable.count);
    }
    g_autofree cd_membership *all = g_new(cd_membership, usable.count);
    for (uint32_t place = 0; place < usable.count; place++) all[place] = (cd_membership){0, place};
    return cd_sets_new(1, usable.count, all, usable.count);
}

static bool test_outcomes(r2_tester *self, const cd_outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = self->outcome = &outcomes->at[i];
        g_autofree cd_r2_pool *pool = cd_r2_pool_new(&outcome->formula, outcome->usable);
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
    const r2_test *first = a, *second = b;
    if (isnan(first->p) || isnan(second->p)) return !isnan(second->p) - !isnan(first->p);
    if (first->p != second->p) return first->p < second->p ? -1 : 1;
    double gap =
        fabs(first->observed - first->expected) - fabs(second->observed - second->expected);
    return (gap < 0) - (gap > 0);
}

static void put_test(cd_results *results, const r2_test *done, double q, bool difference) {
    cd_results_text(results, done->name);
    CD_RESULTS_NUMBERS(results, done->observed, done->expected, done->p, q, done->smaller,
                       done->larger);
    cd_results_count(results, done->genes);
    if (difference) {
        cd_results_count(results, done->other_genes);
        cd_results_number(results, done->r2);
        cd_results_number(results, done->other_r2);
    }
    cd_results_text(results, done->description);
}

static bool print_r2_tests(const r2_tester *self) {
    g_autofree char *titles =
        g_strconcat("\tq\tp_smaller\tp_larger\tgenes\t",
                    self->states ? "other_genes\tr2\tother_r2\t" : "", "description", NULL);
    cd_results *results = open_results(self->job, titles);
    if (!results) return false;
    g_array_sort(self->tests, stronger_first);
    const r2_test *tests = (const r2_test *)self->tests->data;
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

static bool permute_r2(permutation *job) {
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
    r2_tester self = {job, terms, states, .tests = tests};
    return test_outcomes(&self, outcomes) &&
           (settings->table == CD_PERMUTE_NULL || print_r2_tests(&self));
}

bool cd_permute(const cd_call *call, const cd_permute_settings *settings) {
    static bool (*const statistics[])(permutation *) = {
        [CD_PERMUTE_VARIANCE] = permute_variance,
        [CD_PERMUTE_KAPPA] = permute_kappa,
        [CD_PERMUTE_R2] = permute_r2,
        [CD_PERMUTE_R2_DIFFERENCE] = permute_r2,
    };
    if ((settings->from.sets || settings->emission) && settings->statistic < CD_PERMUTE_R2)
        return cd_fail_usage("--set and --emission belong to --stat r2 and r2-difference");
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    g_autofree double *draws = g_new(double, (size_t)settings->draws);
    permutation job = {.settings = settings,
                       .seed = call->seed,
                       .source = source,
                       .draw_count = (size_t)settings->draws,
                       .draws = draws,
                       .output = call->output};
    bool done = statistics[settings->statistic](&job) && open_results(&job, "");
    g_autoptr(cd_results) results = job.results;
    return done && cd_results_finish(results);
}
