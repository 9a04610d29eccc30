#include "jobs/decode.h"

#include "base/error.h"
#include "base/message.h"
#include "hmm/engine.h"
#include "hmm/labels.h"
#include "jobs/derived.h"
#include "jobs/model_file.h"

/* Short sequences are decoded together, up to about this much. */
#define GROUP_RECORDS 131072
#define GROUP_BLOCKS 2048

typedef struct {
    const cd_decode_settings *settings;
    const cd_header *input;
    const cd_model *model;
    const char **labels;
    cd_derived *derived;
    cd_writer *writer;
    size_t first_added; /* column: the state, the label, then the posteriors */
} decoder;

static void add_columns(decoder *self) {
    cd_header *header = self->derived->header;
    json_decref(header->model);
    header->model = cd_model_to_json(self->model);
    self->first_added = cd_derived_add(self->derived, "state", CD_INTEGER, CD_ROLE_STATE);
    json_object_set_new(
        header->columns[self->first_added].attributes, "method",
        json_string(self->settings->method == CD_DECODE_VITERBI ? "viterbi" : "posterior"));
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

static bool decode_group(decoder *self, cd_block *const *blocks, size_t count) {
    g_autoptr(cd_data) data = cd_data_for_model(self->input, self->model);
    if (!data) return false;
    for (size_t i = 0; i < count; i++)
        if (!cd_data_append(data, blocks[i])) return false;
    if (!cd_data_finish(data)) return false;

    size_t records = cd_data_count(data);
    bool viterbi = self->settings->method == CD_DECODE_VITERBI;
    g_autofree uint16_t *states = g_new(uint16_t, records);
    g_autofree double *posteriors =
        self->settings->posteriors ? g_new(double, records * self->model->states) : NULL;
    if (viterbi && !cd_engine_viterbi(self->model, data, states)) return false;
    if ((!viterbi || posteriors) &&
        !cd_engine_posteriors(self->model, data, viterbi ? NULL : states, posteriors))
        return false;
    for (size_t i = 0, first = 0; i < count; first += blocks[i++]->count)
        if (!write_block(self, blocks[i], states + first, posteriors ? posteriors + first : NULL,
                         records))
            return false;
    return true;
}

static bool starts_sequence(const cd_block *block, const cd_block *before) {
    return block->sample != before->sample || block->chromosome != before->chromosome;
}

static bool decode_all(decoder *self, cd_reader *reader) {
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free);
    for (size_t held = 0, records = 0, total = 0;; held++) {
        if (held == pool->len) g_ptr_array_add(pool, cd_block_new());
        cd_block **blocks = (cd_block **)pool->pdata, *block = blocks[held];
        cd_read status = cd_reader_next(reader, block);
        if (status != CD_READ_OK) return status == CD_READ_END && decode_group(self, blocks, held);
        if ((records >= GROUP_RECORDS || held >= GROUP_BLOCKS) &&
            starts_sequence(block, blocks[held - 1])) {
            if (!decode_group(self, blocks, held)) return false;
            cd_progress("%zu records decoded", total += records);
            blocks[held] = blocks[0];
            blocks[0] = block;
            held = records = 0;
        }
        records += block->count;
    }
}

bool cd_decode(const cd_call *call, const cd_decode_settings *settings) {
    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    if (!reader) return false;
    const cd_header *input = cd_reader_header(reader);
    g_autoptr(cd_model) model = cd_model_file_open(settings->model, input, settings->plugins);
    if (!model || !cd_labels_assign(model, input, settings->labels)) return false;
    g_autofree const char **labels = g_new(const char *, model->states);
    for (size_t k = 0; k < model->states; k++)
        labels[k] = json_string_value(json_array_get(json_object_get(model->notes, "labels"), k));

    g_autoptr(cd_derived) derived = cd_derived_new(input, "decode");
    decoder self = {settings, input, model, labels, .derived = derived};
    add_columns(&self);
    g_autoptr(cd_writer) writer = self.writer = cd_writer_open(call, derived->header);
    return writer && decode_all(&self, reader) && cd_writer_finish(writer);
}
