/* Figures of the model in the stream's header: what its states are, and how it was chosen. */
#include <math.h>

#include "report/figures.h"
#include "report/heatmap.h"
#include "report/plot.h"

static double number_of(const json_t *json) {
    return json_is_number(json) ? json_number_value(json) : NAN;
}

static double number_at(const json_t *array, size_t index) {
    return number_of(json_array_get(array, index));
}

static cd_heatmap *heatmap_of_states(const cd_survey *survey) {
    cd_heatmap *map = cd_heatmap_new();
    for (size_t i = 0; i < survey->state_count; i++)
        cd_heatmap_row(map, cd_survey_state_name(survey, i + 1).text, survey->states[i].color);
    return map;
}

static bool is_probability(const json_t *model, const char *column) {
    const json_t *emissions = json_object_get(model, "emissions");
    for (size_t i = 0; i < json_array_size(emissions); i++) {
        const json_t *emission = json_array_get(emissions, i);
        const json_t *columns = json_object_get(emission, "columns");
        for (size_t j = 0; j < json_array_size(columns); j++)
            if (g_strcmp0(json_string_value(json_array_get(columns, j)), column) == 0)
                return json_object_get(json_object_get(emission, "parameters"), "probability");
    }
    return false;
}

static cd_phrase short_number(double value) {
    return fabs(value) < 1 ? cd_phrase_of("%.2f", value) : cd_phrase_compact(value);
}

/* A model that train did not make has no "means", but the common families' parameters are means. */
static json_t *means_from_parameters(const json_t *model) {
    json_t *means = json_object();
    const json_t *emissions = json_object_get(model, "emissions");
    for (size_t i = 0; i < json_array_size(emissions); i++) {
        const json_t *columns = json_object_get(json_array_get(emissions, i), "columns");
        const json_t *parameters = json_object_get(json_array_get(emissions, i), "parameters");
        const json_t *rows = json_object_get(parameters, "mean") ?: json_object_get(parameters, "rate") ?: json_object_get(parameters, "probability");
        for (size_t j = 0; j < json_array_size(columns); j++) {
            if (!json_is_number(json_array_get(json_array_get(rows, 0), j))) continue;
            json_t *values = json_array();
            for (size_t state = 0; state < json_array_size(rows); state++)
                json_array_append(values, json_array_get(json_array_get(rows, state), j));
            json_object_set_new(means, json_string_value(json_array_get(columns, j)), values);
        }
    }
    return means;
}

static void add_means(cd_page *page, const cd_survey *survey) {
    const json_t *model = survey->header->model;
    g_autoptr(json_t) means =
        json_incref(json_object_get(model, "means")) ?: means_from_parameters(model);
    json_t *values;
    cd_heatmap *map = heatmap_of_states(survey);
    const char *column;
    json_object_foreach(means, column, values) {
        double low = 0, high = is_probability(model, column) ? 1 : -INFINITY;
        for (size_t i = 0; i < survey->state_count; i++) {
            low = fmin(low, number_at(values, i));
            high = fmax(high, number_at(values, i));
        }
        for (size_t i = 0; i < survey->state_count; i++) {
            double mean = number_at(values, i);
            cd_heatmap_set(map, cd_survey_state_name(survey, i + 1).text, column,
                           high > low ? (mean - low) / (high - low) : 0, short_number(mean).text);
        }
    }
    cd_heatmap_style style = {.low = "low",
                              .high = "high",
                              .width = json_object_size(means) <= 10 ? CD_SVG_HALF + 16 : 0};
    cd_page_figure(
        page, cd_heatmap_draw(map, style), "State means",
        "Each column's fitted mean in each state; in a regression, at average predictors. "
        "Each column is shaded up to its highest mean, and a 0/1 mark up to 1.");
}

static void add_shares(cd_page *page, const cd_survey *survey) {
    cd_phrase title = cd_phrase_of("%% of %s", survey->unit);
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.y_title = title.text, .sideways = true, .wide = true});
    for (size_t i = 0; survey->size > 0 && i < survey->state_count; i++) {
        const cd_surveyed_state *state = &survey->states[i];
        double percent = 100 * state->size / survey->size;
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_BAR, .category = cd_survey_state_name(survey, i + 1).text,
                              .y = percent, .color = state->color,
                              .note = CD_TEXT_OF("%s (%.1f%%)", CD_NUMBER(state->size), percent)});
    }
    cd_page_figure(page, cd_plot_draw(plot), "Size of each state",
                   CD_TEXT_OF("The %s that were decoded into each state.", survey->unit));
}

static void add_transitions(cd_page *page, const cd_survey *survey) {
    const json_t *model = survey->header->model, *rows = json_object_get(model, "transition");
    size_t states = MIN(json_array_size(rows), survey->state_count);
    cd_heatmap *map = heatmap_of_states(survey);
    for (size_t to = 0; states > 1 && to < states; to++) {
        cd_phrase name = cd_phrase_of("%zu", to + 1);
        cd_heatmap_column(map, name.text, survey->states[to].color);
        for (size_t from = 0; from < states; from++) {
            double probability = number_at(json_array_get(rows, from), to);
            cd_heatmap_set(map, cd_survey_state_name(survey, from + 1).text, name.text,
                           sqrt(probability), short_number(probability).text);
        }
    }
    double distance = number_of(json_object_get(model, "distance"));
    cd_phrase reach = cd_phrase_of(" They hold for records far apart; within about %s a record is "
                                   "likelier to keep its neighbour's state.",
                                   cd_phrase_bases(distance).text);
    cd_heatmap_style style = {
        .low = "0", .high = "1", .width = states <= 11 ? CD_SVG_HALF + 16 : 0};
    cd_page_figure(
        page, cd_heatmap_draw(map, style), "Transitions",
        CD_TEXT_OF("Probabilities of going from the row's state to the column's, shaded by "
                   "their square root.%s",
                   distance > 0 ? reach.text : ""));
}

static void add_criterion(cd_page *page, const json_t *model, const char *key, const char *name) {
    const json_t *fits = json_object_get(model, "fits");
    cd_plot *plot = cd_plot_new((cd_plot_style){"states", name, .x_scale = CD_SCALE_WHOLE});
    for (size_t i = 0; json_array_size(fits) > 1 && i < json_array_size(fits); i++) {
        const json_t *fit = json_array_get(fits, i);
        cd_mark mark = {CD_MARK_LINE, .x = number_of(json_object_get(fit, "states")),
                        .y = number_of(json_object_get(fit, key)), .color = CD_ACCENT};
        cd_plot_add(plot, mark);
        cd_phrase tip = cd_phrase_of("%g states: %.2f", mark.x, mark.y);
        mark.tip = tip.text;
        mark.faint = mark.x != number_of(json_object_get(model, "states"));
        if (!mark.faint) mark.color = CD_CONTRAST;
        cd_plot_add_as(plot, mark, CD_MARK_DOT);
    }
    cd_page_figure(page, cd_plot_draw(plot), CD_TEXT_OF("Number of states, by %s", name),
                   "Larger is better. The filled point is the model on this page.");
}

static void add_trace(cd_page *page, const json_t *trace) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){"iteration", "log-likelihood", .x_scale = CD_SCALE_WHOLE});
    size_t count = json_array_size(trace);
    for (size_t i = 0; count > 1 && i < count; i += 1 + count / 2000)
        cd_plot_add(plot, (cd_mark){CD_MARK_LINE, .x = (double)i + 1, .y = number_at(trace, i),
                                    .color = CD_ACCENT});
    cd_page_figure(page, cd_plot_draw(plot), "Convergence",
                   "The best start's log-likelihood as its fit went on. It should end level.");
}

static void add_starts(cd_page *page, const json_t *starts) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){"start", "log-likelihood", .x_scale = CD_SCALE_WHOLE});
    for (size_t i = 0; json_array_size(starts) > 1 && i < json_array_size(starts); i++)
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_DOT, .x = (double)i + 1, .y = number_at(starts, i),
                              .color = CD_ACCENT, .tip = CD_TEXT_OF("%.2f", number_at(starts, i))});
    cd_page_figure(page, cd_plot_draw(plot), "Starts",
                   "The log-likelihood that each start reached. When several share the highest, "
                   "it is less likely to be a local optimum.");
}

void cd_figures_model(cd_page *page, const cd_survey *survey) {
    const json_t *model = survey->header->model;
    cd_page_section(page, CD_SECTION_STATES);
    add_means(page, survey);
    add_transitions(page, survey);
    add_shares(page, survey);
    cd_page_section(page, CD_SECTION_FIT);
    add_criterion(page, model, "bic", "BIC");
    add_criterion(page, model, "held_out", "held-out log-likelihood");
    add_trace(page, json_object_get(model, "trace"));
    add_starts(page, json_object_get(model, "starts"));
}
