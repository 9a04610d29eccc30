/* A column's level in a state is (mean - low) / (high - low), kept within 0 and 1. So levels do not
 * depend on the units, nor on the plugin.
 *
 * low and high start as the extremes over the states, without artifacts and very rare states of
 * genes, which would dwarf all others. For bins, low becomes the lowest state's mean, and high is
 * kept well above it, so that a mark with no state of its own stays low. */
#include "jobs/model/mark_levels.h"

#include <math.h>

#include "stream/size_factors.h"

#define RARE_GENES 0.005     /* share of a state that sets no scale */
#define LOWEST_PRESENCE 0.15 /* of a 0/1 mark at level 1 */
#define LOWEST_FOLD 2.0      /* of any other mark at level 1 */
#define LARGEST_LOGARITHM 20 /* log2 of a million reads */

static cd_mark_scale scale_of(const cd_emission *emission, const double *means) {
    if (emission->spec->plugin->support == CD_SUPPORT_BINARY) return CD_SCALE_CALLS;
    if (emission->spec->plugin->support == CD_SUPPORT_COUNT) return CD_SCALE_AMOUNT;
    double lowest = 0, highest = 0;
    for (size_t i = 0; i < emission->setup.states * emission->setup.responses; i++) {
        lowest = fmin(lowest, means[i]);
        highest = fmax(highest, means[i]);
    }
    if (lowest < -1e-6 * highest) return CD_SCALE_SIGNED; /* and not just by rounding */
    return highest < LARGEST_LOGARITHM ? CD_SCALE_SMALL : CD_SCALE_AMOUNT;
}

static void find_amounts(cd_mark_column *column, const cd_attributes *attributes, size_t states) {
    column->amounts = g_memdup2(column->means, states * sizeof(double));
    if (attributes->peaks && column->scale == CD_SCALE_SMALL) column->scale = CD_SCALE_CALLS;
    const cd_function *function = cd_function_named(attributes->function);
    if (function) column->scale = CD_SCALE_AMOUNT;
    for (size_t state = 0; function && state < states; state++) {
        column->amounts[state] = function->undo(column->means[state]);
        if (column->amounts[state] < -1e-6) column->scale = CD_SCALE_SIGNED;
    }
}

static void add_columns(cd_mark_levels *levels, const cd_emission *emission,
                        const cd_header *header) {
    g_autofree double *means = cd_emission_means(emission);
    cd_mark_scale scale = scale_of(emission, means);
    size_t responses = emission->setup.responses;
    levels->columns = g_renew(cd_mark_column, levels->columns, levels->count + responses);
    for (size_t c = 0; c < responses; c++) {
        const char *name = emission->setup.columns[c].name;
        static const cd_attributes of_lacking_mark = {0};
        size_t index = cd_header_find(header, name);
        const cd_attributes *attributes =
            index == CD_NONE ? &of_lacking_mark : &header->columns[index].attributes;
        cd_mark_column column = {name, attributes->mark, cd_mark_of(name), scale,
                                 .means = g_new(double, levels->states)};
        if (!*column.mark.name) column.mark = cd_mark_of(column.window_mark);
        for (size_t state = 0; state < levels->states; state++)
            column.means[state] = means[state * responses + c];
        find_amounts(&column, attributes, levels->states);
        levels->columns[levels->count++] = column;
    }
}

cd_mark_levels *cd_mark_levels_new(const cd_model *model, const cd_header *header) {
    cd_mark_levels *levels = g_new0(cd_mark_levels, 1);
    levels->states = model->states;
    for (size_t e = 0; e < model->emission_count; e++)
        add_columns(levels, model->emissions[e], header);
    for (cd_mark_column *one = levels->columns; one < levels->columns + levels->count; one++)
        for (size_t c = 0; *one->mark.name && c < levels->count; c++)
            one->alike += strcmp(one->mark.name, levels->columns[c].mark.name) == 0;
    return levels;
}

void cd_mark_levels_free(cd_mark_levels *levels) {
    for (size_t c = 0; c < levels->count; c++) {
        g_free(levels->columns[c].means);
        g_free(levels->columns[c].amounts);
    }
    g_free(levels->columns);
    g_free(levels);
}

double cd_column_level(const cd_mark_column *column, size_t state) {
    if (!(column->high > column->low)) return 0;
    return CLAMP((column->means[state] - column->low) / (column->high - column->low), 0, 1);
}

static void find_extremes(cd_mark_levels *levels, const bool *left_out) {
    for (cd_mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        one->low = INFINITY;
        one->high = -INFINITY;
        for (size_t state = 0; state < levels->states; state++) {
            if (left_out[state]) continue;
            one->low = fmin(one->low, one->means[state]);
            one->high = fmax(one->high, one->means[state]);
        }
    }
}

void cd_mark_levels_for_genes(cd_mark_levels *levels, const cd_model *model) {
    g_autofree bool *rare = g_new(bool, levels->states);
    for (size_t state = 0; state < levels->states; state++)
        rare[state] = cd_array_at(model->notes->occupancy, state) < RARE_GENES;
    find_extremes(levels, rare);
}

static size_t lowest_state(const cd_mark_levels *levels) {
    size_t found = 0;
    double lowest = INFINITY;
    for (size_t state = 0; state < levels->states; state++) {
        double sum = 0;
        for (size_t c = 0; c < levels->count; c++)
            sum += cd_column_level(&levels->columns[c], state);
        if (sum >= lowest) continue;
        lowest = sum;
        found = state;
    }
    return found;
}

void cd_mark_levels_for_bins(cd_mark_levels *levels, const cd_model *model, const bool *artifacts) {
    find_extremes(levels, artifacts);
    size_t lowest = lowest_state(levels);
    bool is_most = cd_array_at(model->notes->occupancy, lowest) > 0.5;
    for (cd_mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        if (is_most || cd_column_level(one, lowest) < 0.5) one->low = one->means[lowest];
        one->high = fmax(one->high,
                         one->scale == CD_SCALE_CALLS ? LOWEST_PRESENCE : LOWEST_FOLD * one->low);
    }
}

static bool starts_with(const char *text, const char *start, size_t length) {
    return text && g_ascii_strncasecmp(text, start, length) == 0;
}

double cd_named_level(const cd_mark_levels *levels, const char *marks, size_t state) {
    double highest = NAN;
    while (*marks) {
        size_t length = strcspn(marks, "|"), columns = 0;
        double sum = 0;
        for (cd_mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
            if (!starts_with(one->name, marks, length) &&
                !starts_with(one->window_mark, marks, length) &&
                !(starts_with(one->mark.name, marks, length) && !one->mark.name[length]))
                continue;
            sum += cd_column_level(one, state);
            columns++;
        }
        marks += length + (marks[length] == '|');
        if (columns) highest = fmax(highest, sum / (double)columns);
    }
    return highest;
}

double cd_fold(cd_mark_scale scale, double mean, double base) {
    if (scale == CD_SCALE_SIGNED) return exp2(mean - base);
    double ratio = mean == base ? 1 : mean / fmax(base, 0);
    return scale == CD_SCALE_SMALL && mean > base ? fmax(ratio, exp2(mean - base)) : ratio;
}
