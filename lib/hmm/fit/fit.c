#include "hmm/fit/fit.h"

#include <math.h>

#include "base/error.h"
#include "hmm/fit/search.h"

#define GRID_STEP 4.0
#define GRID_BELOW 6
#define GRID_ABOVE 4
#define HALVINGS 5

cd_fit_settings cd_fit_defaults(size_t states) {
    return (cd_fit_settings){.states = states, .most_iterations = 1000, .tolerance = -1, .seed = 1};
}

/* The geometric mean of the gaps; 0 if they are all alike, since D then means nothing. */
static double typical_gap(const cd_data *data) {
    g_autoptr(GByteArray) room = g_byte_array_new();
    double sum = 0, count = 0, least = INFINITY, most = 0, gaps[CD_PAGE_RECORDS];
    for (size_t first = 0; first < data->count; first += CD_PAGE_RECORDS) {
        const cd_page *page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        cd_page_read(page, CD_PAGE_GAP, 0, page->count, gaps);
        for (size_t i = 0; i < page->count; i++) {
            if (!(gaps[i] > 0)) continue;
            sum += log(gaps[i]);
            count++;
            least = fmin(least, gaps[i]);
            most = fmax(most, gaps[i]);
        }
    }
    return least < most ? exp(sum / count) : 0;
}

/* Refits `from` at another distance, and keeps the result in `best` if it is better. */
static bool try_distance(const cd_model *from, double distance, const cd_fit_settings *settings,
                         cd_em **best) {
    cd_model *model = cd_model_copy(from);
    if (!model) return false;
    model->distance = distance;
    g_autoptr(cd_em) em = cd_em_new((*best)->problem, model);
    if (!cd_em_run(em, settings->most_iterations, settings)) return false;
    if (cd_em_is_better(em, *best)) {
        cd_em_free(*best);
        *best = g_steal_pointer(&em);
    }
    return true;
}

static bool search_grid(double typical, const cd_fit_settings *settings, cd_em **best) {
    for (int point = -GRID_BELOW; point <= GRID_ABOVE; point++)
        if (point && !try_distance((*best)->model, typical * pow(GRID_STEP, point), settings, best))
            return false;
    double step = GRID_STEP;
    for (int halving = 0; halving < HALVINGS; halving++) {
        double middle = (*best)->model->distance;
        step = sqrt(step);
        if (!try_distance((*best)->model, middle * step, settings, best)) return false;
        if ((*best)->model->distance == middle &&
            !try_distance((*best)->model, middle / step, settings, best))
            return false;
    }
    return true;
}

/* The best fit over all distances, the ordinary chain (0) included.
 *
 * The distance D trades off against the diagonal of P, which makes EM crawl along a ridge. So this
 * searches the profile likelihood instead: a grid in log D around the typical gap, then halved
 * steps about the best point, each fit starting from the best so far. */
static cd_em *estimate_distance(const cd_problem *problem, const cd_fit_settings *settings,
                                GArray *outcomes) {
    if (!problem->parts[0]->has_positions)
        return cd_fail_null("estimating the distance needs records with coordinates, in order");
    cd_fit_settings fixed = *settings;
    double typical = typical_gap(problem->parts[0]);
    fixed.distance = 0;
    g_autoptr(cd_em) ordinary = cd_search_starts(problem, &fixed, outcomes);
    if (!ordinary || typical == 0 || settings->states == 1) return g_steal_pointer(&ordinary);

    fixed.distance = typical;
    g_autoptr(cd_em) best = cd_search_starts(problem, &fixed, NULL);
    if (!best ||
        !try_distance(ordinary->model, typical / pow(GRID_STEP, GRID_BELOW), settings, &best) ||
        !search_grid(typical, settings, &best) ||
        !try_distance(best->model, 0, settings, &ordinary))
        return NULL;
    return cd_em_is_better(best, ordinary) ? g_steal_pointer(&best) : g_steal_pointer(&ordinary);
}

static int lower_level_first(gconstpointer a, gconstpointer b, gpointer context) {
    const double *levels = context;
    double first = levels[*(const size_t *)a], second = levels[*(const size_t *)b];
    return (first > second) - (first < second);
}

/* States rise by their summed standardised means: in the responses of regressions, if there are
 * any, since those are then what the model is about. */
static void find_canonical_order(const cd_model *model, bool regresses, size_t *order) {
    g_autofree double *levels = g_new0(double, model->states);
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        if (regresses && !setup->predictors) continue;
        g_autofree double *means = cd_emission_means(model->emissions[e]);
        for (size_t i = 0; i < model->states * setup->responses; i++) {
            double variance = setup->columns[i % setup->responses].variance;
            if (variance > 0) levels[i / setup->responses] += means[i] / sqrt(variance);
        }
    }
    g_qsort_with_data(order, (gint)model->states, sizeof *order, lower_level_first, levels);
}

static void note_means(cd_model *model) {
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        g_autofree double *means = cd_emission_means(model->emissions[e]);
        for (size_t c = 0; c < setup->responses; c++) {
            cd_array *own = cd_array_of_list(setup->columns[c].name, model->states, NULL);
            for (size_t k = 0; k < model->states; k++)
                own->values[k] = means[k * setup->responses + c];
            cd_arrays_put(&model->notes->means, own);
        }
    }
}

static void write_notes(const cd_em *em, const size_t *order, bool distance_is_free) {
    cd_model *model = em->model;
    cd_notes *notes = model->notes;
    notes->records = (double)em->problem->records;
    notes->free_parameters =
        (double)(cd_model_free_parameters(model) + (distance_is_free && model->states > 1));
    notes->log_likelihood = em->sums->log_likelihood;
    notes->bic = notes->log_likelihood - 0.5 * notes->free_parameters * log(notes->records);
    notes->iterations = (double)em->iterations;
    notes->converged = em->converged ? CD_YES : CD_NO;
    notes->on_floor = em->on_floor ? CD_YES : CD_NO;
    notes->trace = cd_array_of_list("trace", em->trace->len, (double *)(void *)em->trace->data);
    notes->occupancy = cd_array_of_list("occupancy", model->states, NULL);
    for (size_t k = 0; k < model->states; k++)
        notes->occupancy->values[k] = em->sums->occupancy[order[k]] / notes->records;
    note_means(model);
}

cd_model *cd_fit(const cd_data *data, const cd_fit_settings *settings) {
    size_t records = data->count;
    if (!records) return cd_fail_null("there are no records to fit");
    if (!settings->initial && records < settings->states)
        return cd_fail_null("%zu states need at least as many records, and there are %zu",
                            settings->states, records);
    g_auto(cd_problem) problem = {0};
    if (!cd_problem_add(&problem, data, 1)) return NULL;
    g_autoptr(GArray) outcomes = g_array_new(false, false, sizeof(double));
    g_autoptr(cd_em) best = settings->estimate_distance
                                ? estimate_distance(&problem, settings, outcomes)
                                : cd_search_starts(&problem, settings, outcomes);
    if (!best) return NULL;

    g_autofree size_t *order = g_new(size_t, best->model->states);
    for (size_t k = 0; k < best->model->states; k++) order[k] = k;
    if (!settings->initial) find_canonical_order(best->model, problem.has_predictors, order);
    if (!cd_model_reorder(best->model, order)) return NULL;
    write_notes(best, order, settings->estimate_distance);
    if (outcomes->len)
        best->model->notes->starts =
            cd_array_of_list("starts", outcomes->len, (double *)(void *)outcomes->data);
    return g_steal_pointer(&best->model);
}

cd_model *cd_fit_from(const cd_model *start, const cd_data *data, double tolerance) {
    cd_fit_settings settings = cd_fit_defaults(start->states);
    settings.initial = start;
    settings.distance = start->distance;
    settings.mixture = start->mixture;
    settings.tolerance = tolerance;
    return cd_fit(data, &settings);
}
