#include "jobs/regression/predict.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/model/plugins.h"
#include "jobs/model/model_file.h"

void cd_predict_rows(const cd_outcome *outcome, const cd_gate *gate,
                     const double *const *predictors, cd_rows rows, cd_prediction *predictions) {
    cd_formula formula = {NULL, gate->predictors, predictors, outcome->formula.logistic};
    g_autofree double *probabilities = cd_gate_probabilities(gate, predictors, rows);
    for (size_t i = 0; i < rows.count; i++)
        predictions[rows.index[i]] = (cd_prediction){NAN, NAN, {[CD_PREDICT_GATE] = NAN}};
    for (size_t state = 0; state < gate->states; state++) {
        g_autofree double *coefficients = cd_outcome_coefficients(outcome, state);
        g_autofree double *expected = cd_least_squares_predict(&formula, rows, coefficients);
        for (size_t i = 0; i < rows.count; i++) {
            cd_prediction *prediction = &predictions[rows.index[i]];
            double probability = probabilities[i * gate->states + state];
            prediction->value[CD_PREDICT_AVERAGE] += probability * expected[i];
            prediction->value[CD_PREDICT_SHARES] += gate->shares[state] * expected[i];
            if (isnan(probability) || probability <= prediction->probability) continue;
            prediction->state = (double)state + 1;
            prediction->probability = probability;
            prediction->value[CD_PREDICT_GATE] = expected[i];
        }
    }
}

/* The record's id, or else its place. */
static void put_name(cd_results *results, const cd_header *header, cd_block *block, size_t row) {
    size_t id = cd_header_role(header, CD_ROLE_ID), start = cd_header_role(header, CD_ROLE_START);
    g_autofree char *name = NULL;
    if (id != CD_NONE && header->columns[id].type == CD_TEXT)
        name = g_strdup(cd_block_texts(block, id)[row]);
    else if (id != CD_NONE && !isnan(cd_block_numbers(block, id)[row]))
        name = g_strdup_printf("%.0f", cd_block_numbers(block, id)[row]);
    else if (start != CD_NONE)
        name = g_strdup_printf("%s:%.0f-%.0f", cd_names_at(header->chromosomes, block->chromosome),
                               cd_block_numbers(block, start)[row],
                               cd_block_numbers(block, cd_header_role(header, CD_ROLE_END))[row]);
    cd_results_text(results, name);
}

void cd_predict_put(cd_results *results, const cd_header *header, cd_block *block, size_t first,
                    size_t row, const char *response, const cd_prediction *prediction, int method) {
    cd_results_count(results, first + row + 1);
    put_name(results, header, block, row);
    cd_results_text(results, response);
    cd_results_number(results, prediction->state);
    cd_results_number(results, prediction->probability);
    cd_results_number(results, prediction->value[method]);
}

/* Only the predictors need be in the stream, so the model is read without it. */
static cd_model *open_model(const cd_predict_settings *settings, const cd_header *header) {
    if (!cd_plugins_load_all(settings->plugins)) return NULL;
    g_autoptr(cd_stored_model) stored = cd_model_file_choose(settings->model, header);
    return stored ? cd_model_file_bind(stored, settings->model, NULL) : NULL;
}

typedef struct {
    const cd_header *header;
    const cd_outcomes *outcomes;
    GPtrArray *gates; /* [outcome] */
    int method;
    cd_results *results;
    size_t records, unpredicted;
} predictor;

static bool prepare(predictor *self, const cd_model *model) {
    for (size_t i = 0; i < self->outcomes->count; i++) {
        const cd_outcome *outcome = &self->outcomes->at[i];
        for (size_t term = 1; term < outcome->terms; term++)
            if (cd_header_require_number(self->header, cd_outcome_term(outcome, term)) == CD_NONE)
                return false;
        cd_gate *gate = cd_gate_new(model, outcome);
        if (!gate) return false;
        g_ptr_array_add(self->gates, gate);
    }
    return true;
}

static void predict_block(predictor *self, cd_block *block) {
    size_t count = block->count, outcomes = self->outcomes->count;
    g_autofree uint32_t *index = g_new(uint32_t, count);
    for (size_t row = 0; row < count; row++) index[row] = (uint32_t)row;
    g_autofree cd_prediction *predictions = g_new(cd_prediction, (outcomes * count));
    for (size_t i = 0; i < outcomes; i++) {
        const cd_outcome *outcome = &self->outcomes->at[i];
        g_autofree const double **columns = g_new(const double *, outcome->terms);
        for (size_t term = 1; term < outcome->terms; term++)
            columns[term - 1] = cd_block_numbers(
                block, cd_header_find(self->header, cd_outcome_term(outcome, term)));
        cd_predict_rows(outcome, self->gates->pdata[i], columns, (cd_rows){count, index, NULL},
                        predictions + i * count);
    }
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < outcomes; i++) {
            const cd_prediction *prediction = &predictions[i * count + row];
            self->unpredicted += isnan(prediction->state) != 0;
            cd_predict_put(self->results, self->header, block, self->records, row,
                           self->outcomes->at[i].name, prediction, self->method);
        }
    self->records += count;
}

static bool apply_model(const cd_call *call, const cd_predict_settings *settings) {
    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    g_autoptr(cd_model) model = reader ? open_model(settings, cd_reader_header(reader)) : NULL;
    g_autoptr(cd_outcomes) outcomes = model ? cd_outcomes_find(model) : NULL;
    if (!outcomes) return false;
    g_autoptr(GPtrArray) gates = g_ptr_array_new_with_free_func((GDestroyNotify)cd_gate_free);
    predictor self = {cd_reader_header(reader), outcomes, gates, .method = settings->method};
    if (!prepare(&self, model)) return false;
    g_autoptr(cd_results) results = self.results = cd_results_open(call->output, CD_PREDICT_TITLES);
    if (!results) return false;

    g_autoptr(cd_block) block = cd_block_new();
    cd_read status;
    while ((status = cd_reader_next(reader, block)) == CD_READ_OK) predict_block(&self, block);
    if (status == CD_READ_FAILED) return false;
    if (self.unpredicted)
        cd_say("%zu predictions are NA for a missing predictor", self.unpredicted);
    return cd_results_finish(results);
}

bool cd_predict(const cd_call *call, const cd_predict_settings *settings) {
    if (settings->folds) {
        g_autoptr(cd_table) table = cd_table_read(call->input);
        return table && cd_predict_folds(call, settings, table);
    }
    if (settings->table == CD_PREDICT_ACCURACY)
        return cd_fail_usage("--table accuracy needs --folds");
    return apply_model(call, settings);
}
