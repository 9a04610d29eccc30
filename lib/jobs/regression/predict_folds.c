/* Cross-validation. The folds depend on nothing but the seed and the number of records. A fold's
 * responses are erased before anything is computed, and the model is trained from fresh starts: the
 * given one lends only its form. Held-out records keep their places in the chain. */
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/random.h"
#include "hmm/fit/fit.h"
#include "jobs/model/model_file.h"
#include "jobs/model/model_table.h"
#include "jobs/regression/predict.h"

typedef struct {
    cd_table *table;
    const cd_model *form;
    const cd_outcomes *outcomes; /* of the form, bound to the table */
    uint64_t seed;
    const double *fold;         /* [record], from 1 */
    cd_prediction *predictions; /* [outcome][record] */
} validation;

static double *deal_folds(size_t records, size_t folds, uint64_t seed) {
    g_autofree uint32_t *order = g_new(uint32_t, records);
    for (size_t i = 0; i < records; i++) order[i] = (uint32_t)i;
    cd_random random = cd_random_stream(seed, 0);
    cd_random_shuffle(&random, order, records, records);
    double *fold = g_new(double, records);
    for (size_t i = 0; i < records; i++) fold[order[i]] = (double)(i % folds + 1);
    return fold;
}

static cd_rows rows_of_fold(const validation *self, double fold) {
    uint32_t *index = g_new(uint32_t, self->table->count);
    size_t count = 0;
    for (size_t i = 0; i < self->table->count; i++)
        if (self->fold[i] == fold) index[count++] = (uint32_t)i;
    return (cd_rows){count, index, NULL};
}

/* Exchanges the rows' responses in the table with `aside`, which is [outcome][row]. */
static void swap_responses(const validation *self, cd_rows rows, double *aside) {
    for (size_t i = 0; i < self->outcomes->count; i++) {
        size_t column = cd_header_find(self->table->header, self->outcomes->at[i].name);
        double *values = cd_table_edit_numbers(self->table, column);
        for (size_t row = 0; row < rows.count; row++, aside++) {
            double value = values[rows.index[row]];
            values[rows.index[row]] = *aside;
            *aside = value;
        }
    }
}

static cd_model *train_without(const validation *self, cd_rows held_out) {
    size_t count = self->outcomes->count * held_out.count;
    g_autofree double *aside = g_new(double, count);
    for (size_t i = 0; i < count; i++) aside[i] = NAN;
    swap_responses(self, held_out, aside);
    g_autoptr(cd_model_table) records = cd_model_table_new(self->form, self->table);
    swap_responses(self, held_out, aside);
    if (!records) return NULL;

    /* A distance that was estimated counts among the parameters, and has seen every response. */
    const cd_model *form = self->form;
    double parameters = fmax(form->notes->free_parameters, 0);
    cd_fit_settings settings = cd_fit_defaults(form->states);
    settings.estimate_distance = parameters > (double)cd_model_free_parameters(form);
    settings.distance = settings.estimate_distance ? 0 : form->distance;
    settings.mixture = form->mixture;
    settings.seed = self->seed;
    return cd_fit(records->data, records->specs, records->spec_count, &settings);
}

static void predict_single(const validation *self, const cd_outcome *outcome, double fold,
                           cd_rows held_out, cd_prediction *predictions) {
    g_auto(cd_rows) training = cd_outcome_rows_where(outcome, self->fold, fold, false);
    g_autoptr(cd_least_squares) fit = cd_least_squares_fit(&outcome->formula, training);
    g_autofree double *expected =
        cd_least_squares_predict(&outcome->formula, held_out, fit->coefficients);
    for (size_t i = 0; i < held_out.count; i++)
        predictions[held_out.index[i]].value[CD_PREDICT_SINGLE] = expected[i];
}

static bool run_fold(const validation *self, double fold) {
    g_auto(cd_rows) held_out = rows_of_fold(self, fold);
    g_autoptr(cd_model) model = train_without(self, held_out);
    if (!model) return cd_fail_context("fold %.0f", fold);
    g_autoptr(cd_outcomes) fitted = cd_outcomes_find(model);
    for (size_t i = 0; i < fitted->count; i++) {
        const cd_outcome *bound = &self->outcomes->at[i];
        cd_prediction *predictions = self->predictions + i * self->table->count;
        g_autoptr(cd_gate) gate = cd_gate_new(model, &fitted->at[i]);
        if (!gate) return false;
        cd_predict_rows(&fitted->at[i], gate, bound->formula.predictors, held_out, predictions);
        predict_single(self, bound, fold, held_out, predictions);
    }
    return true;
}

static bool print_predictions(const validation *self, int method, const char *path) {
    g_autoptr(cd_results) results = cd_results_open(path, CD_PREDICT_TITLES "\tsingle\tfold");
    if (!results) return false;
    g_autoptr(cd_block) block = cd_block_new();
    cd_table *table = self->table;
    for (size_t index = 0, first = 0; cd_table_block(table, index, block); index++) {
        for (size_t row = 0; row < block->count; row++)
            for (size_t i = 0; i < self->outcomes->count; i++) {
                const cd_prediction *prediction =
                    &self->predictions[i * table->count + first + row];
                cd_predict_put(results, table->header, block, first, row,
                               self->outcomes->at[i].name, prediction, method);
                cd_results_number(results, prediction->value[CD_PREDICT_SINGLE]);
                cd_results_number(results, self->fold[first + row]);
            }
        first += block->count;
    }
    return cd_results_finish(results);
}

static void put_accuracy(cd_results *results, const double *observed, const double *predicted,
                         cd_rows rows) {
    cd_formula formula = {observed, 1, &predicted, false};
    g_autoptr(cd_least_squares) as_given = cd_least_squares_at(&formula, rows, (double[]){0, 1});
    g_autoptr(cd_least_squares) rescaled = cd_least_squares_fit(&formula, rows);
    cd_results_count(results, rows.count);
    cd_results_number(results, cd_deviance_explained(as_given->deviance));
    cd_results_number(results, sqrt(as_given->deviance.residual / (double)rows.count));
    cd_results_number(results, cd_deviance_explained(rescaled->deviance));
}

static void put_outcome(const validation *self, size_t index, cd_results *results) {
    const cd_outcome *outcome = &self->outcomes->at[index];
    size_t records = self->table->count;
    const cd_prediction *predictions = self->predictions + index * records;
    g_auto(GStrv) methods = g_strsplit(CD_PREDICT_METHOD_NAMES "|single", "|", 0);
    g_autofree double *states = g_new(double, records);
    g_autofree double *predicted = g_new(double, records);
    for (size_t i = 0; i < records; i++) states[i] = predictions[i].state;
    for (size_t state = 0; state <= self->form->states; state++) {
        g_auto(cd_rows) rows = cd_outcome_rows_where(outcome, states, (double)state, state > 0);
        for (size_t method = 0; method < CD_PREDICT_METHODS; method++) {
            for (size_t i = 0; i < records; i++) predicted[i] = predictions[i].value[method];
            cd_results_text(results, outcome->name);
            if (state)
                cd_results_count(results, state);
            else
                cd_results_text(results, "all");
            cd_results_text(results, methods[method]);
            put_accuracy(results, outcome->formula.response, predicted, rows);
        }
    }
}

static bool print_accuracy(const validation *self, const char *path) {
    g_autoptr(cd_results) results =
        cd_results_open(path, "response\tstate\tmethod\tgenes\tr2\trmse\tsquared_correlation");
    if (!results) return false;
    for (size_t i = 0; i < self->outcomes->count; i++) put_outcome(self, i, results);
    return cd_results_finish(results);
}

/* One that is another's predictor would be erased in training, and then read to predict. */
static bool check_responses(const cd_outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++)
        for (const cd_outcome *other = outcomes->at; other < outcomes->at + outcomes->count;
             other++)
            for (size_t j = 0; j < other->terms; j++) {
                const char *name = j ? cd_outcome_term(other, j) : other->name;
                if (other != &outcomes->at[i] && g_str_equal(name, outcomes->at[i].name))
                    return cd_fail("'%s' cannot be held out, since two regressions use it", name);
            }
    return true;
}

bool cd_predict_folds(const cd_call *call, const cd_predict_settings *settings, cd_table *table) {
    g_autoptr(cd_model) form =
        cd_model_file_open(settings->model, table->header, settings->plugins);
    g_autoptr(cd_outcomes) outcomes = form ? cd_outcomes_bind(form, table) : NULL;
    if (!outcomes || !check_responses(outcomes)) return false;
    size_t folds = (size_t)settings->folds;
    if (folds > table->count)
        return cd_fail("%zu folds need as many records, and there are %zu", folds, table->count);

    g_autofree double *fold = deal_folds(table->count, folds, call->seed);
    g_autofree cd_prediction *predictions = g_new(cd_prediction, (outcomes->count * table->count));
    validation self = {table, form, outcomes, call->seed, fold, predictions};
    for (size_t i = 1; i <= folds; i++)
        if (!run_fold(&self, (double)i)) return false;
    cd_progress_end();
    return settings->table == CD_PREDICT_PREDICTIONS
               ? print_predictions(&self, settings->method, call->output)
               : print_accuracy(&self, call->output);
}
