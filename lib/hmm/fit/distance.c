/* The distance D trades off against the diagonal of P, which makes EM crawl along a ridge. So this
 * searches the profile likelihood instead: a grid in log D around the typical gap, then halved
 * steps about the best point, each fit starting from the best so far. */
#include "hmm/fit/distance.h"

#include <math.h>

#include "base/error.h"
#include "hmm/fit/race.h"

#define GRID_STEP 4.0
#define GRID_BELOW 6
#define GRID_ABOVE 4
#define HALVINGS 5

/* The geometric mean of the gaps; 0 if they are all alike, since D then means nothing. */
static bool find_typical_gap(const cd_data *data, double *typical) {
    if (!cd_data_has_positions(data))
        return cd_fail("estimating the distance needs records with coordinates, in order");
    g_autoptr(GByteArray) room = g_byte_array_new();
    double sum = 0, count = 0, least = INFINITY, most = 0, gaps[CD_PAGE_RECORDS];
    for (size_t first = 0; first < cd_data_count(data); first += CD_PAGE_RECORDS) {
        const cd_page *page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        if (!page) return false;
        cd_page_read(page, CD_PAGE_GAP, 0, page->count, gaps);
        for (size_t i = 0; i < page->count; i++) {
            if (!(gaps[i] > 0)) continue;
            sum += log(gaps[i]);
            count++;
            least = fmin(least, gaps[i]);
            most = fmax(most, gaps[i]);
        }
    }
    *typical = least < most ? exp(sum / count) : 0;
    return true;
}

/* Refits `from` at another distance, and keeps the result in `best` if it is better. */
static bool try_distance(const cd_model *from, double distance, const cd_fit_settings *settings,
                         cd_climb **best) {
    cd_model *model = cd_model_copy(from);
    if (!model) return false;
    model->distance = distance;
    g_autoptr(cd_climb) climb = cd_climb_new((*best)->problem, model);
    if (!cd_climb_run(climb, settings->most_iterations, settings)) return false;
    if (cd_climb_is_better(climb, *best)) {
        cd_climb_free(*best);
        *best = g_steal_pointer(&climb);
    }
    return true;
}

static bool search(double typical, const cd_fit_settings *settings, cd_climb **best) {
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

cd_climb *cd_distance_estimate(const cd_problem *problem, const cd_fit_settings *settings,
                               GArray *outcomes) {
    cd_fit_settings fixed = *settings;
    double typical = 0;
    if (!find_typical_gap(problem->parts[0], &typical)) return NULL;
    fixed.distance = 0;
    g_autoptr(cd_climb) ordinary = cd_race_run(problem, &fixed, outcomes);
    if (!ordinary || typical == 0 || settings->states == 1) return g_steal_pointer(&ordinary);

    fixed.distance = typical;
    g_autoptr(cd_climb) best = cd_race_run(problem, &fixed, NULL);
    if (!best ||
        !try_distance(ordinary->model, typical / pow(GRID_STEP, GRID_BELOW), settings, &best) ||
        !search(typical, settings, &best) || !try_distance(best->model, 0, settings, &ordinary))
        return NULL;
    return cd_climb_is_better(best, ordinary) ? g_steal_pointer(&best) : g_steal_pointer(&ordinary);
}
