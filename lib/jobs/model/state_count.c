/* The count is that of stats/persistence.h, on features of the marks and of the regressions'
 * residuals. Two kinds of state escape it, and are counted apart. States that do not last may still
 * have valleys between them. And where the predictors themselves tell the state, one curve can take
 * up most of the difference between the regressions, so the predictors' states are found, and their
 * regressions compared.
 *
 * The features are clusters from random starts, and on real marks the count varies with them. So it
 * is the median of several counts. There must be twice as many clusters as states, or more are
 * tried; the range that the user gave plays no part in that. */
#include "jobs/model/state_count.h"

#include <math.h>

#include "hmm/fit/starts.h"
#include "stats/modes.h"
#include "stats/one_curve.h"
#include "stats/persistence.h"
#include "stats/usual_copies.h"

#define MOST_RECORDS 262144
#define MOST_VALUES (1 << 23) /* records times columns, or times cells */
#define STRETCH 1024          /* records that a subsample keeps together */
#define FEWEST_CELLS 16
#define MOST_CELLS 128
#define SMOOTHED 6 /* neighbours on each side that help to label a record */
#define STARTS 8
#define MOST_COUNTS 9
#define AGREEING 3 /* counts at the median, after which no more are made */

/* The marks are the responses of emissions with no predictors. */
enum { MARKS, RESPONSES, PREDICTORS, SEQUENCES, PARTS };

typedef struct {
    cd_feature_set parts[PARTS];
    bool binary; /* all the regressions' responses are */
    size_t cells;
    uint64_t seed;
} counted_records;

static void clear_records(counted_records *records) {
    for (size_t p = 0; p < PARTS; p++) cd_features_clear(&records->parts[p]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(counted_records, clear_records)

void cd_state_count_clear(cd_state_count *count) {
    g_clear_pointer(&count->persistence, g_free);
    g_clear_pointer(&count->needed, g_free);
}

/* Stretches at equal steps; NULL if the data are small enough as they are. */
static cd_data *subsample_of(const cd_data *data, size_t cells) {
    size_t wanted = CLAMP(MOST_VALUES / MAX(cells, data->columns), 4 * STRETCH, MOST_RECORDS);
    if (data->count <= wanted) return NULL;
    size_t stretches = (data->count + STRETCH - 1) / STRETCH, drawn = wanted / STRETCH;
    g_autofree bool *keep = g_new0(bool, stretches);
    for (size_t i = 0; i < drawn; i++) keep[(2 * i + 1) * stretches / (2 * drawn)] = true;
    return cd_data_subset(data, STRETCH, keep, SIZE_MAX);
}

static void read_column(const cd_data *data, size_t spec_index, size_t column, double *values) {
    const cd_spec *spec = data->specs->pdata[spec_index];
    bool response = column < spec->setup.responses;
    cd_data_read(data, cd_data_column(data, spec_index, column), values);
    if (response && spec->libraries) {
        g_autofree double *counts = g_memdup2(values, data->count * sizeof *values);
        cd_starts_put_folds(data, spec, column, values);
        for (size_t i = 0; i < data->count; i++)
            if (isnan(counts[i])) values[i] = NAN;
    } else if (response && spec->setup.predictors && spec->plugin->support == CD_SUPPORT_COUNT) {
        for (size_t i = 0; i < data->count; i++) values[i] = log1p(values[i]);
    }
}

/* Marks the records that lack the column, unless that would leave fewer than a third of all. Which
 * values are missing often persists too, so they cannot be filled in. */
static bool take_observed(const double *values, size_t count, bool *complete) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) left += complete[i] && !isnan(values[i]);
    if (3 * left < count) return false;
    for (size_t i = 0; i < count; i++) complete[i] &= !isnan(values[i]);
    return true;
}

static void keep_records(counted_records *records, const bool *keep) {
    for (size_t p = 0; p < PARTS; p++) cd_features_keep(&records->parts[p], keep);
}

static void read_records(const cd_data *data, counted_records *records) {
    size_t count = data->count;
    for (size_t p = 0; p < PARTS; p++) records->parts[p].count = count;
    double *sequences = cd_features_add(&records->parts[SEQUENCES], NULL), number = 0;
    cd_data_read(data, CD_PAGE_GAP, sequences);
    for (size_t i = 0; i < count; i++) sequences[i] = number += isnan(sequences[i]) ? 1 : 0;

    g_autofree bool *complete = memset(g_new(bool, count), true, count * sizeof(bool));
    g_autofree double *values = g_new(double, count);
    records->binary = true;
    for (size_t e = 0; e < data->specs->len; e++) {
        const cd_spec *spec = data->specs->pdata[e];
        const cd_plugin_setup *setup = &spec->setup;
        if (setup->predictors && spec->plugin->support != CD_SUPPORT_BINARY)
            records->binary = false;
        for (size_t c = 0; c < setup->responses + setup->predictors; c++) {
            size_t part = !setup->predictors     ? MARKS
                          : c < setup->responses ? RESPONSES
                                                 : PREDICTORS;
            read_column(data, e, c, values);
            if (take_observed(values, count, complete))
                cd_features_add(&records->parts[part], values);
        }
    }
    keep_records(records, complete);
}

static cd_feature_set symmetrized(const cd_feature_set *given) {
    cd_feature_set copy = {.count = given->count};
    cd_features_add_all(&copy, given);
    cd_features_symmetrize(&copy, NULL);
    return copy;
}

static void add_cells(const counted_records *records, size_t part, cd_feature_set *features) {
    g_auto(cd_feature_set) points = symmetrized(&records->parts[part]);
    cd_features_add_cells(features, &points, records->cells, records->seed);
}

static cd_persistence persistence_of_part(const counted_records *records, size_t part,
                                          double strongest) {
    g_auto(cd_feature_set) features = {.count = records->parts[part].count};
    add_cells(records, part, &features);
    return cd_persistence_of(&features, records->parts[SEQUENCES].values, strongest);
}

/* Returns the strongest persistence with those genes still in, beside which what is left of them is
 * a trifle. One mark cannot tell copies from states, but a regression's states are not its
 * predictors'. */
static double leave_out_other_copies(counted_records *records, size_t part, size_t *left_out) {
    if (records->parts[part].dimensions < (part == MARKS ? 2 : 1)) return 0;
    g_auto(cd_feature_set) marks = symmetrized(&records->parts[part]);
    g_autofree bool *usual = g_new(bool, marks.count);
    if (!(*left_out = cd_find_usual_copies(&marks, records->seed, usual))) return 0;
    g_auto(cd_persistence) with_them = persistence_of_part(records, part, 0);
    keep_records(records, usual);
    return with_them.persistence ? with_them.persistence[0] : 0;
}

static size_t count_regressions(const counted_records *records, const cd_one_curve *curve,
                                double strongest) {
    g_auto(cd_persistence) found = persistence_of_part(records, PREDICTORS, strongest);
    if (found.states == 1) return 1;
    size_t count = found.patterns.count;
    g_auto(cd_feature_set) smooth = {.count = count};
    for (size_t j = 0; j + 1 < found.states; j++) {
        const double *pattern = cd_feature(&found.patterns, j);
        double *sums = cd_features_add(&smooth, pattern), weight = 1;
        for (size_t lag = 1; lag <= SMOOTHED; lag++) {
            cd_add_scaled(sums + lag, weight /= 2, pattern, count - lag);
            cd_add_scaled(sums, weight, pattern + lag, count - lag);
        }
    }
    g_autofree uint16_t *labels = g_new(uint16_t, count);
    cd_points points = cd_features_points(&smooth);
    cd_kmeans_best(&points, found.states, STARTS, records->seed, labels);
    return cd_one_curve_regressions(curve, labels, found.states);
}

/* Sparse counts and 0/1 calls have a mode at every combination of values. */
static bool has_true_valleys(const cd_data *data) {
    for (guint e = 0; e < data->specs->len; e++) {
        const cd_spec *spec = data->specs->pdata[e];
        if (spec->plugin->use_libraries || spec->plugin->support == CD_SUPPORT_BINARY) return false;
    }
    return true;
}

static void note_persistence(cd_state_count *count, cd_feature_set *features,
                             const counted_records *records, double strongest) {
    g_auto(cd_persistence) found =
        cd_persistence_of(features, records->parts[SEQUENCES].values, strongest);
    if (found.states < count->persistent) return;
    cd_state_count_clear(count);
    count->persistent = found.states;
    count->persistence = cd_array_of_list("", found.patterns.dimensions, found.persistence);
    count->needed = cd_array_of_list("", found.patterns.dimensions, found.needed);
}

static void count_with_marks(counted_records *records, bool genes, cd_state_count *count) {
    const cd_feature_set *marks = &records->parts[MARKS], *responses = &records->parts[RESPONSES];
    double strongest = genes ? leave_out_other_copies(records, MARKS, &count->other_copies) : 0;
    g_auto(cd_feature_set) features = {.count = marks->count};
    add_cells(records, MARKS, &features);
    if (responses->dimensions) {
        g_auto(cd_one_curve) curve = cd_one_curve_fit(responses, &records->parts[PREDICTORS]);
        cd_one_curve_features(&curve, records->binary, true, records->cells, records->seed,
                              &features);
    }
    note_persistence(count, &features, records, strongest);
}

static void note_residuals(cd_state_count *count, const counted_records *records,
                           const cd_one_curve *curve, bool slopes) {
    g_auto(cd_feature_set) features = {.count = curve->residuals.count};
    cd_one_curve_features(curve, records->binary, slopes, records->cells, records->seed, &features);
    note_persistence(count, &features, records, 0);
}

/* A regression's states overlap, and persist faintly. So a second state is first sought where the
 * noise is least: in all genes, since copy number can only add to states that are there, and
 * without the slopes if that will do. */
static void count_regressions_alone(counted_records *records, bool genes, cd_state_count *count) {
    const cd_feature_set *responses = &records->parts[RESPONSES];
    g_auto(cd_one_curve) curve = cd_one_curve_fit(responses, &records->parts[PREDICTORS]);
    note_residuals(count, records, &curve, false);
    if (count->persistent == 1) note_residuals(count, records, &curve, true);
    count->persistent = MIN(count->persistent, 2);
    count->needed->count = count->persistence->count = MIN(count->persistence->count, 1);
    double strongest =
        genes ? leave_out_other_copies(records, PREDICTORS, &count->other_copies) : 0;
    if (count->other_copies) {
        cd_one_curve_clear(&curve);
        curve = cd_one_curve_fit(responses, &records->parts[PREDICTORS]);
    }
    note_residuals(count, records, &curve, true);
    count->apart = count_regressions(records, &curve, strongest);
}

static cd_state_count count_once(const counted_records *all, bool genes, uint64_t seed) {
    g_auto(counted_records) records = {.binary = all->binary, .cells = all->cells, .seed = seed};
    for (size_t p = 0; p < PARTS; p++) {
        records.parts[p].count = all->parts[p].count;
        cd_features_add_all(&records.parts[p], &all->parts[p]);
    }
    const cd_feature_set *marks = &records.parts[MARKS];
    cd_state_count count = {.regresses = !marks->dimensions, .records = marks->count};
    (count.regresses ? count_regressions_alone : count_with_marks)(&records, genes, &count);
    return count;
}

static size_t states_of(const cd_state_count *count) {
    return MAX(count->persistent, count->apart);
}

static cd_state_count median_count(const counted_records *records, bool genes) {
    cd_state_count sorted[MOST_COUNTS];
    cd_random random = {records->seed};
    size_t made = 0;
    for (size_t agreeing = 0; made < MOST_COUNTS && agreeing < AGREEING;) {
        cd_state_count count = count_once(records, genes, cd_random_next(&random));
        size_t at = made++;
        for (; at && states_of(sorted + at - 1) > states_of(&count); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = count;
        agreeing = 0;
        for (size_t i = 0; i < made; i++)
            agreeing += states_of(sorted + i) == states_of(sorted + made / 2);
    }
    cd_state_count median = sorted[made / 2];
    median.lowest = states_of(sorted);
    median.highest = states_of(sorted + made - 1);
    for (size_t i = 0; i < made; i++)
        if (i != made / 2) cd_state_count_clear(sorted + i);
    return median;
}

cd_state_count cd_count_states(const cd_data *data, size_t most, bool genes, uint64_t seed) {
    for (size_t cells = FEWEST_CELLS;; cells *= 2) {
        g_auto(counted_records) records = {.cells = cells, .seed = seed};
        g_autoptr(cd_data) subsample = subsample_of(data, cells);
        read_records(subsample ?: data, &records);
        cd_state_count count = median_count(&records, genes);
        if (2 * count.persistent > cells && cells < MOST_CELLS) {
            cd_state_count_clear(&count);
            continue;
        }
        cd_points marks = cd_features_points(&records.parts[MARKS]);
        if (!count.regresses && has_true_valleys(data))
            count.apart = cd_count_modes(&marks, most, seed, NULL);
        return count;
    }
}
