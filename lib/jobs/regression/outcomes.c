#include "jobs/regression/outcomes.h"

#include "base/error.h"
#include "base/message.h"
#include "jobs/model/plugin_traits.h"

cd_outcomes *cd_outcomes_find(const cd_model *model) {
    size_t most = 0;
    for (size_t e = 0; e < model->emission_count; e++) most += model->emissions[e]->setup.responses;
    g_autoptr(cd_outcomes) outcomes = g_malloc0(sizeof *outcomes + most * sizeof(cd_outcome));
    const char *other = NULL; /* a plugin with predictors that is no regression */
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        size_t predictors = emission->setup.predictors;
        if (!predictors) continue;
        cd_plugin_traits traits = cd_traits_of(emission);
        if (!cd_traits_usable(emission, &traits)) return NULL;
        if (traits.link == CD_LINK_NONE) other = emission->spec->plugin->name;
        for (size_t i = 0; traits.link != CD_LINK_NONE && i < emission->setup.responses; i++)
            outcomes->at[outcomes->count++] =
                (cd_outcome){emission->setup.columns[i].name,
                             emission,
                             traits,
                             i,
                             predictors + 1,
                             .formula = {NULL, predictors, NULL, traits.link}};
    }
    if (outcomes->count == 0 && other)
        return cd_fail_null("the model has no regression: plugin %s takes predictors, but its mean "
                            "is not known to be linear in them, even by a logit or a logarithm",
                            other);
    if (outcomes->count == 0)
        return cd_fail_null("the model has no regression; train one with "
                            "-e 'regression:RESPONSE~PREDICTORS'");
    return g_steal_pointer(&outcomes);
}

void cd_outcomes_free(cd_outcomes *outcomes) {
    for (size_t i = 0; outcomes && i < outcomes->count; i++) {
        g_free((void *)outcomes->at[i].formula.predictors);
        cd_rows_clear(&outcomes->at[i].usable);
    }
    g_free(outcomes);
}

cd_rows cd_outcome_rows(const cd_outcome *outcome, size_t records, const double *const *responses,
                        size_t response_count) {
    g_autofree bool *usable = g_new0(bool, records);
    for (size_t j = 0; j < response_count; j++)
        for (size_t i = 0; i < records; i++) usable[i] |= !isnan(responses[j][i]);
    for (size_t j = 0; j < outcome->formula.predictor_count; j++)
        for (size_t i = 0; i < records; i++) usable[i] &= !isnan(outcome->formula.predictors[j][i]);
    uint32_t *index = g_new(uint32_t, records);
    size_t count = 0;
    for (size_t i = 0; i < records; i++)
        if (usable[i]) index[count++] = (uint32_t)i;
    return (cd_rows){count, index, NULL};
}

cd_rows cd_rows_all(size_t records) {
    uint32_t *index = g_new(uint32_t, records);
    for (size_t i = 0; i < records; i++) index[i] = (uint32_t)i;
    return (cd_rows){records, index, NULL};
}

cd_rows cd_rows_where(cd_rows rows, const double *column, double value, bool equal) {
    uint32_t *index = g_new(uint32_t, rows.count);
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++)
        if ((column[rows.index[i]] == value) == equal) index[count++] = rows.index[i];
    return (cd_rows){count, index, NULL};
}

void cd_rows_clear(cd_rows *rows) { g_free((void *)rows->index); }

static bool is_allowed(double value, cd_plugin_link link) {
    if (link == CD_LINK_LOGIT) return value == 0 || value == 1;
    return isfinite(value) && (link != CD_LINK_LOG || value >= 0);
}

static const double *column_of(cd_source *source, const char *name, cd_plugin_link link) {
    size_t column = cd_header_require_number(source->header, name);
    if (column == CD_NONE) return NULL;
    const double *values = cd_source_numbers(source, column);
    const char *wanted = link == CD_LINK_LOGIT ? "0 or 1"
                         : link == CD_LINK_LOG ? "a finite number, 0 or more"
                                               : "a finite number";
    for (size_t i = 0; i < source->count; i++)
        if (!isnan(values[i]) && !is_allowed(values[i], link))
            return cd_fail_null("column '%s' has %g in record %zu; expected %s", name, values[i],
                                i + 1, wanted);
    return values;
}

static bool bind(cd_outcome *outcome, cd_source *source) {
    cd_formula *formula = &outcome->formula;
    const double **predictors = g_new(const double *, formula->predictor_count);
    formula->predictors = predictors;
    formula->response = column_of(source, outcome->name, formula->link);
    if (!formula->response) return false;
    for (size_t j = 0; j < formula->predictor_count; j++) {
        predictors[j] = column_of(source, cd_outcome_term(outcome, 1 + j), CD_LINK_NONE);
        if (!predictors[j]) return false;
    }
    outcome->usable = cd_outcome_rows(outcome, source->count, &formula->response, 1);
    size_t usable = outcome->usable.count;
    if (usable == 0) return cd_fail("no record has '%s' and all of its predictors", outcome->name);
    if (usable < source->count)
        cd_say("%s: %zu records used, %zu without the response or a predictor", outcome->name,
               usable, source->count - usable);
    return true;
}

bool cd_outcomes_hold(const cd_model *model, cd_source *source) {
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        for (size_t c = 0; c < setup->responses + setup->predictors; c++)
            cd_source_keep(source,
                           &(size_t){cd_header_find(source->header, setup->columns[c].name)}, 1);
    }
    return cd_source_hold(source, CD_ANALYSIS_MEMORY) &&
           (source->count > 0 || cd_fail("the stream has no records"));
}

cd_outcomes *cd_outcomes_bind(const cd_model *model, cd_source *source) {
    if (source->count == 0) return cd_fail_null("the stream has no records");
    if (source->count > UINT32_MAX) return cd_fail_null("too many records for a regression");
    g_autoptr(cd_outcomes) outcomes = cd_outcomes_find(model);
    for (size_t i = 0; outcomes && i < outcomes->count; i++)
        if (!bind(&outcomes->at[i], source)) return NULL;
    return g_steal_pointer(&outcomes);
}

cd_model *cd_outcomes_model(const char *spec, const cd_header *header) {
    g_autoptr(cd_spec) parsed = cd_spec_parse(spec, header);
    return parsed ? cd_model_new(&parsed, 1, 1) : NULL;
}

const char *cd_outcome_term(const cd_outcome *outcome, size_t term) {
    const cd_plugin_setup *setup = &outcome->emission->setup;
    return term == 0 ? "(intercept)" : setup->columns[setup->responses + term - 1].name;
}

double *cd_outcome_coefficient(const cd_outcome *outcome, size_t state, size_t term) {
    size_t row = state * outcome->emission->setup.responses + outcome->response;
    if (term == 0) return cd_outcome_parameter(outcome, CD_PARAMETER_INTERCEPT) + row;
    return cd_outcome_parameter(outcome, CD_PARAMETER_COEFFICIENTS) + row * (outcome->terms - 1) +
           term - 1;
}

double *cd_outcome_coefficients(const cd_outcome *outcome, size_t state) {
    double *values = g_new(double, outcome->terms);
    for (size_t term = 0; term < outcome->terms; term++)
        values[term] = *cd_outcome_coefficient(outcome, state, term);
    return values;
}

double *cd_outcome_parameter(const cd_outcome *outcome, cd_plugin_role role) {
    return cd_traits_values(outcome->emission, &outcome->traits, role);
}
