/* Figures from the tables of describe. */
#include <math.h>

#include "report/exhibit.h"
#include "report/heatmap.h"
#include "report/plot.h"

#define MOST_MATRICES 30
#define SIGNIFICANT 0.05

/* A state and a group. The group that lacks a property is drawn paler. */
static cd_series stratum_of(const cd_exhibit *exhibit, size_t row, const char *prefix) {
    cd_series series = cd_exhibit_state(exhibit, row, CD_TEXT_OF("%sstate", prefix),
                                        CD_TEXT_OF("%slabel", prefix));
    const char *group = cd_listing_text(exhibit->listing, row, CD_TEXT_OF("%sgroup", prefix));
    if (*group && strcmp(group, "all") != 0)
        series.name = cd_phrase_of("%s, %s", series.name.text, group);
    if (g_str_has_suffix(group, "=0")) series.color = cd_svg_pale(series.color);
    return series;
}

static cd_phrase comparison_of(const cd_exhibit *exhibit, size_t row) {
    cd_series first = stratum_of(exhibit, row, "");
    if (!*cd_listing_text(exhibit->listing, row, "other_group")) return first.name;
    return cd_phrase_of("%s − %s", first.name.text, stratum_of(exhibit, row, "other_").name.text);
}

#define BOX_CAPTION \
    "Boxes show the median and quartiles. Whiskers end at the extremes, or 1.5 box lengths out."

static void add_box(cd_plot *plot, const cd_listing *listing, size_t row, cd_mark mark) {
    double lower = cd_listing_number(listing, row, "lower_quartile");
    double upper = cd_listing_number(listing, row, "upper_quartile"), reach = 1.5 * (upper - lower);
    mark.low = fmax(cd_listing_number(listing, row, "minimum"), lower - reach);
    mark.high = fmin(cd_listing_number(listing, row, "maximum"), upper + reach);
    cd_plot_add_as(plot, mark, CD_MARK_WHISKER);
    mark.low = lower;
    mark.high = upper;
    mark.y = cd_listing_number(listing, row, "median");
    cd_phrase tip = cd_phrase_of("%s: median %s, mean %s", mark.category, CD_NUMBER(mark.y),
                                 CD_NUMBER(cd_listing_number(listing, row, "mean")));
    mark.tip = tip.text;
    cd_plot_add_as(plot, mark, CD_MARK_BOX);
}

void cd_exhibit_summary(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    cd_plot *profiles =
        cd_plot_new((cd_plot_style){"from the TSS", "mean", .x_scale = CD_SCALE_POSITION});
    bool crowded = exhibit->survey->state_count > 4 ||
                   (listing->rows && strcmp(cd_listing_text(listing, 0, "group"), "all") != 0);
    cd_plot *boxes = cd_plot_new((cd_plot_style){.sideways = crowded});
    for (size_t row = 0; row < listing->rows; row++) {
        cd_series series = stratum_of(exhibit, row, "");
        double offset = cd_listing_number(listing, row, "offset");
        if (isnan(offset))
            add_box(boxes, listing, row,
                    (cd_mark){.panel = cd_listing_text(listing, row, "column"),
                              .category = series.name.text,
                              .color = series.color});
        else
            cd_plot_add(profiles, (cd_mark){CD_MARK_LINE, cd_listing_text(listing, row, "mark"),
                                            series.name.text, .x = offset,
                                            .y = cd_listing_number(listing, row, "mean"),
                                            .color = series.color});
    }
    cd_exhibit_figure(exhibit, cd_plot_draw(profiles), "Profiles around the TSS",
                      "Each mark's mean in windows from upstream to downstream.");
    cd_exhibit_figure(exhibit, cd_plot_draw(boxes), "Distributions by state", BOX_CAPTION);
}

void cd_exhibit_differences(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    cd_heatmap *map = cd_heatmap_new();
    for (size_t row = 0; row < listing->rows; row++) {
        double difference = cd_listing_number(listing, row, "mean_difference"),
               q = cd_listing_number(listing, row, "q");
        double strength = q > SIGNIFICANT ? 0 : CLAMP(0.2 - 0.08 * log10(q), 0, 1);
        cd_heatmap_set(map, comparison_of(exhibit, row).text,
                       cd_listing_text(listing, row, "column"), copysign(strength, difference),
                       cd_phrase_compact(difference).text);
    }
    cd_heatmap_style style = {.low = "lower", .high = "higher", .diverging = true};
    cd_exhibit_figure(
        exhibit, cd_heatmap_draw(map, style), "Differences in means",
        "Coloured where q is at most 0.05, and darkest from 1e-10. Columns that chose "
        "the states differ by construction, and are no independent evidence.");
}

static void set_both(cd_heatmap *map, const cd_listing *listing, size_t row, double shade,
                     double value) {
    const char *names[] = {cd_listing_text(listing, row, "column"),
                           cd_listing_text(listing, row, "other_column")};
    for (size_t i = 0; i < 2; i++) {
        cd_heatmap_row(map, names[i], CD_NO_CHIP);
        cd_heatmap_column(map, names[i], CD_NO_CHIP);
    }
    cd_phrase text = isnan(value) ? cd_phrase_number(value) : cd_phrase_of("%.2f", value);
    for (size_t i = 0; i < 2; i++) cd_heatmap_set(map, names[i], names[1 - i], shade, text.text);
}

/* Small matrices stand side by side, and large ones each get a pane. */
static cd_svg *draw_matrices(const cd_exhibit *exhibit, const char *title, double largest) {
    const cd_listing *listing = exhibit->listing;
    g_autoptr(cd_names) names = cd_names_new();
    cd_heatmap *maps[MOST_MATRICES] = {0};
    for (size_t row = 0; row < listing->rows; row++) {
        size_t index = cd_names_add(names, comparison_of(exhibit, row).text);
        if (index >= MOST_MATRICES) continue;
        if (!maps[index]) maps[index] = cd_heatmap_new();
        double value = cd_listing_number(listing, row, title);
        set_both(maps[index], listing, row, value / largest, value);
    }
    size_t count = cd_names_count(names), drawn = MIN(count, MOST_MATRICES);
    cd_page_omit_panes(exhibit->page, count - drawn);
    bool in_panes = count > 4 || listing->rows > 200 * count;
    GPtrArray *parts = g_ptr_array_new();
    cd_phrase low = cd_phrase_of("−%g", largest), high = cd_phrase_of("+%g", largest);
    for (size_t i = 0; i < drawn; i++) {
        cd_heatmap_style style = {cd_names_at(names, i),
                                  low.text,
                                  high.text,
                                  .diverging = true,
                                  .square = true,
                                  .width = in_panes ? 800 : count == 3 ? 320 : CD_SVG_HALF};
        if (in_panes)
            cd_page_pane(exhibit->page, style.title, cd_heatmap_draw(maps[i], style));
        else
            g_ptr_array_add(parts, cd_heatmap_draw(maps[i], style));
    }
    return cd_svg_tile(parts);
}

void cd_exhibit_correlations(const cd_exhibit *exhibit) {
    cd_exhibit_figure(exhibit, draw_matrices(exhibit, "correlation", 1), "Correlations by state",
                      "Pearson's correlation of each two columns.");
}

void cd_exhibit_correlation_differences(const cd_exhibit *exhibit) {
    cd_exhibit_figure(
        exhibit, draw_matrices(exhibit, "correlation_difference", 0.5),
        "Differences in correlation",
        "The first state's correlations minus the second's. The table has their tests.");
}

void cd_exhibit_neighbors(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.x_title = "distance", .y_title = "absolute difference"});
    for (size_t row = 0; row < listing->rows; row++)
        add_box(plot, listing, row,
                (cd_mark){.panel = cd_listing_text(listing, row, "column"),
                          .category = CD_TEXT_OF(
                              "<%s",
                              cd_phrase_bases(cd_listing_number(listing, row, "distance_to")).text),
                          .color = CD_ACCENT});
    cd_exhibit_figure(exhibit, cd_plot_draw(plot), "Neighbours by distance",
                      "How much adjacent records differ, by how far apart they lie. " BOX_CAPTION);
}

static cd_svg *draw_histograms(const cd_exhibit *exhibit, const GArray *rows) {
    const cd_listing *listing = exhibit->listing;
    cd_plot *plot =
        cd_plot_new((cd_plot_style){"value", exhibit->survey->unit, .x_scale = CD_SCALE_WHOLE});
    for (size_t i = 0; i < rows->len; i++) {
        size_t row = g_array_index(rows, size_t, i);
        cd_series stratum = stratum_of(exhibit, row, "");
        double low = cd_listing_number(listing, row, "from") - 0.5,
               high = cd_listing_number(listing, row, "to") - 0.5;
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_BAR, stratum.name.text, "observed", .low = low, .high = high,
                              .y = cd_listing_number(listing, row, "observed"), .color = 0xc3cad2});
        cd_mark fitted = {CD_MARK_LINE,
                          stratum.name.text,
                          "Gaussian",
                          .x = (low + high) / 2,
                          .y = cd_listing_number(listing, row, "gaussian"),
                          .color = CD_ACCENT};
        cd_plot_add(plot, fitted);
        cd_plot_add(plot, (cd_mark){CD_MARK_LINE, fitted.panel, "Poisson", .x = fitted.x,
                                    .y = cd_listing_number(listing, row, "poisson"),
                                    .color = CD_CONTRAST, .clipped = true});
    }
    return cd_plot_draw(plot);
}

void cd_exhibit_histogram(const cd_exhibit *exhibit) {
    cd_exhibit_panes(exhibit, "column", draw_histograms);
    cd_exhibit_figure(
        exhibit, NULL, "Gaussian and Poisson fits",
        "Observed counts of values, without the outer 0.5% on each side, and those that "
        "each family expects. A Poisson curve is cut off at the top of its panel.");
}
