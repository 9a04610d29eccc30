/* A start labels the records, and sets the parameters as if the labels were nearly certain. That
 * takes nothing from a plugin but its own updates.
 *
 * Labels come from k-means on standardised columns, cut off far out so that one wild record gets no
 * cluster of its own. Predictors say little about which regression a record follows, so with them
 * later starts weight the columns at random, and every other start is random altogether. */
#include "hmm/fit/starts.h"

#include <float.h>
#include <math.h>

#include "base/error.h"
#include "base/variates.h"
#include "hmm/engine/batch.h"
#include "stats/moments.h"

#define FARTHEST 16.0 /* standard deviations */
#define KMEANS_ITERATIONS 10
#define DOUBT 0.01 /* of a label; a probability that starts at 0 could never leave it */
#define ITERATIVE_ROUNDS 4
#define HOLE 10.0      /* percent of background; the folds of bins with less are drawn towards 1 */
#define WIDEST_BLUR 64 /* steps */
#define POWER_STEPS 6
#define SPLIT_ITERATIONS 20 /* of the k-means that parts one state */

static void standardize(double *values, size_t count, const cd_plugin_column *column) {
    double scale = column->variance > 0 ? 1 / sqrt(column->variance) : 0;
    for (size_t i = 0; i < count; i++) {
        double z = (values[i] - column->mean) * scale;
        values[i] = isnan(z) ? 0 : CLAMP(z, -FARTHEST, FARTHEST);
    }
}

/* Counts from different libraries and backgrounds compare only as folds. This gives each record
 * the count that its fold would bring in a usual library and background, on the scale on which
 * Poisson noise is 1. */
static void put_folds(const cd_data *data, const cd_spec *spec, size_t mark, double *values) {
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
                put_folds(data, spec, c, values + dimension * count);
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

static cd_model *start_from_labels(const cd_starts *starts, const uint16_t *labels) {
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
    g_autoptr(cd_model) model = start_from_labels(starts, labels);
    if (!model || (at_random && !draw_from_priors(model, &random))) return NULL;
    return g_steal_pointer(&model);
}

/* Split and merge.
 *
 * With many states nearly every start ends with two of them on one kind of record and one on two
 * kinds, and EM cannot carry a state across. Neighbours show both faults, under any family.
 *
 * Two halves of one kind alternate at random. So the pair to merge has the least G statistic in the
 * two-by-two table of moves between and within its states.
 *
 * Inside a state that holds two kinds, neighbours are alike. So the state to split has the greatest
 * n r^2, where r is the largest correlation of neighbours along any direction, over n pairs. Its
 * records are parted along that direction, which power iteration finds. */

typedef struct {
    size_t kept, freed;
    double loss;
} merge_pair;

static double x_log_x(double x) { return x > 0 ? x * log(x) : 0; }

static double g_statistic(double a, double b, double c, double d) {
    return x_log_x(a) + x_log_x(b) + x_log_x(c) + x_log_x(d) + x_log_x(a + b + c + d) -
           x_log_x(a + b) - x_log_x(c + d) - x_log_x(a + c) - x_log_x(b + d);
}

/* Each of these fills in losses[a][b], for a below b. */
static void weigh_moves(const uint16_t *labels, size_t count, size_t states, double *losses) {
    g_autofree double *moves = g_new0(double, (states * states));
    for (size_t i = 1; i < count; i++) moves[labels[i - 1] * states + labels[i]]++;
    for (size_t a = 0; a < states; a++)
        for (size_t b = a + 1; b < states; b++)
            losses[a * states + b] = g_statistic(moves[a * states + a], moves[a * states + b],
                                                 moves[b * states + a], moves[b * states + b]);
}

/* Two like states of n and m records lose J n m / (n + m) / 2 of log-likelihood as one, where J is
 * the sum of their two Kullback-Leibler divergences. */
static bool weigh_densities(const cd_model *model, const cd_data *data, const uint16_t *labels,
                            double *losses) {
    size_t states = model->states;
    g_autofree double *densities = g_new(double, (data->count * states));
    g_autofree double *gaps = g_new0(double, (states * states)), *sizes = g_new0(double, states);
    if (!cd_engine_densities(model, data, densities)) return false;
    for (size_t i = 0; i < data->count; i++) {
        const double *own = densities + i * states;
        sizes[labels[i]]++;
        for (size_t k = 0; k < states; k++) gaps[labels[i] * states + k] += own[labels[i]] - own[k];
    }
    for (size_t a = 0; a < states; a++)
        for (size_t b = a + 1; b < states; b++)
            losses[a * states + b] =
                fmin((gaps[a * states + b] * sizes[b] + gaps[b * states + a] * sizes[a]) /
                         (sizes[a] + sizes[b] + 1),
                     DBL_MAX);
    return true;
}

/* The best pair, and the next best. */
static void find_merges(const double *losses, size_t states, merge_pair best[2]) {
    best[0] = best[1] = (merge_pair){.loss = INFINITY};
    for (size_t a = 0; a < states; a++) {
        for (size_t b = a + 1; b < states; b++) {
            merge_pair pair = {a, b, losses[a * states + b]};
            if (pair.loss < best[1].loss) best[1] = pair.loss < best[0].loss ? best[0] : pair;
            if (pair.loss < best[0].loss) best[0] = pair;
        }
    }
}

/* One state's records. */
typedef struct {
    size_t count, dimensions;
    size_t *records;
    double *values; /* [dimension][member], standardised within the state */
} state_members;

/* Takes out of each member its part along the state's mean, which is the level that marks share. */
static void remove_level(const state_members *own) {
    g_autofree double *means = g_new(double, own->dimensions);
    double length = 0;
    for (size_t d = 0; d < own->dimensions; d++) {
        means[d] = cd_moments_of(own->values + d * own->count, own->count).mean;
        length += means[d] * means[d];
    }
    for (size_t i = 0; i < own->count; i++) {
        double level = 0, *values = own->values + i;
        for (size_t d = 0; d < own->dimensions; d++) level += values[d * own->count] * means[d];
        for (size_t d = 0; d < own->dimensions; d++)
            values[d * own->count] -= level / length * means[d];
    }
}

static state_members members_of(const cd_starts *starts, const uint16_t *labels, size_t state) {
    const cd_points *points = &starts->points;
    state_members own = {0, points->dimensions, g_new(size_t, points->count), NULL};
    for (size_t i = 0; i < points->count; i++)
        if (labels[i] == state) own.records[own.count++] = i;
    own.values = g_new(double, (own.count * own.dimensions + 1));
    for (size_t d = 0; d < own.dimensions; d++)
        for (size_t i = 0; i < own.count; i++)
            own.values[d * own.count + i] = points->values[d * points->count + own.records[i]];
    if (cd_problem_has_folds(starts->problem) && own.dimensions > 2) {
        remove_level(&own);
        return own;
    }
    for (size_t d = 0; d < own.dimensions; d++) {
        double *values = own.values + d * own.count;
        cd_moments moments = cd_moments_of(values, own.count);
        double scale = moments.squares > 0 ? sqrt(moments.count / moments.squares) : 0;
        for (size_t i = 0; i < own.count; i++) values[i] = (values[i] - moments.mean) * scale;
    }
    return own;
}

static void members_clear(state_members *own) {
    g_free(own->records);
    g_free(own->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(state_members, members_clear)

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* Each member's score along the direction that `around` correlates with best. */
static void project(const state_members *own, const double *around, double *scores) {
    double length = sqrt(dot(around, around, own->count));
    memset(scores, 0, own->count * sizeof *scores);
    for (size_t d = 0; length > 0 && d < own->dimensions; d++) {
        const double *values = own->values + d * own->count;
        double weight = dot(values, around, own->count) / length;
#pragma omp simd
        for (size_t i = 0; i < own->count; i++) scores[i] += weight * values[i];
    }
}

static void sum_neighbours(const state_members *own, const double *scores, double *around) {
    memset(around, 0, own->count * sizeof *around);
    for (size_t i = 1; i < own->count; i++) {
        if (own->records[i] != own->records[i - 1] + 1) continue;
        around[i] += scores[i - 1];
        around[i - 1] += scores[i];
    }
}

/* Sets the state's records in `halves` to 0 or 1, and returns n r^2. */
static double split(const cd_starts *starts, const uint16_t *labels, size_t state,
                    uint16_t *halves) {
    g_auto(state_members) own = members_of(starts, labels, state);
    if (own.count < 2) return 0;
    g_autofree double *scores = g_new(double, own.count), *around = g_new(double, own.count);
    cd_random random = cd_random_stream(own.count, state);
    for (size_t i = 0; i < own.count; i++) around[i] = cd_random_uniform(&random) - 0.5;
    for (size_t step = 0; step < POWER_STEPS; step++) {
        project(&own, around, scores);
        sum_neighbours(&own, scores, around);
    }
    double r = dot(scores, around, own.count) / 2 / dot(scores, scores, own.count);

    for (size_t i = 0; i < own.count; i++) scores[i] += around[i];
    /* A faint difference shows only over many neighbours. */
    for (size_t step = 0;
         cd_problem_has_folds(starts->problem) && step < WIDEST_BLUR && (double)step * r * r < 1;
         step++) {
        sum_neighbours(&own, scores, around);
        for (size_t i = 0; i < own.count; i++) scores[i] = (scores[i] + around[i]) / 3;
    }
    g_autofree uint16_t *sides = g_new(uint16_t, own.count);
    cd_kmeans(&(cd_points){own.count, 1, scores}, 2, SPLIT_ITERATIONS, &random, sides);
    for (size_t i = 0; i < own.count; i++) halves[own.records[i]] = sides[i];
    return r > 0 ? (double)own.count * r * r : 0;
}

/* The state outside the pair whose gain has this rank, from 0 for the greatest. */
static size_t choose_split(const double *gains, size_t states, merge_pair pair, size_t rank) {
    for (size_t k = 0;; k++) {
        size_t ahead = 0;
        for (size_t j = 0; j < states; j++)
            ahead += j != pair.kept && j != pair.freed &&
                     (gains[j] > gains[k] || (gains[j] == gains[k] && j < k));
        if (k != pair.kept && k != pair.freed && ahead == rank) return k;
    }
}

static cd_model *split_and_merge(const cd_starts *starts, const uint16_t *labels,
                                 const uint16_t *halves, merge_pair pair, size_t parted) {
    size_t count = starts->points.count;
    g_autofree uint16_t *moved = g_memdup2(labels, count * sizeof *labels);
    for (size_t i = 0; i < count; i++) {
        if (labels[i] == pair.freed) moved[i] = (uint16_t)pair.kept;
        if (labels[i] == parted && halves[i]) moved[i] = (uint16_t)pair.freed;
    }
    return start_from_labels(starts, moved);
}

bool cd_starts_split_merge(const cd_starts *starts, const cd_model *model, cd_model **models) {
    const cd_points *points = &starts->points;
    g_autofree uint16_t *labels = g_new(uint16_t, points->count);
    if (!cd_engine_posteriors(model, starts->problem->parts[0], labels, NULL)) return false;
    merge_pair pairs[2];
    g_autofree double *losses = g_new(double, (model->states * model->states));
    if (!cd_problem_has_folds(starts->problem))
        weigh_moves(labels, points->count, model->states, losses);
    else if (!weigh_densities(model, starts->problem->parts[0], labels, losses))
        return false;
    find_merges(losses, model->states, pairs);
    g_autofree uint16_t *halves = g_new0(uint16_t, points->count);
    g_autofree double *gains = g_new(double, model->states);
#pragma omp parallel for schedule(dynamic)
    for (size_t k = 0; k < model->states; k++) gains[k] = split(starts, labels, k, halves);

    size_t splits = cd_problem_has_folds(starts->problem)
                        ? MIN(model->states - 2, CD_SPLIT_MERGE_STARTS / 2)
                        : 2;
    bool done = true;
#pragma omp parallel for reduction(&& : done)
    for (size_t i = 0; i < 2 * splits; i++) {
        size_t parted = choose_split(gains, model->states, pairs[i / splits], i % splits);
        models[i] = split_and_merge(starts, labels, halves, pairs[i / splits], parted);
        done = done && models[i];
    }
    return done;
}
