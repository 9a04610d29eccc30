/* Figures from the tables of cluster, permute, enrich and compare. */
#include <math.h>

#include "report/exhibit.h"
#include "report/heatmap.h"
#include "report/plot.h"

#define NULL_CLASSES 24
#define LARGEST_LOG_FOLD 5.0

void cd_exhibit_gap(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    cd_plot *plot = cd_plot_new((cd_plot_style){"clusters", .x_scale = CD_SCALE_WHOLE});
    for (size_t row = 0; row < listing->rows; row++) {
        double k = cd_listing_number(listing, row, "k"),
               gap = cd_listing_number(listing, row, "gap");
        double error = cd_listing_number(listing, row, "se");
        const char *spread = "Log of the spread within clusters";
        cd_plot_add(plot,
                    (cd_mark){CD_MARK_LINE, spread, "observed", .x = k,
                              .y = cd_listing_number(listing, row, "log_w"), .color = CD_INK});
        cd_plot_add(plot, (cd_mark){CD_MARK_LINE, spread, "expected", .x = k,
                                    .y = cd_listing_number(listing, row, "expected_log_w"),
                                    .color = CD_RULE, .faint = true});
        cd_mark mark = {CD_MARK_LINE,      "Gap between them", .x = k,
                        .y = gap,          .low = gap - error, .high = gap + error,
                        .color = CD_ACCENT};
        cd_plot_add(plot, mark);
        cd_plot_add_as(plot, mark, CD_MARK_WHISKER);
        mark.faint = cd_listing_number(listing, row, "chosen") != 1;
        if (!mark.faint) mark.color = CD_CONTRAST;
        cd_plot_add_as(plot, mark, CD_MARK_DOT);
    }
    cd_exhibit_figure(exhibit, cd_plot_draw(plot), "Number of clusters, by the gap statistic",
                      "Whiskers are one standard error. The filled point is the number chosen.");
}

/* Rows `first` up to `end` are the draws of one test. */
static void add_null(cd_plot *plot, const cd_listing *listing, size_t first, size_t end) {
    cd_axis range = cd_axis_empty(CD_SCALE_LINEAR);
    for (size_t row = first; row < end; row++)
        cd_axis_cover(&range, cd_listing_number(listing, row, "value"));
    cd_axis_pad(&range);
    double counts[NULL_CLASSES] = {0}, width = (range.high - range.low) / NULL_CLASSES;
    for (size_t row = first; row < end; row++) {
        double value = cd_listing_number(listing, row, "value");
        if (!isnan(value))
            counts[MIN((size_t)(cd_axis_share(&range, value) * NULL_CLASSES), NULL_CLASSES - 1)]++;
    }
    const char *name = cd_listing_text(listing, first, "name");
    for (int i = 0; i < NULL_CLASSES; i++)
        if (counts[i] > 0)
            cd_plot_add(plot, (cd_mark){CD_MARK_BAR, name, "random draws", .y = counts[i],
                                        .low = range.low + i * width,
                                        .high = range.low + (i + 1) * width, .color = CD_RULE});
    cd_plot_add(plot, (cd_mark){CD_MARK_X_RULE, name, "observed",
                                .x = cd_listing_number(listing, first, "observed"),
                                .color = CD_CONTRAST});
}

void cd_exhibit_null(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    cd_plot *plot = cd_plot_new((cd_plot_style){"statistic", "draws", .y_scale = CD_SCALE_WHOLE});
    for (size_t first = 0, end = 0; first < listing->rows; first = end) {
        const char *name = cd_listing_text(listing, first, "name");
        while (end < listing->rows && strcmp(cd_listing_text(listing, end, "name"), name) == 0)
            end++;
        add_null(plot, listing, first, end);
    }
    cd_exhibit_figure(exhibit, cd_plot_draw(plot), "Observed against chance",
                      "Each statistic in random draws, and its observed value.");
}

void cd_exhibit_terms(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    cd_plot *plot =
        cd_plot_new((cd_plot_style){.y_title = "−log10 q", .sideways = true, .wide = true});
    g_autoptr(cd_names) seen = cd_names_new();
    size_t most = exhibit->survey->state_count > 6 ? 3 : 5;
    for (size_t row = 0; row < listing->rows; row++) {
        double cluster = cd_listing_number(listing, row, "cluster");
        if (!(cluster <= (double)most)) continue;
        cd_series group = cd_exhibit_state(exhibit, row, "group", "label");
        cd_phrase key = cd_phrase_of("%g %s", cluster, group.name.text);
        if (cd_names_find(seen, key.text) != CD_NONE) continue; /* its leader came first */
        cd_names_add(seen, key.text);
        const char *name =
            cd_listing_text(listing, row, *cd_listing_text(listing, row, "name") ? "name" : "term");
        cd_plot_add(
            plot,
            (cd_mark){
                CD_MARK_BAR, .tip = name, .color = group.color,
                .category = CD_TEXT_OF("%s  ·  %s", cd_phrase_cut(name, 56).text, group.name.text),
                .note = CD_TEXT_OF("%.1f-fold, %s genes", cd_listing_number(listing, row, "fold"),
                                   CD_NUMBER(cd_listing_number(listing, row, "genes"))),
                .y = -log10(fmax(cd_listing_number(listing, row, "q"), 1e-300))});
    }
    cd_exhibit_figure(
        exhibit, cd_plot_draw(plot), "What each state is enriched in",
        CD_TEXT_OF(
            "Up to %zu significant terms for each, one from each cluster of near-duplicates. "
            "q allows for neighbouring genes that share a function.",
            most));
}

/* With several samples, enrich calls a group SAMPLE:GROUP. This is the length of "SAMPLE:". */
static size_t sample_length(const cd_listing *listing, size_t row) {
    const char *group = cd_listing_text(listing, row, "group"), *colon = strrchr(group, ':');
    return colon ? (size_t)(colon - group) + 1 : 0;
}

static cd_svg *draw_folds(const cd_exhibit *exhibit, size_t first, size_t end) {
    const cd_listing *listing = exhibit->listing;
    bool by_offset = cd_listing_has(listing, "offset");
    cd_heatmap *map = cd_heatmap_new();
    for (size_t row = first; row < end; row++) {
        cd_series group = cd_exhibit_named_state(
            exhibit, cd_listing_text(listing, row, "group") + sample_length(listing, row),
            cd_listing_text(listing, row, "label"));
        double fold = cd_listing_number(listing, row, "fold");
        cd_heatmap_row(map, group.name.text, group.color);
        cd_heatmap_set(map, group.name.text,
                       by_offset ? cd_phrase_bases(cd_listing_number(listing, row, "offset")).text
                                 : cd_listing_text(listing, row, "annotation"),
                       log2(fold) / LARGEST_LOG_FOLD,
                       fold < 100 ? CD_TEXT_OF("%.1f", fold) : CD_NUMBER(fold));
    }
    return cd_heatmap_draw(map,
                           (cd_heatmap_style){.low = "1/32", .high = "32-fold", .diverging = true});
}

static void add_folds(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    for (size_t first = 0, end = 0; first < listing->rows; first = end) {
        const char *group = cd_listing_text(listing, first, "group");
        size_t length = sample_length(listing, first);
        while (end < listing->rows &&
               strncmp(cd_listing_text(listing, end, "group"), group, length) == 0)
            end++;
        cd_page_pane(exhibit->page,
                     length ? CD_TEXT_OF("%.*s", (int)length - 1, group) : "enrichment",
                     draw_folds(exhibit, first, end));
    }
}

void cd_exhibit_overlap(const cd_exhibit *exhibit) {
    add_folds(exhibit);
    cd_exhibit_figure(
        exhibit, NULL, "Overlap with annotations",
        "Fold enrichment: a state's share of an annotation, over its share of all bases.");
}

void cd_exhibit_anchors(const cd_exhibit *exhibit) {
    add_folds(exhibit);
    cd_exhibit_figure(exhibit, NULL, "Around the anchors",
                      "Fold enrichment of each state, from upstream of the anchors to downstream.");
}

void cd_exhibit_changes(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    cd_heatmap *map = cd_heatmap_new();
    for (size_t row = 0; row < listing->rows; row++) {
        cd_series from = cd_exhibit_state(exhibit, row, "from", "from_label");
        cd_series to = cd_exhibit_state(exhibit, row, "to", "to_label");
        cd_heatmap_row(map, from.name.text, from.color);
        cd_heatmap_column(map, to.name.text, to.color);
        cd_heatmap_set(map, from.name.text, to.name.text,
                       sqrt(cd_listing_number(listing, row, "share")),
                       CD_NUMBER(cd_listing_number(listing, row, "records")));
    }
    cd_exhibit_figure(
        exhibit, cd_heatmap_draw(map, (cd_heatmap_style){.low = "none", .high = "all"}),
        "Changes of state",
        "Records by their first state (rows) and their second (columns), shaded by the "
        "square root of their share of the row.");
}
