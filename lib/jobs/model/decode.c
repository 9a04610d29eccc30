/* An item of the pipeline is a group of whole sequences. One group is written while the next is
 * read into the blocks that it gives back, so little more than one is ever in memory. */
#include "jobs/model/decode.h"

#include <math.h>

#include "base/message.h"
#include "base/pipeline.h"
#include "formats/genome/chromosomes.h"
#include "hmm/engine/engine.h"
#include "jobs/model/derived.h"
#include "jobs/model/kinds.h"
#include "jobs/model/labels.h"
#include "jobs/model/libraries.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"

/* Short sequences are decoded together, up to about this much. */
#define GROUP_RECORDS 65536
#define GROUP_BLOCKS 2048
#define SPARE_BLOCKS 64 /* that reading may run ahead of writing */

typedef struct {
    const cd_decode_settings *settings;
    const cd_model *model;
    GAsyncQueue *written; /* blocks, to be read into again */
    /* For reading: */
    cd_source *source;
    cd_block *next; /* read, and in no group yet; or NULL */
    cd_read status;
    size_t records, blocks_out; /* the latter are in earlier groups, or in `written` */
    /* For writing: */
    cd_derived *derived;
    cd_writer *writer;
    const char **labels; /* the states', and then CD_NO_DATA */
    size_t first_added;  /* column: the state, the label, then the posteriors */
} decoder;

/* Whole sequences, and what was found for them. */
typedef struct {
    GPtrArray *blocks;
    cd_data *data; /* points into the blocks */
    uint16_t *states;
    double *posteriors;
} sequence_group;

static void *new_group(void *context G_GNUC_UNUSED) {
    sequence_group *group = g_new0(sequence_group, 1);
    group->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free);
    return group;
}

static void empty_group(sequence_group *group) {
    g_ptr_array_set_size(group->blocks, 0);
    g_clear_pointer(&group->data, cd_data_free);
    g_clear_pointer(&group->states, g_free);
    g_clear_pointer(&group->posteriors, g_free);
}

static void free_group(void *slot) {
    sequence_group *group = slot;
    empty_group(group);
    g_ptr_array_unref(group->blocks);
    g_free(group);
}

static cd_block *take_block(decoder *self) {
    cd_block *block = self->blocks_out > SPARE_BLOCKS ? g_async_queue_pop(self->written)
                                                      : g_async_queue_try_pop(self->written);
    if (!block) return cd_block_new();
    self->blocks_out--;
    return block;
}

static bool has_next(decoder *self) {
    if (!self->next) {
        self->next = take_block(self);
        self->status = cd_source_next(self->source, self->next);
    }
    return self->status == CD_READ_OK;
}

static bool ends_before(const sequence_group *group, const cd_block *block) {
    if (group->data->count < GROUP_RECORDS && group->blocks->len < GROUP_BLOCKS) return false;
    const cd_block *last = group->blocks->pdata[group->blocks->len - 1];
    return block->sample != last->sample || block->chromosome != last->chromosome;
}

static bool read_group(void *context, void *slot, bool *ended) {
    decoder *self = context;
    sequence_group *group = slot;
    group->data = cd_data_for_model(self->source->header, self->model);
    if (!group->data) return false;
    while (has_next(self) && !ends_before(group, self->next)) {
        cd_progress("%zu records read", self->records += self->next->count);
        if (!cd_data_lend(group->data, self->next)) return false;
        g_ptr_array_add(group->blocks, g_steal_pointer(&self->next));
    }
    self->blocks_out += group->blocks->len;
    *ended = group->blocks->len == 0;
    return self->status != CD_READ_FAILED && cd_data_finish(group->data);
}

static bool find_states(void *context, void *slot) {
    const decoder *self = context;
    sequence_group *group = slot;
    size_t records = group->data->count;
    bool viterbi = self->settings->method == CD_DECODE_VITERBI;
    group->states = g_new(uint16_t, records);
    if (self->settings->posteriors)
        group->posteriors = g_new(double, (records * self->model->states));
    if (viterbi && !cd_engine_viterbi(self->model, group->data, group->states)) return false;
    return (viterbi && !group->posteriors) ||
           cd_engine_posteriors(self->model, group->data, viterbi ? NULL : group->states,
                                group->posteriors);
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
    if (cd_model_uses_libraries(self->model))
        cd_derived_pass_background(self->derived, self->source->header);
    size_t states = self->model->states;
    self->labels = g_new(const char *, states + 1);
    memcpy(self->labels, self->model->notes->labels, states * sizeof(char *));
    self->labels[states] = CD_NO_DATA;
}

/* Sets `informed` for the records that have any response, unless they are an organelle's. */
static void find_observed(const decoder *self, cd_block *input, bool *informed) {
    const cd_header *header = self->source->header;
    memset(informed, 0, input->count);
    if (cd_chromosome_is_organelle(cd_names_at(header->chromosomes, input->chromosome))) return;
    for (size_t e = 0; e < self->model->emission_count; e++) {
        const cd_plugin_setup *setup = &self->model->emissions[e]->setup;
        for (size_t c = 0; c < setup->responses && memchr(informed, 0, input->count); c++) {
            size_t column = cd_header_find(header, setup->columns[c].name);
            if (column == CD_NONE) continue;
            const double *values = cd_block_numbers(input, column);
            for (size_t i = 0; i < input->count; i++) informed[i] |= !isnan(values[i]);
        }
    }
}

/* Gives the records that hold no information the state after the last. Says if there are any. */
static bool clear_uninformed(const decoder *self, cd_block *input, uint16_t *states) {
    bool informed[CD_BLOCK_RECORDS];
    if (self->derived->input_background != CD_NONE) {
        const double *background = cd_block_numbers(input, self->derived->input_background);
        for (size_t i = 0; i < input->count; i++) informed[i] = background[i] > 0;
    } else if (self->model->notes->no_data == CD_YES &&
               self->source->header->kind == CD_KIND_BINS) {
        find_observed(self, input, informed);
    } else {
        return false;
    }
    if (!memchr(informed, 0, input->count)) return false;
    for (size_t i = 0; i < input->count; i++)
        if (!informed[i]) states[i] = (uint16_t)self->model->states;
    return true;
}

/* `states` and `posteriors` start at the block's first record; the latter has rows `stride` apart.
 */
static bool write_block(decoder *self, cd_block *input, uint16_t *states, const double *posteriors,
                        size_t stride) {
    cd_block *block = cd_derived_block(self->derived, input);
    size_t count = block->count, none = self->model->states;
    bool has_none = clear_uninformed(self, input, states);
    double *numbers = cd_block_put_numbers(block, self->first_added);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        numbers[i] = states[i] == none ? NAN : (double)(states[i] + 1);
    cd_block_put_levels(block, self->first_added + 1, self->labels, none + has_none, states);
    for (size_t k = 0; posteriors && k < self->model->states; k++) {
        numbers = cd_block_put_numbers(block, self->first_added + 2 + k);
        for (size_t i = 0; i < count; i++)
            numbers[i] = states[i] == none ? NAN : posteriors[k * stride + i];
    }
    return cd_writer_put(self->writer, block);
}

/* Gives every block back, even after a failure, since reading may be waiting for one. */
static bool write_group(void *context, void *slot) {
    decoder *self = context;
    sequence_group *group = slot;
    bool done = true;
    for (size_t i = 0, first = 0; i < group->blocks->len; i++) {
        cd_block *block = g_steal_pointer(&group->blocks->pdata[i]);
        done = done && write_block(self, block, group->states + first,
                                   group->posteriors ? group->posteriors + first : NULL,
                                   group->data->count);
        first += block->count;
        g_async_queue_push(self->written, block);
    }
    empty_group(group);
    return done;
}

bool cd_decode(const cd_call *call, const cd_decode_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    const cd_header *input = source->header;
    g_autoptr(cd_model) model = cd_model_file_open(settings->model, input, settings->plugins);
    if (!model || !cd_label_states(model, input, settings->labels)) return false;
    cd_model_depth_check(model, input, !settings->model);
    if (!cd_kinds_check(source, model, !settings->model) || !cd_libraries_provide(source, &model))
        return false;
    g_autoptr(cd_stored_model) stored = cd_model_store(model);
    if (!stored) return false;

    g_autoptr(cd_derived) derived = cd_derived_new(input, "decode");
    cd_header_set_model(derived->header, stored);
    g_autoptr(GAsyncQueue) written = g_async_queue_new_full((GDestroyNotify)cd_block_free);
    decoder self = {settings, model, written, source, .derived = derived};
    add_columns(&self);
    g_autoptr(cd_writer) writer = self.writer = cd_writer_open(call, derived->header);
    static const cd_pipeline stages = {.new_slot = new_group,
                                       .free_slot = free_group,
                                       .read = read_group,
                                       .work = find_states,
                                       .write = write_group,
                                       .work_is_parallel = true};
    bool decoded = writer && cd_pipeline_run(&stages, &self);
    cd_block_free(self.next);
    g_free(self.labels);
    return decoded && cd_writer_finish(writer);
}
