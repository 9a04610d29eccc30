#include "report/table_view.h"

#include "stream/colors.h"

const char *cd_view_text(const cd_table_view *on, size_t row, const char *title) {
    return cd_report_table_text(on->table, on->rows ? on->rows[row] : row, title);
}

double cd_view_number(const cd_table_view *on, size_t row, const char *title) {
    return cd_report_table_number(on->table, on->rows ? on->rows[row] : row, title);
}

cd_series_style cd_view_named_state(const cd_table_view *on, const char *text, const char *own) {
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 1, CD_MAX_STATES, &number, NULL)) {
        cd_phrase name = cd_phrase_of("%s%s%s", text, *text && *own ? " " : "", own);
        return (cd_series_style){name, *own && *text ? cd_color_safe(own, 1) : CD_MUTED};
    }
    size_t index = (size_t)number;
    const cd_report_state *known = &on->stream->states[index - 1];
    if (index <= on->stream->state_count && (!*own || g_strcmp0(own, known->label) == 0))
        return (cd_series_style){known->name, known->color};
    return (cd_series_style){cd_state_name(index, own), cd_color_safe(own, index)};
}

cd_series_style cd_view_state(const cd_table_view *on, size_t row, const char *state,
                              const char *label) {
    return cd_view_named_state(on, cd_view_text(on, row, state), cd_view_text(on, row, label));
}
