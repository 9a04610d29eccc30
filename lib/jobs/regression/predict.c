/* Predicts responses from their predictors alone, and cross-validates that.
 *
 * The states are weighed by the Gaussian gate of Lee, Ghosh and Zhang (2014): P(state | x) is
 * proportional to the state's share times N(x; m, V), with the mean and covariance of the
 * predictors in that state. The plugins keep those in the model, so that neither the training
 * records nor any response is needed here. */
#include "jobs/regression/predict.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/random.h"
#include "chromdom/normal.h"
#include "hmm/fit/fit.h"
#include "jobs/model/model_file.h"
#include "jobs/model/plugin_traits.h"
#include "jobs/model/shares.h"
#include "jobs/regression/outcomes.h"
#include "stream/results.h"

#define TITLES "record\tname\tresponse\tstate\tstate_probability\tpredicted"
#define ACCURACY_TITLES "response\tstate\tmethod\tgenes\tr2\trmse\tsquared_correlation"
#define CHUNK 256
/* Share of a predictor's variance added in each state, where a 0/1 column may be constant. */
#define RIDGE 1e-6

typedef struct {
    size_t states;
    size_t predictors; /* 0 for a family that does not describe them */
    const double *means;
    double shares[CD_MAX_STATES]; /* of the training records */
    double log_weights[CD_MAX_STATES];
    double factors[]; /* [state][predictor][predictor] */
} gaussian_gate;

static void add_ridge(gaussian_gate *gate) {
    size_t size = gate->predictors;
    for (size_t j = 0; j < size; j++) {
        double *diagonal = gate->factors + j * (size + 1), mean = 0, variance = 0;
        for (size_t state = 0; state < gate->states; state++)
            mean += gate->shares[state] * gate->means[state * size + j];
        for (size_t state = 0; state < gate->states; state++)
            variance += gate->shares[state] * (diagonal[state * size * size] +
                                               pow(gate->means[state * size + j] - mean, 2));
        for (size_t state = 0; state < gate->states; state++)
            diagonal[state * size * size] += RIDGE * variance;
    }
}

static bool describes_predictors(const cd_outcome *outcome) {
    return cd_outcome_parameter(outcome, CD_PARAMETER_PREDICTOR_MEAN) &&
           cd_outcome_parameter(outcome, CD_PARAMETER_PREDICTOR_COVARIANCE);
}

static void warn_of_shares(const cd_model *model, const cd_outcomes *outcomes) {
    for (size_t i = 0; model->states > 1 && i < outcomes->count; i++)
        if (outcomes->at[i].response == 0 && !describes_predictors(&outcomes->at[i]))
            cd_warn("plugin %s keeps no means and covariances of the predictors, so every method "
                    "weighs the states by their shares alone",
                    outcomes->at[i].emission->spec->plugin->name);
}

/* Borrows from the model; g_free it. */
static gaussian_gate *gate_new(const cd_model *model, const cd_outcome *outcome) {
    size_t states = model->states;
    size_t size = describes_predictors(outcome) ? outcome->formula.predictor_count : 0;
    const double *covariances = cd_outcome_parameter(outcome, CD_PARAMETER_PREDICTOR_COVARIANCE);
    size_t bytes = states * size * size * sizeof(double);
    g_autofree gaussian_gate *gate = g_malloc(sizeof *gate + bytes);
    *gate = (gaussian_gate){.states = states,
                            .predictors = size,
                            .means = cd_outcome_parameter(outcome, CD_PARAMETER_PREDICTOR_MEAN)};
    if (size > 0) memcpy(gate->factors, covariances, bytes);
    cd_state_shares(model, gate->shares);
    add_ridge(gate);
    for (size_t state = 0; state < states; state++) {
        gate->log_weights[state] = log(gate->shares[state]);
        double *factor = gate->factors + state * size * size;
        if (cd_normal_factor(factor, size, 0) < size)
            return cd_fail_null("\"%s\" of state %zu is not positive definite",
                                cd_traits_parameter(outcome->emission, &outcome->traits,
                                                    CD_PARAMETER_PREDICTOR_COVARIANCE)
                                    ->name,
                                state + 1);
        for (size_t j = 0; j < size; j++) gate->log_weights[state] -= log(factor[j * (size + 1)]);
    }
    return g_steal_pointer(&gate);
}

/* Of at most CHUNK rows. `scores` is [row][state]. */
static void score(const gaussian_gate *gate, size_t state, const double *const *predictors,
                  cd_rows rows, double *scratch, double *scores) {
    size_t size = gate->predictors;
    for (size_t j = 0; j < size; j++)
        for (size_t i = 0; i < rows.count; i++)
            scratch[j * CHUNK + i] = predictors[j][rows.index[i]] - gate->means[state * size + j];
    if (size > 0)
        cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, (int)size,
                    (int)rows.count, 1, gate->factors + state * size * size, (int)size, scratch,
                    CHUNK);
    for (size_t i = 0; i < rows.count; i++) {
        double distance = 0;
        for (size_t j = 0; j < size; j++)
            distance += scratch[j * CHUNK + i] * scratch[j * CHUNK + i];
        scores[i * gate->states + state] = gate->log_weights[state] - distance / 2;
    }
}

static void normalise(double *scores, size_t count) {
    double best = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) best = fmax(best, scores[i]);
    for (size_t i = 0; i < count; i++) sum += scores[i] = exp(scores[i] - best);
    for (size_t i = 0; i < count; i++) scores[i] /= sum;
}

/* As [row][state], to g_free. */
static double *gate_probabilities(const gaussian_gate *gate, const double *const *predictors,
                                  cd_rows rows) {
    double *scores = g_new(double, (rows.count * gate->states));
    g_autofree double *scratch = g_new(double, (gate->predictors * CHUNK));
    for (size_t first = 0; first < rows.count; first += CHUNK) {
        cd_rows chunk = {MIN(CHUNK, rows.count - first), rows.index + first, NULL};
        for (size_t state = 0; state < gate->states; state++)
            score(gate, state, predictors, chunk, scratch, scores + first * gate->states);
    }
    for (size_t i = 0; i < rows.count; i++) normalise(scores + i * gate->states, gate->states);
    return scores;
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

/* Fills predictions[index] for each of the rows, but for CD_PREDICT_SINGLE. */
static void predict_rows(const cd_outcome *outcome, const gaussian_gate *gate,
                         const double *const *predictors, cd_rows rows,
                         record_prediction *predictions) {
    cd_formula formula = outcome->formula;
    formula.predictors = predictors;
    formula.link = CD_LINK_IDENTITY; /* the link comes after the curve */
    g_autofree double *curve = curve_of(outcome, predictors, rows);
    g_autofree double *probabilities = gate_probabilities(gate, predictors, rows);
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
    const double *fold;             /* [record], from 1 */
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
    if (!outcomes) return false;
    g_autoptr(GPtrArray) gates = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < outcomes->count; i++) {
        const cd_outcome *outcome = &outcomes->at[i];
        for (size_t term = 1; term < outcome->terms; term++)
            if (cd_header_require_number(source->header, cd_outcome_term(outcome, term)) == CD_NONE)
                return false;
        g_ptr_array_add(gates, gate_new(model, outcome));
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

/* Cross-validation. The folds depend on nothing but the seed and the number of records. A fold's
 * responses are erased before anything is computed, and the model is trained from fresh starts: the
 * given one lends only its form. Held-out records keep their places in the chain. */

static double *assign_folds(size_t records, size_t folds, uint64_t seed) {
    g_autofree uint32_t *order = g_new(uint32_t, records);
    for (size_t i = 0; i < records; i++) order[i] = (uint32_t)i;
    cd_random random = cd_random_stream(seed, 0);
    cd_random_shuffle(&random, order, records, records);
    double *fold = g_new(double, records);
    for (size_t i = 0; i < records; i++) fold[order[i]] = (double)(i % folds + 1);
    return fold;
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

static cd_model *train_without(const predict_job *self, cd_rows held_out, uint64_t seed) {
    size_t count = self->outcomes->count * held_out.count;
    g_autofree double *aside = g_new(double, count);
    for (size_t i = 0; i < count; i++) aside[i] = NAN;
    swap_responses(self, held_out, aside);
    g_autoptr(cd_data) records = cd_data_of_source(self->model, self->source);
    swap_responses(self, held_out, aside);
    if (!records) return NULL;

    /* A distance that was estimated counts among the parameters, and has seen every response. */
    const cd_model *form = self->model;
    double parameters = fmax(form->notes->free_parameters, 0);
    cd_fit_settings settings = cd_fit_defaults(form->states);
    settings.estimate_distance = parameters > (double)cd_model_free_parameters(form);
    settings.distance = settings.estimate_distance ? 0 : form->distance;
    settings.mixture = form->mixture;
    settings.seed = seed;
    return cd_fit(records, &settings);
}

static void predict_single(const predict_job *self, const cd_outcome *outcome, double fold,
                           cd_rows held_out, record_prediction *predictions) {
    g_auto(cd_rows) training = cd_rows_where(outcome->usable, self->fold, fold, false);
    g_autoptr(cd_least_squares) fit = cd_least_squares_fit(&outcome->formula, training);
    g_autofree double *expected =
        cd_least_squares_predict(&outcome->formula, held_out, fit->coefficients);
    for (size_t i = 0; i < held_out.count; i++)
        predictions[held_out.index[i]].value[CD_PREDICT_SINGLE] = expected[i];
}

static bool run_fold(const predict_job *self, double fold, uint64_t seed) {
    g_auto(cd_rows) all = cd_rows_all(self->source->count);
    g_auto(cd_rows) held_out = cd_rows_where(all, self->fold, fold, true);
    g_autoptr(cd_model) model = train_without(self, held_out, seed);
    if (!model) return cd_fail_context("fold %.0f", fold);
    g_autoptr(cd_outcomes) fitted = cd_outcomes_find(model);
    for (size_t i = 0; i < fitted->count; i++) {
        const cd_outcome *bound = &self->outcomes->at[i];
        record_prediction *predictions = self->predictions + i * self->source->count;
        g_autofree gaussian_gate *gate = gate_new(model, &fitted->at[i]);
        if (!gate) return false;
        predict_rows(&fitted->at[i], gate, bound->formula.predictors, held_out, predictions);
        predict_single(self, bound, fold, held_out, predictions);
    }
    return true;
}

static void print_predictions(predict_job *self) {
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t index = 0; cd_source_block(self->source, index, block); index++)
        print_block(self, block, self->predictions + self->printed, self->source->count);
}

static void put_accuracy(cd_results *results, const double *observed, const double *predicted,
                         cd_rows rows) {
    cd_formula formula = {observed, 1, &predicted, CD_LINK_IDENTITY};
    g_autoptr(cd_least_squares) as_given = cd_least_squares_at(&formula, rows, (double[]){0, 1});
    g_autoptr(cd_least_squares) rescaled = cd_least_squares_fit(&formula, rows);
    cd_results_count(results, rows.count);
    cd_results_number(results, cd_deviance_explained(as_given->deviance));
    cd_results_number(results, sqrt(as_given->deviance.residual / (double)rows.count));
    cd_results_number(results, cd_deviance_explained(rescaled->deviance));
}

static void print_accuracy(const predict_job *self, size_t index) {
    cd_results *results = self->results;
    const cd_outcome *outcome = &self->outcomes->at[index];
    size_t records = self->source->count;
    const record_prediction *predictions = self->predictions + index * records;
    g_auto(GStrv) methods = g_strsplit(CD_PREDICT_METHOD_NAMES "|single", "|", 0);
    g_autofree double *states = g_new(double, records);
    g_autofree double *predicted = g_new(double, records);
    for (size_t i = 0; i < records; i++) states[i] = predictions[i].state;
    for (size_t state = 0; state <= self->model->states; state++) {
        g_auto(cd_rows) rows = cd_rows_where(outcome->usable, states, (double)state, state > 0);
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
    g_autoptr(cd_outcomes) outcomes =
        form && cd_outcomes_hold(form, source) ? cd_outcomes_bind(form, source) : NULL;
    if (!outcomes || !check_responses(outcomes)) return false;
    size_t folds = (size_t)settings->folds;
    if (folds > source->count)
        return cd_fail("%zu folds need as many records, and there are %zu", folds, source->count);

    warn_of_shares(form, outcomes);
    g_autofree double *fold = assign_folds(source->count, folds, call->seed);
    g_autofree record_prediction *predictions =
        g_new(record_prediction, (outcomes->count * source->count));
    predict_job self = {source, form, outcomes, settings->method, .fold = fold, predictions};
    for (size_t i = 1; i <= folds; i++)
        if (!run_fold(&self, (double)i, call->seed)) return false;
    cd_progress_end();

    bool accuracy = settings->table != CD_PREDICT_PREDICTIONS;
    g_autoptr(cd_results) results = self.results =
        cd_results_open(call->output, accuracy ? ACCURACY_TITLES : TITLES "\tsingle\tfold");
    if (!results) return false;
    if (accuracy)
        for (size_t i = 0; i < outcomes->count; i++) print_accuracy(&self, i);
    else
        print_predictions(&self);
    return cd_results_finish(results);
}

bool cd_predict(const cd_call *call, const cd_predict_settings *settings) {
    if (!settings->folds && settings->table == CD_PREDICT_ACCURACY)
        return cd_fail_usage("--table accuracy needs --folds");
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    return settings->folds ? cross_validate(call, settings, source)
                           : apply_model(call, settings, source);
}
