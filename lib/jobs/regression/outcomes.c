#include "jobs/regression/outcomes.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"

static bool is_plugin(const cd_emission *emission, const char *name) {
    return g_str_equal(emission->spec->plugin->name, name);
}

bool cd_outcomes_in(const cd_emission *emission) {
    return is_plugin(emission, "regression") || is_plugin(emission, "logistic");
}

cd_outcomes *cd_outcomes_find(const cd_model *model) {
    size_t most = 0;
    for (size_t e = 0; e < model->emission_count; e++) most += model->emissions[e]->setup.responses;
    g_autoptr(cd_outcomes) outcomes = g_malloc0(sizeof *outcomes + most * sizeof(cd_outcome));
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        bool logistic = is_plugin(emission, "logistic");
        if (!cd_outcomes_in(emission)) continue;
        size_t predictors = emission->setup.predictors;
        for (size_t response = 0; response < emission->setup.responses; response++)
            outcomes->at[outcomes->count++] =
                (cd_outcome){emission->setup.columns[response].name, emission, response,
                             predictors + 1, .formula = {NULL, predictors, NULL, logistic}};
    }
    if (outcomes->count == 0)
        return cd_fail_null("the model has no regression; train one with "
                            "-e 'regression:RESPONSE~PREDICTORS'");
    return g_steal_pointer(&outcomes);
}

void cd_rows_clear(cd_rows *rows) {
    g_free((void *)rows->index);
    g_free((void *)rows->weight);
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

cd_rows cd_outcome_rows_where(const cd_outcome *outcome, const double *column, double value,
                              bool equal) {
    uint32_t *index = g_new(uint32_t, outcome->usable.count);
    size_t count = 0;
    for (size_t i = 0; i < outcome->usable.count; i++)
        if ((column[outcome->usable.index[i]] == value) == equal)
            index[count++] = outcome->usable.index[i];
    return (cd_rows){count, index, NULL};
}

static const double *column_of(cd_table *table, const char *name, bool binary) {
    size_t column = cd_header_require_number(table->header, name);
    if (column == CD_NONE) return NULL;
    const double *values = cd_table_numbers(table, column);
    for (size_t i = 0; i < table->count; i++)
        if (isinf(values[i]) || (binary && values[i] != 0 && values[i] != 1 && !isnan(values[i])))
            return cd_fail_null("column '%s' has %g in record %zu; expected %s", name, values[i],
                                i + 1, binary ? "0 or 1" : "a finite number");
    return values;
}

static bool bind(cd_outcome *outcome, cd_table *table) {
    cd_formula *formula = &outcome->formula;
    const double **predictors = g_new(const double *, formula->predictor_count);
    formula->predictors = predictors;
    formula->response = column_of(table, outcome->name, formula->logistic);
    if (!formula->response) return false;
    for (size_t j = 0; j < formula->predictor_count; j++) {
        predictors[j] = column_of(table, cd_outcome_term(outcome, 1 + j), false);
        if (!predictors[j]) return false;
    }
    outcome->usable = cd_outcome_rows(outcome, table->count, &formula->response, 1);
    size_t usable = outcome->usable.count;
    if (usable == 0) return cd_fail("no record has '%s' and all of its predictors", outcome->name);
    if (usable < table->count)
        cd_say("%s: %zu records used, %zu without the response or a predictor", outcome->name,
               usable, table->count - usable);
    return true;
}

cd_outcomes *cd_outcomes_bind(const cd_model *model, cd_table *table) {
    if (table->count == 0) return cd_fail_null("the stream has no records");
    if (table->count > UINT32_MAX) return cd_fail_null("too many records for a regression");
    g_autoptr(cd_outcomes) outcomes = cd_outcomes_find(model);
    for (size_t i = 0; outcomes && i < outcomes->count; i++)
        if (!bind(&outcomes->at[i], table)) return NULL;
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
    if (term == 0) return cd_emission_parameter(outcome->emission, "intercept")->values + row;
    return cd_emission_parameter(outcome->emission, "coefficients")->values +
           row * (outcome->terms - 1) + term - 1;
}

double *cd_outcome_coefficients(const cd_outcome *outcome, size_t state) {
    double *values = g_new(double, outcome->terms);
    for (size_t term = 0; term < outcome->terms; term++)
        values[term] = *cd_outcome_coefficient(outcome, state, term);
    return values;
}

const double *cd_outcome_covariance(const cd_outcome *outcome, size_t state) {
    if (outcome->formula.logistic) return NULL;
    size_t responses = outcome->emission->setup.responses;
    return cd_emission_parameter(outcome->emission, responses == 1 ? "variance" : "covariance")
               ->values +
           state * responses * responses;
}
