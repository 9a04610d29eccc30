#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "jobs/model/decoding.h"
#include "jobs/model/libraries.h"
#include "jobs/model/model_file.h"
#include "jobs/records/cat.h"
#include "jobs/study/panel_parts.h"

#define HELD_MEMORY ((size_t)128 << 20)

/* States that were decoded from the marks have nearly all the probability that any state has. */
#define LEAST_SUPPORT 0.9

typedef struct {
    const cd_panel_request *request;
    cd_panel *panel;
    const cd_source *source;
    size_t *place_of; /* in the panel, for each of the stream's samples; or CD_NONE */
    size_t label;     /* column */
    GArray *given;    /* size_t: the stream's columns of posteriors */
    size_t coded;     /* states whose posteriors are held */
    double *sizes;    /* [sample][CD_MAX_STATES] */
    double *support;  /* [sample][2]: sums of the computed posteriors of its states, and the best */
    cd_block *block;
} panel_reader;

static bool check_stream(const cd_source *source) {
    const cd_header *header = source->header;
    size_t state = cd_header_require_role(header, CD_ROLE_STATE);
    if (state == CD_NONE) return false;
    if (header->kind == CD_KIND_SEGMENTS &&
        (header->bin_width == 0 || !cd_header_has(header, CD_ROLE_START)))
        return cd_fail("%s holds runs of genes; give the genes, from before chromdom segment",
                       source->name);
    if (g_strcmp0(header->columns[state].attributes.derived, CD_MIXED_MODELS) == 0)
        return cd_fail("the samples of %s were decoded with different models, so their states do "
                       "not mean the same; train one model on all of them, and decode with that",
                       source->name);
    return true;
}

GArray *cd_panel_marks(const cd_header *header) {
    GArray *columns = g_array_new(false, false, sizeof(size_t));
    const cd_stored_model *model = header->kind == CD_KIND_SEGMENTS ? NULL : header->model;
    for (size_t e = 0; model && e < model->emission_count; e++) {
        for (char **name = model->emissions[e].columns; *name; name++) {
            g_autofree char *sum = g_strconcat(*name, "_" CD_NEAR_TSS, NULL);
            size_t column = cd_header_find(header, sum);
            if (column == CD_NONE) column = cd_header_find(header, *name);
            if (column != CD_NONE && header->columns[column].type != CD_TEXT)
                g_array_append_val(columns, column);
        }
    }
    return columns;
}

/* The states of genes then come from their bins, and the model cannot give them again. */
static bool has_sums_near_tss(const cd_header *header) {
    for (size_t i = 0; i < header->column_count; i++)
        if (g_strcmp0(header->columns[i].attributes.region, CD_NEAR_TSS) == 0) return true;
    return false;
}

static GArray *find_posteriors(const cd_header *header) {
    GArray *columns = g_array_new(false, false, sizeof(size_t));
    while (header->kind != CD_KIND_SEGMENTS && columns->len < CD_MAX_STATES) {
        g_autofree char *name = g_strdup_printf("posterior_%u", columns->len + 1);
        size_t column = cd_header_find(header, name);
        if (column == CD_NONE || header->columns[column].type == CD_TEXT) break;
        g_array_append_val(columns, column);
    }
    if (header->model && columns->len != header->model->states) g_array_set_size(columns, 0);
    return columns;
}

static void start_holding(panel_reader *self) {
    cd_panel *panel = self->panel;
    const cd_header *input = self->source->header;
    panel->held = cd_source_new(input, HELD_MEMORY);
    panel->held->compress = true;
    panel->held->plain = self->coded > 0;
    cd_header *header = panel->held->header;
    if (self->label != CD_NONE) header->columns[self->label].role = CD_ROLE_OTHER;
    panel->header = cd_header_without_columns(input);
    if (self->request->in_bins && input->kind == CD_KIND_SEGMENTS)
        panel->header->kind = CD_KIND_BINS;
    panel->places = g_new(size_t, input->column_count);
    for (size_t i = 0; i < input->column_count; i++)
        if (input->columns[i].role >= CD_ROLE_START && input->columns[i].role <= CD_ROLE_ID)
            panel->places[cd_header_put_like(panel->header, &input->columns[i])] = i;
    panel->state = cd_header_role(input, CD_ROLE_STATE);
    panel->first_code = input->column_count;
    for (size_t k = 0; k < self->coded; k++) {
        g_autofree char *name = g_strdup_printf("\t%zu", k); /* no stream has such a name */
        cd_header_put(header, name, CD_INTEGER, CD_ROLE_OTHER);
    }
    cd_source_keep(panel->held, panel->carried, panel->columns);
    for (size_t i = panel->first_code; i < header->column_count; i++)
        cd_source_keep(panel->held, &i, 1);
}

static bool count_states(panel_reader *self, cd_block *block) {
    cd_panel *panel = self->panel;
    const cd_header *header = self->source->header;
    const double *states = cd_block_numbers(block, panel->state), *starts = NULL, *ends = NULL;
    if (header->kind == CD_KIND_SEGMENTS) {
        starts = cd_block_numbers(block, cd_header_role(header, CD_ROLE_START));
        ends = cd_block_numbers(block, cd_header_role(header, CD_ROLE_END));
    }
    double *sizes = self->sizes + self->place_of[block->sample] * CD_MAX_STATES;
    for (size_t i = 0; i < block->count; i++) {
        if (isnan(states[i])) continue;
        size_t state = (size_t)states[i] - 1;
        bool first = sizes[state] == 0;
        sizes[state] += starts ? (ends[i] - starts[i]) / (double)header->bin_width : 1;
        if (!first) continue;
        panel->states = MAX(panel->states, state + 1);
        const char *label = self->label == CD_NONE ? "" : cd_block_texts(block, self->label)[i];
        if (!*label) continue;
        if (panel->labels[state] && strcmp(panel->labels[state], label) != 0)
            return cd_fail("state %zu is '%s' in %s, but '%s' in another sample; all samples need "
                           "the states of one model",
                           state + 1, label, cd_names_at(header->samples, block->sample),
                           panel->labels[state]);
        panel->labels[state] = g_intern_string(label);
    }
    return true;
}

static void add_support(panel_reader *self, cd_block *block, cd_decoded found) {
    const double *states = cd_block_numbers(block, self->panel->state);
    double *support = self->support + 2 * self->place_of[block->sample];
    for (size_t i = 0; i < block->count; i++) {
        if (!(states[i] <= (double)self->coded)) continue;
        support[0] += found.posteriors[((size_t)states[i] - 1) * found.stride + i];
        support[1] += found.posteriors[found.states[i] * found.stride + i];
    }
}

static bool hold_decoded(void *context, cd_block *block, cd_decoded found) {
    panel_reader *self = context;
    if (self->place_of[block->sample] == CD_NONE) return true;
    if (!count_states(self, block)) return false;
    if (self->request->visit && !self->request->visit(block, self->request->context)) return false;
    if (found.posteriors) add_support(self, block, found);
    cd_block_reset(self->block, block->sample, block->chromosome, block->count);
    for (size_t i = 0; i < self->panel->first_code; i++)
        cd_block_put_from(self->block, i, block, i, NULL);
    for (size_t k = 0; k < self->coded; k++) {
        const double *posteriors =
            found.posteriors ? found.posteriors + k * found.stride
                             : cd_block_numbers(block, g_array_index(self->given, size_t, k));
        const double *states = cd_block_numbers(block, self->panel->state);
        uint8_t *codes =
            cd_block_reserve(self->block, self->panel->first_code + k, CD_PACK_UINT8, block->count);
        CD_SIMD_PICK(cd_posteriors_encode)(k, posteriors, states, block->count, codes);
    }
    return cd_source_append(self->panel->held, self->block);
}

static bool hold_block(cd_block *block, void *context) {
    return hold_decoded(context, block, (cd_decoded){0});
}

static bool hold_as_given(panel_reader *self, cd_source *source) {
    start_holding(self);
    return cd_source_each(source, hold_block, self);
}

/* A model that cannot be used at all is an error. One that has lost columns leaves the states. */
static bool compute_and_hold(panel_reader *self, cd_source *source) {
    g_autoptr(cd_stored_model) stored =
        cd_model_file_choose(NULL, source->header, self->request->plugins);
    g_autoptr(cd_model) unbound = stored ? cd_model_file_bind(stored, NULL, NULL) : NULL;
    if (!unbound) return false;
    g_autoptr(cd_model) model = cd_model_file_bind(stored, NULL, source->header);
    if (!model) {
        cd_warn("%s. Only the states are used", cd_error_message());
        cd_error_clear();
        self->panel->follows_marks = false;
        return hold_as_given(self, source);
    }
    if (!cd_libraries_provide(source, &model)) return false;
    self->coded = model->states;
    start_holding(self);
    if (!cd_decoding_run(source, &(cd_decoding){model, false, true, hold_decoded, self}))
        return false;
    for (size_t s = 0; s < self->panel->samples; s++) {
        if (self->support[2 * s] >= LEAST_SUPPORT * self->support[2 * s + 1]) continue;
        cd_warn("the states of %s do not follow from its marks, which have changed since decode, "
                "so only the states are used",
                cd_names_at(source->header->samples, self->panel->cursors[s].sample));
        self->panel->follows_marks = false;
        self->coded = 0;
        break;
    }
    return true;
}

static int compare_sequences(const void *first, const void *second, void *held) {
    const cd_sequence *all = ((const cd_source *)held)->sequences;
    size_t a = all[*(const size_t *)first].chromosome, b = all[*(const size_t *)second].chromosome;
    return (a > b) - (a < b);
}

static void finish_panel(panel_reader *self) {
    cd_panel *panel = self->panel;
    const cd_header *header = self->source->header;
    const cd_stored_model *model = header->model;
    panel->has_posteriors = self->coded > 0 && self->coded >= panel->states;
    size_t declared = model ? model->states : header->columns[panel->state].attributes.states;
    panel->states = panel->has_posteriors ? self->coded : MAX(MAX(panel->states, declared), 1);
    panel->sizes = g_new(double, (panel->samples * panel->states));
    for (size_t s = 0; s < panel->samples; s++)
        memcpy(panel->sizes + s * panel->states, self->sizes + s * CD_MAX_STATES,
               panel->states * sizeof(double));
    for (size_t k = 0; model && k < model->states; k++)
        if (!panel->labels[k])
            panel->labels[k] = g_intern_string(cd_text_of_state(model->notes->labels, k));
    for (size_t i = 0; i < panel->held->sequence_count; i++)
        g_array_append_val(panel->sequences, i);
    g_array_sort_with_data(panel->sequences, compare_sequences, panel->held);
}

static cd_panel *new_panel(const cd_panel_request *request, const cd_header *header,
                           size_t *place_of) {
    size_t all = cd_names_count(header->samples);
    g_autoptr(GArray) marks = cd_panel_marks(header);
    cd_panel *panel = g_new(cd_panel, 1);
    *panel =
        (cd_panel){.samples = request->samples ? request->sample_count : all,
                   .columns = request->column_count,
                   .follows_marks = marks->len > 0,
                   .labels = g_new0(const char *, CD_MAX_STATES),
                   .carried = g_memdup2(request->columns, request->column_count * sizeof(size_t)),
                   .sequences = g_array_new(false, false, sizeof(size_t))};
    panel->cursors = g_new0(struct cd_cursor, panel->samples);
    for (size_t i = 0; i < all; i++) place_of[i] = CD_NONE;
    for (size_t s = 0; s < panel->samples; s++) {
        size_t sample = request->samples ? request->samples[s] : s;
        place_of[sample] = s;
        panel->cursors[s] = (struct cd_cursor){sample, .block = cd_block_new(),
                                               .positions = g_new(double, CD_BLOCK_RECORDS)};
    }
    return panel;
}

/* Whether two rows both have states, but no sample has one in both. */
static bool have_other_samples(const cd_panel *panel, const cd_tile *tile, size_t row) {
    bool known[2] = {false, false};
    for (size_t s = 0; s < panel->samples; s++) {
        const uint16_t *states = tile->states + s * CD_TILE_ROWS + row;
        if (states[0] != CD_NO_STATE && states[1] != CD_NO_STATE) return false;
        for (size_t i = 0; i < 2; i++) known[i] |= states[i] != CD_NO_STATE;
    }
    return known[0] && known[1];
}

/* Rows with no names are matched by their starts, so all samples must have cut them alike. */
static bool check_alignment(cd_panel *panel, const char *name) {
    const cd_header *header = panel->held->header;
    if (header->kind != CD_KIND_ROWS || !cd_header_has(header, CD_ROLE_START) ||
        cd_header_has(header, CD_ROLE_ID))
        return true;
    g_autoptr(cd_tile) tile = cd_tile_new(panel);
    while (cd_panel_next(panel, tile))
        for (size_t row = 0; row + 1 < tile->count; row++)
            if (tile->start[row + 1] < tile->end[row] && have_other_samples(panel, tile, row))
                return cd_fail("the samples of %s have different intervals, as at %s:%.0f. If "
                               "these are segmentations, give each sample's BED file to chromdom "
                               "import --format chromhmm",
                               name, cd_names_at(header->chromosomes, tile->chromosome),
                               tile->start[row + 1]);
    cd_panel_rewind(panel);
    return true;
}

cd_panel *cd_panel_read(cd_source *source, const cd_panel_request *request) {
    if (!check_stream(source)) return NULL;
    const cd_header *header = source->header;
    g_autofree size_t *place_of = g_new(size_t, cd_names_count(header->samples));
    g_autoptr(cd_panel) panel = new_panel(request, header, place_of);
    g_autoptr(GArray) given = find_posteriors(header);
    g_autofree double *sizes = g_new0(double, (panel->samples * CD_MAX_STATES));
    g_autofree double *support = g_new0(double, 2 * panel->samples);
    g_autoptr(cd_block) block = cd_block_new();
    panel_reader self = {
        request, panel,      source, place_of, cd_header_role(header, CD_ROLE_LABEL),
        given,   given->len, sizes,  support,  block};
    bool computes = given->len == 0 && panel->follows_marks && !has_sums_near_tss(header);
    if (!(computes ? compute_and_hold : hold_as_given)(&self, source)) return NULL;
    finish_panel(&self);
    return check_alignment(panel, source->name) ? g_steal_pointer(&panel) : NULL;
}

void cd_panel_free(cd_panel *panel) {
    if (!panel) return;
    for (size_t s = 0; s < panel->samples; s++) {
        cd_block_free(panel->cursors[s].block);
        g_free(panel->cursors[s].positions);
    }
    cd_header_free(panel->header);
    cd_source_free(panel->held);
    g_array_unref(panel->sequences);
    g_free(panel->cursors);
    g_free(panel->labels);
    g_free(panel->sizes);
    g_free(panel->places);
    g_free(panel->carried);
    g_free(panel);
}
