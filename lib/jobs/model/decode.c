#include "jobs/model/decode.h"

#include <math.h>

#include "base/error.h"
#include "formats/genome/chromosomes.h"
#include "jobs/model/decoding.h"
#include "jobs/model/derived.h"
#include "jobs/model/kinds.h"
#include "jobs/model/labels.h"
#include "jobs/model/libraries.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"

typedef struct {
    const cd_decode_settings *settings;
    const cd_model *model;
    const cd_source *source;
    cd_derived *derived;
    cd_writer *writer;
    const char **labels; /* the states', and then CD_NO_DATA */
    size_t first_added;  /* column: the state, the label, then the posteriors */
} state_writer;

static void add_columns(state_writer *self) {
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
static void find_observed(const state_writer *self, cd_block *input, bool *informed) {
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
static bool clear_uninformed(const state_writer *self, cd_block *input, uint16_t *states) {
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

static bool write_block(void *context, cd_block *input, cd_decoded found) {
    state_writer *self = context;
    uint16_t *states = found.states;
    cd_block *block = cd_derived_block(self->derived, input);
    size_t count = block->count, none = self->model->states;
    bool has_none = clear_uninformed(self, input, states);
    double *numbers = cd_block_put_numbers(block, self->first_added);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        numbers[i] = states[i] == none ? NAN : (double)(states[i] + 1);
    cd_block_put_levels(block, self->first_added + 1, self->labels, none + has_none, states);
    for (size_t k = 0; found.posteriors && k < self->model->states; k++) {
        numbers = cd_block_put_numbers(block, self->first_added + 2 + k);
        for (size_t i = 0; i < count; i++)
            numbers[i] = states[i] == none ? NAN : found.posteriors[k * found.stride + i];
    }
    return cd_writer_put(self->writer, block);
}

/* Values of the wrong kind are on no scale, so a failure of their check is the one to report. */
static bool put_on_scale(const cd_call *call, const cd_decode_settings *settings, cd_source *source,
                         const cd_model *model) {
    if (cd_model_depth_provide(call, source, model, !settings->model, settings->depth)) return true;
    g_autofree char *doubt = g_strdup(cd_error_message());
    cd_error_clear();
    return cd_source_each(source, NULL, NULL) && cd_fail("%s", doubt);
}

bool cd_decode(const cd_call *call, const cd_decode_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    const cd_header *input = source->header;
    g_autoptr(cd_model) model = cd_model_file_open(settings->model, input, settings->plugins);
    if (!model || !cd_label_states(model, input, settings->labels)) return false;
    if (settings->depth != CD_SCALING_NONE) cd_model_depth_check(model, input, !settings->model);
    if (!cd_kinds_check(source, model, !settings->model) ||
        !put_on_scale(call, settings, source, model) || !cd_libraries_provide(source, &model))
        return false;
    g_autoptr(cd_stored_model) stored = cd_model_store(model);
    if (!stored) return false;

    g_autoptr(cd_derived) derived = cd_derived_new(input, "decode");
    cd_header_set_model(derived->header, stored);
    state_writer self = {settings, model, source, .derived = derived};
    add_columns(&self);
    g_autoptr(cd_writer) writer = self.writer = cd_writer_open(call, derived->header);
    cd_decoding job = {model, settings->method == CD_DECODE_VITERBI, settings->posteriors,
                       write_block, &self};
    bool decoded = writer && cd_decoding_run(source, &job);
    g_free(self.labels);
    return decoded && cd_writer_finish(writer);
}
