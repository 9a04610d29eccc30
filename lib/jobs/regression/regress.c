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

/* Gives an emission's JSON one more predictor, with no effect yet. */
static void add_predictor(json_t *emission, const char *name) {
    json_array_append_new(json_object_get(emission, "predictors"), json_string(name));
    json_t *parameters = json_object_get(emission, "parameters");
    const json_t *states = json_object_get(parameters, "coefficients");
    for (size_t state = 0; state < json_array_size(states); state++) {
        const json_t *responses = json_array_get(states, state);
        for (size_t i = 0; i < json_array_size(responses); i++)
            json_array_append_new(json_array_get(responses, i), json_real(0));
    }
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(parameters, next, key, value) {
        if (g_str_has_prefix(key, CD_OUTCOME_DESCRIPTIVE)) json_object_del(parameters, key);
    }
}

static bool add_predictors(cd_regression *job) {
    g_autoptr(json_t) json = cd_model_to_json(job->model);
    if (!json) return false;
    for (size_t e = 0; e < job->model->emission_count; e++) {
        if (!cd_outcomes_in(job->model->emissions[e])) continue;
        for (size_t i = 0; i < cd_names_count(job->tested); i++)
            add_predictor(json_array_get(json_object_get(json, "emissions"), e),
                          cd_names_at(job->tested, i));
    }
    return replace_model(job, cd_model_from_json(json, job->table->header));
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
