#include "jobs/import/import_bins.h"

#include <math.h>
#include <string.h>

#include "base/message.h"
#include "formats/genome/marks.h"

enum { START, END, FIRST_VALUE };

/* One for each column of the stream. */
struct cd_import_bins {
    bool negative, above_one;
    /* Counted only while the values may be shares of a bin: */
    size_t values, zeros, ones;
    bool split_base; /* some value is no whole number of its bin's bases */
};

cd_import_bins *cd_import_bins_new(const cd_import_plan *plan) {
    bool genes = plan->id != CD_NONE || plan->strand != CD_NONE || plan->tss != CD_NONE;
    return plan->end == CD_NONE || genes ? NULL
                                         : g_new0(cd_import_bins, plan->header->column_count);
}

static void see_shares(cd_import_bins *own, cd_block *records, const double *shares) {
    const double *starts = cd_block_numbers(records, START), *ends = cd_block_numbers(records, END);
    for (size_t i = 0; i < records->count; i++) {
        own->values += shares[i] >= 0;
        own->zeros += shares[i] == 0;
        own->ones += shares[i] == 1;
        double bases = shares[i] * (ends[i] - starts[i]);
        if (bases > 0) own->split_base |= fabs(bases - round(bases)) > 1e-6 * bases;
    }
}

void cd_import_bins_see(cd_import_bins *self, cd_block *records) {
    for (size_t column = FIRST_VALUE; column < records->column_count; column++) {
        cd_import_bins *own = &self[column];
        if (own->negative || cd_block_packed(records, column)->packing >= CD_PACK_STRINGS) continue;
        const double *values = cd_block_numbers(records, column);
        cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, records->count);
        own->negative = extent.minimum < 0;
        own->above_one |= extent.maximum > 1;
        if (!own->above_one) see_shares(own, records, values);
    }
}

/* Peaks leave most bins empty, and cover whole bases. The mean of replicates' peaks may split a
 * base, but it still covers many bins whole. */
static bool holds_peaks(const cd_import_bins *own, const cd_column *column) {
    return column->type == CD_REAL && !own->negative && !own->above_one &&
           own->zeros < own->values && 2 * own->zeros > own->values &&
           (!own->split_base || 4 * own->ones > own->values - own->zeros);
}

/* Also control_MARK beside MARK, as bin names it, and with a sample in front, as cat --stack does.
 */
static bool is_named_control(const cd_header *header, const char *name) {
    const char *word = strstr(name, "control_");
    if (cd_is_control(name) || !word) return cd_is_control(name);
    g_autofree char *mark =
        g_strdup_printf("%.*s%s", (int)(word - name), name, word + strlen("control_"));
    return cd_header_find(header, mark) != CD_NONE;
}

/* Among 0/1 calls, a column of calls is a mark whatever its name, as ChromHMM's WCE is. */
static void find_controls(const cd_import_bins *self, const cd_import_plan *plan) {
    cd_header *header = plan->header;
    bool has_marks = false, has_depth = false;
    g_autofree bool *named = g_new0(bool, header->column_count);
    for (size_t i = FIRST_VALUE; i < header->column_count; i++) {
        const cd_column *column = &header->columns[i];
        bool is_signal = column->role == CD_ROLE_SIGNAL;
        named[i] = column->type != CD_TEXT && !self[i].negative && !(plan->signal && is_signal) &&
                   is_named_control(header, column->name);
        has_marks |= is_signal && !named[i];
        has_depth |= is_signal && self[i].above_one;
    }
    for (size_t i = FIRST_VALUE; has_marks && i < header->column_count; i++)
        if (named[i] && (has_depth || self[i].above_one)) header->columns[i].role = CD_ROLE_CONTROL;
}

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

static void link_control(cd_header *header, cd_column *mark) {
    int best = G_MININT;
    for (const cd_column *each = header->columns; each < header->columns + header->column_count;
         each++) {
        int score = each->role == CD_ROLE_CONTROL ? affinity(mark->name, each->name) : G_MININT;
        if (score <= best) continue;
        best = score;
        mark->attributes.control = g_intern_string(each->name);
    }
}

static void say_control(const cd_header *header, const char *control) {
    g_autoptr(GString) marks = g_string_new(NULL);
    for (const cd_column *each = header->columns; each < header->columns + header->column_count;
         each++)
        if (g_strcmp0(each->attributes.control, control) == 0)
            g_string_append_printf(marks, "%s%s", marks->len ? ", " : "", each->name);
    if (marks->len)
        cd_say("%s is taken for the control of %s; --signal makes it a mark", control, marks->str);
    else
        cd_warn("%s is taken for a control, but every mark has another; add the two up to use both",
                control);
}

void cd_import_bins_describe(const cd_import_bins *self, const cd_import_plan *plan) {
    cd_header *header = plan->header;
    find_controls(self, plan);
    g_autoptr(GString) peaks = g_string_new(NULL);
    for (size_t i = FIRST_VALUE; i < header->column_count; i++) {
        cd_column *column = &header->columns[i];
        if (column->role != CD_ROLE_SIGNAL) continue;
        link_control(header, column);
        column->attributes.peaks = holds_peaks(&self[i], column);
        if (column->attributes.peaks)
            g_string_append_printf(peaks, "%s%s", peaks->len ? ", " : "", column->name);
    }
    for (size_t i = FIRST_VALUE; i < header->column_count; i++)
        if (header->columns[i].role == CD_ROLE_CONTROL)
            say_control(header, header->columns[i].name);
    if (peaks->len) cd_say("taken for the shares of bins that peaks cover: %s", peaks->str);
}
