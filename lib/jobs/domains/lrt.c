/* The published test is lambda = 2 sum of (log f_state - log f_0), where f_0 is a one-state fit of
 * the same emissions, against chi-square with the difference in their parameters.
 *
 * In the shuffle test, runs are scored against the mixture of the states, and held against the runs
 * that decoding finds in the same records with no spatial order. */
#include "jobs/domains/lrt.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/random.h"
#include "hmm/engine/engine.h"
#include "hmm/fit/fit.h"
#include "jobs/model/derived.h"
#include "jobs/model/libraries.h"
#include "jobs/model/model_file.h"
#include "stats/fdr.h"
#include "stream/runs.h"

#define LOWEST_RATIO (-1e100)
#define RUNS_AT_ONCE 2048

/* The results, in the order of their roles. */
enum { DOMAIN, SIZE, LAMBDA, P_CHISQ, Q_CHISQ, SCORE, Q, SIGNIFICANT, RESULTS };
G_STATIC_ASSERT((int)RESULTS == (int)CD_TEST_ROLES);

/* There can be millions of runs, so only this much is kept of each. */
typedef struct {
    size_t first, count; /* records */
    uint16_t state;      /* from 1; 0 for none */
} tested_run;

typedef struct {
    cd_source *source;
    const cd_model *model;
    const cd_data *records;
    GArray *runs; /* tested_run */
    bool *breaks; /* [record], and one more: a run must end before it, whatever the states */
    double *results[RESULTS]; /* [run] */
} run_tests;

static const tested_run *run_at(const run_tests *self, size_t index) {
    return &g_array_index(self->runs, tested_run, index);
}

/* Twice each run's sum of `values`, which are [record][state]; NaN for a run with no state. */
static void sum_over_runs(const run_tests *self, const double *values, size_t states,
                          double *sums) {
    for (size_t r = 0; r < self->runs->len; r++) {
        const tested_run *run = run_at(self, r);
        sums[r] = run->state ? 0 : NAN;
        for (size_t i = run->first; run->state && i < run->first + run->count; i++)
            sums[r] += 2 * values[i * states + MIN(run->state, states) - 1];
    }
}

static bool test_chi_square(const run_tests *self, const double *densities) {
    const cd_data *records = self->records;
    cd_fit_settings one_state = cd_fit_defaults(1);
    g_autoptr(cd_model) single = cd_fit(records, &one_state);
    g_autofree double *null_densities = g_new(double, self->source->count);
    if (!single || !cd_engine_densities(single, records, null_densities)) return false;
    double *lambda = self->results[LAMBDA], *p = self->results[P_CHISQ];
    sum_over_runs(self, densities, self->model->states, lambda);
    sum_over_runs(self, self->model->states == 1 ? densities : null_densities, 1, p);
    double freedom = (double)cd_model_emission_parameters(self->model) -
                     (double)cd_model_emission_parameters(single);
    gsl_set_error_handler_off();
#pragma omp parallel for if (self->runs->len > 65536)
    for (size_t r = 0; r < self->runs->len; r++) {
        lambda[r] -= p[r];
        p[r] = isnan(lambda[r]) ? NAN : freedom > 0 ? gsl_cdf_chisq_Q(lambda[r], freedom) : 1;
    }
    cd_fdr_benjamini_hochberg(p, self->runs->len, self->results[Q_CHISQ]);
    return true;
}

/* Turns log-densities, [record][state], into log f_state - log sum of w_k f_k, where w are the
 * states' shares of the runs' records. A run's score is twice their sum. */
static void divide_by_mixture(const run_tests *self, double *densities) {
    size_t states = self->model->states, records = self->source->count, decoded = 0;
    g_autofree double *log_shares = g_new0(double, states);
    for (size_t r = 0; r < self->runs->len; r++) {
        const tested_run *run = run_at(self, r);
        if (!run->state) continue;
        decoded += run->count;
        log_shares[run->state - 1] += (double)run->count;
    }
    for (size_t k = 0; k < states; k++) log_shares[k] = log(log_shares[k] / (double)decoded);
#pragma omp parallel for if (records > 65536)
    for (size_t i = 0; i < records; i++) {
        double *row = densities + i * states, top = LOWEST_RATIO, sum = 0;
        for (size_t k = 0; k < states; k++) top = fmax(top, row[k] + log_shares[k]);
        for (size_t k = 0; k < states; k++) sum += exp(row[k] + log_shares[k] - top);
        double mixture = sum > 0 ? top + log(sum) : 0;
        for (size_t k = 0; k < states; k++) row[k] = fmax(row[k] - mixture, LOWEST_RATIO);
    }
}

/* Shuffles the records of some runs over their positions, but for those with no state. The others
 * are listed at the front of their part of `order`, and then moved out to their places. */
static void shuffle_runs(const tested_run *runs, size_t count, cd_random *random, uint32_t *order) {
    uint32_t *listed = order + runs->first;
    size_t size = 0;
    for (const tested_run *run = runs; run < runs + count; run++)
        for (size_t i = 0; run->state && i < run->count; i++)
            listed[size++] = (uint32_t)(run->first + i);
    cd_random_shuffle(random, listed, size, size);
    for (const tested_run *run = runs + count; run-- > runs;) {
        if (runs->first + size == run->first + run->count) break; /* the rest are in place */
        for (size_t i = run->first + run->count; i-- > run->first;)
            order[i] = run->state ? listed[--size] : (uint32_t)i;
    }
}

/* Each sample's records are shuffled by themselves. */
static void shuffle_records(const run_tests *self, cd_random *random, uint32_t *order) {
    const cd_source *source = self->source;
    for (size_t s = 0, first = 0, end = 0; s < source->sequence_count; first = end) {
        s += cd_source_sample_span(source, s);
        const cd_sequence *last = &source->sequences[s - 1];
        while (end < self->runs->len && run_at(self, end)->first < last->first + last->count) end++;
        shuffle_runs(run_at(self, first), end - first, random, order);
    }
}

/* Scores the runs of a shuffle. They end unpredictably, so this has no branch on that. */
static void count_runs(const run_tests *self, const cd_shuffle *shuffle, const uint16_t *path,
                       const cd_observed_scores *observed, uint64_t *reached) {
    static const double kept[] = {1, 0};
    const double *ratios = shuffle->densities;
    const uint32_t *order = shuffle->order;
    const bool *breaks = self->breaks;
    double scores[RUNS_AT_ONCE + 1], sum = 0;
    size_t states = self->model->states, records = self->source->count;
    for (size_t first = 0; first < records; first += RUNS_AT_ONCE) {
        size_t found = 0;
        for (size_t i = first; i < MIN(first + RUNS_AT_ONCE, records); i++) {
            sum += 2 * ratios[order[i] * states + path[i]];
            size_t ends = (size_t)(breaks[i + 1] | (path[i + 1] != path[i]));
            scores[found] = sum;
            found += ends;
            sum *= kept[ends];
        }
        cd_fdr_count_nulls(observed, scores, found, reached);
    }
}

/* `ratios` are from divide_by_mixture(), with room for 8 more. */
static bool test_shuffles(const run_tests *self, const double *ratios, size_t shuffles,
                          uint64_t seed) {
    const double *scores = self->results[SCORE];
    size_t records = self->source->count, count = self->runs->len;
    if (records > UINT32_MAX)
        return cd_fail("the shuffle test takes at most %u records", UINT32_MAX);
    g_autofree cd_observed_scores *observed = cd_fdr_sort_scores(scores, count);
    g_autofree uint64_t *reached = g_new0(uint64_t, count + 1);
    const cd_header *header = self->source->header;
    const cd_column *states = &header->columns[cd_header_role(header, CD_ROLE_STATE)];
    bool viterbi = g_strcmp0(states->attributes.method, "posterior") != 0, done = true;
#pragma omp parallel reduction(&& : done)
    {
        g_autofree uint32_t *order = g_new(uint32_t, records + 1);
        g_autofree uint16_t *path = g_new0(uint16_t, records + 1);
        g_autofree uint64_t *own = g_new0(uint64_t, count + 1);
#pragma omp for schedule(dynamic)
        for (size_t draw = 0; draw < shuffles; draw++) {
            cd_random random = cd_random_stream(seed, draw);
            shuffle_records(self, &random, order);
            cd_shuffle shuffle = {ratios, order};
            done = done &&
                   cd_engine_decode_shuffled(self->model, self->records, &shuffle, viterbi, path);
            if (done) count_runs(self, &shuffle, path, observed, own);
            cd_progress("shuffle %zu of %zu", draw + 1, shuffles);
        }
#pragma omp critical(add_reached)
        for (size_t r = 0; r <= count; r++) reached[r] += own[r];
    }
    if (done) cd_fdr_pooled(observed, reached, shuffles, scores, count, self->results[Q]);
    return done;
}

static bool test_runs(const run_tests *self, const cd_call *call, const cd_lrt_settings *settings) {
    size_t states = self->model->states, count = self->runs->len;
    g_autofree double *densities = g_new0(double, self->source->count *states + 8);
    if (!cd_engine_densities(self->model, self->records, densities) ||
        !test_chi_square(self, densities))
        return false;
    divide_by_mixture(self, densities);
    sum_over_runs(self, densities, states, self->results[SCORE]);
    if (settings->test == CD_LRT_CHISQ) {
        memcpy(self->results[Q], self->results[Q_CHISQ], count * sizeof(double));
        return true;
    }
    return test_shuffles(self, densities, (size_t)settings->shuffles, call->seed);
}

static void call_domains(const run_tests *self, const cd_lrt_settings *settings) {
    size_t called = 0, tested = 0;
    for (size_t r = 0; r < self->runs->len; r++) {
        bool significant = self->results[Q][r] <= settings->fdr;
        self->results[DOMAIN][r] = (double)(r + 1);
        self->results[SIZE][r] = (double)run_at(self, r)->count;
        self->results[SIGNIFICANT][r] = significant;
        called += significant;
        tested += run_at(self, r)->state > 0;
    }
    cd_say("%zu of %zu runs are significant at an FDR of %g (%s test)", called, tested,
           settings->fdr, settings->test == CD_LRT_CHISQ ? "chi-square" : "shuffle");
    if (settings->test == CD_LRT_SHUFFLE && (double)(settings->shuffles + 1) * settings->fdr < 1)
        cd_warn("-n is too small for one domain alone to reach this FDR");
}

/* Repeats a result on each of its run's records. `run` holds the block's first record. */
static void spread(const run_tests *self, size_t result, size_t run, size_t first, size_t count,
                   double *out) {
    for (size_t i = 0; i < count; run++) {
        size_t end = MIN(count, run_at(self, run)->first + run_at(self, run)->count - first);
        for (double value = self->results[result][run]; i < end; i++) out[i] = value;
    }
}

static bool write_results(const run_tests *self, const cd_call *call) {
    g_autoptr(cd_derived) derived = cd_derived_new(self->source->header, "lrt");
    size_t first_added = derived->header->column_count;
    for (cd_role role = CD_ROLE_DOMAIN; role <= CD_ROLE_SIGNIFICANT; role++) {
        bool whole = role <= CD_ROLE_DOMAIN_SIZE || role == CD_ROLE_SIGNIFICANT;
        cd_derived_add(derived, cd_test_column_name(role), whole ? CD_INTEGER : CD_REAL, role);
    }
    g_autoptr(cd_writer) writer = cd_writer_open(call, derived->header);
    if (!writer) return false;
    g_autoptr(cd_block) input = cd_block_new();
    for (size_t b = 0, run = 0, first = 0; cd_source_block(self->source, b, input);
         b++, first += input->count) {
        cd_block *block = cd_derived_block(derived, input);
        while (run_at(self, run)->first + run_at(self, run)->count <= first) run++;
        for (size_t c = 0; c < RESULTS; c++)
            spread(self, c, run, first, block->count, cd_block_put_numbers(block, first_added + c));
        if (!cd_writer_put(writer, block)) return false;
    }
    return cd_writer_finish(writer);
}

static bool keep_run(const cd_run *run, void *context) {
    const run_tests *self = context;
    tested_run kept = {run->first, run->count, (uint16_t)run->state};
    self->breaks[run->first] |= run->boundary != CD_RUN_STATE || !run->state;
    self->breaks[run->first + run->count] |= !run->state;
    g_array_append_val(self->runs, kept);
    return run->state <= self->model->states ||
           cd_fail("the stream has state %zu, but its model has %zu states; run decode", run->state,
                   self->model->states);
}

bool cd_lrt(const cd_call *call, const cd_lrt_settings *settings) {
    g_autoptr(cd_source) source = cd_source_read(call->input);
    size_t column = source ? cd_header_require_role(source->header, CD_ROLE_STATE) : CD_NONE;
    if (column == CD_NONE) return false;
    if (source->header->kind == CD_KIND_SEGMENTS)
        return cd_fail("lrt tests records, so it goes before segment");
    g_autoptr(cd_model) model = cd_model_file_open(NULL, source->header, settings->plugins);
    if (!model || !cd_libraries_provide(source, &model)) return false;
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(tested_run));
    g_autofree bool *breaks = g_new0(bool, source->count + 1);
    breaks[source->count] = true;
    run_tests self = {source, model, .runs = runs, breaks};
    if (!cd_runs_each(source, (cd_run_scan){column, keep_run, .context = &self})) return false;
    g_autoptr(cd_data) records = cd_data_of_source(model, source);
    if (!(self.records = records)) return false;

    g_autofree double *results = g_new(double, RESULTS *(size_t)runs->len + 1);
    for (size_t c = 0; c < RESULTS; c++) self.results[c] = results + c * runs->len;
    if (source->count && !test_runs(&self, call, settings)) return false;
    call_domains(&self, settings);
    return write_results(&self, call);
}
