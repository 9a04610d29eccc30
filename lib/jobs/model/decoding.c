/* An item of the pipeline is a group of whole sequences. One group is visited while the next is
 * read into the blocks that it gives back, so little more than one is ever in memory. */
#include "jobs/model/decoding.h"

#include "base/message.h"
#include "base/pipeline.h"
#include "hmm/engine/engine.h"

/* Short sequences are decoded together, up to about this much. */
#define GROUP_RECORDS 65536
#define GROUP_BLOCKS 2048
#define SPARE_BLOCKS 64 /* that reading may run ahead of writing */

typedef struct {
    const cd_decoding *job;
    GAsyncQueue *written; /* blocks, to be read into again */
    cd_source *source;
    cd_block *next; /* read, and in no group yet; or NULL */
    cd_read status;
    size_t records, blocks_out; /* the latter are in earlier groups, or in `written` */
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
    group->data = cd_data_for_model(self->source->header, self->job->model);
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
    bool viterbi = self->job->viterbi;
    group->states = g_new(uint16_t, records);
    if (self->job->posteriors)
        group->posteriors = g_new(double, (records * self->job->model->states));
    if (viterbi && !cd_engine_viterbi(self->job->model, group->data, group->states)) return false;
    return (viterbi && !group->posteriors) ||
           cd_engine_posteriors(self->job->model, group->data, viterbi ? NULL : group->states,
                                group->posteriors);
}

/* Gives every block back, even after a failure, since reading may be waiting for one. */
static bool write_group(void *context, void *slot) {
    decoder *self = context;
    sequence_group *group = slot;
    bool done = true;
    for (size_t i = 0, first = 0; i < group->blocks->len; i++) {
        cd_block *block = g_steal_pointer(&group->blocks->pdata[i]);
        cd_decoded found = {group->states + first,
                            group->posteriors ? group->posteriors + first : NULL,
                            group->data->count};
        done = done && self->job->visit(self->job->context, block, found);
        first += block->count;
        g_async_queue_push(self->written, block);
    }
    empty_group(group);
    return done;
}

bool cd_decoding_run(cd_source *source, const cd_decoding *job) {
    static const cd_pipeline stages = {.new_slot = new_group,
                                       .free_slot = free_group,
                                       .read = read_group,
                                       .work = find_states,
                                       .write = write_group,
                                       .work_is_parallel = true};
    g_autoptr(GAsyncQueue) written = g_async_queue_new_full((GDestroyNotify)cd_block_free);
    decoder self = {job, written, .source = source};
    bool decoded = cd_pipeline_run(&stages, &self);
    cd_block_free(self.next);
    return decoded;
}
