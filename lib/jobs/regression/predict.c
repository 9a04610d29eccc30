/* Predicts responses from their predictors alone, and cross-validates that. The plugins keep what
 * the gate needs in the model, so that applying one takes neither the training records nor a
 * response. */
#include "jobs/regression/predict.h"

#include <gsl/gsl_statistics_double.h>

#include "base/error.h"
#include "base/message.h"
#include "base/random.h"
#include "hmm/fit/richer.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"
#include "jobs/regression/gate.h"
#include "stats/cubic.h"
#include "stream/results.h"

#define TITLES "record\tname\tresponse\tstate\tstate_probability\tpredicted"
#define FOLD_TITLES TITLES "\tsingle\tfold\tcubic\tcurved\tcurved_single"
#define ACCURACY_TITLES \
    "response\tstate\tmethod\tgenes\tr2\trmse\tsquared_correlation\tr2_sd\tr2_least\tr2_most"
#define DEFAULT_REPEATS 3

static void warn_of_shares(const cd_model *model, const cd_outcomes *outcomes) {
    for (size_t i = 0; model->states > 1 && i < outcomes->count; i++)
        if (outcomes->at[i].response == 0 && !cd_gate_is_stored(&outcomes->at[i]))
            cd_warn("plugin %s keeps no means and covariances of the predictors, so every method "
                    "weighs the states by their shares alone",
                    outcomes->at[i].emission->spec->plugin->name);
}

/* All NaN for a record with a missing predictor. */
typedef struct {
    double state, probability; /* the gate's likeliest, from 1 */
    double value[CD_PREDICT_METHODS];
} record_prediction;

/* What the curves add to each row's linear predictor in every state, to g_free. */
static double *curve_of(const cd_outcome *outcome, const double *const *predictors, cd_rows rows) {
    const cd_emission *emission = outcome->emission;
    double *curve = g_new0(double, rows.count);
    g_autofree double *values = g_new(double, outcome->terms);
    g_autofree double *gains = g_new(double, emission->setup.responses);
    for (size_t i = 0; emission->spec->plugin->curves && i < rows.count; i++) {
        for (size_t j = 0; j + 1 < outcome->terms; j++) values[j] = predictors[j][rows.index[i]];
        emission->spec->plugin->curves(emission->self, values, gains);
        curve[i] = gains[outcome->response];
    }
    return curve;
}

/* Fills predictions[index] for each of the rows, but for the methods of cross-validation. */
static void predict_rows(const cd_outcome *outcome, const cd_gate *gate,
                         const double *const *predictors, cd_rows rows,
                         record_prediction *predictions) {
    cd_formula formula = outcome->formula;
    formula.predictors = predictors;
    formula.link = CD_LINK_IDENTITY; /* the link comes after the curve */
    g_autofree double *curve = curve_of(outcome, predictors, rows);
    g_autofree double *probabilities = cd_gate_probabilities(gate, predictors, rows);
    for (size_t i = 0; i < rows.count; i++)
        predictions[rows.index[i]] = (record_prediction){NAN, NAN, {[CD_PREDICT_GATE] = NAN}};
    for (size_t state = 0; state < gate->states; state++) {
        g_autofree double *coefficients = cd_outcome_coefficients(outcome, state);
        g_autofree double *expected = cd_least_squares_predict(&formula, rows, coefficients);
        for (size_t i = 0; i < rows.count; i++) {
            record_prediction *prediction = &predictions[rows.index[i]];
            double probability = probabilities[i * gate->states + state];
            expected[i] = cd_link_mean(outcome->formula.link, expected[i] + curve[i]);
            prediction->value[CD_PREDICT_AVERAGE] += probability * expected[i];
            prediction->value[CD_PREDICT_SHARES] += gate->shares[state] * expected[i];
            if (isnan(probability) || isnan(expected[i]) || probability <= prediction->probability)
                continue;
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

typedef struct {
    cd_source *source;
    const cd_model *model;
    const cd_outcomes *outcomes; /* the model's; in cross-validation they are bound to the source */
    int method;
    cd_results *results;
    size_t printed, unpredicted; /* records, and predictions */
    GPtrArray *gates;            /* [outcome], when the model is applied as it is */
    /* In cross-validation: */
    bool assigned; /* the gate is that of the Viterbi path */
    bool estimate_distance;
    size_t methods;                 /* the last two need a model that can be curved */
    double *fold;                   /* [record], from 1 */
    record_prediction *predictions; /* [outcome][record] */
} predict_job;

/* An outcome's predictions for the block start `stride` after those of the one before. */
static void print_block(predict_job *self, cd_block *block, const record_prediction *predictions,
                        size_t stride) {
    cd_results *results = self->results;
    for (size_t row = 0; row < block->count; row++, self->printed++)
        for (size_t i = 0; i < self->outcomes->count; i++) {
            const record_prediction *prediction = &predictions[i * stride + row];
            self->unpredicted += isnan(prediction->state) != 0;
            cd_results_count(results, self->printed + 1);
            put_name(results, self->source->header, block, row);
            cd_results_text(results, self->outcomes->at[i].name);
            cd_results_number(results, prediction->state);
            cd_results_number(results, prediction->probability);
            cd_results_number(results, prediction->value[self->method]);
            if (!self->fold) continue;
            cd_results_number(results, prediction->value[CD_PREDICT_SINGLE]);
            cd_results_number(results, self->fold[self->printed]);
            for (size_t method = CD_PREDICT_CUBIC; method < CD_PREDICT_METHODS; method++)
                cd_results_number(results,
                                  method < self->methods ? prediction->value[method] : NAN);
        }
}

static bool predict_block(cd_block *block, void *context) {
    predict_job *self = context;
    size_t count = block->count, outcomes = self->outcomes->count;
    g_auto(cd_rows) rows = cd_rows_all(count);
    g_autofree record_prediction *predictions = g_new(record_prediction, (outcomes * count));
    for (size_t i = 0; i < outcomes; i++) {
        const cd_outcome *outcome = &self->outcomes->at[i];
        g_autofree const double **columns = g_new(const double *, outcome->terms);
        for (size_t term = 1; term < outcome->terms; term++)
            columns[term - 1] = cd_block_numbers(
                block, cd_header_find(self->source->header, cd_outcome_term(outcome, term)));
        predict_rows(outcome, self->gates->pdata[i], columns, rows, predictions + i * count);
    }
    print_block(self, block, predictions, count);
    return true;
}

static bool apply_model(const cd_call *call, const cd_predict_settings *settings,
                        cd_source *source) {
    /* Only the predictors need be in the stream, so the model is bound without it. */
    g_autoptr(cd_stored_model) stored =
        cd_model_file_choose(settings->model, source->header, settings->plugins);
    g_autoptr(cd_model) model = stored ? cd_model_file_bind(stored, settings->model, NULL) : NULL;
    g_autoptr(cd_outcomes) outcomes = model ? cd_outcomes_find(model) : NULL;
    if (!outcomes || !cd_model_depth_divide(call, source, model, !settings->model, settings->depth))
        return false;
    g_autoptr(GPtrArray) gates = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = &outcomes->at[i];
        for (size_t term = 1; term < outcome->terms; term++)
            if (cd_header_require_number(source->header, cd_outcome_term(outcome, term)) == CD_NONE)
                return false;
        g_ptr_array_add(gates, cd_gate_of_model(model, outcome));
        if (!gates->pdata[i]) return false;
    }
    if (settings->method != CD_PREDICT_SHARES) warn_of_shares(model, outcomes);
    g_autoptr(cd_results) results = cd_results_open(call->output, TITLES);
    predict_job self = {source, model, outcomes, settings->method, results, .gates = gates};
    if (!results || !cd_source_each(source, predict_block, &self)) return false;
    if (self.unpredicted)
        cd_say("%zu predictions are NA for a missing predictor", self.unpredicted);
    return cd_results_finish(results);
}

/* Cross-validation. The folds depend on nothing but the seed, the repeat and the number of records.
 * A fold's responses are erased before anything is computed, and the model is trained from fresh
 * starts: the given one lends only its form. Held-out records keep their places in the chain. */

static void assign_folds(double *fold, size_t records, size_t folds, cd_random random) {
    g_autofree uint32_t *order = g_new(uint32_t, records);
    for (size_t i = 0; i < records; i++) order[i] = (uint32_t)i;
    cd_random_shuffle(&random, order, records, records);
    for (size_t i = 0; i < records; i++) fold[order[i]] = (double)(i % folds + 1);
}

/* Exchanges the rows' responses in the source with `aside`, which is [outcome][row]. */
static void swap_responses(const predict_job *self, cd_rows rows, double *aside) {
    for (size_t i = 0; i < self->outcomes->count; i++) {
        size_t column = cd_header_find(self->source->header, self->outcomes->at[i].name);
        double *values = cd_source_edit_numbers(self->source, column);
        for (size_t row = 0; row < rows.count; row++, aside++) {
            double value = values[rows.index[row]];
            values[rows.index[row]] = *aside;
            *aside = value;
        }
    }
}

static cd_data *records_without(const predict_job *self, cd_rows held_out) {
    size_t count = self->outcomes->count * held_out.count;
    g_autofree double *aside = g_new(double, count);
    for (size_t i = 0; i < count; i++) aside[i] = NAN;
    swap_responses(self, held_out, aside);
    cd_data *records = cd_data_of_source(self->model, self->source);
    swap_responses(self, held_out, aside);
    return records;
}

/* A distance that was estimated counts among the parameters, and has seen every response. The
 * others are also counted on the records, since few of those can bear few curved terms. */
static bool note_distance(predict_job *self) {
    g_autoptr(cd_data) records = cd_data_of_source(self->model, self->source);
    g_autoptr(cd_model) described = records ? cd_model_copy(self->model) : NULL;
    if (!described) return false;
    double others = self->model->notes->free_parameters - 1;
    self->estimate_distance = others == (double)cd_model_free_parameters(described) ||
                              others == (double)cd_model_free_parameters(self->model);
    return true;
}

typedef struct {
    double number;
    cd_rows held_out;
} open_fold;

/* Fills the fold's part of `predictions`, which is [outcome][record], from a model of `records`. */
static bool predict_fold(const predict_job *self, const open_fold *fold, const cd_model *model,
                         const cd_data *records, record_prediction *predictions) {
    g_autoptr(cd_outcomes) fitted = model ? cd_outcomes_find(model) : NULL;
    g_autofree uint16_t *path = self->assigned ? g_new(uint16_t, self->source->count) : NULL;
    if (!fitted || (path && !cd_engine_viterbi(model, records, path))) return false;
    for (size_t i = 0; i < fitted->count; i++) {
        const cd_outcome *bound = &self->outcomes->at[i];
        cd_outcome outcome = fitted->at[i];
        outcome.formula = bound->formula;
        g_auto(cd_rows) training = cd_rows_where(bound->usable, self->fold, fold->number, false);
        g_autofree cd_gate *gate =
            path ? cd_gate_of_path(&outcome, training, path) : cd_gate_of_model(model, &outcome);
        if (!gate) return false;
        predict_rows(&outcome, gate, bound->formula.predictors, fold->held_out,
                     predictions + i * self->source->count);
    }
    return true;
}

/* Puts what another model predicts by the chosen method under the name `method`. */
static bool predict_rival(const predict_job *self, const open_fold *fold, const cd_model *model,
                          const cd_data *records, cd_predict_method method) {
    size_t count = self->source->count, all = self->outcomes->count * count;
    g_autofree record_prediction *own = g_new(record_prediction, all);
    if (!predict_fold(self, fold, model, records, own)) return false;
    for (size_t first = 0; first < all; first += count)
        for (size_t i = 0; i < fold->held_out.count; i++) {
            size_t at = first + fold->held_out.index[i];
            self->predictions[at].value[method] = own[at].value[self->method];
        }
    return true;
}

static bool predict_curved(const predict_job *self, const open_fold *fold, const cd_model *linear,
                           const cd_data *records) {
    g_autoptr(cd_data) curved_records = NULL;
    g_autoptr(cd_model) curved = cd_fit_richer(linear, records, CD_RICHER_CURVES, &curved_records);
    if (!predict_rival(self, fold, curved, curved_records, CD_PREDICT_CURVED)) return false;
    cd_fit_settings settings = cd_fit_defaults(1);
    g_autoptr(cd_model) single = cd_fit(curved_records, &settings);
    return predict_rival(self, fold, single, curved_records, CD_PREDICT_CURVED_SINGLE);
}

static void predict_by_least_squares(const predict_job *self, const open_fold *fold, size_t index) {
    const cd_outcome *outcome = &self->outcomes->at[index];
    record_prediction *predictions = self->predictions + index * self->source->count;
    cd_rows held_out = fold->held_out;
    g_auto(cd_rows) training = cd_rows_where(outcome->usable, self->fold, fold->number, false);
    g_autoptr(cd_least_squares) fit = cd_least_squares_fit(&outcome->formula, training);
    g_autofree double *line =
        cd_least_squares_predict(&outcome->formula, held_out, fit->coefficients);
    g_autofree double *cubic = cd_cubic_predict(&outcome->formula, training, held_out);
    for (size_t i = 0; i < held_out.count; i++) {
        predictions[held_out.index[i]].value[CD_PREDICT_SINGLE] = line[i];
        predictions[held_out.index[i]].value[CD_PREDICT_CUBIC] = cubic[i];
    }
}

static bool run_fold(const predict_job *self, double number, uint64_t seed) {
    g_auto(cd_rows) all = cd_rows_all(self->source->count);
    g_auto(cd_rows) held_out = cd_rows_where(all, self->fold, number, true);
    open_fold fold = {number, held_out};
    cd_fit_settings settings = cd_fit_defaults(self->model->states);
    settings.estimate_distance = self->estimate_distance;
    settings.distance = self->estimate_distance ? 0 : self->model->distance;
    settings.mixture = self->model->mixture;
    settings.seed = seed;
    g_autoptr(cd_data) records = records_without(self, held_out);
    g_autoptr(cd_model) model = records ? cd_fit(records, &settings) : NULL;
    if (!predict_fold(self, &fold, model, records, self->predictions)) return false;
    for (size_t i = 0; i < self->outcomes->count; i++) predict_by_least_squares(self, &fold, i);
    return self->methods <= CD_PREDICT_CURVED || predict_curved(self, &fold, model, records);
}

static bool run_repeat(const predict_job *self, size_t folds, uint64_t seed, size_t repeat) {
    assign_folds(self->fold, self->source->count, folds, cd_random_stream(seed, repeat));
    for (size_t i = 1; i <= folds; i++)
        if (!run_fold(self, (double)i, seed)) return cd_fail_context("fold %zu", i);
    return true;
}

static void print_predictions(predict_job *self) {
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t index = 0; cd_source_block(self->source, index, block); index++)
        print_block(self, block, self->predictions + self->printed, self->source->count);
}

/* A row of the table of accuracy, in one repeat. */
typedef struct {
    double genes, r2, rmse, squared_correlation;
} accuracy_row;

static accuracy_row accuracy_of(const double *observed, const double *predicted, cd_rows rows) {
    for (size_t i = 0; i < rows.count; i++)
        if (!isfinite(predicted[rows.index[i]]))
            return (accuracy_row){(double)rows.count, NAN, NAN, NAN};
    cd_formula formula = {observed, 1, &predicted, CD_LINK_IDENTITY};
    g_autoptr(cd_least_squares) as_given = cd_least_squares_at(&formula, rows, (double[]){0, 1});
    g_autoptr(cd_least_squares) rescaled = cd_least_squares_fit(&formula, rows);
    return (accuracy_row){(double)rows.count, cd_deviance_explained(as_given->deviance),
                          sqrt(as_given->deviance.residual / (double)rows.count),
                          cd_deviance_explained(rescaled->deviance)};
}

/* Appends the table's rows: by outcome, then by state with "all" first, then by method. */
static void measure_accuracy(const predict_job *self, GArray *table) {
    size_t records = self->source->count;
    g_autofree double *states = g_new(double, records);
    g_autofree double *predicted = g_new(double, records);
    for (size_t index = 0; index < self->outcomes->count; index++) {
        const cd_outcome *outcome = &self->outcomes->at[index];
        const record_prediction *predictions = self->predictions + index * records;
        for (size_t i = 0; i < records; i++) states[i] = predictions[i].state;
        for (size_t state = 0; state <= self->model->states; state++) {
            g_auto(cd_rows) rows = cd_rows_where(outcome->usable, states, (double)state, state > 0);
            for (size_t method = 0; method < self->methods; method++) {
                for (size_t i = 0; i < records; i++) predicted[i] = predictions[i].value[method];
                accuracy_row row = accuracy_of(outcome->formula.response, predicted, rows);
                g_array_append_val(table, row);
            }
        }
    }
}

/* The means and the spread of one row over the repeats, which are `stride` apart. A repeat in which
 * the gate never chose the row's state counts only for its genes. */
static void put_accuracy(cd_results *results, const accuracy_row *first, size_t repeats,
                         size_t stride) {
    g_autofree double *r2 = g_new(double, repeats);
    accuracy_row sum = {0};
    size_t count = 0;
    for (size_t i = 0; i < repeats; i++) {
        const accuracy_row *row = first + i * stride;
        sum.genes += row->genes;
        if (row->genes == 0) continue;
        sum.r2 += r2[count++] = row->r2;
        sum.rmse += row->rmse;
        sum.squared_correlation += row->squared_correlation;
    }
    double least = NAN, most = NAN, share = count ? 1 / (double)count : NAN;
    if (count) gsl_stats_minmax(&least, &most, r2, 1, count);
    cd_results_count(results, (size_t)round(sum.genes / (double)repeats));
    CD_RESULTS_NUMBERS(results, sum.r2 * share, sum.rmse * share, sum.squared_correlation * share,
                       count > 1 ? gsl_stats_sd(r2, 1, count) : NAN, least, most);
}

static void print_accuracy(const predict_job *self, const GArray *table, size_t repeats) {
    g_auto(GStrv) methods = g_strsplit(CD_PREDICT_METHOD_NAMES "|" CD_PREDICT_RIVAL_NAMES, "|", 0);
    size_t rows = table->len / repeats, groups = self->model->states + 1;
    for (size_t row = 0; row < rows; row++) {
        size_t state = row / self->methods % groups;
        cd_results_text(self->results, self->outcomes->at[row / self->methods / groups].name);
        if (state)
            cd_results_count(self->results, state);
        else
            cd_results_text(self->results, "all");
        cd_results_text(self->results, methods[row % self->methods]);
        put_accuracy(self->results, &g_array_index(table, accuracy_row, row), repeats, rows);
    }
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

static bool cross_validate(const cd_call *call, const cd_predict_settings *settings,
                           cd_source *source) {
    g_autoptr(cd_model) form =
        cd_model_file_open(settings->model, source->header, settings->plugins);
    if (form && !cd_model_depth_divide(call, source, form, !settings->model, settings->depth))
        return false;
    g_autoptr(cd_outcomes) outcomes =
        form && cd_outcomes_hold(form, source) ? cd_outcomes_bind(form, source) : NULL;
    if (!outcomes || !check_responses(outcomes)) return false;
    size_t folds = (size_t)settings->folds;
    if (folds > source->count)
        return cd_fail("%zu folds need as many records, and there are %zu", folds, source->count);

    bool assigned = settings->gate == CD_PREDICT_ASSIGNED;
    if (!assigned) warn_of_shares(form, outcomes);
    g_autofree double *fold = g_new(double, source->count);
    g_autofree record_prediction *predictions =
        g_new(record_prediction, (outcomes->count * source->count));
    size_t methods =
        cd_model_has_richer(form, CD_RICHER_CURVES) ? CD_PREDICT_METHODS : CD_PREDICT_CURVED;
    predict_job self = {
        source, form,       outcomes, settings->method, .assigned = assigned, .methods = methods,
        fold,   predictions};
    if (!note_distance(&self)) return false;
    bool each = settings->table == CD_PREDICT_PREDICTIONS;
    size_t repeats = each ? 1 : settings->repeats ? (size_t)settings->repeats : DEFAULT_REPEATS;
    g_autoptr(GArray) table = g_array_new(false, false, sizeof(accuracy_row));
    for (size_t repeat = 0; repeat < repeats; repeat++) {
        if (!run_repeat(&self, folds, call->seed, repeat)) return false;
        measure_accuracy(&self, table);
    }
    cd_progress_end();

    g_autoptr(cd_results) results = self.results =
        cd_results_open(call->output, each ? FOLD_TITLES : ACCURACY_TITLES);
    if (!results) return false;
    if (each)
        print_predictions(&self);
    else
        print_accuracy(&self, table, repeats);
    return cd_results_finish(results);
}

bool cd_predict(const cd_call *call, const cd_predict_settings *settings) {
    const char *option = settings->table == CD_PREDICT_ACCURACY  ? "--table accuracy"
                         : settings->gate == CD_PREDICT_ASSIGNED ? "--gate assigned"
                         : settings->repeats                     ? "--repeats"
                                                                 : NULL;
    if (option && !settings->folds) return cd_fail_usage("%s needs --folds", option);
    if (settings->repeats > 1 && settings->table == CD_PREDICT_PREDICTIONS)
        return cd_fail_usage("--table predictions shows one repeat; for another, change --seed");
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    return settings->folds ? cross_validate(call, settings, source)
                           : apply_model(call, settings, source);
}
