#include "jobs/records/select.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/records/condition.h"
#include "jobs/records/shuffle.h"
#include "stream/columns.h"
#include "stream/source.h"

static void keep_column(cd_header *to, const cd_header *from, size_t column, const bool *dropped) {
    if (!dropped[column] && cd_header_find(to, from->columns[column].name) == CD_NONE)
        cd_header_put_like(to, &from->columns[column]);
}

static bool mark_dropped(const cd_header *header, const char *list, bool *dropped) {
    g_autofree cd_columns *columns = cd_columns_choose(header, list);
    for (size_t i = 0; columns && i < columns->count; i++) {
        const cd_column *column = &header->columns[columns->index[i]];
        if (cd_column_is_place(column))
            return cd_fail("%s gives the records their order, and cannot be dropped; view -c "
                           "prints chosen columns",
                           column->name);
        dropped[columns->index[i]] = true;
    }
    return columns != NULL;
}

/* A signal brings its control along; one whose control was dropped no longer has any. */
static void keep_controls(cd_header *to, const cd_header *from, const bool *dropped) {
    for (size_t i = 0; i < to->column_count; i++) {
        const char *name = to->columns[i].attributes.control;
        size_t control = name ? cd_header_find(from, name) : CD_NONE;
        if (control == CD_NONE || dropped[control])
            to->columns[i].attributes.control = NULL;
        else
            keep_column(to, from, control, dropped);
    }
}

/* The chromosome and the sample always stay, so naming them is harmless. */
static char *without_implied(const cd_header *header, const char *list) {
    if (cd_header_find(header, list) != CD_NONE) return g_strdup(list);
    g_auto(GStrv) items = g_strsplit(list, ",", 0);
    for (char **item = items; *item; item++) {
        bool implied =
            !g_strcmp0(g_strstrip(*item), header->sequence_name) || !strcmp(*item, "sample");
        if (implied && cd_header_find(header, *item) == CD_NONE) **item = '\0';
    }
    return g_strjoinv(",", items);
}

static bool choose_columns(cd_header *to, const cd_header *from,
                           const cd_select_settings *settings) {
    g_autofree bool *dropped = g_new0(bool, from->column_count + 1);
    if (settings->drop && !mark_dropped(from, settings->drop, dropped)) return false;
    for (size_t i = 0; i < from->column_count; i++) {
        const cd_column *column = &from->columns[i];
        if (!settings->columns || cd_column_is_place(column) || column->role == CD_ROLE_ID)
            keep_column(to, from, i, dropped);
    }
    if (settings->columns) {
        g_autofree char *list = without_implied(from, settings->columns);
        g_autofree cd_columns *chosen = cd_columns_choose(from, list);
        if (!chosen) return false;
        for (size_t i = 0; i < chosen->count; i++) keep_column(to, from, chosen->index[i], dropped);
    }
    keep_controls(to, from, dropped);
    return true;
}

/* Samples that the condition rules out by name leave the header too, with all that is known of
 * them, so that they sway no later size factor. Returns each old sample's new index. */
static size_t *choose_samples(cd_header *to, const cd_header *from, const cd_condition *condition) {
    size_t count = cd_names_count(from->samples), *renumbered = g_new0(size_t, count + 1);
    g_autofree size_t *kept = g_new(size_t, count);
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        renumbered[i] = cd_condition_excludes(condition, from, i) ? CD_NONE : kept_count;
        if (renumbered[i] != CD_NONE) kept[kept_count++] = i;
    }
    if (kept_count) cd_header_keep_samples(to, kept, kept_count);
    return renumbered;
}

typedef struct {
    const cd_select_settings *settings;
    const cd_header *from, *to;
    const cd_condition *condition;
    const size_t *samples, *columns; /* new indices of the old; old indices of the new */
    uint64_t seed, kept, unknown, seen;
    cd_writer *writer;
    cd_block *chosen;
    GPtrArray *held; /* the blocks of a sample that is to be shuffled */
} selection;

static size_t choose_rows(selection *self, cd_block *block, uint32_t *rows) {
    uint8_t truths[CD_BLOCK_RECORDS];
    size_t count = 0, unknown = 0, total = block->count;
    cd_condition_test(self->condition, self->from, block, truths);
    for (size_t i = 0; i < total; i++) {
        rows[count] = (uint32_t)i;
        count += truths[i] == CD_TRUE;
        unknown += truths[i] == CD_UNKNOWN;
    }
    self->seen += total;
    self->kept += count;
    self->unknown += unknown;
    return count;
}

static bool write_held(selection *self) {
    if (!cd_shuffle_blocks(self->to, self->held, self->seed)) return false;
    for (size_t i = 0; i < self->held->len; i++)
        if (!cd_writer_put(self->writer, self->held->pdata[i])) return false;
    g_ptr_array_set_size(self->held, 0);
    return true;
}

static bool select_block(cd_block *block, void *context) {
    selection *self = context;
    uint32_t rows[CD_BLOCK_RECORDS];
    size_t count = self->settings->conditions ? choose_rows(self, block, rows) : block->count;
    if (count == 0) return true;
    cd_block *chosen = self->chosen;
    cd_block_reset(chosen, self->samples[block->sample], block->chromosome, count);
    for (size_t i = 0; i < self->to->column_count; i++)
        cd_block_put_from(chosen, i, block, self->columns[i], count == block->count ? NULL : rows);
    if (!self->settings->shuffle) return cd_writer_put(self->writer, chosen);
    const cd_block *earlier = self->held->len ? self->held->pdata[0] : chosen;
    if (earlier->sample != chosen->sample && !write_held(self)) return false;
    g_ptr_array_add(self->held, cd_block_copy(chosen));
    return true;
}

static void say_counts(const selection *self) {
    g_autofree char *unknown =
        g_strdup_printf(", %" PRIu64 " dropped for a missing value", self->unknown);
    cd_say("%" PRIu64 " records kept, %" PRIu64 " dropped by the condition%s", self->kept,
           self->seen - self->kept - self->unknown, self->unknown ? unknown : "");
    if (self->kept == 0 && self->seen > 0) cd_warn("no record meets the condition");
}

bool cd_select(const cd_call *call, const cd_select_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    const cd_header *from = source->header;
    g_autoptr(cd_condition) condition = cd_condition_parse(settings->conditions, from);
    g_autoptr(cd_header) to = cd_header_without_columns(from);
    if (!condition || !choose_columns(to, from, settings)) return false;
    g_autofree size_t *samples = choose_samples(to, from, condition);
    g_autofree size_t *columns = g_new(size_t, to->column_count);
    for (size_t i = 0; i < to->column_count; i++)
        columns[i] = cd_header_find(from, to->columns[i].name);

    g_autoptr(cd_writer) writer = cd_writer_open(call, to);
    g_autoptr(cd_block) chosen = cd_block_new();
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free);
    selection self = {settings,
                      from,
                      to,
                      condition,
                      samples,
                      columns,
                      .seed = call->seed,
                      .writer = writer,
                      .chosen = chosen,
                      .held = held};
    if (!writer || !cd_source_each(source, select_block, &self) || !write_held(&self)) return false;
    if (settings->conditions) say_counts(&self);
    return cd_writer_finish(writer);
}
