/* The published test is lambda = 2 sum of (log f_state - log f_0), where f_0 is a one-state fit of
 * the same emissions, against chi-square with the difference in their parameters. lrt_shuffle.c has
 * ours. */
#include "jobs/domains/lrt.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/fit/fit.h"
#include "jobs/domains/lrt_shuffle.h"
#include "jobs/model/derived.h"
#include "jobs/model/model_file.h"
#include "jobs/model/model_table.h"
#include "stats/fdr.h"

enum { DOMAIN, SIZE, LAMBDA, P_CHISQ, Q_CHISQ, SCORE, Q, SIGNIFICANT, RESULTS };

static const struct {
    const char *name;
    cd_type type;
} result_columns[RESULTS] = {
    {"domain", CD_INTEGER}, {"size", CD_INTEGER}, {"lambda", CD_REAL}, {"p_chisq", CD_REAL},
    {"q_chisq", CD_REAL},   {"score", CD_REAL},   {"q", CD_REAL},      {"significant", CD_INTEGER}};

typedef struct {
    cd_table *table;
    const cd_model *model;
    const cd_model_table *records;
    const GArray *runs;
    double *results[RESULTS]; /* [run] */
} tests;

static const cd_run *run_at(const tests *self, size_t index) {
    return &g_array_index(self->runs, cd_run, index);
}

/* Twice each run's sum of `values`, which are [record][state]; NaN for a run with no state. */
static void sum_over_runs(const tests *self, const double *values, size_t states, double *sums) {
    for (size_t r = 0; r < self->runs->len; r++) {
        const cd_run *run = run_at(self, r);
        sums[r] = run->state ? 0 : NAN;
        for (size_t i = run->first; run->state && i < run->first + run->count; i++)
            sums[r] += 2 * values[i * states + MIN(run->state, states) - 1];
    }
}

static bool test_chi_square(const tests *self, const double *densities) {
    const cd_model_table *records = self->records;
    cd_fit_settings one_state = cd_fit_defaults(1);
    g_autoptr(cd_model) single =
        cd_fit(records->data, records->specs, records->spec_count, &one_state);
    g_autofree double *null_densities = g_new(double, self->table->count);
    if (!single || !cd_engine_densities(single, records->data, null_densities)) return false;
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

static bool run_tests(const tests *self, const cd_call *call, const cd_lrt_settings *settings) {
    size_t states = self->model->states, count = self->runs->len;
    g_autofree double *densities = g_new0(double, self->table->count *states + 8);
    if (!cd_engine_densities(self->model, self->records->data, densities) ||
        !test_chi_square(self, densities))
        return false;
    cd_lrt_against_mixture(densities, states, self->runs);
    sum_over_runs(self, densities, states, self->results[SCORE]);
    if (settings->test == CD_LRT_CHISQ) {
        memcpy(self->results[Q], self->results[Q_CHISQ], count * sizeof(double));
        return true;
    }
    const cd_header *header = self->table->header;
    const char *method = header->columns[cd_header_role(header, CD_ROLE_STATE)].attributes.method;
    cd_lrt_null null = {self->table,
                        self->model,
                        self->records->data,
                        densities,
                        g_strcmp0(method, "posterior") != 0,
                        (size_t)settings->shuffles,
                        call->seed};
    return cd_lrt_shuffle(&null, self->results[SCORE], count, self->results[Q]);
}

static void call_domains(const tests *self, const cd_lrt_settings *settings) {
    size_t called = 0;
    for (size_t r = 0; r < self->runs->len; r++) {
        bool significant = self->results[Q][r] <= settings->fdr;
        self->results[DOMAIN][r] = (double)(r + 1);
        self->results[SIZE][r] = (double)run_at(self, r)->count;
        self->results[SIGNIFICANT][r] = significant;
        called += significant;
    }
    cd_say("%zu of %u runs are significant at an FDR of %g (%s test)", called, self->runs->len,
           settings->fdr, settings->test == CD_LRT_CHISQ ? "chi-square" : "shuffle");
    if (settings->test == CD_LRT_SHUFFLE && (double)(settings->shuffles + 1) * settings->fdr < 1)
        cd_warn("-n is too small for one domain alone to reach this FDR");
}

/* Repeats a result on each of its run's records. `run` holds the block's first record. */
static void spread(const tests *self, size_t result, size_t run, size_t first, size_t count,
                   double *out) {
    for (size_t i = 0; i < count; run++) {
        size_t end = MIN(count, run_at(self, run)->first + run_at(self, run)->count - first);
        for (double value = self->results[result][run]; i < end; i++) out[i] = value;
    }
}

static bool write_results(const tests *self, const cd_call *call) {
    g_autoptr(cd_derived) derived = cd_derived_new(self->table->header, "lrt");
    size_t first_added = derived->header->column_count;
    for (size_t c = 0; c < RESULTS; c++)
        cd_derived_add(derived, result_columns[c].name, result_columns[c].type,
                       (cd_role)(CD_ROLE_DOMAIN + c));
    g_autoptr(cd_writer) writer = cd_writer_open(call, derived->header);
    if (!writer) return false;
    g_autoptr(cd_block) input = cd_block_new();
    for (size_t b = 0, run = 0, first = 0; cd_table_block(self->table, b, input);
         b++, first += input->count) {
        cd_block *block = cd_derived_block(derived, input);
        while (run_at(self, run)->first + run_at(self, run)->count <= first) run++;
        for (size_t c = 0; c < RESULTS; c++)
            spread(self, c, run, first, block->count, cd_block_put_numbers(block, first_added + c));
        if (!cd_writer_put(writer, block)) return false;
    }
    return cd_writer_finish(writer);
}

static GArray *find_runs(cd_table *table, size_t column, size_t states) {
    g_autoptr(GArray) runs = cd_runs_find(table, column);
    for (guint r = 0; runs && r < runs->len; r++)
        if (g_array_index(runs, cd_run, r).state > states)
            return cd_fail_null(
                "the stream has state %zu, but its model has %zu states; run decode",
                g_array_index(runs, cd_run, r).state, states);
    return g_steal_pointer(&runs);
}

bool cd_lrt(const cd_call *call, const cd_lrt_settings *settings) {
    g_autoptr(cd_table) table = cd_table_read(call->input);
    size_t column = table ? cd_header_require_role(table->header, CD_ROLE_STATE) : CD_NONE;
    if (column == CD_NONE) return false;
    if (table->header->kind == CD_KIND_SEGMENTS)
        return cd_fail("lrt tests records, so it goes before segment");
    g_autoptr(cd_model) model = cd_model_file_open(NULL, table->header, settings->plugins);
    if (!model) return false;
    g_autoptr(GArray) runs = find_runs(table, column, model->states);
    g_autoptr(cd_model_table) records = runs ? cd_model_table_new(model, table) : NULL;
    if (!records) return false;

    g_autofree double *results = g_new(double, RESULTS *(size_t)runs->len + 1);
    tests self = {table, model, records, .runs = runs};
    for (size_t c = 0; c < RESULTS; c++) self.results[c] = results + c * runs->len;
    if (table->count && !run_tests(&self, call, settings)) return false;
    call_domains(&self, settings);
    return write_results(&self, call);
}
