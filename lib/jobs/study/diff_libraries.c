#include "jobs/study/diff_libraries.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/model/background.h"
#include "stats/resistant_line.h"
#include "stream/size_factors.h"

#define LEAST_EFFICIENCY 1e-3

#define FLAT 2.0 /* a fold over the background that tells no states apart */
#define MEASURED_ROWS 1000000
#define ALIGNED_GENES 100000
#define PRIOR_PAIRS 1.0

/* Ratios between the groups over the whole genome. */
#define IMBALANCE 1.5 /* of a mark's means, which draws a warning */
#define WEAKER 2.0    /* of its efficiencies, which draws a note */
#define LOST 5.0      /* of its efficiencies, which is an error if the mark is flat too */

static void find_libraries(cd_diff_marks *marks, size_t mark) {
    const cd_column *column = cd_diff_track(marks, mark);
    const cd_array *depth = cd_arrays_find(column->per_sample, CD_DEPTH);
    const cd_array *efficiency = cd_arrays_find(column->per_sample, CD_EFFICIENCY);
    const cd_array *noise = cd_arrays_find(column->per_sample, CD_NOISE);
    marks->enriched[mark] = marks->has_background && depth && efficiency && noise;
    for (size_t s = 0; marks->enriched[mark] && s < marks->samples; s++) {
        size_t sample = marks->plan->samples[s];
        double d = cd_array_at(depth, sample);
        double e = fmax(cd_array_at(efficiency, sample), LEAST_EFFICIENCY);
        if (d > 0 && cd_array_at(noise, sample) > 0)
            marks->libraries[mark * marks->samples + s] =
                (cd_diff_library){d * (1 - e), d * e, d, e, cd_array_at(noise, sample)};
    }
}

static bool add_moments(cd_block *block, void *context) {
    cd_diff_marks *marks = context;
    size_t sample = 0;
    while (marks->plan->samples[sample] != block->sample) sample++;
    for (size_t m = 0; m < marks->tracks; m++) {
        if (marks->enriched[m]) continue;
        const double *states =
            cd_block_numbers(block, cd_header_role(marks->header, CD_ROLE_STATE));
        const double *values = cd_block_numbers(block, g_array_index(marks->columns, size_t, m));
        cd_moments *moments = marks->moments + (m * marks->samples + sample) * marks->states;
        for (size_t i = 0, end; i < block->count; i = end) {
            for (end = i + 1; end < block->count && states[end] == states[i];) end++;
            if (states[i] <= (double)marks->states)
                cd_moments_merge(&moments[(size_t)states[i] - 1],
                                 cd_moments_of(values + i, end - i));
        }
    }
    return true;
}

static const char *mark_of(const cd_column *column) {
    return column->attributes.mark ?: column->name;
}

static bool are_unlike(const cd_header *header, const GArray *columns) {
    g_autofree cd_mark_group *groups = g_new(cd_mark_group, columns->len);
    g_autoptr(cd_names) names = cd_names_new(); /* a mark may have several windows */
    for (guint i = 0; i < columns->len; i++) {
        const char *name = mark_of(&header->columns[g_array_index(columns, size_t, i)]);
        groups[cd_names_add(names, name)] = cd_mark_of(name).group;
    }
    return cd_marks_are_unlike(groups, cd_names_count(names));
}

cd_diff_marks *cd_diff_marks_new(const cd_header *header, const cd_diff_plan *plan,
                                 cd_panel_request *request) {
    g_autoptr(GArray) columns = cd_panel_marks(header);
    size_t count = columns->len, background = cd_header_background(header);
    if (count == 0) return NULL;
    g_autoptr(GArray) controls = cd_controls_of_marks(header, (size_t *)columns->data, count);
    bool unlike = are_unlike(header, columns);
    if (!unlike && controls->len == 0)
        cd_say("with no control and no three marks of unlike kinds, a change of copy number can "
               "pass for one of chromatin");
    if (background == CD_NONE) g_array_append_vals(columns, controls->data, controls->len);
    size_t samples = plan->contrast->samples, states = header->model->states, tracks = columns->len;
    if (background != CD_NONE) g_array_append_val(columns, background);
    cd_diff_marks *marks = g_new(cd_diff_marks, 1);
    *marks = (cd_diff_marks){header,
                             plan,
                             samples,
                             count,
                             tracks,
                             states,
                             g_steal_pointer(&columns),
                             background != CD_NONE,
                             unlike,
                             g_new0(cd_diff_library, (tracks * samples)),
                             g_new0(bool, tracks),
                             g_new0(cd_moments, (tracks * samples * states)),
                             g_new0(double, (tracks * states))};
    for (size_t m = 0; m < count; m++) find_libraries(marks, m);
    request->columns = (const size_t *)marks->columns->data;
    request->column_count = marks->columns->len;
    request->visit = add_moments;
    request->context = marks;
    return marks;
}

void cd_diff_marks_free(cd_diff_marks *marks) {
    if (!marks) return;
    g_array_unref(marks->columns);
    g_free(marks->libraries);
    g_free(marks->enriched);
    g_free(marks->moments);
    g_free(marks->variance);
    g_free(marks);
}

/* States may fit a mark exactly, so its variance has a floor. */
static void standardise(cd_diff_marks *marks, size_t mark) {
    double count = 0, squares = 0;
    for (size_t s = 0, at = mark * marks->samples; s < marks->samples; s++, at++) {
        cd_moments all = {0};
        double within = 0;
        for (size_t k = 0; k < marks->states; k++) {
            cd_moments_merge(&all, marks->moments[at * marks->states + k]);
            within += marks->moments[at * marks->states + k].squares;
        }
        if (all.count == 0) continue;
        double scale = all.squares > 0 ? sqrt(all.squares / all.count) : 1;
        marks->libraries[at] = (cd_diff_library){all.mean, scale, .depth = 1};
        count += all.count;
        squares += within / (scale * scale);
    }
    for (size_t k = 0; k < marks->states; k++)
        marks->variance[mark * marks->states + k] = fmax(squares / fmax(count, 1), 1e-9);
}

/* How many times as high a mark's efficiency, or else its mean, is in the second group as in the
 * first. It is 1 unless all libraries of one are above all of the other, and above 0. */
static double find_imbalance(const cd_diff_marks *marks, size_t mark) {
    cd_moments means[2] = {{0}};
    double least[2] = {INFINITY, INFINITY}, most[2] = {0};
    for (size_t s = 0; s < marks->samples; s++) {
        const cd_diff_library *own = &marks->libraries[mark * marks->samples + s];
        if (own->scale == 0) continue;
        size_t side = marks->plan->contrast->second[s];
        double value = marks->enriched[mark] ? own->efficiency : own->centre;
        cd_moments_merge(&means[side], cd_moments_of(&value, 1));
        least[side] = fmin(least[side], value);
        most[side] = fmax(most[side], value);
    }
    bool apart = least[0] > most[1] || least[1] > most[0];
    return apart && means[0].count && means[1].count && least[0] > 0 && least[1] > 0
               ? means[1].mean / means[0].mean
               : 1;
}

/* The most that a mark stands over the background in any state and library of a group. NaN if the
 * model has no folds. */
static double highest_fold(const cd_diff_marks *marks, size_t mark, bool second) {
    double efficiency = 0, fold = NAN;
    for (size_t s = 0; s < marks->samples; s++)
        if (marks->plan->contrast->second[s] == second)
            efficiency = fmax(efficiency, marks->libraries[mark * marks->samples + s].efficiency);
    const cd_stored_model *model = marks->header->model;
    const char *name = mark_of(cd_diff_track(marks, mark));
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_array *folds = cd_arrays_find(model->emissions[e].parameters, "fold");
        size_t count = g_strv_length(model->emissions[e].columns);
        for (size_t i = 0; folds && count && i < folds->count; i++)
            if (g_str_equal(model->emissions[e].columns[i % count], name))
                fold = fmax(fold, folds->values[i]);
    }
    return 1 + efficiency * (fold - 1);
}

/* The model takes a mark that is lost everywhere for a failed ChIP, and explains that group by its
 * other marks. The loss is then missed, and other states seem to change. */
bool cd_diff_marks_check(const cd_diff_marks *marks) {
    for (size_t m = 0; m < marks->count; m++) {
        const cd_column *column = cd_diff_track(marks, m);
        if (!marks->enriched[m] || cd_arrays_find(column->per_sample, CD_SPIKE_IN)) continue;
        double ratio = find_imbalance(marks, m), loss = fmax(ratio, 1 / ratio);
        const char *weaker = marks->plan->names[ratio < 1], *other = marks->plan->names[ratio >= 1];
        if (loss > LOST && highest_fold(marks, m, ratio < 1) < FLAT)
            return cd_fail(
                "%s is enriched in %s, but hardly anywhere in %s. If the mark is lost there, "
                "give bin's sheet spike-ins, or run binarize before train. If those "
                "ChIPs failed, drop the mark and train again",
                column->name, other, weaker);
        if (loss > WEAKER)
            cd_say("%s stands out less in %s over the whole genome. That is taken for weaker "
                   "ChIPs; only spike-ins can show a real loss",
                   column->name, weaker);
    }
    return true;
}

/* Adds each group's mean level of a track, for the rows that both have. */
static void add_group_levels(const cd_diff_marks *marks, const cd_tile *tile, size_t track,
                             GArray **levels) {
    for (size_t row = 0; row < tile->count; row++) {
        double sums[2] = {0}, counts[2] = {0};
        for (size_t s = 0; s < marks->samples; s++) {
            const cd_diff_library *own = &marks->libraries[track * marks->samples + s];
            double value = tile->values[(s * marks->columns->len + track) * CD_TILE_ROWS + row];
            if (!isfinite(value) || own->scale == 0) continue;
            sums[marks->plan->contrast->second[s]] += (value - own->centre) / own->scale;
            counts[marks->plan->contrast->second[s]]++;
        }
        for (size_t side = 0; side < 2 && counts[0] && counts[1]; side++)
            g_array_append_vals(levels[side], &(double){sums[side] / counts[side]}, 1);
    }
}

/* A library's mean and spread also follow its real changes and its gains in copy number, so that
 * an unchanged gene's standardised level differs between the groups. This takes that out. */
static void align_groups(cd_diff_marks *marks, cd_panel *panel) {
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (all->len < 2 * marks->tracks)
        g_ptr_array_add(all, g_array_new(false, false, sizeof(double)));
    GArray **levels = (GArray **)all->pdata;
    g_autoptr(cd_tile) tile = cd_tile_new(panel);
    while (cd_panel_next(panel, tile) && tile->first < ALIGNED_GENES)
        for (size_t t = 0; t < marks->tracks; t++)
            if (!marks->enriched[t]) add_group_levels(marks, tile, t, levels + 2 * t);
    cd_panel_rewind(panel);
    for (size_t t = 0; t < marks->tracks; t++, levels += 2) {
        cd_resistant_line line = cd_resistant_line_fit((double *)levels[0]->data,
                                                       (double *)levels[1]->data, levels[0]->len);
        for (size_t s = 0; s < marks->samples; s++) {
            cd_diff_library *own = &marks->libraries[t * marks->samples + s];
            if (!marks->plan->contrast->second[s]) continue;
            own->centre += own->scale * line.intercept;
            own->scale *= line.slope;
        }
    }
}

/* Adds half the squared differences of two replicates, by the state that they share. */
static void add_pair(const cd_diff_marks *marks, const cd_tile *tile, size_t mark,
                     const size_t pair[2], double *pairs, double *squares) {
    const cd_diff_library *own[2];
    const float *values[2];
    for (size_t i = 0; i < 2; i++) {
        own[i] = &marks->libraries[mark * marks->samples + pair[i]];
        values[i] = tile->values + (pair[i] * marks->columns->len + mark) * CD_TILE_ROWS;
    }
    for (size_t row = 0; row < tile->count; row++) {
        size_t state = tile->states[pair[0] * CD_TILE_ROWS + row];
        double gap = (values[0][row] - own[0]->centre) / own[0]->scale -
                     (values[1][row] - own[1]->centre) / own[1]->scale;
        if (state >= marks->states || state != tile->states[pair[1] * CD_TILE_ROWS + row] ||
            !isfinite(gap))
            continue;
        pairs[state]++;
        squares[state] += gap * gap / 2;
    }
}

/* The genes of a state differ far more from each other than one gene's replicates do, and it is the
 * latter that a change must exceed. So the variances become those of replicates, where there are
 * some. */
static void measure_replicates(cd_diff_marks *marks, cd_panel *panel) {
    size_t size = marks->tracks * marks->states;
    g_autofree double *pairs = g_new0(double, size), *squares = g_new0(double, size);
    g_autoptr(cd_tile) tile = cd_tile_new(panel);
    while (cd_panel_next(panel, tile) && tile->first < MEASURED_ROWS) {
        size_t last[2] = {CD_NONE, CD_NONE};
        for (size_t s = 0; s < marks->samples; s++) {
            size_t *other = &last[marks->plan->contrast->second[s]];
            for (size_t m = 0; m < marks->tracks && *other != CD_NONE; m++)
                if (!marks->enriched[m])
                    add_pair(marks, tile, m, (size_t[]){*other, s}, pairs + m * marks->states,
                             squares + m * marks->states);
            *other = s;
        }
    }
    cd_panel_rewind(panel);
    for (size_t i = 0; i < size; i++)
        marks->variance[i] =
            (squares[i] + PRIOR_PAIRS * marks->variance[i]) / (pairs[i] + PRIOR_PAIRS);
}

void cd_diff_marks_finish(cd_diff_marks *marks, cd_panel *panel) {
    bool standardised = false;
    double worst = IMBALANCE;
    size_t worst_mark = CD_NONE, higher = 0;
    for (size_t m = 0; m < marks->tracks; m++) {
        if (marks->enriched[m]) continue;
        standardise(marks, m);
        standardised = true;
        if (cd_arrays_find(cd_diff_track(marks, m)->per_sample, CD_SIZE_FACTOR)) continue;
        double ratio = find_imbalance(marks, m);
        if (m >= marks->count || !(fmax(ratio, 1 / ratio) > worst)) continue;
        worst = fmax(ratio, 1 / ratio);
        worst_mark = m;
        higher = ratio > 1;
    }
    if (standardised && cd_diff_tests_genes(marks->header)) align_groups(marks, panel);
    if (standardised) measure_replicates(marks, panel);
    if (worst_mark != CD_NONE)
        cd_warn("%s is %.2g times as high in %s over the whole genome. If its libraries are deeper "
                "or better, this model's states differ for that reason alone; train's default for "
                "raw counts allows for it",
                cd_diff_track(marks, worst_mark)->name, worst, marks->plan->names[higher]);
}
