/* The figures of result tables. A table's header line says its kind, and so what to draw. */
#include <math.h>

#include "report/figures.h"
#include "report/heatmap.h"
#include "report/plot.h"
#include "stream/colors.h"

#define MOST_PANES 40
#define MOST_MATRICES 30
#define NULL_CLASSES 24
#define LARGEST_LOG_FOLD 5.0
#define SIGNIFICANT 0.05

/* cd_html_figure(), with the table's file named in the caption. */
static void add_figure(const cd_table_view *on, cd_svg *svg, const char *title,
                       const char *caption) {
    g_autofree char *whole = g_strdup_printf("%s From %s.", caption, on->table->name);
    cd_html_figure(on->page, svg, title, whole);
}

/* A cell's shade, or none if its row has a test that it fails. */
static double if_significant(const cd_table_view *on, size_t row, double shade) {
    bool fails =
        cd_report_table_has(on->table, "q") && !(cd_view_number(on, row, "q") <= SIGNIFICANT);
    return fails && !isnan(shade) ? 0 : shade;
}

/* The tables of describe. */

/* A state and a group. The group that lacks a property is drawn paler. */
static cd_series_style stratum_of(const cd_table_view *on, size_t row, const char *prefix) {
    cd_series_style series =
        cd_view_state(on, row, CD_TEXT_OF("%sstate", prefix), CD_TEXT_OF("%slabel", prefix));
    const char *group = cd_view_text(on, row, CD_TEXT_OF("%sgroup", prefix));
    if (*group && strcmp(group, "all") != 0)
        series.name = cd_phrase_of("%s, %s", series.name.text, group);
    if (g_str_has_suffix(group, "=0")) series.color = cd_svg_pale(series.color);
    return series;
}

static cd_phrase comparison_of(const cd_table_view *on, size_t row) {
    cd_series_style first = stratum_of(on, row, "");
    if (!*cd_view_text(on, row, "other_group")) return first.name;
    return cd_phrase_of("%s − %s", first.name.text, stratum_of(on, row, "other_").name.text);
}

static void add_box(cd_plot *plot, const cd_table_view *on, size_t row, cd_mark mark) {
    double lower = cd_view_number(on, row, "lower_quartile");
    double upper = cd_view_number(on, row, "upper_quartile"), reach = 1.5 * (upper - lower);
    mark.low = fmax(cd_view_number(on, row, "minimum"), lower - reach);
    mark.high = fmin(cd_view_number(on, row, "maximum"), upper + reach);
    cd_plot_add_as(plot, mark, CD_MARK_WHISKER);
    mark.low = lower;
    mark.high = upper;
    mark.y = cd_view_number(on, row, "median");
    cd_phrase tip = cd_phrase_of("%s: median %s, mean %s", mark.category, CD_NUMBER(mark.y),
                                 CD_NUMBER(cd_view_number(on, row, "mean")));
    mark.tip = tip.text;
    cd_plot_add_as(plot, mark, CD_MARK_BOX);
}

static cd_svg *draw_summary(const cd_table_view *on) {
    cd_plot *profiles =
        cd_plot_new((cd_plot_style){"from the TSS", "mean", .x_scale = CD_AXIS_POSITION});
    bool crowded = on->stream->state_count > 4 ||
                   (on->count && strcmp(cd_view_text(on, 0, "group"), "all") != 0);
    cd_plot *boxes = cd_plot_new((cd_plot_style){.sideways = crowded});
    for (size_t row = 0; row < on->count; row++) {
        cd_series_style series = stratum_of(on, row, "");
        double offset = cd_view_number(on, row, "offset");
        if (isnan(offset))
            add_box(boxes, on, row,
                    (cd_mark){.panel = cd_view_text(on, row, "column"),
                              .category = series.name.text,
                              .color = series.color});
        else
            cd_plot_add(profiles,
                        (cd_mark){CD_MARK_LINE, cd_view_text(on, row, "mark"), series.name.text,
                                  .x = offset, .y = cd_view_number(on, row, "mean"),
                                  .color = series.color});
    }
    add_figure(on, cd_plot_draw(profiles), "Profiles around the TSS",
               "Each mark's mean in windows from upstream to downstream.");
    return cd_plot_draw(boxes);
}

static cd_svg *draw_mean_differences(const cd_table_view *on) {
    cd_heatmap *map = cd_heatmap_new();
    for (size_t row = 0; row < on->count; row++) {
        double difference = cd_view_number(on, row, "mean_difference"),
               q = cd_view_number(on, row, "q");
        double strength = q > SIGNIFICANT ? 0 : CLAMP(0.2 - 0.08 * log10(q), 0, 1);
        cd_heatmap_set(map, comparison_of(on, row).text, cd_view_text(on, row, "column"),
                       copysign(strength, difference), cd_phrase_compact(difference).text);
    }
    cd_heatmap_style style = {.low = "lower", .high = "higher", .diverging = true};
    return cd_heatmap_draw(map, style);
}

static void set_both(cd_heatmap *map, const cd_table_view *on, size_t row, double shade,
                     double value) {
    const char *names[] = {cd_view_text(on, row, "column"), cd_view_text(on, row, "other_column")};
    for (size_t i = 0; i < 2; i++) {
        cd_heatmap_row(map, names[i], CD_NO_SWATCH);
        cd_heatmap_column(map, names[i], CD_NO_SWATCH);
    }
    cd_phrase text = isnan(value) ? cd_phrase_number(value) : cd_phrase_of("%.2f", value);
    for (size_t i = 0; i < 2; i++) cd_heatmap_set(map, names[i], names[1 - i], shade, text.text);
}

/* Small matrices stand side by side, and large ones each get a pane. */
static cd_svg *draw_matrices(const cd_table_view *on, const char *title, double largest) {
    g_autoptr(cd_names) names = cd_names_new();
    cd_heatmap *maps[MOST_MATRICES] = {0};
    for (size_t row = 0; row < on->count; row++) {
        size_t index = cd_names_add(names, comparison_of(on, row).text);
        if (index >= MOST_MATRICES) continue;
        if (!maps[index]) maps[index] = cd_heatmap_new();
        double value = cd_view_number(on, row, title);
        set_both(maps[index], on, row, if_significant(on, row, value / largest), value);
    }
    size_t count = cd_names_count(names), drawn = MIN(count, MOST_MATRICES);
    cd_html_omit_panes(on->page, count - drawn);
    bool in_panes = count > 4 || on->count > 200 * count;
    cd_svg *svg = NULL;
    cd_phrase low = cd_phrase_of("−%g", largest), high = cd_phrase_of("+%g", largest);
    for (size_t i = 0; i < drawn; i++) {
        cd_heatmap_style style = {cd_names_at(names, i),
                                  low.text,
                                  high.text,
                                  .diverging = true,
                                  .square = true,
                                  .width = in_panes ? 800 : count == 3 ? 320 : CD_SVG_HALF};
        if (in_panes)
            cd_html_pane(on->page, style.title, cd_heatmap_draw(maps[i], style));
        else
            svg = cd_svg_tile(svg, cd_heatmap_draw(maps[i], style));
    }
    return svg;
}

static cd_svg *draw_correlations(const cd_table_view *on) {
    return draw_matrices(on, "correlation", 1);
}

static cd_svg *draw_correlation_differences(const cd_table_view *on) {
    return draw_matrices(on, "correlation_difference", 0.5);
}

static cd_svg *draw_neighbors(const cd_table_view *on) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.x_title = "distance", .y_title = "absolute difference"});
    for (size_t row = 0; row < on->count; row++)
        add_box(plot, on, row,
                (cd_mark){.panel = cd_view_text(on, row, "column"),
                          .category = CD_TEXT_OF(
                              "<%s", cd_phrase_bases(cd_view_number(on, row, "distance_to")).text),
                          .color = CD_ACCENT});
    return cd_plot_draw(plot);
}

static cd_svg *draw_histograms(const cd_table_view *on) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){"value", on->stream->unit, .x_scale = CD_AXIS_WHOLE});
    for (size_t row = 0; row < on->count; row++) {
        cd_series_style stratum = stratum_of(on, row, "");
        double low = cd_view_number(on, row, "from") - 0.5,
               high = cd_view_number(on, row, "to") - 0.5;
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_BAR, stratum.name.text, "observed", .low = low, .high = high,
                              .y = cd_view_number(on, row, "observed"), .color = 0xc3cad2});
        cd_mark fitted = {CD_MARK_LINE,
                          stratum.name.text,
                          "Gaussian",
                          .x = (low + high) / 2,
                          .y = cd_view_number(on, row, "gaussian"),
                          .color = CD_ACCENT};
        cd_plot_add(plot, fitted);
        cd_plot_add(plot, (cd_mark){CD_MARK_LINE, fitted.panel, "Poisson", .x = fitted.x,
                                    .y = cd_view_number(on, row, "poisson"), .color = CD_CONTRAST,
                                    .clipped = true});
    }
    return cd_plot_draw(plot);
}

/* The tables of regress and predict. Each response has a pane. */

static cd_series_style series_of(const cd_table_view *on, size_t row) {
    const char *state = cd_view_text(on, row, "state");
    if (strcmp(state, "single") == 0) return (cd_series_style){{"one regression"}, CD_MUTED};
    if (strcmp(state, "all") == 0) return (cd_series_style){{"all states"}, CD_INK};
    cd_series_style series = cd_view_state(on, row, "state", "label");
    double other = cd_view_number(on, row, "other"), first = cd_view_number(on, row, "state");
    if (!(first >= 1 && other > first && other <= CD_MAX_STATES)) return series;
    return (cd_series_style){
        cd_phrase_of("%s − %s", series.name.text, cd_view_state(on, row, "other", "").name.text),
        cd_color_safe(NULL, (size_t)(8 + (other - 1) * (other - 2) / 2 + first + 1))};
}

static cd_svg *draw_explained(const cd_table_view *on) {
    cd_plot *plot = cd_plot_new((cd_plot_style){.y_title = "R²", .sideways = true});
    for (size_t row = 0; row < on->count; row++) {
        cd_series_style series = series_of(on, row);
        double r2 = cd_view_number(on, row, "r2_conditional");
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_BAR, .category = series.name.text, .y = r2,
                              .color = series.color,
                              .note = CD_TEXT_OF("%.2f (%s genes)", r2,
                                                 CD_NUMBER(cd_view_number(on, row, "genes")))});
    }
    return cd_plot_draw(plot);
}

/* Windows go along their mark's panel, and other terms down a list. */
static cd_svg *draw_terms(const cd_table_view *on, const char *title, const char *axis) {
    const cd_header *header = on->stream->header;
    cd_plot *windows =
        cd_plot_new((cd_plot_style){"from the TSS", axis, CD_AXIS_POSITION, .same_y = true});
    cd_plot *others = cd_plot_new((cd_plot_style){.y_title = axis, .sideways = true});
    for (size_t row = 0; row < on->count; row++) {
        const char *term = cd_view_text(on, row, "term");
        if (strcmp(term, "(intercept)") == 0) continue;
        size_t column = cd_header_find(header, term);
        const cd_attributes *attributes =
            column == CD_NONE ? NULL : &header->columns[column].attributes;
        bool offset = attributes && !isnan(attributes->offset);
        cd_series_style series = series_of(on, row);
        cd_mark mark = {.panel = offset ? attributes->mark : NULL,
                        .series = series.name.text,
                        .category = offset ? NULL : term,
                        .x = offset ? attributes->offset : 0,
                        .y = cd_view_number(on, row, title),
                        .low = cd_view_number(on, row, "lower"),
                        .high = cd_view_number(on, row, "upper"),
                        .color = series.color};
        cd_plot *plot = offset ? windows : others;
        cd_plot_add(plot, (cd_mark){CD_MARK_Y_RULE, mark.panel, .color = CD_RULE});
        if (offset && isnan(mark.low)) cd_plot_add_as(plot, mark, CD_MARK_LINE);
        cd_plot_add_as(plot, mark, CD_MARK_WHISKER);
        cd_phrase tip = cd_phrase_of("%s, %s: %s", term, series.name.text, CD_NUMBER(mark.y));
        mark.tip = tip.text;
        mark.faint = cd_report_table_has(on->table, "p_bonferroni") &&
                     !(cd_view_number(on, row, "p_bonferroni") <= SIGNIFICANT);
        cd_plot_add_as(plot, mark,
                       offset || cd_report_table_has(on->table, "lower") ? CD_MARK_DOT
                                                                         : CD_MARK_BAR);
    }
    return cd_svg_tile(cd_svg_tile(NULL, cd_plot_draw(windows)), cd_plot_draw(others));
}

static cd_svg *draw_coefficients(const cd_table_view *on) {
    return draw_terms(on, "estimate", "coefficient");
}

static cd_svg *draw_differences(const cd_table_view *on) {
    return draw_terms(on, "difference", "difference");
}

static cd_svg *draw_marginal(const cd_table_view *on) {
    return draw_terms(on, "signed_r2_conditional", "signed R²");
}

static cd_svg *draw_accuracy(const cd_table_view *on) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.y_title = "R² of held-out genes", .sideways = true});
    g_autoptr(cd_names) methods = cd_names_new();
    for (size_t row = 0; row < on->count; row++) {
        const char *method = cd_view_text(on, row, "method");
        bool single = strcmp(method, "single") == 0;
        double r2 = cd_view_number(on, row, "r2");
        cd_plot_add(
            plot,
            (cd_mark){CD_MARK_BAR, .series = single ? "one regression" : method,
                      .category = series_of(on, row).name.text, .note = CD_TEXT_OF("%.3f", r2),
                      .y = r2,
                      .color = single ? CD_MUTED
                                      : cd_color_safe(NULL, 3 + cd_names_add(methods, method))});
    }
    return cd_plot_draw(plot);
}

/* The tables of cluster, permute and enrich. */

static cd_svg *draw_gap(const cd_table_view *on) {
    cd_plot *plot = cd_plot_new((cd_plot_style){"clusters", .x_scale = CD_AXIS_WHOLE});
    for (size_t row = 0; row < on->count; row++) {
        double k = cd_view_number(on, row, "k"), gap = cd_view_number(on, row, "gap");
        double error = cd_view_number(on, row, "se");
        const char *spread = "Log of the spread within clusters";
        cd_plot_add(plot, (cd_mark){CD_MARK_LINE, spread, "observed", .x = k,
                                    .y = cd_view_number(on, row, "log_w"), .color = CD_INK});
        cd_plot_add(plot, (cd_mark){CD_MARK_LINE, spread, "expected", .x = k,
                                    .y = cd_view_number(on, row, "expected_log_w"),
                                    .color = CD_RULE, .faint = true});
        cd_mark mark = {CD_MARK_LINE,      "Gap between them", .x = k,
                        .y = gap,          .low = gap - error, .high = gap + error,
                        .color = CD_ACCENT};
        cd_plot_add(plot, mark);
        cd_plot_add_as(plot, mark, CD_MARK_WHISKER);
        mark.faint = cd_view_number(on, row, "chosen") != 1;
        if (!mark.faint) mark.color = CD_CONTRAST;
        cd_plot_add_as(plot, mark, CD_MARK_DOT);
    }
    return cd_plot_draw(plot);
}

/* A histogram of the draws in one column. Rows `first` up to `end` are those of one test. */
static void add_draws(cd_plot *plot, const cd_table_view *on, size_t first, size_t end,
                      const char *title, cd_mark bar) {
    cd_axis range = cd_axis_empty(CD_AXIS_LINEAR);
    for (size_t row = first; row < end; row++)
        cd_axis_cover(&range, cd_view_number(on, row, title));
    cd_axis_pad(&range);
    double counts[NULL_CLASSES] = {0}, width = (range.high - range.low) / NULL_CLASSES;
    for (size_t row = first; row < end; row++) {
        double value = cd_view_number(on, row, title);
        if (!isnan(value))
            counts[MIN((size_t)(cd_axis_share(&range, value) * NULL_CLASSES), NULL_CLASSES - 1)]++;
    }
    for (int i = 0; i < NULL_CLASSES; i++) {
        bar.y = counts[i];
        bar.low = range.low + i * width;
        bar.high = range.low + (i + 1) * width;
        if (counts[i] > 0) cd_plot_add(plot, bar);
    }
}

static cd_svg *draw_null(const cd_table_view *on) {
    cd_plot *plot = cd_plot_new((cd_plot_style){"statistic", "draws", .y_scale = CD_AXIS_WHOLE});
    for (size_t first = 0, end = 0; first < on->count; first = end) {
        const char *name = cd_view_text(on, first, "name");
        while (end < on->count && strcmp(cd_view_text(on, end, "name"), name) == 0) end++;
        bool both = cd_report_table_has(on->table, "value_anywhere");
        if (both)
            add_draws(plot, on, first, end, "value_anywhere",
                      (cd_mark){CD_MARK_BAR, name, "drawn anywhere", .color = CD_RULE});
        add_draws(plot, on, first, end, "value",
                  (cd_mark){CD_MARK_BAR, name, both ? "keeping the states" : "random draws",
                            .color = CD_ACCENT});
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_X_RULE, name, "observed",
                              .x = cd_view_number(on, first, "observed"), .color = CD_CONTRAST});
    }
    return cd_plot_draw(plot);
}

/* Its caption varies, so it adds the figure itself. */
static cd_svg *draw_enriched(const cd_table_view *on) {
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.y_title = "−log10 q", .sideways = true, .wide = true});
    g_autoptr(cd_names) seen = cd_names_new();
    size_t most = on->stream->state_count > 6 ? 3 : 5;
    for (size_t row = 0; row < on->count; row++) {
        double cluster = cd_view_number(on, row, "cluster");
        if (!(cluster <= (double)most)) continue;
        cd_series_style group = cd_view_state(on, row, "group", "label");
        cd_phrase key = cd_phrase_of("%g %s", cluster, group.name.text);
        if (cd_names_find(seen, key.text) != CD_NONE) continue; /* its leader came first */
        cd_names_add(seen, key.text);
        const char *name = cd_view_text(on, row, *cd_view_text(on, row, "name") ? "name" : "term");
        cd_plot_add(plot, (cd_mark){CD_MARK_BAR, .tip = name, .color = group.color,
                                    .category = CD_TEXT_OF(
                                        "%s  ·  %s", cd_phrase_cut(name, 56).text, group.name.text),
                                    .note = CD_TEXT_OF("%.1f-fold, %s genes",
                                                       cd_view_number(on, row, "fold"),
                                                       CD_NUMBER(cd_view_number(on, row, "genes"))),
                                    .y = -log10(fmax(cd_view_number(on, row, "q"), 1e-300))});
    }
    add_figure(
        on, cd_plot_draw(plot), "What each state is enriched in",
        CD_TEXT_OF(
            "Up to %zu significant terms for each, one from each cluster of near-duplicates. "
            "q allows for neighbouring genes that share a function.",
            most));
    return NULL;
}

/* With several samples, enrich calls a group SAMPLE:GROUP. This is the length of "SAMPLE:". */
static size_t sample_length(const cd_table_view *on, size_t row) {
    const char *group = cd_view_text(on, row, "group"), *colon = strrchr(group, ':');
    return colon ? (size_t)(colon - group) + 1 : 0;
}

static cd_svg *draw_sample_folds(const cd_table_view *on, size_t first, size_t end) {
    bool by_offset = cd_report_table_has(on->table, "offset");
    cd_heatmap *map = cd_heatmap_new();
    for (size_t row = first; row < end; row++) {
        cd_series_style group =
            cd_view_named_state(on, cd_view_text(on, row, "group") + sample_length(on, row),
                                cd_view_text(on, row, "label"));
        double fold = cd_view_number(on, row, "fold");
        cd_heatmap_row(map, group.name.text, group.color);
        cd_heatmap_set(map, group.name.text,
                       by_offset ? cd_phrase_bases(cd_view_number(on, row, "offset")).text
                                 : cd_view_text(on, row, "annotation"),
                       if_significant(on, row, log2(fold) / LARGEST_LOG_FOLD),
                       fold < 100 ? CD_TEXT_OF("%.1f", fold) : CD_NUMBER(fold));
    }
    return cd_heatmap_draw(map,
                           (cd_heatmap_style){.low = "1/32", .high = "32-fold", .diverging = true});
}

static cd_svg *draw_folds(const cd_table_view *on) {
    for (size_t first = 0, end = 0; first < on->count; first = end) {
        const char *group = cd_view_text(on, first, "group");
        size_t length = sample_length(on, first);
        while (end < on->count && strncmp(cd_view_text(on, end, "group"), group, length) == 0)
            end++;
        cd_html_pane(on->page, length ? CD_TEXT_OF("%.*s", (int)length - 1, group) : "enrichment",
                     draw_sample_folds(on, first, end));
    }
    return NULL;
}

/* The tables of qc. */

static cd_svg *draw_libraries(const cd_table_view *on) {
    return cd_figures_libraries(on->page, on->table);
}

static cd_svg *draw_library_correlations(const cd_table_view *on) {
    return cd_figures_library_correlations(on->table);
}

static cd_svg *draw_components(const cd_table_view *on) {
    return cd_figures_library_components(on->table);
}

typedef enum { OPEN, FOLDED, HIDDEN } rows_shown;

typedef struct {
    const char *titles; /* that tell it from all others */
    cd_html_section section;
    const char *name;
    rows_shown rows;

    /* Returns the drawing, or adds panes itself. It may be NULL. */
    cd_svg *(*draw)(const cd_table_view *on);
    const char *panes; /* a column whose values are each drawn in a pane; or NULL */
    const char *title; /* of the figure, where that is not the name */
    const char *caption;
} table_kind;

#define BOX_CAPTION \
    "Boxes show the median and quartiles. Whiskers end at the extremes, or 1.5 box lengths out."
#define INTERVAL_CAPTION                                                                    \
    "Lines are 95% intervals. One that is long on one side reaches to the estimate of the " \
    "model's "                                                                              \
    "flexible form. Filled points have p at most 0.05 after Bonferroni's correction. The "  \
    "intercept is in the table."

#define SHADE_CAPTION "Coloured only where q is at most 0.05."
#define FOLD_CAPTION SHADE_CAPTION " The table has each fold's 95% interval."

#define TEST_CAPTION "Only the regions that chromdom diff found count."
#define COUNT_CAPTION \
    "Changes are a count and no test, since replicates differ too; chromdom diff tests them."

static const table_kind kinds[] = {
    /* qc */
    {"sample mark fragments enrichment flag", CD_SECTION_LIBRARIES, "Libraries", OPEN,
     draw_libraries, .title = "Enrichment of each library",
     .caption = "Reads at the mark's enriched sites, over those elsewhere."},
    {"sample mark other_sample other_mark correlation", CD_SECTION_LIBRARIES,
     "Correlations of the libraries", FOLDED, draw_library_correlations,
     .caption = "Pearson's correlation of log counts, in windows of about 1 kb."},
    {"sample mark component score variance_explained", CD_SECTION_LIBRARIES,
     "Principal components of the libraries", FOLDED, draw_components,
     .caption = "Each point is a library. Replicates should lie together."},
    /* consensus */
    {"state confidence replicated confused_with", CD_SECTION_STATES,
     "How well the states replicate", FOLDED, cd_figures_replication,
     .caption = "Where one replicate shows a state, how often another does too."},
    /* describe */
    {"state group column mark offset median", CD_SECTION_COLUMNS, "Summary by state", FOLDED,
     draw_summary, .title = "Distributions by state", .caption = BOX_CAPTION},
    {"other_state column mean_difference q", CD_SECTION_COLUMNS, "Differences in means", FOLDED,
     draw_mean_differences,
     .caption = "Coloured where q is at most 0.05, and darkest from 1e-10. Columns that chose "
                "the states differ by construction, and are no independent evidence."},
    {"state column other_column correlation", CD_SECTION_COLUMNS, "Correlations", FOLDED,
     draw_correlations, .title = "Correlations by state",
     .caption = "Pearson's correlation of each two columns."},
    {"other_column correlation_difference", CD_SECTION_COLUMNS, "Differences in correlation",
     FOLDED, draw_correlation_differences,
     .caption = "The first state's correlations minus the second's. " SHADE_CAPTION},
    {"column distance_from distance_to median", CD_SECTION_COLUMNS, "Neighbours by distance",
     FOLDED, draw_neighbors,
     .caption = "How much adjacent records differ, by how far apart they lie. " BOX_CAPTION},
    {"column from to observed gaussian poisson", CD_SECTION_FIT, "Observed and fitted counts",
     HIDDEN, draw_histograms, "column", "Gaussian and Poisson fits",
     .caption = "Observed counts of values, without the outer 0.5% on each side, and those that "
                "each family expects. A Poisson curve is cut off at the top of its panel."},
    {"gaussian_log_likelihood poisson_log_likelihood", CD_SECTION_FIT, "Gaussian or Poisson",
     .rows = OPEN},
    /* regress and predict */
    {"response state genes r2_conditional", CD_SECTION_REGRESSION, "Fit by state", FOLDED,
     draw_explained, "response", "Variance explained",
     .caption = "R² of the genes assigned to each state. It is optimistic, since the response "
                "helped to assign them; chromdom predict --folds measures prediction."},
    {"response state term estimate lower upper", CD_SECTION_REGRESSION, "Coefficients", FOLDED,
     draw_coefficients, "response", .caption = INTERVAL_CAPTION},
    {"response other term difference lower upper", CD_SECTION_REGRESSION,
     "Differences in coefficients", FOLDED, draw_differences, "response",
     .caption = INTERVAL_CAPTION},
    {"response state term signed_r2_conditional", CD_SECTION_REGRESSION, "Each predictor alone",
     FOLDED, draw_marginal, "response",
     .caption = "R² of the response on one predictor, with the sign of its slope, among the "
                "genes assigned to each state."},
    {"response state columns f df p", CD_SECTION_REGRESSION, "Tests of columns", .rows = OPEN},
    {"response state method r2 rmse", CD_SECTION_REGRESSION, "Cross-validation", FOLDED,
     draw_accuracy, "response",
     .caption =
         "How well each method predicts genes that it never saw, by their predicted state. "
         "The states of \"curved\" share curves, and \"curved_single\" is those curves alone."},
    {"response state_probability predicted", CD_SECTION_REGRESSION, "Predictions", .rows = OPEN},
    /* cluster, permute and enrich */
    {"k log_w expected_log_w gap se", CD_SECTION_FIT, "Gap statistic", FOLDED, draw_gap,
     .title = "Number of clusters, by the gap statistic",
     .caption = "Whiskers are one standard error. A filled point is the number that cluster found; "
                "if no point is filled, it found none."},
    {"name observed draw value", CD_SECTION_TESTS, "Null distributions", HIDDEN, draw_null,
     .title = "Observed against chance",
     .caption = "Each statistic in random draws, and its observed value. The draws that keep the "
                "genes' states give p; those from anywhere are the papers' test."},
    {"name observed expected p", CD_SECTION_TESTS, "Observed and expected", .rows = OPEN},
    {"group term fold q cluster", CD_SECTION_ENRICHMENT, "Terms", OPEN, .draw = draw_enriched},
    {"group annotation overlap fold", CD_SECTION_ENRICHMENT, "Overlap with annotations", FOLDED,
     draw_folds,
     .caption = "Fold enrichment: a state's share of an annotation, over its share of all "
                "bases. " FOLD_CAPTION},
    {"group offset anchors fold", CD_SECTION_ENRICHMENT, "Around the anchors", FOLDED, draw_folds,
     .caption = "Fold enrichment of each state, from upstream of the anchors to "
                "downstream. " FOLD_CAPTION},
    /* compare, diff and segment */
    {"from to records share", CD_SECTION_CHANGES, "Changes of state", FOLDED, cd_figures_changes,
     .caption = "Records by their first state (rows) and their second (columns), shaded by the "
                "square root of their share of the row. " COUNT_CAPTION},
    {"agreement kappa changed_domains", CD_SECTION_CHANGES, "Agreement", .rows = OPEN,
     .caption = COUNT_CAPTION},
    {"changed changed_share pieces into", CD_SECTION_CHANGES, "Changes by domain", .rows = OPEN,
     .caption = COUNT_CAPTION},
    {"state lost gained net tested", CD_SECTION_CHANGES, "Gains and losses by state", FOLDED,
     cd_figures_gains,
     .caption = "The bins or genes that leave and enter each state. " TEST_CAPTION},
    {"from to regions records bases tested", CD_SECTION_CHANGES, "Kinds of change", FOLDED,
     cd_figures_tested_changes,
     .caption = "Changed bins or genes, by their state in the first group (rows) and in the second "
                "(columns). " TEST_CAPTION},
    {"change score q marks contrast", CD_SECTION_CHANGES, "Changed regions", .rows = OPEN},
    {"state runs domains median_size", CD_SECTION_DOMAINS, "Domains by state", .rows = OPEN},
    {"sample state label size domains", CD_SECTION_DOMAINS, "Domains by size", .rows = FOLDED},
    {"sample state column records mean variance", CD_SECTION_DOMAINS, "Columns in the domains",
     .rows = OPEN},
};

static size_t kind_of(const cd_report_table *table) {
    size_t index = 0;
    while (index < G_N_ELEMENTS(kinds) && !cd_report_table_has(table, kinds[index].titles)) index++;
    return index;
}

static void add_panes(const cd_table_view *on, const table_kind *kind) {
    g_autoptr(cd_names) values = cd_names_new();
    GArray *rows[MOST_PANES];
    for (size_t i = 0; i < MOST_PANES; i++) rows[i] = g_array_new(false, false, sizeof(size_t));
    for (size_t row = 0; row < on->count; row++) {
        size_t pane = cd_names_add(values, cd_view_text(on, row, kind->panes));
        if (pane < MOST_PANES) g_array_append_val(rows[pane], row);
    }
    for (size_t i = 0; i < MOST_PANES; i++) {
        cd_table_view pane = {on->page, on->stream, on->table, rows[i]->len, (void *)rows[i]->data};
        if (pane.count) cd_html_pane(on->page, cd_names_at(values, i), kind->draw(&pane));
        g_array_unref(rows[i]);
    }
    cd_html_omit_panes(on->page, MAX(cd_names_count(values), MOST_PANES) - MOST_PANES);
}

static void add_table(const cd_table_view *on, table_kind found) {
    const cd_report_table *table = on->table;
    cd_html_enter_section(on->page, found.section);
    size_t before = cd_html_section_text(on->page)->len;
    if (found.draw && table->rows == table->all_rows) {
        if (found.panes) add_panes(on, &found);
        cd_svg *svg = found.panes ? NULL : found.draw(on);
        if (found.caption) add_figure(on, svg, found.title ?: found.name, found.caption);
    } else if (found.draw) {
        cd_html_notice(on->page, CD_TEXT_OF("%s is too long to draw.", table->name));
    }
    if (found.draw && cd_html_section_text(on->page)->len == before) found.rows = OPEN;
    cd_report_table_mention_misread(table, on->page);
    if (found.rows == HIDDEN) return;
    const char *contrast = on->count ? cd_view_text(on, 0, "contrast") : "";
    cd_phrase name = found.rows == FOLDED
                         ? cd_phrase_of("%s, as a table (%s)", found.name, table->name)
                         : cd_phrase_of("%s%s%s", found.name, *contrast ? ", " : "", contrast);
    cd_report_table_add_rows(table, on->page, name.text, found.rows == FOLDED,
                             found.caption && !found.draw ? found.caption : "");
}

static int compare_kinds(const void *first, const void *second) {
    return (int)kind_of(*(cd_report_table *const *)first) -
           (int)kind_of(*(cd_report_table *const *)second);
}

void cd_figures_tables(cd_html_page *page, const cd_report_stream *stream, GPtrArray *tables) {
    g_ptr_array_sort(tables, compare_kinds);
    for (size_t i = 0; i < tables->len; i++) {
        const cd_report_table *table = tables->pdata[i];
        size_t index = kind_of(table);
        table_kind plain = {.section = CD_SECTION_TABLES, .name = table->name};
        add_table(&(cd_table_view){page, stream, table, .count = table->rows},
                  index < G_N_ELEMENTS(kinds) ? kinds[index] : plain);
    }
}
