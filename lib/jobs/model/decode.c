#include "jobs/model/decode.h"

#include <omp.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/engine/engine.h"
#include "hmm/labels/labels.h"
#include "jobs/model/derived.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"

/* Short sequences are decoded together, up to about this much. */
#define GROUP_RECORDS 65536
#define GROUP_BLOCKS 2048
#define SPARE_BLOCKS 64 /* that reading may run ahead of writing */

typedef struct {
    const cd_decode_settings *settings;
    const cd_header *input;
    const cd_model *model;
    const char **labels;
    cd_derived *derived;
    cd_writer *writer;
    size_t first_added; /* column: the state, the label, then the posteriors */
    /* One group is written while the next is read into the blocks that it gives back. */
    GThread *writing;
    GAsyncQueue *written;
    size_t blocks_out;
} decoder;

/* Whole sequences, and what was found for them. */
typedef struct {
    decoder *owner;
    GPtrArray *blocks;
    cd_data *data;
    uint16_t *states;
    double *posteriors;
} group;

static void group_free(group *self) {
    g_ptr_array_unref(self->blocks);
    cd_data_free(self->data);
    g_free(self->states);
    g_free(self->posteriors);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(group, group_free)

static group *group_new(decoder *owner) {
    g_autoptr(group) self = g_new(group, 1);
    *self = (group){owner, g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free),
                    .data = cd_data_for_model(owner->input, owner->model)};
    return self->data ? g_steal_pointer(&self) : NULL;
}

static void add_columns(decoder *self) {
    self->first_added = cd_derived_add(self->derived, "state", CD_INTEGER, CD_ROLE_STATE);
    self->derived->header->columns[self->first_added].attributes.method =
        g_intern_string(self->settings->method == CD_DECODE_VITERBI ? "viterbi" : "posterior");
    cd_derived_add(self->derived, "label", CD_TEXT, CD_ROLE_LABEL);
    for (size_t k = 0; self->settings->posteriors && k < self->model->states; k++) {
        g_autofree char *name = g_strdup_printf("posterior_%zu", k + 1);
        cd_derived_add(self->derived, name, CD_REAL, CD_ROLE_OTHER);
    }
}

/* `states` and `posteriors` start at the block's first record; the latter has rows `stride` apart.
 */
static bool write_block(decoder *self, cd_block *input, const uint16_t *states,
                        const double *posteriors, size_t stride) {
    cd_block *block = cd_derived_block(self->derived, input);
    size_t count = block->count;
    double *numbers = cd_block_put_numbers(block, self->first_added);
#pragma omp simd
    for (size_t i = 0; i < count; i++) numbers[i] = states[i] + 1;
    cd_block_put_levels(block, self->first_added + 1, self->labels, self->model->states, states);
    for (size_t k = 0; posteriors && k < self->model->states; k++)
        memcpy(cd_block_put_numbers(block, self->first_added + 2 + k), posteriors + k * stride,
               count * sizeof *posteriors);
    return cd_writer_put(self->writer, block);
}

static gpointer write_group(gpointer pointer) {
    g_autoptr(group) self = pointer;
    bool done = true;
    for (size_t i = 0, first = 0; i < self->blocks->len; i++) {
        cd_block *block = g_steal_pointer(&self->blocks->pdata[i]);
        done = done && write_block(self->owner, block, self->states + first,
                                   self->posteriors ? self->posteriors + first : NULL,
                                   cd_data_count(self->data));
        first += block->count;
        g_async_queue_push(self->owner->written, block);
    }
    return GINT_TO_POINTER(done);
}

static bool finish_writing(decoder *self) {
    return !self->writing || g_thread_join(g_steal_pointer(&self->writing));
}

static bool find_states(group *self) {
    const cd_model *model = self->owner->model;
    size_t records = cd_data_count(self->data);
    bool viterbi = self->owner->settings->method == CD_DECODE_VITERBI;
    self->states = g_new(uint16_t, records);
    if (self->owner->settings->posteriors)
        self->posteriors = g_new(double, records * model->states);
    if (!cd_data_finish(self->data) ||
        (viterbi && !cd_engine_viterbi(model, self->data, self->states)))
        return false;
    return (viterbi && !self->posteriors) ||
           cd_engine_posteriors(model, self->data, viterbi ? NULL : self->states, self->posteriors);
}

/* Takes the group. */
static bool decode_group(decoder *self, group *whole) {
    g_autoptr(group) taken = whole;
    if (!find_states(taken) || !finish_writing(self)) return false;
    self->blocks_out += taken->blocks->len;
    if (omp_get_max_threads() > 1)
        self->writing = g_thread_try_new("write", write_group, taken, NULL);
    taken = NULL;
    return self->writing || write_group(whole);
}

static cd_block *take_block(decoder *self) {
    cd_block *block = self->blocks_out > SPARE_BLOCKS ? g_async_queue_pop(self->written)
                                                      : g_async_queue_try_pop(self->written);
    if (!block) return cd_block_new();
    self->blocks_out--;
    return block;
}

static bool ends_before(const group *self, const cd_block *block) {
    if (cd_data_count(self->data) < GROUP_RECORDS && self->blocks->len < GROUP_BLOCKS) return false;
    const cd_block *last = self->blocks->pdata[self->blocks->len - 1];
    return block->sample != last->sample || block->chromosome != last->chromosome;
}

static bool decode_all(decoder *self, cd_reader *reader) {
    g_autoptr(group) current = group_new(self);
    for (size_t records = 0; current;) {
        g_autoptr(cd_block) block = take_block(self);
        cd_read status = cd_reader_next(reader, block);
        if (status != CD_READ_OK)
            return status == CD_READ_END && decode_group(self, g_steal_pointer(&current));
        if (ends_before(current, block) &&
            (!decode_group(self, g_steal_pointer(&current)) || !(current = group_new(self))))
            return false;
        cd_progress("%zu records read", records += block->count);
        if (!cd_data_lend(current->data, block)) return false;
        g_ptr_array_add(current->blocks, g_steal_pointer(&block));
    }
    return false;
}

bool cd_decode(const cd_call *call, const cd_decode_settings *settings) {
    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    if (!reader) return false;
    const cd_header *input = cd_reader_header(reader);
    g_autoptr(cd_model) model = cd_model_file_open(settings->model, input, settings->plugins);
    if (!model || !cd_labels_assign(model, input, settings->labels)) return false;
    cd_model_depth_check(model, input, !settings->model);
    g_autoptr(cd_stored_model) stored = cd_model_store(model);
    if (!stored) return false;

    g_autoptr(cd_derived) derived = cd_derived_new(input, "decode");
    cd_header_set_model(derived->header, stored);
    decoder self = {settings, input, model, (const char **)model->notes->labels,
                    .derived = derived};
    add_columns(&self);
    g_autoptr(cd_writer) writer = self.writer = cd_writer_open(call, derived->header);
    G_GNUC_UNUSED g_autoptr(GAsyncQueue) written = self.written =
        g_async_queue_new_full((GDestroyNotify)cd_block_free);
    bool decoded = writer && decode_all(&self, reader);
    return finish_writing(&self) && decoded && cd_writer_finish(writer);
}
