/* A column's level in a state is (mean - low) / (high - low), kept within 0 and 1, and a mark's
 * level is the mean over its columns. So levels do not depend on the units, nor on the plugin.
 *
 * low and high start as the extremes over the states. Artifacts and very rare states of genes are
 * then left out, since they would dwarf all others. For bins, low becomes the background state's
 * mean, and high is kept well above it, so that a mark with no state of its own stays low. */
#include "hmm/labels/levels.h"

#include <math.h>

#define RARE_GENES 0.005     /* share of a state that sets no scale */
#define LOWEST_PRESENCE 0.15 /* of a 0/1 mark at level 1 */
#define LOWEST_FOLD 2.0      /* of any other mark at level 1, over the background */

typedef struct {
    const char *name, *mark;
    bool binary;
    double *means; /* by state */
    double low, high;
} mark_column;

struct cd_levels {
    size_t states, count;
    mark_column *columns;
    bool *unusual; /* by state: sets no scale */
};

static double level_of(const mark_column *one, size_t state) {
    if (!(one->high > one->low)) return 0;
    return CLAMP((one->means[state] - one->low) / (one->high - one->low), 0, 1);
}

static bool starts_with(const char *text, const char *start, size_t length) {
    return text && g_ascii_strncasecmp(text, start, length) == 0;
}

typedef struct {
    size_t count;
    double sum, highest;
} level_summary;

static level_summary summarize(const cd_levels *levels, const char *marks, size_t state) {
    level_summary all = {0};
    while (*marks) {
        size_t length = strcspn(marks, "|"), columns = 0;
        double sum = 0;
        for (const mark_column *one = levels->columns; one < levels->columns + levels->count;
             one++) {
            if (!starts_with(one->name, marks, length) && !starts_with(one->mark, marks, length))
                continue;
            sum += level_of(one, state);
            columns++;
        }
        marks += length + (marks[length] == '|');
        if (!columns) continue;
        all.count++;
        all.sum += sum / (double)columns;
        all.highest = fmax(all.highest, sum / (double)columns);
    }
    return all;
}

size_t cd_levels_count(const cd_levels *levels, const char *marks) {
    return summarize(levels, marks, 0).count;
}

double cd_levels_highest(const cd_levels *levels, const char *marks, size_t state) {
    return summarize(levels, marks, state).highest;
}

double cd_levels_mean(const cd_levels *levels, const char *marks, size_t state) {
    level_summary all = summarize(levels, marks, state);
    return all.count ? all.sum / (double)all.count : 0;
}

bool cd_levels_is_artifact(const cd_levels *levels, size_t state) { return levels->unusual[state]; }

static const char *mark_attribute(const cd_header *header, const char *name) {
    size_t index = cd_header_find(header, name);
    if (index == CD_NONE) return NULL;
    return header->columns[index].attributes.mark;
}

static void add_columns(cd_levels *levels, const cd_emission *emission, const cd_header *header) {
    size_t responses = emission->setup.responses;
    levels->columns = g_renew(mark_column, levels->columns, levels->count + responses);
    mark_column *added = levels->columns + levels->count;
    levels->count += responses;
    for (size_t i = 0; i < responses; i++) {
        const char *name = emission->setup.columns[i].name;
        added[i] = (mark_column){.name = name,
                                 .mark = mark_attribute(header, name),
                                 .binary = emission->spec->plugin->support == CD_SUPPORT_BINARY,
                                 .means = g_new(double, levels->states)};
    }
    g_autofree double *means = cd_emission_means(emission);
    for (size_t i = 0; i < levels->states * responses; i++)
        added[i % responses].means[i / responses] = means[i];
}

static void find_extremes(cd_levels *levels) {
    for (mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        one->low = INFINITY;
        one->high = -INFINITY;
        for (size_t state = 0; state < levels->states; state++) {
            if (levels->unusual[state]) continue;
            one->low = fmin(one->low, one->means[state]);
            one->high = fmax(one->high, one->means[state]);
        }
    }
}

/* NaN when the model does not say. */
static double share_of(const cd_model *model, size_t state) {
    return cd_array_at(model->notes->occupancy, state);
}

/* Marks that exclude each other are all there, and so is the control. With few states the one
 * state that holds every signal would look the same, so it takes five. */
static bool looks_like_artifact(const cd_levels *levels, size_t state) {
    const char *exclusive[] = {CD_MARKS_PROMOTER, CD_MARKS_TRANSCRIBED, CD_MARKS_POLYCOMB,
                               CD_MARKS_HETEROCHROMATIN, CD_MARKS_CONTROL};
    size_t present = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(exclusive); i++) {
        level_summary group = summarize(levels, exclusive[i], state);
        if (group.count && group.highest < 0.5) return false;
        present += group.count > 0;
    }
    return levels->states >= 5 && present >= 3;
}

static size_t find_background(const cd_levels *levels) {
    size_t background = 0;
    double lowest = INFINITY;
    for (size_t state = 0; state < levels->states; state++) {
        double sum = 0;
        for (size_t i = 0; i < levels->count; i++) sum += level_of(&levels->columns[i], state);
        if (sum >= lowest) continue;
        lowest = sum;
        background = state;
    }
    return background;
}

static void measure_from_background(cd_levels *levels, const cd_model *model) {
    size_t background = find_background(levels);
    bool is_most = share_of(model, background) > 0.5;
    for (mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        if (is_most || level_of(one, background) < 0.5) one->low = one->means[background];
        one->high = fmax(one->high, one->binary ? LOWEST_PRESENCE : LOWEST_FOLD * one->low);
    }
}

cd_levels *cd_levels_new(const cd_model *model, const cd_header *header, bool of_bins) {
    cd_levels *levels = g_new0(cd_levels, 1);
    levels->states = model->states;
    levels->unusual = g_new0(bool, model->states);
    for (size_t i = 0; i < model->emission_count; i++)
        add_columns(levels, model->emissions[i], header);
    find_extremes(levels);
    for (size_t state = 0; state < model->states; state++) {
        double share = share_of(model, state);
        levels->unusual[state] =
            of_bins ? !(share > 0.02) && looks_like_artifact(levels, state) : share < RARE_GENES;
    }
    find_extremes(levels);
    if (of_bins) measure_from_background(levels, model);
    return levels;
}

void cd_levels_free(cd_levels *levels) {
    if (!levels) return;
    for (size_t i = 0; i < levels->count; i++) g_free(levels->columns[i].means);
    g_free(levels->columns);
    g_free(levels->unusual);
    g_free(levels);
}
