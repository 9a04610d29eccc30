/* A start labels the records, and sets the parameters as if the labels were nearly certain. That
 * takes nothing from a plugin but its own updates.
 *
 * Labels come from k-means on standardised columns, cut off far out so that one wild record gets no
 * cluster of its own; counts over a background go in as folds. Predictors say little about which
 * regression a record follows, so with them later starts weight the columns at random, and every
 * other start is random altogether. */
#include "hmm/fit/starts.h"

#include <math.h>

#include "base/error.h"
#include "base/variates.h"
#include "hmm/engine/batch.h"

#define FARTHEST 16.0 /* standard deviations */
#define KMEANS_ITERATIONS 10
#define DOUBT 0.01 /* of a label; a probability that starts at 0 could never leave it */
#define ITERATIVE_ROUNDS 4
#define HOLE 10.0 /* percent of background; the folds of bins with less are drawn towards 1 */

static void standardize(double *values, size_t count, const cd_plugin_column *column) {
    double scale = column->variance > 0 ? 1 / sqrt(column->variance) : 0;
    for (size_t i = 0; i < count; i++) {
        double z = (values[i] - column->mean) * scale;
        values[i] = isnan(z) ? 0 : CLAMP(z, -FARTHEST, FARTHEST);
    }
}

void cd_starts_put_folds(const cd_data *data, const cd_spec *spec, size_t mark, double *values) {
    size_t count = data->count, marks = spec->setup.responses, all = cd_spec_library_count(spec);
    g_autofree double *samples = g_new(double, count), *background = g_new(double, count);
    cd_data_read(data, CD_PAGE_SAMPLE, samples);
    cd_data_read(data, data->background, background);
    double usual = 0, present = 0;
    for (size_t i = mark; i < all; i += marks) {
        usual += spec->libraries[i] / spec->libraries[CD_LIBRARY_NOISE * all + i];
        present += spec->libraries[i] > 0;
    }
    for (size_t i = 0; i < count; i++) {
        const double *own = spec->libraries + (size_t)samples[i] * marks + mark;
        double fold =
            (100 * values[i] / own[CD_LIBRARY_DEPTH * all] + HOLE) / (background[i] + HOLE);
        if (fold > 1) fold = 1 + (fold - 1) / own[CD_LIBRARY_EFFICIENCY * all];
        values[i] = 2 * sqrt((isfinite(fold) ? fold : 1) * usual / fmax(present, 1) + 0.375);
    }
}

cd_starts cd_starts_of(const cd_problem *problem, const cd_fit_settings *settings) {
    const cd_data *data = problem->parts[0];
    size_t count = data->count, dimensions = data->columns - CD_PAGE_FIRST_INPUT;
    double *values = g_new0(double, (count * dimensions));
    bool *is_response = g_new0(bool, dimensions);
    for (size_t e = 0; e < data->specs->len; e++) {
        const cd_spec *spec = data->specs->pdata[e];
        const cd_plugin_setup *setup = &spec->setup;
        for (size_t c = 0; c < setup->responses + setup->predictors; c++) {
            size_t column = cd_data_column(data, e, c), dimension = column - CD_PAGE_FIRST_INPUT;
            cd_data_read(data, column, values + dimension * count);
            if (spec->libraries && c < setup->responses)
                cd_starts_put_folds(data, spec, c, values + dimension * count);
            else
                standardize(values + dimension * count, count, &setup->columns[c]);
            is_response[dimension] |= c < setup->responses;
        }
    }
    return (cd_starts){problem, settings, {count, dimensions, values}, is_response};
}

void cd_starts_clear(cd_starts *starts) {
    g_free((void *)starts->points.values);
    g_free(starts->is_response);
}

/* Single bins say little at the usual depths, and the strongest peaks would take most clusters. So
 * starts differ in how many neighbours they average, and in whether they take another root. */
static void blur_folds(const cd_points *points, size_t index, double *blurred) {
    size_t count = points->count, reach = (size_t[]){1, 0, 3}[index % 3];
    for (size_t i = 0; i < count * points->dimensions; i++) {
        size_t at = i % count, before = MIN(at, reach), after = MIN(count - 1 - at, reach);
        double sum = 0;
        for (size_t j = i - before; j <= i + after; j++) sum += points->values[j];
        sum /= (double)(before + after + 1);
        blurred[i] = index % 2 ? copysign(sqrt(fabs(sum)), sum) : sum;
    }
}

/* Returns how well the clusters fit; 0 when that cannot be compared between starts. */
static double label_by_kmeans(const cd_starts *starts, size_t index, cd_random *random,
                              uint16_t *labels) {
    cd_points points = starts->points;
    g_autofree double *weighted = NULL;
    if (cd_problem_has_folds(starts->problem)) {
        points.values = weighted = g_new(double, (points.count * points.dimensions));
        blur_folds(&starts->points, index, weighted);
    } else if (index > 0 && starts->problem->has_predictors) {
        points.values = weighted = g_new(double, (points.count * points.dimensions));
        double predictors = cd_random_uniform(random) / sqrt((double)points.dimensions);
        for (size_t d = 0; d < points.dimensions; d++) {
            double weight = sqrt(-log(cd_random_uniform(random)));
            if (!starts->is_response[d]) weight *= predictors;
            for (size_t i = d * points.count; i < (d + 1) * points.count; i++)
                weighted[i] = weight * starts->points.values[i];
        }
    }
    double squares =
        cd_kmeans(&points, starts->settings->states, KMEANS_ITERATIONS, random, labels);
    return weighted || starts->problem->has_predictors ? 0 : squares;
}

/* Each state takes one stretch of records in turn; short ones would all look like the whole. */
static void label_at_random(size_t count, size_t states, cd_random *random, uint16_t *labels) {
    size_t longest = count / (4 * states) + 1;
    for (size_t i = 0; i < count;) {
        size_t length = 1 + cd_random_below(random, longest), end = MIN(count, i + length);
        uint16_t state = (uint16_t)cd_random_below(random, states);
        while (i < end) labels[i++] = state;
    }
}

typedef struct {
    const uint16_t *labels;
    double *doubts; /* [state]: every record's weight in it, whatever its label */
    cd_expectation *sums;
} labelling;

static bool add_labelled(cd_batch *batch, size_t first, size_t real, void *context) {
    const labelling *self = context;
    for (size_t k = 0; k < batch->model->states; k++) {
        double *weights = cd_batch_state(batch, k), doubt = self->doubts[k];
        size_t count = batch->count;
#pragma omp simd
        for (size_t i = 0; i < count; i++) weights[i] = doubt;
        memset(weights + real, 0, (count - real) * sizeof *weights);
    }
    for (size_t i = 0; i < real; i++)
        cd_batch_state(batch, self->labels[first + i])[i] += 1 - DOUBT;
    cd_batch_accumulate(batch, self->sums->statistics);
    return true;
}

/* Counts the labels' moves, with a tenth as many again spread evenly. */
static void count_chain(const labelling *self, size_t count, size_t states) {
    cd_expectation *sums = self->sums;
    cd_expectation_clear(sums);
    for (size_t i = 0; i < count; i++) sums->initial[self->labels[i]]++;
    for (size_t i = 1; i < count; i++)
        sums->transition[self->labels[i - 1] * states + self->labels[i]]++;
    for (size_t k = 0; k < states; k++) {
        sums->initial[k]++;
        self->doubts[k] = DOUBT * sums->initial[k] / (double)(count + states);
        for (size_t j = 0; j < states; j++)
            sums->transition[k * states + j] += 0.1 * sums->initial[k] / (double)states;
    }
}

static bool fit_labels(const cd_problem *problem, const uint16_t *labels, cd_model *model) {
    g_autofree double *doubts = g_new(double, model->states);
    g_autoptr(cd_expectation) sums = cd_expectation_new(model);
    labelling self = {labels, doubts, sums};
    size_t rounds = 1;
    for (size_t e = 0; e < model->emission_count; e++)
        if (model->emissions[e]->layout.iterative) rounds = ITERATIVE_ROUNDS;
    for (bool on_floor; rounds--;) {
        count_chain(&self, problem->parts[0]->count, model->states);
        if (!cd_batch_each(model, problem->parts[0], add_labelled, &self) ||
            !cd_problem_maximize(problem, sums, model, &on_floor))
            return false;
    }
    return true;
}

static bool draw_from_priors(cd_model *model, cd_random *random) {
    cd_plugin_random variates = cd_variates_plugin(random);
    for (size_t e = 0; e < model->emission_count; e++) {
        cd_emission *emission = model->emissions[e];
        const cd_plugin *plugin = emission->spec->plugin;
        if (plugin->randomize) plugin->randomize(emission->self, &variates);
        if (!cd_emission_refresh(emission))
            return cd_fail("plugin '%s' drew a bad start: %s", plugin->name, emission->message);
    }
    size_t states = model->states;
    for (size_t i = 0; i < states * states; i++)
        model->transition[i] =
            (0.5 + (i / states == i % states ? 0.5 * (double)states : 0)) / (double)states;
    cd_chain_tie(model);
    return true;
}

cd_model *cd_starts_from_labels(const cd_starts *starts, const uint16_t *labels) {
    const cd_fit_settings *settings = starts->settings;
    const cd_problem *problem = starts->problem;
    g_autoptr(cd_model) model = cd_problem_model(problem, settings->states);
    if (!model) return NULL;
    model->distance = settings->distance;
    model->mixture = settings->mixture;
    return fit_labels(problem, labels, model) ? g_steal_pointer(&model) : NULL;
}

cd_model *cd_starts_make(const cd_starts *starts, size_t index, double *squares) {
    const cd_fit_settings *settings = starts->settings;
    cd_random random = cd_random_stream(settings->seed, index);
    bool at_random =
        settings->start == CD_START_RANDOM || (starts->problem->has_predictors && index % 2);
    g_autofree uint16_t *labels = g_new(uint16_t, starts->points.count);
    *squares = 0;
    if (at_random)
        label_at_random(starts->points.count, settings->states, &random, labels);
    else
        *squares = label_by_kmeans(starts, index, &random, labels);
    g_autoptr(cd_model) model = cd_starts_from_labels(starts, labels);
    if (!model || (at_random && !draw_from_priors(model, &random))) return NULL;
    return g_steal_pointer(&model);
}
