/* Figures from the tables of regress and predict. Each response has a pane. */
#include <math.h>

#include "report/exhibit.h"
#include "report/plot.h"
#include "stream/colors.h"

#define SIGNIFICANT 0.05

static cd_series series_of(const cd_exhibit *exhibit, size_t row) {
    const char *state = cd_listing_text(exhibit->listing, row, "state");
    if (strcmp(state, "single") == 0) return (cd_series){{"one regression"}, CD_MUTED};
    if (strcmp(state, "all") == 0) return (cd_series){{"all states"}, CD_INK};
    cd_series series = cd_exhibit_state(exhibit, row, "state", "label");
    double other = cd_listing_number(exhibit->listing, row, "other"),
           first = cd_listing_number(exhibit->listing, row, "state");
    if (!(first >= 1 && other > first && other <= CD_MAX_STATES)) return series;
    return (cd_series){
        cd_phrase_of("%s − %s", series.name.text,
                     cd_exhibit_state(exhibit, row, "other", "").name.text),
        cd_color_safe(NULL, (size_t)(8 + (other - 1) * (other - 2) / 2 + first + 1))};
}

static cd_svg *draw_explained(const cd_exhibit *exhibit, const GArray *rows) {
    cd_plot *plot = cd_plot_new((cd_plot_style){.y_title = "R²", .sideways = true});
    for (size_t i = 0; i < rows->len; i++) {
        size_t row = g_array_index(rows, size_t, i);
        cd_series series = series_of(exhibit, row);
        double r2 = cd_listing_number(exhibit->listing, row, "r2_conditional");
        cd_plot_add(plot, (cd_mark){CD_MARK_BAR, .category = series.name.text, .y = r2,
                                    .color = series.color,
                                    .note = CD_TEXT_OF("%.2f (%s genes)", r2,
                                                       CD_NUMBER(cd_listing_number(
                                                           exhibit->listing, row, "genes")))});
    }
    return cd_plot_draw(plot);
}

void cd_exhibit_explained(const cd_exhibit *exhibit) {
    cd_exhibit_panes(exhibit, "response", draw_explained);
    cd_exhibit_figure(
        exhibit, NULL, "Variance explained",
        "R² of the genes assigned to each state. It is optimistic, since the response "
        "helped to assign them; chromdom predict --folds measures prediction.");
}

/* Windows go along their mark's panel, and other terms down a list. */
static cd_svg *draw_terms(const cd_exhibit *exhibit, const GArray *rows, const char *title,
                          const char *axis) {
    const cd_listing *listing = exhibit->listing;
    const cd_header *header = exhibit->survey->header;
    cd_plot *windows =
        cd_plot_new((cd_plot_style){"from the TSS", axis, CD_SCALE_POSITION, .same_y = true});
    cd_plot *others = cd_plot_new((cd_plot_style){.y_title = axis, .sideways = true});
    for (size_t i = 0; i < rows->len; i++) {
        size_t row = g_array_index(rows, size_t, i);
        const char *term = cd_listing_text(listing, row, "term");
        if (strcmp(term, "(intercept)") == 0) continue;
        size_t column = cd_header_find(header, term);
        const cd_attributes *attributes =
            column == CD_NONE ? NULL : &header->columns[column].attributes;
        bool offset = attributes && !isnan(attributes->offset);
        cd_series series = series_of(exhibit, row);
        cd_mark mark = {.panel = offset ? attributes->mark : NULL,
                        .series = series.name.text,
                        .category = offset ? NULL : term,
                        .x = offset ? attributes->offset : 0,
                        .y = cd_listing_number(listing, row, title),
                        .low = cd_listing_number(listing, row, "lower"),
                        .high = cd_listing_number(listing, row, "upper"),
                        .color = series.color};
        cd_plot *plot = offset ? windows : others;
        cd_plot_add(plot, (cd_mark){CD_MARK_Y_RULE, mark.panel, .color = CD_RULE});
        if (offset && isnan(mark.low)) cd_plot_add_as(plot, mark, CD_MARK_LINE);
        cd_plot_add_as(plot, mark, CD_MARK_WHISKER);
        cd_phrase tip = cd_phrase_of("%s, %s: %s", term, series.name.text, CD_NUMBER(mark.y));
        mark.tip = tip.text;
        mark.faint = cd_listing_has(listing, "p_bonferroni") &&
                     !(cd_listing_number(listing, row, "p_bonferroni") <= SIGNIFICANT);
        cd_plot_add_as(plot, mark,
                       offset || cd_listing_has(listing, "lower") ? CD_MARK_DOT : CD_MARK_BAR);
    }
    GPtrArray *parts = g_ptr_array_new();
    cd_svg *drawn[] = {cd_plot_draw(windows), cd_plot_draw(others)};
    for (size_t i = 0; i < 2; i++)
        if (drawn[i]) g_ptr_array_add(parts, drawn[i]);
    return cd_svg_tile(parts);
}

#define INTERVAL_CAPTION                                                                          \
    "Lines are 95% intervals that allow for uncertain states. Filled points have p at most 0.05 " \
    "after Bonferroni's correction. The intercept is in the table."

static cd_svg *draw_coefficients(const cd_exhibit *exhibit, const GArray *rows) {
    return draw_terms(exhibit, rows, "estimate", "coefficient");
}

void cd_exhibit_coefficients(const cd_exhibit *exhibit) {
    cd_exhibit_panes(exhibit, "response", draw_coefficients);
    cd_exhibit_figure(exhibit, NULL, "Coefficients", INTERVAL_CAPTION);
}

static cd_svg *draw_differences(const cd_exhibit *exhibit, const GArray *rows) {
    return draw_terms(exhibit, rows, "difference", "difference");
}

void cd_exhibit_coefficient_differences(const cd_exhibit *exhibit) {
    cd_exhibit_panes(exhibit, "response", draw_differences);
    cd_exhibit_figure(exhibit, NULL, "Differences in coefficients", INTERVAL_CAPTION);
}

static cd_svg *draw_marginal(const cd_exhibit *exhibit, const GArray *rows) {
    return draw_terms(exhibit, rows, "signed_r2_conditional", "signed R²");
}

void cd_exhibit_marginal(const cd_exhibit *exhibit) {
    cd_exhibit_panes(exhibit, "response", draw_marginal);
    cd_exhibit_figure(exhibit, NULL, "Each predictor alone",
                      "R² of the response on one predictor, with the sign of its slope, among the "
                      "genes assigned to each state.");
}

static cd_svg *draw_accuracy(const cd_exhibit *exhibit, const GArray *rows) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.y_title = "R² of held-out genes", .sideways = true});
    g_autoptr(cd_names) methods = cd_names_new();
    for (size_t i = 0; i < rows->len; i++) {
        size_t row = g_array_index(rows, size_t, i);
        const char *method = cd_listing_text(exhibit->listing, row, "method");
        bool single = strcmp(method, "single") == 0;
        double r2 = cd_listing_number(exhibit->listing, row, "r2");
        cd_plot_add(
            plot,
            (cd_mark){CD_MARK_BAR, .series = single ? "one regression" : method,
                      .category = series_of(exhibit, row).name.text, .note = CD_TEXT_OF("%.3f", r2),
                      .y = r2,
                      .color = single ? CD_MUTED
                                      : cd_color_safe(NULL, 3 + cd_names_add(methods, method))});
    }
    return cd_plot_draw(plot);
}

void cd_exhibit_accuracy(const cd_exhibit *exhibit) {
    cd_exhibit_panes(exhibit, "response", draw_accuracy);
    cd_exhibit_figure(
        exhibit, NULL, "Cross-validation",
        "How well each method predicts genes that it never saw, by their predicted state.");
}
