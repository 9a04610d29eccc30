#include "jobs/regression/regress.h"

#include "base/error.h"
#include "hmm/fit/fit.h"
#include "jobs/model/model_file.h"
#include "stream/columns.h"

static void clear_job(cd_regression *job) {
    cd_outcomes_free(job->outcomes);
    cd_model_table_free(job->records);
    cd_model_free(job->model);
    cd_table_free(job->table);
    cd_names_free(job->tested);
    g_free(job->assigned);
    g_free(job->posteriors);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_regression, clear_job)

static bool check_usage(const cd_regress_settings *settings) {
    if (settings->add && settings->drop) return cd_fail_usage("give --add or --drop, not both");
    if (settings->emission && settings->model)
        return cd_fail_usage("give --emission or --model, not both");
    if (settings->table == CD_REGRESS_TESTS && !settings->add && !settings->drop)
        return cd_fail_usage("--table tests needs the columns to test, with --add or --drop");
    return true;
}

static bool replace_model(cd_regression *job, cd_model *model) {
    if (!model) return false;
    cd_model_free(job->model);
    job->model = model;
    return true;
}

static bool decode(cd_regression *job) {
    g_autoptr(cd_model_table) records = cd_model_table_new(job->model, job->table);
    g_autofree uint16_t *path = g_new(uint16_t, job->table->count);
    if (!records || !cd_engine_viterbi(job->model, records->data, path)) return false;
    job->assigned = g_new(double, job->table->count);
    for (size_t i = 0; i < job->table->count; i++) job->assigned[i] = path[i] + 1;
    return true;
}

/* States in a stream belong to the stream's model, so another model decodes for itself. */
static bool assign_states(cd_regression *job, const cd_regress_settings *settings) {
    const cd_header *header = job->table->header;
    job->states = job->model->states;
    if (!settings->emission &&
        (settings->model || cd_header_role(header, CD_ROLE_STATE) == CD_NONE))
        return decode(job);
    size_t column = cd_header_require_role(header, CD_ROLE_STATE);
    if (column == CD_NONE) return false;
    job->assigned =
        g_memdup2(cd_table_numbers(job->table, column), job->table->count * sizeof(double));
    for (size_t i = 0; i < job->table->count; i++)
        if (job->assigned[i] > (double)job->states) job->states = (size_t)job->assigned[i];
    return settings->emission || job->states == job->model->states ||
           cd_fail("the stream has state %zu, but its model has %zu; run decode again", job->states,
                   job->model->states);
}

static bool uses_column(const cd_outcomes *outcomes, const char *name, bool as_response) {
    for (size_t i = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = &outcomes->at[i];
        if (as_response && g_str_equal(name, outcome->name)) return true;
        for (size_t term = 1; term < outcome->terms; term++)
            if (g_str_equal(name, cd_outcome_term(outcome, term))) return true;
    }
    return false;
}

static bool choose_tested(cd_regression *job, const cd_regress_settings *settings) {
    const cd_header *header = job->table->header;
    g_autoptr(cd_outcomes) outcomes = cd_outcomes_find(job->model);
    if (!outcomes || !(settings->add || settings->drop)) return outcomes != NULL;
    g_autofree cd_columns *columns =
        cd_columns_choose_numbers(header, settings->add ? settings->add : settings->drop);
    if (!columns) return false;
    for (size_t i = 0; i < columns->count; i++) {
        const char *name = header->columns[columns->index[i]].name;
        if (settings->add && uses_column(outcomes, name, true))
            return cd_fail("'%s' is in the regression already; --drop tests a predictor", name);
        if (settings->drop && !uses_column(outcomes, name, false))
            return cd_fail("'%s' is no predictor of the regression; --add tests a new one", name);
        cd_names_add(job->tested, name);
    }
    return true;
}

/* Gives an emission one more predictor, with no effect yet. */
static void add_predictor(cd_stored_emission *emission, const char *name) {
    size_t count = g_strv_length(emission->predictors);
    emission->predictors = g_renew(char *, emission->predictors, count + 2);
    emission->predictors[count] = g_strdup(name);
    emission->predictors[count + 1] = NULL;

    cd_arrays *parameters = &emission->parameters;
    const cd_array *old = cd_arrays_find(*parameters, "coefficients");
    cd_array *wider =
        cd_array_new(old->name, 3, (size_t[]){old->shape[0], old->shape[1], count + 1}, NULL);
    for (size_t i = 0, taken = 0; i < wider->count; i++)
        wider->values[i] = i % (count + 1) < count ? old->values[taken++] : 0;
    cd_arrays_put(parameters, wider);
    for (size_t i = parameters->count; i-- > 0;)
        if (g_str_has_prefix(parameters->at[i]->name, CD_OUTCOME_DESCRIPTIVE))
            cd_arrays_remove(parameters, parameters->at[i]->name);
}

static bool add_predictors(cd_regression *job) {
    g_autoptr(cd_stored_model) stored = cd_model_store(job->model);
    if (!stored) return false;
    for (size_t e = 0; e < job->model->emission_count; e++) {
        if (!cd_outcomes_in(job->model->emissions[e])) continue;
        for (size_t i = 0; i < cd_names_count(job->tested); i++)
            add_predictor(&stored->emissions[e], cd_names_at(job->tested, i));
    }
    return replace_model(job, cd_model_bind(stored, job->table->header));
}

/* Starting from the model itself keeps the numbers of its states. */
static cd_model *refit(const cd_regression *job) {
    cd_fit_settings settings = cd_fit_defaults(job->states);
    settings.initial = job->model;
    settings.distance = job->model->distance;
    settings.mixture = job->model->mixture;
    return cd_fit(job->records->data, job->records->specs, job->records->spec_count, &settings);
}

static bool weigh_records(cd_regression *job, bool extended) {
    job->records = cd_model_table_new(job->model, job->table);
    if (!job->records || !replace_model(job, extended ? refit(job) : cd_model_copy(job->model)))
        return false;
    job->posteriors = g_new(double, (job->states * job->table->count));
    return cd_engine_expect(job->model, job->records->data, NULL, job->posteriors);
}

bool cd_regress(const cd_call *call, const cd_regress_settings *settings) {
    if (!check_usage(settings)) return false;
    g_auto(cd_regression) job = {.table = cd_table_read(call->input), .tested = cd_names_new()};
    if (!job.table) return false;
    const cd_header *header = job.table->header;
    if (job.table->count == 0) return cd_fail("the stream has no records");
    job.model = settings->emission ? cd_outcomes_model(settings->emission, header)
                                   : cd_model_file_open(settings->model, header, settings->plugins);
    if (!job.model || !choose_tested(&job, settings) || !assign_states(&job, settings))
        return false;
    if (settings->add && !add_predictors(&job)) return false;
    if (!settings->emission && !weigh_records(&job, settings->add != NULL)) return false;
    job.outcomes = cd_outcomes_bind(job.model, job.table);
    if (!job.outcomes) return false;

    cd_regress_table table = settings->table;
    if (table == CD_REGRESS_DEFAULT)
        table = cd_names_count(job.tested) ? CD_REGRESS_TESTS : CD_REGRESS_SUMMARY;
    return cd_regress_print(&job, table, call->output);
}
