/* The tables of `regress`, whose columns chromdom-regress(1) explains. They set two kinds of
 * estimate side by side: the model's own, and conditional ones, from least squares on the records
 * that are assigned to each state. */
#include "jobs/regression/regress.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "hmm/fit/fit.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"
#include "jobs/model/plugin_traits.h"
#include "jobs/regression/flexible.h"
#include "stats/fdr.h"
#include "stream/columns.h"
#include "stream/results.h"

/* More stretches give steadier errors, and longer ones hold more of the dependence. */
#define MOST_STRETCHES 30
#define FEWEST_STRETCHES 10
#define SHORTEST_STRETCH 20 /* records, unless that would leave too few stretches */

/* One outcome's rows of a table. */
typedef struct {
    const cd_regress_job *job;
    const cd_outcome *outcome;
    cd_rows rows[CD_MAX_STATES];           /* the records assigned to each state */
    cd_least_squares *fits[CD_MAX_STATES]; /* on those */
    const cd_estimates *estimates;         /* the model's; NULL for a table with no errors */
    const cd_estimates *flexible,
        *curved; /* its flexible form's, without and with curves; or NULL */
    cd_results *results;
} outcome_table;

static void fit_assigned(outcome_table *part) {
#pragma omp parallel for schedule(dynamic)
    for (size_t state = 0; state < part->job->states; state++) {
        part->rows[state] =
            cd_rows_where(part->outcome->usable, part->job->assigned, (double)state + 1, true);
        part->fits[state] = cd_least_squares_fit(&part->outcome->formula, part->rows[state]);
    }
}

static void clear_assigned(outcome_table *part) {
    for (size_t state = 0; state < part->job->states; state++) {
        cd_rows_clear(&part->rows[state]);
        cd_least_squares_free(part->fits[state]);
    }
}

/* Of one fit, or pooled over several. */
static double dispersion_of(const cd_outcome *outcome, cd_least_squares *const *fits,
                            size_t count) {
    if (cd_regress_knows_dispersion(outcome)) return 1;
    double pearson = 0, freedom = 0;
    for (size_t i = 0; i < count; i++) {
        pearson += fits[i]->deviance.pearson;
        freedom += cd_regress_freedom(outcome, fits[i]);
    }
    return freedom > 0 ? pearson / freedom : NAN;
}

/* `pooled` takes one dispersion for all states. */
static cd_estimates *conditional_estimates(const outcome_table *part, bool pooled) {
    size_t states = part->job->states, terms = part->outcome->terms;
    cd_estimates *estimates = cd_estimates_new(states, terms, 0);
    for (size_t state = 0; state < states; state++) {
        const cd_least_squares *fit = part->fits[state];
        double dispersion = pooled ? dispersion_of(part->outcome, part->fits, states)
                                   : dispersion_of(part->outcome, part->fits + state, 1);
        memcpy(estimates->value + state * terms, fit->coefficients, terms * sizeof(double));
        estimates->freedom[state] = cd_regress_freedom(part->outcome, fit);
        cd_estimates_put_state(estimates, state, fit->root, dispersion);
    }
    return estimates;
}

static void start_row(const outcome_table *part, size_t state) {
    cd_results_text(part->results, part->outcome->name);
    cd_results_count(part->results, state + 1);
}

static void start_named_row(const outcome_table *part, const char *name) {
    cd_results_text(part->results, part->outcome->name);
    cd_results_text(part->results, name);
}

static double linear_only(const outcome_table *part, double value) {
    return part->outcome->formula.link == CD_LINK_IDENTITY ? value : NAN;
}

static void put_assigned_summary(const outcome_table *part, cd_least_squares *fit, cd_rows rows) {
    CD_RESULTS_NUMBERS(part->results, (double)rows.count, cd_deviance_explained(fit->deviance),
                       linear_only(part, sqrt(dispersion_of(part->outcome, &fit, 1))),
                       cd_least_squares_condition(&part->outcome->formula, rows));
}

static cd_deviance put_model_summary(const outcome_table *part, size_t state) {
    const cd_outcome *outcome = part->outcome;
    if (!part->job->posteriors) {
        CD_RESULTS_NUMBERS(part->results, NAN, NAN, NAN, NAN);
        return (cd_deviance){.weight = NAN};
    }
    g_autoptr(cd_least_squares) fit =
        cd_regress_weighted_fit(part->job, outcome, &outcome->formula, outcome->usable, state);
    const double *covariance = cd_outcome_parameter(outcome, CD_PARAMETER_RESIDUAL_COVARIANCE);
    size_t responses = outcome->emission->setup.responses;
    size_t diagonal = (state * responses + outcome->response) * responses + outcome->response;
    CD_RESULTS_NUMBERS(part->results, fit->deviance.weight, cd_deviance_explained(fit->deviance),
                       *cd_outcome_coefficient(outcome, state, 0),
                       covariance ? sqrt(covariance[diagonal]) : NAN);
    return fit->deviance;
}

static void print_summary(const outcome_table *part) {
    cd_deviance assigned = {0}, weighted = {0};
    for (size_t state = 0; state < part->job->states; state++) {
        cd_least_squares *fit = part->fits[state];
        start_row(part, state);
        put_assigned_summary(part, fit, part->rows[state]);
        assigned = cd_deviance_merge(part->outcome->formula.link, assigned, fit->deviance);
        weighted = cd_deviance_merge(part->outcome->formula.link, weighted,
                                     put_model_summary(part, state));
    }
    start_named_row(part, "all");
    CD_RESULTS_NUMBERS(part->results, assigned.weight, cd_deviance_explained(assigned), NAN, NAN,
                       weighted.weight, cd_deviance_explained(weighted), NAN, NAN);

    cd_rows rows = part->outcome->usable;
    g_autoptr(cd_least_squares) single = cd_least_squares_fit(&part->outcome->formula, rows);
    start_named_row(part, "single");
    put_assigned_summary(part, single, rows);
    CD_RESULTS_NUMBERS(part->results, (double)rows.count, cd_deviance_explained(single->deviance),
                       single->coefficients[0],
                       linear_only(part, sqrt(single->deviance.residual / (double)rows.count)));
}

/* It allows for both estimates, unless `flexible` is NULL. */
static cd_inference infer(const cd_estimates *estimates, const cd_estimates *flexible, size_t state,
                          size_t other, size_t term) {
    return cd_estimates_infer(
        cd_estimates_get(estimates, state, other, term),
        cd_estimates_get(flexible ? flexible : estimates, state, other, term));
}

static double *corrected_p(const cd_estimates *estimates, const cd_estimates *flexible,
                           size_t state, size_t other) {
    double *p = g_new(double, estimates->terms);
    for (size_t term = 0; term < estimates->terms; term++)
        p[term] = infer(estimates, flexible, state, other, term).p;
    cd_fdr_bonferroni(p, estimates->terms, p);
    return p;
}

/* The terms of one state, or their differences from another's. */
static void print_terms(const outcome_table *part, const cd_estimates *conditional, size_t state,
                        size_t other) {
    const cd_estimates *form = other == CD_NONE ? part->flexible : part->curved;
    g_autofree double *corrected = corrected_p(part->estimates, form, state, other);
    g_autofree double *corrected_conditional = corrected_p(conditional, NULL, state, other);
    for (size_t term = 0; term < conditional->terms; term++) {
        cd_estimate own = cd_estimates_get(part->estimates, state, other, term);
        cd_estimate given = cd_estimates_get(conditional, state, other, term);
        cd_estimate flexible = {NAN, NAN, NAN, NAN};
        if (form) flexible = cd_estimates_get(form, state, other, term);
        cd_inference both = infer(part->estimates, form, state, other, term);
        start_row(part, state);
        if (other != CD_NONE) cd_results_count(part->results, other + 1);
        cd_results_text(part->results, cd_outcome_term(part->outcome, term));
        CD_RESULTS_NUMBERS(part->results, own.value, own.error, both.lower, both.upper, both.p,
                           corrected[term], given.value, given.error, given.p,
                           corrected_conditional[term], flexible.value, flexible.error);
    }
}

static void print_coefficients(const outcome_table *part) {
    g_autoptr(cd_estimates) conditional = conditional_estimates(part, false);
    for (size_t state = 0; state < part->job->states; state++)
        print_terms(part, conditional, state, CD_NONE);
}

static void print_differences(const outcome_table *part) {
    g_autoptr(cd_estimates) conditional = conditional_estimates(part, false);
    for (size_t state = 0; state < part->job->states; state++)
        for (size_t other = state + 1; other < part->job->states; other++)
            print_terms(part, conditional, state, other);
}

static void put_marginal(const outcome_table *part, size_t predictor, cd_rows rows) {
    cd_formula alone = part->outcome->formula;
    alone.predictors += predictor;
    alone.predictor_count = 1;
    g_autoptr(cd_least_squares) fit = cd_least_squares_fit(&alone, rows);
    double slope = fit->coefficients[1];
    cd_results_text(part->results, cd_outcome_term(part->outcome, 1 + predictor));
    CD_RESULTS_NUMBERS(part->results,
                       isnan(slope) ? NAN : copysign(cd_deviance_explained(fit->deviance), slope));
}

static void print_marginal(const outcome_table *part) {
    size_t predictors = part->outcome->formula.predictor_count;
    for (size_t state = 0; state < part->job->states; state++)
        for (size_t j = 0; j < predictors; j++) {
            start_row(part, state);
            put_marginal(part, j, part->rows[state]);
        }
    for (size_t j = 0; j < predictors; j++) {
        start_named_row(part, "single");
        put_marginal(part, j, part->outcome->usable);
    }
}

/* The tested terms of an outcome, and its formula without them. */
typedef struct {
    size_t count;
    const size_t *terms;
    const char *names;
    cd_formula reduced;
} hypothesis;

/* In one state, or with CD_NONE for their being the same in all. */
static cd_f_test test_of(const cd_estimates *estimates, const hypothesis *null, size_t state) {
    return state == CD_NONE ? cd_estimates_test_equal(estimates, null->terms, null->count)
                            : cd_estimates_test_zero(estimates, state, null->terms, null->count);
}

/* An effect must show in both forms of the model, so the weaker test counts. */
static cd_f_test model_test(const outcome_table *part, const hypothesis *null, size_t state) {
    cd_f_test own = test_of(part->estimates, null, state);
    const cd_estimates *form = state == CD_NONE ? part->curved : part->flexible;
    if (!form || isnan(own.p)) return own;
    cd_f_test flexible = test_of(form, null, state);
    return flexible.p <= own.p ? own : flexible;
}

static void put_tests(const outcome_table *part, const hypothesis *null, cd_f_test own,
                      cd_f_test given) {
    cd_results_text(part->results, null->names);
    CD_RESULTS_NUMBERS(part->results, own.f, isnan(own.f) ? NAN : own.tested, own.p, given.f,
                       given.tested, given.freedom, given.p);
}

static void put_nested(const outcome_table *part, const hypothesis *null, cd_f_test own,
                       cd_least_squares *full, cd_rows rows) {
    g_autoptr(cd_least_squares) reduced = cd_least_squares_fit(&null->reduced, rows);
    double gain = reduced->deviance.residual - full->deviance.residual;
    put_tests(part, null, own,
              cd_f_test_of(gain / dispersion_of(part->outcome, &full, 1),
                           (double)full->rank - (double)reduced->rank,
                           cd_regress_freedom(part->outcome, full)));
    CD_RESULTS_NUMBERS(part->results, cd_deviance_explained(reduced->deviance),
                       cd_deviance_explained(full->deviance));
}

static void print_hypothesis(const outcome_table *part, const hypothesis *null) {
    for (size_t state = 0; state < part->job->states; state++) {
        start_row(part, state);
        put_nested(part, null, model_test(part, null, state), part->fits[state], part->rows[state]);
    }
    if (part->job->states > 1) {
        g_autoptr(cd_estimates) pooled = conditional_estimates(part, true);
        start_named_row(part, "difference");
        put_tests(part, null, model_test(part, null, CD_NONE), test_of(pooled, null, CD_NONE));
        CD_RESULTS_NUMBERS(part->results, NAN, NAN);
    }
    cd_rows rows = part->outcome->usable;
    g_autoptr(cd_least_squares) single = cd_least_squares_fit(&part->outcome->formula, rows);
    start_named_row(part, "single");
    g_autoptr(cd_estimates) own =
        cd_regress_fit_estimates(part->job, part->outcome, &single, &rows, 1);
    size_t tested = part->job->errors == CD_ERRORS_INFORMATION ? 0 : null->count;
    put_nested(part, null, cd_estimates_test_zero(own, 0, null->terms, tested), single, rows);
}

static void print_tests(const outcome_table *part) {
    const cd_outcome *outcome = part->outcome;
    g_autofree size_t *terms = g_new(size_t, outcome->terms);
    g_autofree const double **kept = g_new(const double *, outcome->terms);
    g_autoptr(GString) names = g_string_new(NULL);
    hypothesis null = {0, terms, NULL, {outcome->formula.response, 0, kept, outcome->formula.link}};
    for (size_t term = 1; term < outcome->terms; term++) {
        const char *name = cd_outcome_term(outcome, term);
        if (cd_names_find(part->job->tested, name) == CD_NONE) {
            kept[null.reduced.predictor_count++] = outcome->formula.predictors[term - 1];
            continue;
        }
        g_string_append_printf(names, "%s%s", null.count ? "," : "", name);
        terms[null.count++] = term;
    }
    null.names = names->str;
    if (null.count > 0) print_hypothesis(part, &null);
}

#define TERM_TITLES(value)                                                                        \
    "term\t" value "\tse\tlower\tupper\tp\tp_bonferroni\t" value "_conditional\tse_conditional\t" \
    "p_conditional\tp_bonferroni_conditional\t" value "_flexible\tse_flexible"

static const struct {
    const char *titles;
    void (*print)(const outcome_table *part);
    bool has_errors;
} tables[] = {
    [CD_REGRESS_SUMMARY] = {"response\tstate\tgenes\tr2_conditional\tresidual_sd_conditional\t"
                            "condition_number\tgenes_weighted\tr2_weighted\tintercept\tresidual_sd",
                            print_summary, false},
    [CD_REGRESS_COEFFICIENTS] = {"response\tstate\t" TERM_TITLES("estimate"), print_coefficients,
                                 true},
    [CD_REGRESS_DIFFERENCES] = {"response\tstate\tother\t" TERM_TITLES("difference"),
                                print_differences, true},
    [CD_REGRESS_MARGINAL] = {"response\tstate\tterm\tsigned_r2_conditional", print_marginal, false},
    [CD_REGRESS_TESTS] = {"response\tstate\tcolumns\tf\tdf\tp\tf_conditional\tdf_conditional\t"
                          "df_residual_conditional\tp_conditional\tr2_without_conditional\t"
                          "r2_with_conditional",
                          print_tests, true},
};

/* Each array has a cd_estimates for each outcome, or is NULL when the table does without. */
typedef struct {
    GPtrArray *own, *flexible, *curved;
} model_estimates;

static void clear_estimates(model_estimates *found) {
    g_clear_pointer(&found->own, g_ptr_array_unref);
    g_clear_pointer(&found->flexible, g_ptr_array_unref);
    g_clear_pointer(&found->curved, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(model_estimates, clear_estimates)

static const cd_estimates *of_outcome(const GPtrArray *estimates, size_t outcome) {
    return estimates ? estimates->pdata[outcome] : NULL;
}

static bool find_estimates(const cd_regress_job *job, cd_regress_table table,
                           model_estimates *found) {
    bool at_maximum;
    if (!(found->own = cd_regress_model_estimates(job, job->stretches, &at_maximum))) return false;
    if (!at_maximum)
        cd_warn("the model is not at a maximum of the likelihood of these records, so only the "
                "conditional errors are given; train it on them to convergence, with fewer states "
                "if some are alike");
    for (size_t i = 0; job->errors == CD_ERRORS_INFORMATION && i < job->outcomes->count; i++) {
        const cd_outcome *outcome = &job->outcomes->at[i];
        if (!outcome->traits.canonical && outcome->response == 0)
            cd_warn("the regression of %s is no plain normal, logistic or Poisson one, so its "
                    "observed information is not known; leave out --errors information",
                    outcome->name);
    }
    if (job->errors != CD_ERRORS_ROBUST || !at_maximum) return true;
    return (table == CD_REGRESS_DIFFERENCES ||
            cd_flexible_estimates(job, found->own, false, &found->flexible)) &&
           (table == CD_REGRESS_COEFFICIENTS ||
            cd_flexible_estimates(job, found->own, true, &found->curved));
}

static bool print_table(const cd_regress_job *job, cd_regress_table table, const char *path) {
    g_auto(model_estimates) found = {0};
    if (tables[table].has_errors && job->records && !find_estimates(job, table, &found))
        return false;
    g_autoptr(cd_results) results = cd_results_open(path, tables[table].titles);
    if (!results) return false;
    for (size_t i = 0; i < job->outcomes->count; i++) {
        outcome_table part = {job,
                              &job->outcomes->at[i],
                              .estimates = of_outcome(found.own, i),
                              of_outcome(found.flexible, i),
                              of_outcome(found.curved, i),
                              results};
        fit_assigned(&part);
        g_autoptr(cd_estimates) fitted = NULL;
        if (tables[table].has_errors && !job->records)
            part.estimates = fitted =
                cd_regress_fit_estimates(job, part.outcome, part.fits, part.rows, job->states);
        tables[table].print(&part);
        clear_assigned(&part);
    }
    return cd_results_finish(results);
}

/* Reading and fitting. */

static void clear_job(cd_regress_job *job) {
    cd_outcomes_free(job->outcomes);
    cd_data_free(job->records);
    cd_model_free(job->model);
    cd_source_free(job->source);
    cd_names_free(job->tested);
    g_free(job->assigned);
    g_free(job->posteriors);
    g_free(job->stretches);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_regress_job, clear_job)

static bool check_usage(const cd_regress_settings *settings) {
    if (settings->add && settings->drop) return cd_fail_usage("give --add or --drop, not both");
    if (settings->emission && settings->model)
        return cd_fail_usage("give --emission or --model, not both");
    if (settings->emission && settings->errors == CD_ERRORS_INFORMATION)
        return cd_fail_usage("--emission fits no model that has an observed information; its "
                             "conditional errors are least squares'");
    if (settings->table == CD_REGRESS_TESTS && !settings->add && !settings->drop)
        return cd_fail_usage("--table tests needs the columns to test, with --add or --drop");
    return true;
}

static bool decode(cd_regress_job *job) {
    g_autoptr(cd_data) records = cd_data_of_source(job->model, job->source);
    g_autofree uint16_t *path = g_new(uint16_t, job->source->count);
    if (!records || !cd_engine_viterbi(job->model, records, path)) return false;
    job->assigned = g_new(double, job->source->count);
    for (size_t i = 0; i < job->source->count; i++) job->assigned[i] = path[i] + 1;
    return true;
}

/* States in a stream belong to the stream's model, so another model decodes for itself. */
static bool assign_states(cd_regress_job *job, const cd_regress_settings *settings) {
    const cd_header *header = job->source->header;
    job->states = job->model->states;
    if (!settings->emission && (settings->model || !cd_header_has(header, CD_ROLE_STATE)))
        return decode(job);
    size_t column = cd_header_require_role(header, CD_ROLE_STATE);
    if (column == CD_NONE) return false;
    job->assigned =
        g_memdup2(cd_source_numbers(job->source, column), job->source->count * sizeof(double));
    for (size_t i = 0; i < job->source->count; i++)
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

static bool choose_tested(cd_regress_job *job, const cd_outcomes *outcomes,
                          const cd_regress_settings *settings) {
    const cd_header *header = job->source->header;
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
    cd_source_keep(job->source, columns->index, columns->count);
    return true;
}

static cd_spec *spec_with_tested(const cd_regress_job *job, const cd_spec *spec) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    size_t c = 0;
    for (; c < spec->setup.responses; c++) g_strv_builder_add(names, spec->columns[c].name);
    g_auto(GStrv) responses = g_strv_builder_end(names);
    for (; c < spec->setup.responses + spec->setup.predictors; c++)
        g_strv_builder_add(names, spec->columns[c].name);
    for (size_t i = 0; i < cd_names_count(job->tested); i++)
        g_strv_builder_add(names, cd_names_at(job->tested, i));
    g_auto(GStrv) predictors = g_strv_builder_end(names);
    return cd_spec_new(spec->plugin, responses, predictors, (char *const *)spec->setup.options,
                       job->source->header);
}

/* The added predictors have no effect yet, and what describes the predictors starts afresh. */
static bool copy_parameters(const cd_outcome *outcome, cd_emission *wider) {
    const cd_emission *old = outcome->emission;
    size_t had = old->setup.predictors, has = wider->setup.predictors;
    for (size_t i = 0; i < old->parameter_count; i++) {
        if (cd_parameter_is_descriptive(outcome->traits.roles[i])) continue;
        const cd_plugin_parameter *from = &old->layout.parameters[i];
        const cd_plugin_parameter *to = cd_emission_parameter(wider, from->name);
        bool grows = outcome->traits.roles[i] == CD_PARAMETER_COEFFICIENTS;
        size_t length = cd_emission_length(old, from), wanted = grows ? length / had * has : length;
        if (!to || cd_emission_length(wider, to) != wanted)
            return cd_fail("\"%s\" cannot take more predictors; train with them, and use --drop",
                           from->name);
        for (size_t at = 0, taken = 0; at < wanted; at++)
            to->values[at] = !grows || at % has < had ? from->values[taken++] : 0;
    }
    return cd_emission_refresh(wider) || cd_fail("%s", wider->message);
}

/* Replaces the outcomes' emissions, so that the outcomes are of no more use. */
static bool add_predictors(cd_regress_job *job, const cd_outcomes *outcomes) {
    cd_model *model = job->model;
    for (size_t e = 0, i = 0; i < outcomes->count; e++) {
        const cd_outcome *outcome = &outcomes->at[i];
        if (model->emissions[e] != outcome->emission) continue;
        g_autoptr(cd_spec) spec = spec_with_tested(job, outcome->emission->spec);
        g_autoptr(cd_emission) wider = spec ? cd_emission_new(spec, model->states) : NULL;
        if (!wider) return false;
        if (!copy_parameters(outcome, wider))
            return cd_fail_context("plugin %s", spec->plugin->name);
        i += wider->setup.responses;
        cd_emission_free(model->emissions[e]);
        model->emissions[e] = g_steal_pointer(&wider);
    }
    return true;
}

/* Finds the posteriors. A model with added columns is first fitted again, and starting from the
 * model itself keeps the numbers of its states. */
static bool weigh_records(cd_regress_job *job, bool extended) {
    const cd_data *records = job->records = cd_data_of_source(job->model, job->source);
    if (!records) return false;
    g_autoptr(cd_model) given = job->model;
    job->model = extended ? cd_fit_from(given, records, -1) : cd_model_copy(given);
    job->posteriors = g_new(double, (job->states * job->source->count));
    return job->model && cd_engine_expect(job->model, records, NULL, job->posteriors);
}

/* Reads the model and the records, assigns the states, and then gives the model any added columns.
 */
static bool read_input(const cd_call *call, cd_regress_job *job,
                       const cd_regress_settings *settings) {
    const cd_header *header = job->source->header;
    job->model = settings->emission
                     ? cd_outcomes_model(settings->emission, header)
                     : cd_model_file_open(settings->model, header, settings->plugins);
    g_autoptr(cd_outcomes) outcomes = job->model ? cd_outcomes_find(job->model) : NULL;
    if (!outcomes ||
        !cd_model_depth_divide(call, job->source, job->model, !settings->model, settings->depth))
        return false;
    if ((settings->add || settings->drop) && !choose_tested(job, outcomes, settings)) return false;
    return cd_outcomes_hold(job->model, job->source) && assign_states(job, settings) &&
           (!settings->add || add_predictors(job, outcomes));
}

/* They hold equal shares of the records of the outcome that has the most. */
static void cut_stretches(cd_regress_job *job) {
    cd_rows rows = job->outcomes->at[0].usable;
    for (size_t i = 1; i < job->outcomes->count; i++)
        if (job->outcomes->at[i].usable.count > rows.count) rows = job->outcomes->at[i].usable;
    job->stretches = cd_stretches_cut(
        job->source, CLAMP(rows.count / SHORTEST_STRETCH, FEWEST_STRETCHES, MOST_STRETCHES),
        rows.index, rows.count);
}

bool cd_regress(const cd_call *call, const cd_regress_settings *settings) {
    if (!check_usage(settings)) return false;
    g_auto(cd_regress_job) job = {.source = cd_source_open(call->input),
                                  .tested = cd_names_new(),
                                  .errors = settings->errors};
    if (!job.source || !read_input(call, &job, settings)) return false;
    if (!settings->emission && !weigh_records(&job, settings->add != NULL)) return false;
    job.outcomes = cd_outcomes_bind(job.model, job.source);
    if (!job.outcomes) return false;

    cd_regress_table table = settings->table;
    if (table == CD_REGRESS_DEFAULT)
        table = cd_names_count(job.tested) ? CD_REGRESS_TESTS : CD_REGRESS_SUMMARY;
    if (tables[table].has_errors) cut_stretches(&job);
    return print_table(&job, table, call->output);
}
