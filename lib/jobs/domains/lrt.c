/* Finds the runs, scores them, and writes the results of the chosen test.
 *
 * The published test is lambda = 2 sum of (log f_state - log f_0), where f_0 is a one-state fit of
 * the same emissions, against chi-square with the difference in their parameters. The score of the
 * other tests has the mixture of the states in the place of f_0. */
#include "jobs/domains/lrt.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/fit/fit.h"
#include "jobs/domains/lrt_stages.h"
#include "jobs/model/derived.h"
#include "jobs/model/libraries.h"
#include "jobs/model/model_file.h"
#include "stream/runs.h"

#define LOWEST_RATIO (-1e100)

/* The results, in the order of their roles. */
enum { DOMAIN, SIZE, LAMBDA, P_CHISQ, Q_CHISQ, SCORE, Q, SIGNIFICANT, RESULTS };
G_STATIC_ASSERT((int)RESULTS == (int)CD_TEST_ROLES);

typedef struct {
    cd_source *source;
    const cd_model *model;
    GArray *runs;             /* cd_tested_run */
    double *results[RESULTS]; /* [run] */
} run_tests;

static const cd_tested_run *run_at(const run_tests *self, size_t index) {
    return &g_array_index(self->runs, cd_tested_run, index);
}

static bool block_densities(const cd_model *model, const cd_header *header, cd_block *block,
                            double *densities) {
    g_autoptr(cd_data) data = cd_data_for_model(header, model);
    return data && cd_data_lend(data, block) && cd_data_finish(data) &&
           cd_engine_densities(model, data, densities);
}

bool cd_lrt_ratios(const cd_run_tests *tests, cd_block *block, double *ratios, double *mixtures) {
    if (!block_densities(tests->model, tests->source->header, block, ratios)) return false;
    size_t states = tests->model->states;
    const double *log_shares = tests->log_shares;
#pragma omp parallel for if (block->count * states > 16384)
    for (size_t i = 0; i < block->count; i++) {
        double *row = ratios + i * states, top = LOWEST_RATIO, sum = 0;
        for (size_t k = 0; k < states; k++) top = MAX(top, row[k] + log_shares[k]);
        for (size_t k = 0; k < states; k++) sum += exp(row[k] + log_shares[k] - top);
        double mixture = sum > 0 ? top + log(sum) : 0;
        for (size_t k = 0; k < states; k++) row[k] = MAX(row[k] - mixture, LOWEST_RATIO);
        if (mixtures) mixtures[i] = mixture;
    }
    return true;
}

static double *find_log_shares(const run_tests *self) {
    double *shares = g_new0(double, self->model->states), decoded = 0;
    for (size_t r = 0; r < self->runs->len; r++) {
        const cd_tested_run *run = run_at(self, r);
        if (!run->state) continue;
        decoded += (double)run->count;
        shares[run->state - 1] += (double)run->count;
    }
    for (size_t k = 0; k < self->model->states; k++) shares[k] = log(shares[k] / fmax(decoded, 1));
    return shares;
}

static GArray *find_samples(const run_tests *self) {
    const cd_source *source = self->source;
    GArray *samples = g_array_new(false, false, sizeof(cd_tested_sample));
    for (size_t s = 0, run = 0, span; s < source->sequence_count; s += span) {
        span = cd_source_sample_span(source, s);
        const cd_sequence *first = &source->sequences[s], *last = first + span - 1;
        size_t first_run = run, end = last->first + last->count;
        while (run < self->runs->len && run_at(self, run)->first < end) run++;
        cd_tested_sample sample = {s,
                                   span,
                                   first->first_block,
                                   last->first_block + last->block_count,
                                   first->first,
                                   end - first->first,
                                   first_run,
                                   run};
        g_array_append_val(samples, sample);
    }
    return samples;
}

static cd_model *fit_one_state(const run_tests *self) {
    g_autoptr(cd_data) records = cd_data_of_source(self->model, self->source);
    cd_fit_settings one_state = cd_fit_defaults(1);
    return records ? cd_fit(records, &one_state) : NULL;
}

static bool score_runs(const run_tests *self, const cd_run_tests *tests, const cd_model *single) {
    size_t states = self->model->states;
    double *lambda = self->results[LAMBDA], mixtures[CD_BLOCK_RECORDS], nulls[CD_BLOCK_RECORDS];
    for (size_t r = 0; r < self->runs->len; r++)
        tests->scores[r] = lambda[r] = run_at(self, r)->state ? 0 : NAN;
    g_autofree double *ratios = g_new(double, CD_BLOCK_RECORDS *states);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0, r = 0, record = 0; cd_source_block(self->source, b, block); b++) {
        if (!cd_lrt_ratios(tests, block, ratios, mixtures) ||
            !block_densities(single, self->source->header, block, nulls))
            return false;
        for (size_t i = 0; i < block->count; i++, record++) {
            r += record == tests->runs[r].first + tests->runs[r].count;
            if (!tests->runs[r].state) continue;
            double ratio = ratios[i * states + tests->runs[r].state - 1];
            tests->scores[r] += 2 * ratio;
            if (states > 1) lambda[r] += 2 * (ratio + mixtures[i] - nulls[i]);
        }
    }
    return true;
}

static void test_chi_square(const run_tests *self, const cd_model *single) {
    double *lambda = self->results[LAMBDA], *p = self->results[P_CHISQ];
    double freedom = (double)cd_model_emission_parameters(self->model) -
                     (double)cd_model_emission_parameters(single);
    gsl_set_error_handler_off();
#pragma omp parallel for if (self->runs->len > 65536)
    for (size_t r = 0; r < self->runs->len; r++)
        p[r] = isnan(lambda[r]) ? NAN : freedom > 0 ? gsl_cdf_chisq_Q(lambda[r], freedom) : 1;
    cd_fdr_benjamini_hochberg(p, self->runs->len, self->results[Q_CHISQ]);
}

static bool test_runs(const run_tests *self, const cd_call *call, const cd_lrt_settings *settings) {
    g_autofree double *log_shares = find_log_shares(self);
    g_autoptr(GArray) samples = find_samples(self);
    cd_run_tests tests = {.source = self->source,
                          .model = self->model,
                          .runs = run_at(self, 0),
                          .samples = (const cd_tested_sample *)samples->data,
                          .run_count = self->runs->len,
                          .sample_count = samples->len,
                          .log_shares = log_shares,
                          .scores = self->results[SCORE],
                          .q = self->results[Q],
                          .shuffles = (size_t)settings->shuffles,
                          .seed = call->seed};
    g_autoptr(cd_model) single = fit_one_state(self);
    if (!single || !score_runs(self, &tests, single)) return false;
    test_chi_square(self, single);
    if (settings->test == CD_LRT_LOCAL) return cd_lrt_local_test(&tests);
    if (settings->test == CD_LRT_BACKGROUND) return cd_lrt_background_test(&tests);
    if (settings->test == CD_LRT_SHUFFLE) return cd_lrt_shuffle_test(&tests);
    memcpy(tests.q, self->results[Q_CHISQ], tests.run_count * sizeof(double));
    return true;
}

static void call_domains(const run_tests *self, const cd_lrt_settings *settings) {
    static const char *const names[] = {NULL, "local", "background", "shuffle", "chi-square"};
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
           settings->fdr, names[settings->test]);
    bool shuffles = settings->test == CD_LRT_LOCAL || settings->test == CD_LRT_SHUFFLE;
    if (shuffles && (double)(settings->shuffles + 1) * settings->fdr < 1)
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
    cd_tested_run kept = {run->first, run->count, (uint16_t)run->state,
                          run->boundary != CD_RUN_STATE};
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
    cd_lrt_settings chosen = *settings;
    if (chosen.test == CD_LRT_AUTO)
        chosen.test = source->header->kind == CD_KIND_BINS ? CD_LRT_BACKGROUND : CD_LRT_LOCAL;
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(cd_tested_run));
    run_tests self = {source, model, .runs = runs};
    if (!cd_runs_each(source, (cd_run_scan){column, keep_run, .context = &self})) return false;

    g_autofree double *results = g_new(double, RESULTS *(size_t)runs->len + 1);
    for (size_t c = 0; c < RESULTS; c++) self.results[c] = results + c * runs->len;
    if (source->count && !test_runs(&self, call, &chosen)) return false;
    call_domains(&self, &chosen);
    return write_results(&self, call);
}
