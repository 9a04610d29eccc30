#include "jobs/import/import_bins.h"

#include <math.h>
#include <string.h>

#include "base/message.h"
#include "formats/genome/marks.h"
#include "formats/signal/controls.h"
#include "formats/tables/titles.h"

enum { START, END, FIRST_VALUE };

/* One for each column of the stream. */
struct cd_import_bins {
    bool negative, above_one, below_one;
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
        own->below_one |= extent.minimum < 1;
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
    if (cd_title_meaning(name) == CD_TITLE_BOOKKEEPING) return false;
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
    for (size_t i = FIRST_VALUE; i < header->column_count; i++)
        named[i] &= has_marks && (has_depth || self[i].above_one);
    cd_controls_adopt(header, named, false, "--signal");
}

/* As view prints what train and decode add: whole percentages, of which none is 0,
 * after the marks. It may be the user's own all the same, so it is kept. */
static void find_background(const cd_import_bins *self, const cd_import_plan *plan) {
    cd_header *header = plan->header;
    for (size_t i = FIRST_VALUE, marks = 0; !plan->signal && i < header->column_count; i++) {
        cd_column *column = &header->columns[i];
        if (column->role != CD_ROLE_SIGNAL) continue;
        if (!marks++ || !g_str_equal(column->name, CD_BACKGROUND) || self[i].below_one ||
            column->type != CD_INTEGER)
            continue;
        column->role = CD_ROLE_OTHER;
        cd_say("%s is taken for no mark; --signal makes it one", column->name);
    }
}

void cd_import_bins_describe(const cd_import_bins *self, const cd_import_plan *plan) {
    cd_header *header = plan->header;
    find_background(self, plan);
    find_controls(self, plan);
    g_autoptr(GString) peaks = g_string_new(NULL);
    for (size_t i = FIRST_VALUE; i < header->column_count; i++) {
        cd_column *column = &header->columns[i];
        if (column->role != CD_ROLE_SIGNAL) continue;
        column->attributes.peaks = holds_peaks(&self[i], column);
        if (column->attributes.peaks)
            g_string_append_printf(peaks, "%s%s", peaks->len ? ", " : "", column->name);
    }
    if (peaks->len) cd_say("taken for the shares of bins that peaks cover: %s", peaks->str);
}
