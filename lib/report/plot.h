/* Plots, described by their marks: ranges, ticks, panels and the legend follow from them. */
#ifndef CD_REPORT_PLOT_H
#define CD_REPORT_PLOT_H

#include "report/axis.h"
#include "report/svg.h"

typedef enum {
    CD_MARK_DOT,     /* at x, y */
    CD_MARK_LINE,    /* joins the marks of its series, in the order given */
    CD_MARK_BAR,     /* from 0 up to y; between low and high on x, unless it has a category */
    CD_MARK_WHISKER, /* from low to high on y */
    CD_MARK_BOX,     /* likewise, with a line at y */
    CD_MARK_X_RULE,  /* across the panel, at x */
    CD_MARK_Y_RULE
} cd_mark_kind;

/* Texts are copied, and any may be NULL. A mark that its axes cannot show is dropped. */
typedef struct {
    cd_mark_kind kind;
    const char *panel;    /* its title */
    const char *series;   /* its name in the legend */
    const char *category; /* in place of x; the series of a category stand side by side */
    const char *tip;
    const char *note; /* written beside a bar */
    double x, y, low, high;
    uint32_t color;
    bool faint;   /* a hollow dot, a dashed line, a pale bar */
    bool clipped; /* does not stretch the y axis */
} cd_mark;

typedef struct {
    const char *x_title, *y_title; /* or NULL; borrowed */
    cd_axis_scale x_scale, y_scale;
    bool same_x, same_y; /* in all panels */
    bool sideways;       /* categories run down the page, and y across it */
    bool wide;           /* each panel takes the whole page */
} cd_plot_style;

typedef struct cd_plot cd_plot;

cd_plot *cd_plot_new(cd_plot_style style);
void cd_plot_add(cd_plot *plot, cd_mark mark);
void cd_plot_add_as(cd_plot *plot, cd_mark mark, cd_mark_kind kind);

/* Frees the plot. NULL when it has no marks. */
cd_svg *cd_plot_draw(cd_plot *plot);

#endif
