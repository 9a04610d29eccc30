/* One panel of a plot: its axes and marks. Only plot.c uses this. */
#ifndef CD_REPORT_PANEL_H
#define CD_REPORT_PANEL_H

#include "base/names.h"
#include "report/plot.h"

typedef struct {
    const char *title;
    GArray *marks; /* cd_mark; with a category, x is its index */
    cd_names *categories;
    cd_axis x, y;
} cd_panel;

cd_svg *cd_panel_draw(const cd_panel *panel, const cd_plot_style *style, double width,
                      double height);

#endif
