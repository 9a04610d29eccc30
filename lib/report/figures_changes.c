/* The figures of tables that compare samples: those of compare, diff and consensus. */
#include <math.h>

#include "report/figures.h"
#include "report/heatmap.h"
#include "report/plot.h"

/* Such as "From A to B". Tables that do not name their groups have none. */
static cd_phrase direction_of(const cd_table_view *on, bool on_axes) {
    if (on->count == 0 || !*cd_view_text(on, 0, "first")) return (cd_phrase){""};
    return cd_phrase_of("From %s%s to %s%s%s", cd_view_text(on, 0, "first"),
                        on_axes ? " (rows)" : "", cd_view_text(on, 0, "second"),
                        on_axes ? " (columns)" : "",
                        strcmp(cd_view_text(on, 0, "tested"), "no") == 0 ? ", untested" : "");
}

/* A table leaves out the changes that do not occur, so its second states come in no order. */
static void order_columns(cd_heatmap *map, const cd_table_view *on) {
    size_t rows[CD_MAX_STATES] = {0}; /* of each state, from 1 */
    for (size_t row = 0; row < on->count; row++) {
        double state = cd_view_number(on, row, "to");
        if (state >= 1 && state <= CD_MAX_STATES) rows[(size_t)state - 1] = row + 1;
    }
    for (size_t k = 0; k < CD_MAX_STATES; k++) {
        if (rows[k] == 0) continue;
        cd_series_style to = cd_view_state(on, rows[k] - 1, "to", "to_label");
        cd_heatmap_column(map, to.name.text, to.color);
    }
}

/* Cells are shaded by the square root of the column `shade`, over `largest`. */
static cd_svg *draw_moves(const cd_table_view *on, const char *shade, double largest,
                          const char *high) {
    cd_heatmap *map = cd_heatmap_new();
    if (cd_report_table_has(on->table, "tested")) order_columns(map, on);
    for (size_t row = 0; row < on->count; row++) {
        cd_series_style from = cd_view_state(on, row, "from", "from_label");
        cd_series_style to = cd_view_state(on, row, "to", "to_label");
        cd_heatmap_row(map, from.name.text, from.color);
        cd_heatmap_column(map, to.name.text, to.color);
        cd_heatmap_set(map, from.name.text, to.name.text,
                       sqrt(cd_view_number(on, row, shade) / largest),
                       CD_NUMBER(cd_view_number(on, row, "records")));
    }
    cd_phrase title = direction_of(on, true);
    return cd_heatmap_draw(
        map, (cd_heatmap_style){*title.text ? title.text : NULL, .low = "none", .high = high});
}

cd_svg *cd_figures_changes(const cd_table_view *on) { return draw_moves(on, "share", 1, "all"); }

cd_svg *cd_figures_tested_changes(const cd_table_view *on) {
    double most = 1;
    for (size_t row = 0; row < on->count; row++)
        most = fmax(most, cd_view_number(on, row, "records"));
    return draw_moves(on, "records", most, "most");
}

cd_svg *cd_figures_gains(const cd_table_view *on) {
    cd_plot *plot = cd_plot_new((cd_plot_style){.y_title = on->stream->unit, .sideways = true});
    cd_phrase title = direction_of(on, false);
    for (size_t row = 0; row < on->count; row++) {
        cd_series_style state = cd_view_state(on, row, "state", "label");
        for (size_t gains = 0; gains < 2; gains++) {
            const char *column = gains ? "gained" : "lost";
            double records = cd_view_number(on, row, column);
            cd_plot_add(plot, (cd_mark){CD_MARK_BAR, title.text, column, state.name.text,
                                        .note = CD_NUMBER(records), .y = records,
                                        .color = gains ? CD_ACCENT : CD_CONTRAST});
        }
    }
    return cd_plot_draw(plot);
}

cd_svg *cd_figures_replication(const cd_table_view *on) {
    cd_heatmap *map = cd_heatmap_new();
    for (size_t row = 0; row < on->count; row++) {
        cd_series_style state = cd_view_state(on, row, "state", "label");
        double share = cd_view_number(on, row, "replicated");
        if (isnan(share)) continue;
        cd_heatmap_row(map, state.name.text, state.color);
        cd_heatmap_set(map, state.name.text, cd_view_text(on, row, "sample"), share,
                       CD_TEXT_OF("%.2f", share));
    }
    return cd_heatmap_draw(map, (cd_heatmap_style){.low = "never", .high = "always"});
}
