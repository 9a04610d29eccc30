/* Figures of the model in the stream's header: what its states are, and how it was chosen. */
#include <math.h>

#include "report/figures.h"
#include "report/heatmap.h"
#include "report/plot.h"
#include "stats/state_matches.h"

#define FULL_SHADE 8 /* the least fold that gets it, so that a weak mark stays pale */

static cd_heatmap *heatmap_of_states(const cd_report_stream *stream) {
    cd_heatmap *map = cd_heatmap_new();
    for (size_t i = 0; i < stream->state_count; i++)
        cd_heatmap_row(map, stream->states[i].name.text, stream->states[i].color);
    return map;
}

static bool is_probability(const cd_stored_model *model, const char *column) {
    for (size_t i = 0; i < model->emission_count; i++)
        if (g_strv_contains((const char **)model->emissions[i].columns, column))
            return cd_arrays_find(model->emissions[i].parameters, "probability");
    return false;
}

static cd_phrase short_number(double value) {
    return fabs(value) < 1 ? cd_phrase_of("%.2f", value) : cd_phrase_compact(value);
}

/* A model that train did not make has no "means", and the report loads no plugin to work them out.
 * A parameter with one of these names is taken for the means, whichever family it belongs to. */
static cd_arrays means_from_parameters(const cd_stored_model *model) {
    cd_arrays means = {0};
    for (size_t i = 0; i < model->emission_count; i++) {
        const cd_stored_emission *emission = &model->emissions[i];
        const cd_array *rows = cd_arrays_find(emission->parameters, "mean");
        if (!rows) rows = cd_arrays_find(emission->parameters, "rate");
        if (!rows) rows = cd_arrays_find(emission->parameters, "probability");
        for (size_t j = 0; rows && rows->axes == 2 && j < rows->shape[1] && emission->columns[j];
             j++) {
            cd_array *own = cd_array_of_list(emission->columns[j], rows->shape[0], NULL);
            for (size_t k = 0; k < own->count; k++)
                own->values[k] = rows->values[k * rows->shape[1] + j];
            cd_arrays_put(&means, own);
        }
    }
    return means;
}

/* The "fold" of a column in a state, or NaN if its family has none. */
static double fold_of(const cd_stored_model *model, const char *column, size_t state) {
    for (size_t i = 0; i < model->emission_count; i++) {
        const cd_stored_emission *emission = &model->emissions[i];
        const cd_array *rows = cd_arrays_find(emission->parameters, "fold");
        for (size_t j = 0; rows && rows->axes == 2 && j < rows->shape[1] && emission->columns[j];
             j++)
            if (g_str_equal(emission->columns[j], column))
                return cd_array_at(rows, state * rows->shape[1] + j);
    }
    return NAN;
}

static void add_folds(cd_html_page *page, const cd_report_stream *stream) {
    const cd_stored_model *model = stream->header->model;
    cd_heatmap *map = heatmap_of_states(stream);
    size_t shown = 0;
    for (size_t e = 0; e < model->emission_count; e++) {
        for (char **mark = model->emissions[e].columns; *mark; mark++) {
            if (isnan(fold_of(model, *mark, 0))) continue;
            double reach = log(FULL_SHADE);
            for (size_t i = 0; i < model->states; i++)
                reach = fmax(reach, log(fold_of(model, *mark, i)));
            for (size_t i = 0; i < model->states; i++) {
                double fold = fold_of(model, *mark, i);
                cd_heatmap_set(map, stream->states[i].name.text, *mark, fmax(log(fold) / reach, -1),
                               short_number(fold).text);
            }
            shown++;
        }
    }
    cd_heatmap_style style = {.low = "depleted",
                              .high = "enriched",
                              .diverging = true,
                              .width = shown <= 10 ? CD_SVG_HALF + 16 : 0};
    cd_html_figure(page, cd_heatmap_draw(map, style), "Folds over the background",
                   "How many times more reads each mark has in a state than in the background, "
                   "where it is 1. Each mark is shaded on a log scale up to its highest fold.");
}

static void add_means(cd_html_page *page, const cd_report_stream *stream) {
    const cd_stored_model *model = stream->header->model;
    cd_arrays means = model->notes->means.count ? cd_arrays_copy(model->notes->means)
                                                : means_from_parameters(model);
    cd_heatmap *map = heatmap_of_states(stream);
    for (size_t c = 0; c < means.count; c++) {
        const cd_array *values = means.at[c];
        if (!isnan(fold_of(model, values->name, 0))) continue;
        double low = 0, high = is_probability(model, values->name) ? 1 : -INFINITY;
        for (size_t i = 0; i < stream->state_count; i++) {
            low = fmin(low, cd_array_at(values, i));
            high = fmax(high, cd_array_at(values, i));
        }
        for (size_t i = 0; i < stream->state_count; i++) {
            double mean = cd_array_at(values, i);
            cd_heatmap_set(map, stream->states[i].name.text, values->name,
                           high > low ? (mean - low) / (high - low) : 0, short_number(mean).text);
        }
    }
    cd_heatmap_style style = {
        .low = "low", .high = "high", .width = means.count <= 10 ? CD_SVG_HALF + 16 : 0};
    cd_arrays_clear(&means);
    cd_html_figure(
        page, cd_heatmap_draw(map, style), "State means",
        "Each column's fitted mean in each state; in a regression, at average predictors. "
        "Each column is shaded up to its highest mean, and a 0/1 mark up to 1.");
}

static void add_shares(cd_html_page *page, const cd_report_stream *stream) {
    cd_phrase title = cd_phrase_of("%% of %s", stream->unit);
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.y_title = title.text, .sideways = true, .wide = true});
    for (size_t i = 0; stream->size > 0 && i < stream->state_count; i++) {
        const cd_report_state *state = &stream->states[i];
        double percent = 100 * state->size / stream->size;
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_BAR, .category = state->name.text, .y = percent,
                              .color = state->color,
                              .note = CD_TEXT_OF("%s (%.1f%%)", CD_NUMBER(state->size), percent)});
    }
    cd_html_figure(page, cd_plot_draw(plot), "Size of each state",
                   CD_TEXT_OF("The %s that were decoded into each state.", stream->unit));
}

static void add_transitions(cd_html_page *page, const cd_report_stream *stream) {
    const cd_stored_model *model = stream->header->model;
    size_t states = model->states;
    cd_heatmap *map = heatmap_of_states(stream);
    for (size_t to = 0; states > 1 && to < states; to++) {
        cd_phrase name = cd_phrase_of("%zu", to + 1);
        cd_heatmap_column(map, name.text, stream->states[to].color);
        for (size_t from = 0; from < states; from++) {
            double probability = model->transition->values[from * states + to];
            cd_heatmap_set(map, stream->states[from].name.text, name.text, sqrt(probability),
                           short_number(probability).text);
        }
    }
    cd_phrase reach = cd_phrase_of(" They hold for records far apart; within about %s a record is "
                                   "likelier to keep its neighbour's state.",
                                   cd_phrase_bases(model->distance).text);
    cd_heatmap_style style = {
        .low = "0", .high = "1", .width = states <= 11 ? CD_SVG_HALF + 16 : 0};
    cd_html_figure(
        page, cd_heatmap_draw(map, style), "Transitions",
        CD_TEXT_OF("Probabilities of going from the row's state to the column's, shaded by "
                   "their square root.%s",
                   model->distance > 0 ? reach.text : ""));
}

typedef struct {
    const char *name, *axis, *caption;
    size_t offset; /* in a fit's notes */
    double needed; /* NaN if there is no such level, or each fit has its own */
} fit_measure;

static void add_criterion(cd_html_page *page, const cd_stored_model *model, fit_measure measure) {
    const GPtrArray *fits = model->notes->fits;
    const char *none_found = model->notes->none_found;
    cd_plot *plot = cd_plot_new((cd_plot_style){"states", measure.axis, .x_scale = CD_AXIS_WHOLE});
    for (size_t i = 0; fits && fits->len > 1 && i < fits->len; i++) {
        const cd_notes *fit = fits->pdata[i];
        double value = G_STRUCT_MEMBER(double, fit, measure.offset);
        double needed =
            measure.offset == offsetof(cd_notes, persistence) ? fit->needed : measure.needed;
        if (!isnan(value + needed))
            cd_plot_add(plot, (cd_mark){CD_MARK_LINE, .series = "needed", .x = fit->states,
                                        .y = needed, .color = CD_RULE, .faint = true});
        cd_mark mark = {CD_MARK_LINE, .x = fit->states, .y = isfinite(value) ? value : NAN,
                        .color = CD_ACCENT};
        cd_plot_add(plot, mark);
        cd_phrase tip = cd_phrase_of("%g states: %.*f", mark.x, isnan(needed) ? 2 : 3, mark.y);
        mark.tip = tip.text;
        mark.faint = mark.x != (double)model->states;
        if (!mark.faint && !none_found) mark.color = CD_CONTRAST;
        cd_plot_add_as(plot, mark, CD_MARK_DOT);
    }
    g_autofree char *caption =
        g_strconcat(measure.caption, " The filled point is the model on this page",
                    none_found ? ", but no number of states was found." : ".", NULL);
    cd_html_figure(page, cd_plot_draw(plot), CD_TEXT_OF("Number of states, by %s", measure.name),
                   caption);
}

static void add_criteria(cd_html_page *page, const cd_stored_model *model) {
    static const fit_measure measures[] = {
        {"persistence", "persistence",
         "How well what each further state adds is shared by records a few places apart. States "
         "count up to the last one above the dashed line.",
         offsetof(cd_notes, persistence), NAN},
        {"replicates", "agreement",
         "How well replicates agree on the two states that they confuse most; 0 is chance. They "
         "support a model above the dashed line.",
         offsetof(cd_notes, agreement), CD_SUPPORTED},
        {"BIC", "BIC", "Larger is better.", offsetof(cd_notes, bic), NAN},
        {"held-out log-likelihood", "held-out log-likelihood", "Larger is better.",
         offsetof(cd_notes, held_out), NAN}};
    for (size_t m = 0; m < G_N_ELEMENTS(measures); m++) add_criterion(page, model, measures[m]);
    if (!model->notes->none_found) return;
    g_autofree char *notice =
        g_strconcat("No number of states was found: ", model->notes->none_found, ".", NULL);
    cd_html_notice(page, notice);
}

static void add_matches(cd_html_page *page, const cd_report_stream *stream) {
    const cd_stored_model *model = stream->header->model;
    const GPtrArray *fits = model->notes->fits;
    cd_heatmap *map = heatmap_of_states(stream);
    for (size_t i = 0; fits && i < fits->len; i++) {
        const cd_notes *fit = fits->pdata[i];
        for (size_t k = 0; fit->states != (double)model->states && k < model->states; k++) {
            double correlation = cd_best_match(model->notes->means, k, fit->means).correlation;
            if (isnan(correlation)) continue;
            cd_heatmap_set(map, stream->states[k].name.text, CD_TEXT_OF("%g", fit->states),
                           pow(fmax(correlation, 0), 4), CD_TEXT_OF("%.2f", correlation));
        }
    }
    cd_heatmap_style style = {.low = "unlike", .high = "alike"};
    cd_html_figure(page, cd_heatmap_draw(map, style), "Best matches in the other models",
                   "The correlation, across the marks, of each state with its best match in the "
                   "model that has the column's number of states. A state that only larger models "
                   "match is lost with fewer.");
}

static void add_trace(cd_html_page *page, const cd_array *trace) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){"iteration", "log-likelihood", .x_scale = CD_AXIS_WHOLE});
    size_t count = trace ? trace->count : 0;
    for (size_t i = 0; count > 1 && i < count; i += 1 + count / 2000)
        cd_plot_add(plot, (cd_mark){CD_MARK_LINE, .x = (double)i + 1, .y = cd_array_at(trace, i),
                                    .color = CD_ACCENT});
    cd_html_figure(page, cd_plot_draw(plot), "Convergence",
                   "The best start's log-likelihood as its fit went on. It should end level.");
}

static void add_starts(cd_html_page *page, const cd_array *starts) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){"start", "log-likelihood", .x_scale = CD_AXIS_WHOLE});
    for (size_t i = 0; starts && starts->count > 1 && i < starts->count; i++)
        cd_plot_add(plot, (cd_mark){CD_MARK_DOT, .x = (double)i + 1, .y = cd_array_at(starts, i),
                                    .color = CD_ACCENT,
                                    .tip = CD_TEXT_OF("%.2f", cd_array_at(starts, i))});
    cd_html_figure(page, cd_plot_draw(plot), "Starts",
                   "The log-likelihood that each start reached. When several share the highest, "
                   "it is less likely to be a local optimum.");
}

void cd_figures_model(cd_html_page *page, const cd_report_stream *stream) {
    const cd_stored_model *model = stream->header->model;
    cd_html_enter_section(page, CD_SECTION_STATES);
    if (model) add_folds(page, stream);
    if (model) add_means(page, stream);
    if (model) add_transitions(page, stream);
    add_shares(page, stream);
    if (!model) return;
    cd_html_enter_section(page, CD_SECTION_FIT);
    add_criteria(page, model);
    add_matches(page, stream);
    add_trace(page, model->notes->trace);
    add_starts(page, model->notes->starts);
}
