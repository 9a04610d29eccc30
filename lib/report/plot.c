#include "report/plot.h"

#include <math.h>

#define MOST_PANELS 48
#define MOST_CATEGORIES 100
#define MOST_SERIES 100
#define MOST_MARKS 20000

typedef struct {
    const char *title;
    GArray *marks; /* cd_mark; with a category, x is its index */
    cd_names *categories;
    GPtrArray *series; /* the named ones, in order of arrival */
    cd_axis x, y;
    double widest_note;

    /* While it is drawn: */
    const cd_plot_style *style;
    cd_svg *svg;
    cd_box area;
    size_t category_count, longest_name;
    bool slanted; /* the names of the categories */
} plot_panel;

struct cd_plot {
    cd_plot_style style;
    GStringChunk *texts; /* equal texts are one pointer */
    plot_panel panels[MOST_PANELS];
    const char *series[MOST_SERIES];
    uint32_t colors[MOST_SERIES];
    cd_axis x, y; /* where all panels have the same */
    size_t panel_count, series_count, mark_count;
    bool cut;
};

cd_plot *cd_plot_new(cd_plot_style style) {
    cd_plot *plot = g_new0(cd_plot, 1);
    plot->style = style;
    plot->texts = g_string_chunk_new(4096);
    plot->x = cd_axis_empty(style.x_scale);
    plot->y = cd_axis_empty(style.y_scale);
    return plot;
}

static const char *keep(cd_plot *plot, const char *text) {
    return text ? g_string_chunk_insert_const(plot->texts, text) : NULL;
}

static plot_panel *find_panel(cd_plot *plot, const char *title) {
    for (size_t i = 0; i < plot->panel_count; i++)
        if (plot->panels[i].title == title) return &plot->panels[i];
    if (plot->panel_count == MOST_PANELS) return NULL;
    plot->panels[plot->panel_count] = (plot_panel){title,
                                                   g_array_new(false, false, sizeof(cd_mark)),
                                                   cd_names_new(),
                                                   g_ptr_array_new(),
                                                   cd_axis_empty(plot->style.x_scale),
                                                   .y = cd_axis_empty(plot->style.y_scale)};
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

static bool add_category(plot_panel *panel, cd_mark *mark) {
    if (!mark->category) return true;
    if (cd_names_count(panel->categories) < MOST_CATEGORIES)
        cd_names_add(panel->categories, mark->category);
    size_t index = cd_names_find(panel->categories, mark->category);
    mark->x = (double)index;
    return index != CD_NONE;
}

/* False if the axes cannot show the mark. */
static bool cover_mark(cd_axis *x, cd_axis *y, const cd_mark *mark) {
    bool bar = mark->kind == CD_MARK_BAR;
    bool interval = mark->kind == CD_MARK_WHISKER || mark->kind == CD_MARK_BOX;
    if (bar) cd_axis_cover(y, y->scale < CD_AXIS_LOG ? 0 : 0.6);
    bool x_shown = mark->category || mark->kind == CD_MARK_Y_RULE ||
                   (bar ? cd_axis_cover(x, mark->low) && cd_axis_cover(x, mark->high)
                        : cd_axis_cover(x, mark->x));
    bool y_shown = mark->kind == CD_MARK_X_RULE ||
                   (interval ? cd_axis_cover(y, mark->low) && cd_axis_cover(y, mark->high)
                             : cd_axis_cover(y, mark->y));
    return x_shown && y_shown;
}

static void widen(cd_axis *axis, const cd_axis *other) {
    axis->low = fmin(axis->low, other->low);
    axis->high = fmax(axis->high, other->high);
}

void cd_plot_add(cd_plot *plot, cd_mark mark) {
    cd_axis x = cd_axis_empty(plot->style.x_scale), y = cd_axis_empty(plot->style.y_scale);
    if (!cover_mark(&x, &y, &mark)) return;
    mark.series = keep(plot, mark.series);
    mark.category = keep(plot, mark.category);
    mark.tip = keep(plot, mark.tip);
    mark.note = keep(plot, mark.note);
    plot_panel *panel =
        plot->mark_count < MOST_MARKS ? find_panel(plot, keep(plot, mark.panel)) : NULL;
    if (!panel || !add_series(plot, &mark) || !add_category(panel, &mark)) {
        plot->cut = true;
        return;
    }
    widen(plot->style.same_x ? &plot->x : &panel->x, &x);
    if (!mark.clipped) widen(plot->style.same_y ? &plot->y : &panel->y, &y);
    if (mark.note) panel->widest_note = fmax(panel->widest_note, cd_svg_text_width(mark.note));
    if (mark.series && !g_ptr_array_find(panel->series, mark.series, NULL))
        g_ptr_array_add(panel->series, (void *)mark.series);
    g_array_append_val(panel->marks, mark);
    plot->mark_count++;
}

void cd_plot_add_as(cd_plot *plot, cd_mark mark, cd_mark_kind kind) {
    mark.kind = kind;
    cd_plot_add(plot, mark);
}

static const cd_mark *mark_at(const plot_panel *on, size_t index) {
    return &g_array_index(on->marks, cd_mark, index);
}

/* From shares of the two axes. */
static cd_point at_shares(const plot_panel *on, double x, double y) {
    const cd_box *area = &on->area;
    if (on->style->sideways)
        return (cd_point){area->x + y * area->width, area->y + x * area->height};
    return (cd_point){area->x + x * area->width, area->y + (1 - y) * area->height};
}

static cd_point at(const plot_panel *on, double x, double y) {
    return at_shares(on, cd_axis_share(&on->x, x), cd_axis_share(&on->y, y));
}

static cd_box box_between(cd_point a, cd_point b) {
    return (cd_box){fmin(a.x, b.x), fmin(a.y, b.y), fabs(a.x - b.x), fabs(a.y - b.y)};
}

static void lay_out_sideways(plot_panel *on, double top) {
    double lane = on->widest_note > 0 ? 16 : 9;
    double row = on->series->len > 1      ? lane * on->series->len + 8
                 : on->category_count > 6 ? 21
                                          : 26;
    double left = CD_SVG_WIDEST_FONT * cd_svg_widest_name(on->categories, on->longest_name) + 12,
           right = fmax(on->widest_note, 14);
    on->area = (cd_box){left, top, on->svg->width - left - right, row * (double)on->category_count};
    on->svg->height = top + on->area.height + 42;
}

static void lay_out_upright(plot_panel *on, double top) {
    double left = 0, bottom = on->style->x_title ? 40 : 24;
    cd_ticks ticks = cd_axis_ticks(&on->y, 4);
    for (size_t i = 0; i < ticks.count; i++)
        left = fmax(left, cd_svg_text_width(ticks.labels[i].text));
    left = fmax(left, 26) + (on->style->y_title ? 26 : 8);
    double width = on->svg->width - left - 12,
           widest = cd_svg_widest_name(on->categories, on->longest_name);
    on->slanted = (widest * 0.92 + 4) * (double)on->category_count > width;
    on->area = (cd_box){left, top, width, on->svg->height - top - bottom};
    if (on->slanted) on->svg->height += fmax(widest * 0.92 * M_SQRT1_2 - 6, 0);
}

/* So that the eye keeps each category's series together. */
static void draw_bands(const plot_panel *on) {
    double share = 1 / (double)on->category_count;
    for (size_t i = 0; i < on->category_count; i += 2)
        cd_svg_rect(on->svg,
                    box_between(at_shares(on, (double)i * share, 0),
                                at_shares(on, (double)(i + 1) * share, 1)),
                    0xf5f6f8, NULL);
}

static void draw_y_axis(const plot_panel *on) {
    bool sideways = on->style->sideways;
    const cd_box *area = &on->area;
    cd_ticks ticks = cd_axis_ticks(&on->y, sideways ? area->width / 80 : 4);
    cd_font font = {.anchor = sideways ? CD_CENTER : CD_RIGHT, .size = 11, .color = CD_MUTED};
    for (size_t i = 0; i < ticks.count; i++) {
        double share = cd_axis_share(&on->y, ticks.values[i]);
        cd_point from = at_shares(on, 0, share), to = at_shares(on, 1, share);
        cd_svg_line(on->svg, from, to, CD_FAINT, 1, false);
        cd_point label = sideways ? (cd_point){to.x, to.y + 12} : (cd_point){from.x - 6, from.y};
        cd_svg_text(on->svg, label.x, label.y, ticks.labels[i].text, font);
    }
    if (!on->style->y_title) return;
    cd_point title = sideways ? (cd_point){area->x + area->width / 2, on->svg->height - 10}
                              : (cd_point){8, area->y + area->height / 2};
    cd_svg_text(on->svg, title.x, title.y, on->style->y_title,
                (cd_font){.anchor = CD_CENTER, .size = 11.5, .angle = sideways ? 0 : -90});
}

static void draw_categories(const plot_panel *on) {
    size_t step =
        on->style->sideways ? 1 : (size_t)ceil(15 * (double)on->category_count / on->area.width);
    for (size_t i = 0; i < on->category_count; i += step) {
        cd_point foot = at_shares(on, cd_axis_share(&on->x, (double)i), 0);
        cd_phrase name = cd_phrase_cut(cd_names_at(on->categories, i), on->longest_name);
        if (on->style->sideways)
            cd_svg_text(on->svg, foot.x - 7, foot.y, name.text, (cd_font){.anchor = CD_RIGHT});
        else if (on->slanted)
            cd_svg_text(on->svg, foot.x, foot.y + 9, name.text,
                        (cd_font){.anchor = CD_RIGHT, .size = 11, .angle = -45});
        else
            cd_svg_text(on->svg, foot.x, foot.y + 13, name.text,
                        (cd_font){.anchor = CD_CENTER, .size = 11});
    }
}

static void draw_x_axis(const plot_panel *on) {
    if (on->category_count) {
        cd_svg_line(on->svg, at_shares(on, 0, 0), at_shares(on, 1, 0), CD_RULE, 1, false);
        draw_categories(on);
    } else {
        cd_axis_draw_ruler(&on->x, on->svg, on->area.x, on->area.y + on->area.height,
                           on->area.width);
    }
    if (on->style->x_title && !on->style->sideways)
        cd_svg_text(on->svg, on->area.x + on->area.width / 2, on->svg->height - 9,
                    on->style->x_title, (cd_font){.anchor = CD_CENTER, .size = 11.5});
}

/* The range of x that a mark may fill: in a category, its series' part. */
static void find_lane(const plot_panel *on, const cd_mark *mark, double *from, double *to) {
    guint lane = 0;
    bool shares = g_ptr_array_find(on->series, mark->series, &lane);
    double width = 0.72 / (shares ? on->series->len : 1);
    *from = mark->category ? mark->x - 0.36 + lane * width : mark->low;
    *to = mark->category ? *from + width : mark->high;
}

/* Intervals of several series at one x would hide each other, so they stand 3 pixels apart. */
static double dodge_of(const plot_panel *on, const cd_mark *mark) {
    guint lane;
    if (!(mark->high > mark->low) || !g_ptr_array_find(on->series, mark->series, &lane)) return 0;
    return (lane - (on->series->len - 1) / 2.0) * 3 * (on->x.high - on->x.low) / on->area.width;
}

static void draw_bar(const plot_panel *on, const cd_mark *mark, double from, double to) {
    cd_point end = at(on, to, mark->y);
    cd_box box = box_between(at(on, from, 0), end);
    if (!mark->category && box.width > 3) box.width -= 0.8;
    cd_svg_rect(on->svg, box, mark->faint ? cd_svg_pale(mark->color) : mark->color, mark->tip);
    if (mark->note)
        cd_svg_text(on->svg, box.x + box.width + 5, box.y + box.height / 2, mark->note,
                    (cd_font){.size = 11, .color = CD_MUTED});
}

static void draw_box(const plot_panel *on, const cd_mark *mark, double from, double to) {
    double inset = (to - from) / 10;
    cd_box box = box_between(at(on, from + inset, mark->low), at(on, to - inset, mark->high));
    cd_svg_rect(on->svg, box, cd_svg_pale(mark->color), mark->tip);
    cd_svg_frame(on->svg, box, mark->color);
    cd_svg_line(on->svg, at(on, from + inset, mark->y), at(on, to - inset, mark->y), CD_INK, 2,
                false);
}

static void draw_mark(const plot_panel *on, const cd_mark *mark) {
    double from, to;
    find_lane(on, mark, &from, &to);
    double x = mark->category ? (from + to) / 2 : mark->x + dodge_of(on, mark);
    double x_share = cd_axis_share(&on->x, x), y_share = cd_axis_share(&on->y, mark->y);
    cd_point spot = at_shares(on, x_share, y_share);
    switch (mark->kind) {
    case CD_MARK_DOT:
        cd_svg_dot(on->svg, spot.x, spot.y, mark->color, mark->faint, mark->tip);
        break;
    case CD_MARK_BAR: draw_bar(on, mark, from, to); break;
    case CD_MARK_BOX: draw_box(on, mark, from, to); break;
    case CD_MARK_WHISKER:
        cd_svg_line(on->svg, at(on, x, mark->low), at(on, x, mark->high), mark->color, 1.3, false);
        break;
    case CD_MARK_X_RULE:
        cd_svg_line(on->svg, at_shares(on, x_share, 0), at_shares(on, x_share, 1), mark->color,
                    mark->faint ? 1 : 2.5, mark->faint);
        break;
    case CD_MARK_Y_RULE:
        cd_svg_line(on->svg, at_shares(on, 0, y_share), at_shares(on, 1, y_share), mark->color, 1,
                    mark->faint);
        break;
    case CD_MARK_LINE: break;
    }
}

static void draw_line(const plot_panel *on, const char *series) {
    g_autoptr(GString) path = g_string_new("");
    const cd_mark *last = NULL;
    for (size_t i = 0; i < on->marks->len; i++) {
        const cd_mark *mark = mark_at(on, i);
        if (mark->kind != CD_MARK_LINE || mark->series != series) continue;
        cd_point spot = at(on, mark->x, mark->y);
        g_string_append_printf(path, "%c%.1f %.1f", last ? 'L' : 'M', spot.x, spot.y);
        last = mark;
    }
    if (last) cd_svg_stroke(on->svg, path->str, last->color, 2, last->faint);
}

/* Bars lie under the lines, and all else over them. */
static void draw_marks(const plot_panel *on) {
    for (size_t i = 0; i < on->marks->len; i++)
        if (mark_at(on, i)->kind == CD_MARK_BAR) draw_mark(on, mark_at(on, i));
    draw_line(on, NULL);
    for (size_t i = 0; i < on->series->len; i++) draw_line(on, on->series->pdata[i]);
    for (size_t i = 0; i < on->marks->len; i++)
        if (mark_at(on, i)->kind != CD_MARK_BAR) draw_mark(on, mark_at(on, i));
}

static cd_svg *draw_panel(const cd_plot *plot, plot_panel *on, double width, double height) {
    const cd_plot_style *style = on->style = &plot->style;
    on->svg = cd_svg_new(width, height);
    on->category_count = cd_names_count(on->categories);
    on->longest_name = style->sideways ? (size_t)(width / 12) : 22;
    if (style->same_x) on->x = plot->x;
    if (style->same_y) on->y = plot->y;
    cd_axis_pad(&on->x);
    cd_axis_pad(&on->y);
    if (on->category_count)
        on->x = (cd_axis){CD_AXIS_LINEAR, -0.5, (double)on->category_count - 0.5};
    (style->sideways ? lay_out_sideways : lay_out_upright)(on, on->title ? 26 : 8);
    if (on->title) {
        double left = style->sideways ? 4 : on->area.x;
        cd_svg_text(on->svg, left, 9, cd_phrase_cut(on->title, (size_t)((width - left) / 6.3)).text,
                    (cd_font){.bold = true});
    }
    if (style->sideways && on->series->len > 1) draw_bands(on);
    draw_y_axis(on);
    draw_x_axis(on);
    draw_marks(on);
    return on->svg;
}

static cd_svg *draw(cd_plot *plot) {
    size_t count = plot->panel_count;
    double width = CD_SVG_HALF, height = 250;
    if (plot->style.wide) {
        width = CD_SVG_FULL;
    } else if (count > 2 && !plot->style.sideways) {
        bool by_three = count % 4 && count < 7;
        width = by_three ? 322 : 238;
        height = by_three ? 215 : 185;
    }
    cd_svg *svg = NULL;
    for (size_t i = 0; i < count; i++)
        svg = cd_svg_tile(svg, draw_panel(plot, &plot->panels[i], width, height));
    cd_svg_legend(svg, plot->series, plot->colors, plot->series_count);
    if (plot->cut) cd_svg_footnote(svg, "There is more than fits here; the table has the rest.");
    return svg;
}

cd_svg *cd_plot_draw(cd_plot *plot) {
    cd_svg *svg = plot->mark_count ? draw(plot) : NULL;
    for (size_t i = 0; i < plot->panel_count; i++) {
        g_array_free(plot->panels[i].marks, true);
        cd_names_free(plot->panels[i].categories);
        g_ptr_array_unref(plot->panels[i].series);
    }
    g_string_chunk_free(plot->texts);
    g_free(plot);
    return svg;
}
