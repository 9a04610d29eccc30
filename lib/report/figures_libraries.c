/* The figures of qc's tables. */
#include <math.h>

#include "report/figures.h"
#include "report/heatmap.h"
#include "report/plot.h"
#include "stream/colors.h"

#define MOST_BARS 600
#define PLANES 2 /* pairs of components */

static cd_phrase library_at(const cd_report_table *table, size_t row, const char *sample_title,
                            const char *mark_title) {
    const char *sample = cd_report_table_text(table, row, sample_title);
    return cd_phrase_of("%s%s%s", sample, *sample ? " " : "",
                        cd_report_table_text(table, row, mark_title));
}

cd_svg *cd_figures_libraries(cd_html_page *page, const cd_report_table *table) {
    cd_plot *plot = cd_plot_new((cd_plot_style){.y_title = "enrichment", .sideways = true});
    size_t flagged = 0;
    for (size_t row = 0; row < table->rows; row++) {
        const char *flag = cd_report_table_text(table, row, "flag");
        const char *sample = cd_report_table_text(table, row, "sample");
        const char *mark = cd_report_table_text(table, row, "mark");
        flagged += *flag != '\0';
        if (table->rows > MOST_BARS) continue;
        cd_plot_add(plot, (cd_mark){CD_MARK_BAR, *sample ? mark : NULL,
                                    .category = *sample ? sample : mark, .tip = *flag ? flag : NULL,
                                    .note = *flag ? "flagged" : NULL,
                                    .y = cd_report_table_number(table, row, "enrichment"),
                                    .color = *flag ? CD_CONTRAST : CD_ACCENT});
    }
    if (flagged)
        cd_html_notice(page, CD_TEXT_OF("%s flags %zu of %zu libraries; see Libraries.",
                                        table->name, flagged, table->rows));
    return cd_plot_draw(plot);
}

/* Libraries of one mark stand together. */
static void order_by_mark(cd_heatmap *map, const cd_report_table *table) {
    static const char *const titles[][2] = {{"sample", "mark"}, {"other_sample", "other_mark"}};
    g_autoptr(cd_names) marks = cd_names_new(), libraries = cd_names_new();
    g_autoptr(GArray) mark_of = g_array_new(false, false, sizeof(size_t));
    for (size_t i = 0; i < 2 * table->rows; i++) {
        const char *const *title = titles[i % 2];
        size_t mark = cd_names_add(marks, cd_report_table_text(table, i / 2, title[1]));
        if (cd_names_add(libraries, library_at(table, i / 2, title[0], title[1]).text) ==
            mark_of->len)
            g_array_append_val(mark_of, mark);
    }
    for (size_t mark = 0; mark < cd_names_count(marks); mark++) {
        for (size_t i = 0; i < mark_of->len; i++) {
            if (g_array_index(mark_of, size_t, i) != mark) continue;
            const char *name = cd_names_at(libraries, i);
            cd_heatmap_row(map, name, cd_color_safe(NULL, mark + 1));
            cd_heatmap_column(map, name, cd_color_safe(NULL, mark + 1));
            cd_heatmap_set(map, name, name, 1, "1");
        }
    }
}

cd_svg *cd_figures_library_correlations(const cd_report_table *table) {
    cd_heatmap *map = cd_heatmap_new();
    order_by_mark(map, table);
    for (size_t row = 0; row < table->rows; row++) {
        cd_phrase names[] = {library_at(table, row, "sample", "mark"),
                             library_at(table, row, "other_sample", "other_mark")};
        double value = cd_report_table_number(table, row, "correlation");
        cd_phrase text = isnan(value) ? cd_phrase_number(value) : cd_phrase_of("%.2f", value);
        for (size_t i = 0; i < 2; i++)
            cd_heatmap_set(map, names[i].text, names[1 - i].text, value, text.text);
    }
    return cd_heatmap_draw(map, (cd_heatmap_style){NULL, "−1", "+1", true, .square = true});
}

/* Points are coloured by mark, or by condition where the table has only one mark. */
static const char *series_title(const cd_report_table *table) {
    for (size_t row = 1; row < table->rows; row++)
        if (strcmp(cd_report_table_text(table, row, "mark"),
                   cd_report_table_text(table, 0, "mark")) != 0)
            return "mark";
    return "condition";
}

static cd_svg *draw_plane(const cd_report_table *table, double first) {
    g_autoptr(cd_names) libraries = cd_names_new(), series = cd_names_new();
    g_autofree size_t *rows = g_new(size_t, table->rows); /* of each library's first component */
    cd_phrase titles[2] = {0};
    for (size_t row = 0; row < table->rows; row++) {
        double component = cd_report_table_number(table, row, "component");
        if (component != first && component != first + 1) continue;
        titles[component > first] =
            cd_phrase_of("component %g (%.0f%%)", component,
                         100 * cd_report_table_number(table, row, "variance_explained"));
        if (component == first)
            rows[cd_names_add(libraries, library_at(table, row, "sample", "mark").text)] = row;
    }
    cd_plot *plot = cd_plot_new((cd_plot_style){titles[0].text, .y_title = titles[1].text});
    const char *title = series_title(table);
    for (size_t row = 0; row < table->rows; row++) {
        cd_phrase name = library_at(table, row, "sample", "mark");
        size_t library = cd_names_find(libraries, name.text);
        if (library == CD_NONE || cd_report_table_number(table, row, "component") != first + 1)
            continue;
        const char *own = cd_report_table_text(table, row, title);
        cd_plot_add(plot, (cd_mark){CD_MARK_DOT, .series = *own ? own : NULL, .tip = name.text,
                                    .x = cd_report_table_number(table, rows[library], "score"),
                                    .y = cd_report_table_number(table, row, "score"),
                                    .color = cd_color_safe(NULL, cd_names_add(series, own) + 1)});
    }
    return cd_plot_draw(plot);
}

cd_svg *cd_figures_library_components(const cd_report_table *table) {
    cd_svg *svg = NULL;
    for (int plane = 0; plane < PLANES; plane++)
        svg = cd_svg_tile(svg, draw_plane(table, 2 * plane + 1));
    return svg;
}
