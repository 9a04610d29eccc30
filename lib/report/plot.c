#include "report/plot.h"

#include <math.h>

#include "report/panel.h"

#define MOST_PANELS 48
#define MOST_CATEGORIES 100
#define MOST_SERIES 100
#define MOST_MARKS 20000

struct cd_plot {
    cd_plot_style style;
    GStringChunk *texts; /* equal texts are one pointer */
    cd_panel panels[MOST_PANELS];
    const char *series[MOST_SERIES];
    uint32_t colors[MOST_SERIES];
    size_t panel_count, series_count, mark_count;
    bool cut;
};

cd_plot *cd_plot_new(cd_plot_style style) {
    cd_plot *plot = g_new0(cd_plot, 1);
    plot->style = style;
    plot->texts = g_string_chunk_new(4096);
    return plot;
}

static const char *keep(cd_plot *plot, const char *text) {
    return text ? g_string_chunk_insert_const(plot->texts, text) : NULL;
}

static cd_panel *find_panel(cd_plot *plot, const char *title) {
    for (size_t i = 0; i < plot->panel_count; i++)
        if (plot->panels[i].title == title) return &plot->panels[i];
    if (plot->panel_count == MOST_PANELS) return NULL;
    plot->panels[plot->panel_count] =
        (cd_panel){title, g_array_new(false, false, sizeof(cd_mark)), cd_names_new(),
                   cd_axis_empty(plot->style.x_scale), cd_axis_empty(plot->style.y_scale)};
    return &plot->panels[plot->panel_count++];
}

static bool add_series(cd_plot *plot, const cd_mark *mark) {
    for (size_t i = 0; i < plot->series_count; i++)
        if (plot->series[i] == mark->series) return true;
    if (!mark->series) return true;
    if (plot->series_count == MOST_SERIES) return false;
    plot->series[plot->series_count] = mark->series;
    plot->colors[plot->series_count++] = mark->color;
    return true;
}

static bool add_category(cd_panel *panel, cd_mark *mark) {
    if (!mark->category) return true;
    if (cd_names_count(panel->categories) < MOST_CATEGORIES)
        cd_names_add(panel->categories, mark->category);
    size_t index = cd_names_find(panel->categories, mark->category);
    mark->x = (double)index;
    return index != CD_NONE;
}

/* The values that a mark needs on each axis, the first repeated when there are fewer than two. */
typedef struct {
    double x[2], y[2];
    bool has_x, has_y;
} reach;

static reach reach_of(const cd_mark *mark) {
    reach of = {{mark->x, mark->x},
                {mark->y, mark->y},
                !mark->category && mark->kind != CD_MARK_Y_RULE,
                mark->kind != CD_MARK_X_RULE};
    if (mark->kind == CD_MARK_BAR) {
        of.x[0] = mark->low;
        of.x[1] = mark->high;
    } else if (mark->kind == CD_MARK_WHISKER || mark->kind == CD_MARK_BOX) {
        of.y[0] = mark->low;
        of.y[1] = mark->high;
    }
    return of;
}

static bool can_show(const cd_plot *plot, const reach *of) {
    cd_axis x = cd_axis_empty(plot->style.x_scale), y = cd_axis_empty(plot->style.y_scale);
    for (size_t i = 0; i < 2; i++)
        if ((of->has_x && !cd_axis_can_show(&x, of->x[i])) ||
            (of->has_y && !cd_axis_can_show(&y, of->y[i])))
            return false;
    return true;
}

void cd_plot_add(cd_plot *plot, cd_mark mark) {
    reach of = reach_of(&mark);
    if (!can_show(plot, &of)) return;
    mark.series = keep(plot, mark.series);
    mark.category = keep(plot, mark.category);
    mark.tip = keep(plot, mark.tip);
    mark.note = keep(plot, mark.note);
    cd_panel *panel =
        plot->mark_count < MOST_MARKS ? find_panel(plot, keep(plot, mark.panel)) : NULL;
    if (!panel || !add_series(plot, &mark) || !add_category(panel, &mark)) {
        plot->cut = true;
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        if (of.has_x) cd_axis_cover(&panel->x, of.x[i]);
        if (of.has_y && !mark.clipped) cd_axis_cover(&panel->y, of.y[i]);
    }
    if (mark.kind == CD_MARK_BAR) cd_axis_cover(&panel->y, panel->y.scale < CD_SCALE_LOG ? 0 : 0.6);
    g_array_append_val(panel->marks, mark);
    plot->mark_count++;
}

void cd_plot_add_as(cd_plot *plot, cd_mark mark, cd_mark_kind kind) {
    mark.kind = kind;
    cd_plot_add(plot, mark);
}

static void widen(cd_axis *axis, const cd_axis *other) {
    axis->low = fmin(axis->low, other->low);
    axis->high = fmax(axis->high, other->high);
}

static void settle_ranges(cd_plot *plot) {
    cd_panel *end = plot->panels + plot->panel_count;
    for (cd_panel *panel = plot->panels; panel < end; panel++) {
        for (const cd_panel *other = plot->panels; other < end; other++) {
            if (plot->style.same_x) widen(&panel->x, &other->x);
            if (plot->style.same_y) widen(&panel->y, &other->y);
        }
    }
    for (cd_panel *panel = plot->panels; panel < end; panel++) {
        cd_axis_pad(&panel->x);
        cd_axis_pad(&panel->y);
    }
}

static cd_svg *draw(cd_plot *plot) {
    settle_ranges(plot);
    size_t count = plot->panel_count;
    double width = CD_SVG_HALF, height = 250;
    if (plot->style.wide) {
        width = CD_SVG_FULL;
    } else if (count > 2 && !plot->style.sideways) {
        bool by_three = count % 4 && count < 7;
        width = by_three ? 322 : 238;
        height = by_three ? 215 : 185;
    }
    GPtrArray *parts = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(parts, cd_panel_draw(&plot->panels[i], &plot->style, width, height));
    cd_svg *svg = cd_svg_tile(parts);
    cd_svg_legend(svg, plot->series, plot->colors, plot->series_count);
    if (plot->cut) cd_svg_footnote(svg, "There is more than fits here; the table has the rest.");
    return svg;
}

cd_svg *cd_plot_draw(cd_plot *plot) {
    cd_svg *svg = plot->mark_count ? draw(plot) : NULL;
    for (size_t i = 0; i < plot->panel_count; i++) {
        g_array_free(plot->panels[i].marks, true);
        cd_names_free(plot->panels[i].categories);
    }
    g_string_chunk_free(plot->texts);
    g_free(plot);
    return svg;
}
