#include "jobs/records/select.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/message.h"
#include "base/random.h"
#include "jobs/records/condition.h"
#include "stream/columns.h"
#include "stream/source.h"

/* Whether the column says where a record lies. */
static bool is_place(const cd_column *column) {
    return column->role >= CD_ROLE_START && column->role <= CD_ROLE_STRAND;
}

static void keep_column(cd_header *to, const cd_header *from, size_t column, const bool *dropped) {
    if (!dropped[column] && cd_header_find(to, from->columns[column].name) == CD_NONE)
        cd_header_put_like(to, &from->columns[column]);
}

static bool mark_dropped(const cd_header *header, const char *list, bool *dropped) {
    g_autofree cd_columns *columns = cd_columns_choose(header, list);
    for (size_t i = 0; columns && i < columns->count; i++) {
        const cd_column *column = &header->columns[columns->index[i]];
        if (is_place(column))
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
        if (!settings->columns || is_place(column) || column->role == CD_ROLE_ID)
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

/* Samples that the condition rules out by name or design leave the header too, with all that is
 * known of them, so that they sway no later size factor. Returns each old sample's new index. */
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

/* Lists the rows for which the condition is true, and adds to `counts` by their truth. */
static size_t choose_rows(const cd_condition *condition, const cd_header *header, cd_block *block,
                          uint32_t *rows, uint64_t *counts) {
    uint8_t truths[CD_BLOCK_RECORDS];
    size_t count = 0, unknown = 0, total = block->count;
    cd_condition_test(condition, header, block, truths);
    for (size_t i = 0; i < total; i++) {
        rows[count] = (uint32_t)i;
        count += truths[i] == CD_TRUE;
        unknown += truths[i] == CD_UNKNOWN;
    }
    counts[CD_TRUE] += count;
    counts[CD_UNKNOWN] += unknown;
    counts[CD_FALSE] += total - count - unknown;
    return count;
}

/* The records in as many held blocks, from `*next` on, as fit in one. It moves `*next` past them.
 */
static size_t next_batch(const cd_source *held, size_t *next) {
    size_t count = 0;
    while (*next < held->block_count &&
           count + cd_source_block_size(held, *next) <= CD_BLOCK_RECORDS)
        count += cd_source_block_size(held, (*next)++);
    return count;
}

/* Appends a column of the held sample to `dealt`, batch by batch, with its values in `order`. Only
 * one column is unpacked at a time, so that a whole genome stays packed. */
static bool deal_column(cd_source *held, size_t column, const uint32_t *order, cd_source *dealt) {
    bool text = held->header->columns[column].type == CD_TEXT;
    const char *const *texts = text ? cd_source_texts(held, column) : NULL;
    g_autofree double *numbers = text ? NULL : g_new(double, held->count);
    if (numbers) cd_source_gather(held, column, 0, held->sequence_count, numbers);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0; b < held->block_count; order += block->count) {
        cd_block_reset(block, 0, 0, next_batch(held, &b));
        if (text) {
            const char *taken[CD_BLOCK_RECORDS];
            for (size_t i = 0; i < block->count; i++) taken[i] = texts[order[i]];
            cd_block_put_texts(block, 0, taken);
        } else {
            double *taken = cd_block_put_numbers(block, 0);
            for (size_t i = 0; i < block->count; i++) taken[i] = numbers[order[i]];
        }
        if (!cd_source_append(dealt, block)) return false;
    }
    return true;
}

/* Writes the held blocks with the values in `dealt`, which has each moved column's batches in turn.
 */
static bool write_dealt(const cd_source *held, const GArray *moved, const cd_source *dealt,
                        cd_writer *writer) {
    g_autoptr(cd_block) block = cd_block_new();
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free);
    while (values->len < moved->len) g_ptr_array_add(values, cd_block_new());
    uint32_t rows[CD_BLOCK_RECORDS];
    for (uint32_t i = 0; i < CD_BLOCK_RECORDS; i++) rows[i] = i;
    for (size_t b = 0, end = 0, batch = 0; b < held->block_count; batch++) {
        size_t count = next_batch(held, &end);
        for (size_t k = 0; k < moved->len; k++)
            cd_source_block(dealt, dealt->block_count / moved->len * k + batch, values->pdata[k]);
        for (size_t row = 0; b < end; b++, row += block->count) {
            cd_source_block(held, b, block);
            for (size_t k = 0; k < moved->len; k++)
                cd_block_put_from(block, g_array_index(moved, size_t, k), values->pdata[k], 0,
                                  block->count == count ? NULL : rows + row);
            if (!cd_writer_put(writer, block)) return false;
        }
    }
    return true;
}

/* Deals the held sample's records out again over its positions. */
static bool write_shuffled(cd_source *held, uint64_t seed, cd_writer *writer) {
    if (held->count > UINT32_MAX)
        return cd_fail("a sample has over 2^32 records, too many to shuffle");
    g_autofree uint32_t *order = g_new(uint32_t, held->count);
    for (size_t i = 0; i < held->count; i++) order[i] = (uint32_t)i;
    cd_random random = cd_random_stream(seed, held->sequences->sample);
    cd_random_shuffle(&random, order, held->count, held->count);

    g_autoptr(cd_source) dealt = cd_source_new(NULL, CD_SOURCE_MEMORY);
    g_autoptr(GArray) moved = g_array_new(false, false, sizeof(size_t));
    for (size_t k = 0; k < held->header->column_count; k++) {
        if (is_place(&held->header->columns[k])) continue;
        if (!deal_column(held, k, order, dealt)) return false;
        g_array_append_val(moved, k);
    }
    return write_dealt(held, moved, dealt, writer);
}

/* Holds the block with the rest of its sample, having written the sample before. */
static bool hold_for_shuffle(cd_source **held, const cd_header *header, cd_block *block,
                             uint64_t seed, cd_writer *writer) {
    if (*held && (*held)->sequences->sample != block->sample) {
        if (!write_shuffled(*held, seed, writer)) return false;
        g_clear_pointer(held, cd_source_free);
    }
    if (!*held) *held = cd_source_new(header, CD_SOURCE_MEMORY);
    return cd_source_append(*held, block);
}

static void say_counts(const uint64_t *counts) {
    uint64_t kept = counts[CD_TRUE], dropped = counts[CD_FALSE], unknown = counts[CD_UNKNOWN];
    g_autofree char *missing =
        g_strdup_printf(", %" PRIu64 " dropped for a missing value", unknown);
    cd_say("%" PRIu64 " records kept, %" PRIu64 " dropped by the condition%s", kept, dropped,
           unknown ? missing : "");
    if (kept == 0 && dropped + unknown > 0) cd_warn("no record meets the condition");
}

bool cd_select(const cd_call *call, const cd_select_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    const cd_header *from = source->header;
    g_autoptr(cd_condition) condition = cd_condition_parse(settings->conditions, from);
    g_autoptr(cd_header) to = cd_header_without_columns(from);
    if (!condition || !choose_columns(to, from, settings)) return false;
    if (settings->shuffle) cd_header_disown_tests(to); /* their runs are broken up */
    g_autofree size_t *samples = choose_samples(to, from, condition);
    g_autofree size_t *columns = g_new(size_t, to->column_count);
    for (size_t i = 0; i < to->column_count; i++)
        columns[i] = cd_header_find(from, to->columns[i].name);

    g_autoptr(cd_writer) writer = cd_writer_open(call, to);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new(), chosen = cd_block_new();
    g_autoptr(cd_source) held = NULL;
    uint64_t counts[CD_TRUE + 1] = {0};
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK) {
        uint32_t rows[CD_BLOCK_RECORDS];
        size_t count =
            settings->conditions ? choose_rows(condition, from, block, rows, counts) : block->count;
        if (count == 0) continue;
        cd_block_reset(chosen, samples[block->sample], block->chromosome, count);
        for (size_t i = 0; i < to->column_count; i++)
            cd_block_put_from(chosen, i, block, columns[i], count == block->count ? NULL : rows);
        if (!(settings->shuffle ? hold_for_shuffle(&held, to, chosen, call->seed, writer)
                                : cd_writer_put(writer, chosen)))
            return false;
    }
    if (read == CD_READ_FAILED || (held && !write_shuffled(held, call->seed, writer))) return false;
    if (settings->conditions) say_counts(counts);
    return cd_writer_finish(writer);
}
