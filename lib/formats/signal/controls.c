#include "formats/signal/controls.h"

#include "base/message.h"

/* Of two names: each word that they share counts for much, and each other word of the control's a
 * little against. So K562_input goes with K562_H3K4me3, and input before control_CTCF with others.
 */
static int affinity(const char *mark, const char *control) {
    g_auto(GStrv) own = g_strsplit_set(mark, "_-. ", -1);
    g_auto(GStrv) words = g_strsplit_set(control, "_-. ", -1);
    int score = 0;
    for (char **word = words; *word; word++)
        score += g_strv_contains((const char *const *)own, *word) ? 100 : -1;
    return score;
}

static void link_control(cd_header *header, const bool *controls, cd_column *mark) {
    int best = G_MININT;
    for (size_t i = 0; i < header->column_count; i++) {
        int score = controls[i] ? affinity(mark->name, header->columns[i].name) : G_MININT;
        if (score <= best) continue;
        best = score;
        mark->attributes.control = g_intern_string(header->columns[i].name);
    }
}

static void say_control(const cd_header *header, const char *control, const char *remedy) {
    g_autoptr(GString) marks = g_string_new(NULL);
    for (const cd_column *each = header->columns; each < header->columns + header->column_count;
         each++)
        if (g_strcmp0(each->attributes.control, control) == 0)
            g_string_append_printf(marks, "%s%s", marks->len ? ", " : "", each->name);
    if (marks->len)
        cd_say("%s is taken for the control of %s; %s makes it a mark", control, marks->str,
               remedy);
    else
        cd_warn("%s is taken for a control, but every mark has another; add the two up to use both",
                control);
}

void cd_controls_adopt(cd_header *header, const bool *controls, bool only_counts,
                       const char *remedy) {
    for (size_t i = 0; i < header->column_count; i++) {
        cd_column *column = &header->columns[i];
        if (controls[i]) column->role = CD_ROLE_CONTROL;
        if (column->role == CD_ROLE_SIGNAL && !column->attributes.control &&
            (column->type == CD_INTEGER || !only_counts))
            link_control(header, controls, column);
    }
    for (size_t i = 0; i < header->column_count; i++)
        if (controls[i]) say_control(header, header->columns[i].name, remedy);
}
