/* Runs the spans of a pass on threads, and makes the joins between them exact; see span.h.
 *
 * Spans go in waves, so that only so many sets of sums are held at once. Within a wave, spans whose
 * halo misled them run again with their neighbours' messages, all at once. A chain that does not
 * forget over a whole span needs more: then the messages are carried from end to end in order, and
 * the sums are made anew. Either way the cost stays a small multiple of one pass. */
#include "hmm/engine/engine.h"

#include <math.h>
#include <sys/mman.h>

#include "base/error.h"
#include "hmm/engine/span.h"

/* Of messages and densities: a thread's share of the cache. */
#define SPAN_BYTES ((size_t)6 << 20)
#define SHORTEST_SPAN 4096
#define HALO_VISITS 16
#define WAVE_BYTES ((size_t)16 << 20) /* of sums */
#define HUGE_PAGE ((size_t)2 << 20)

/* All sums lie in one array, so that spans can be added up without knowing what they hold. */
cd_expectation *cd_expectation_new(const cd_model *model) {
    size_t states = model->states, chain = cd_round_up(states * (states + 2), 8), size = chain;
    for (size_t e = 0; e < model->emission_count; e++)
        size += cd_round_up(model->emissions[e]->layout.statistics, 8);
    double *values = cd_doubles_new(size);
    cd_expectation *expectation = g_new(cd_expectation, 1);
    *expectation = (cd_expectation){.initial = values,
                                    .occupancy = values + states,
                                    .transition = values + 2 * states,
                                    .statistics = g_new(double *, model->emission_count),
                                    .values = values,
                                    .size = size};
    values += chain;
    for (size_t e = 0; e < model->emission_count; e++) {
        expectation->statistics[e] = values;
        values += cd_round_up(model->emissions[e]->layout.statistics, 8);
    }
    return expectation;
}

void cd_expectation_free(cd_expectation *expectation) {
    if (!expectation) return;
    g_aligned_free(expectation->values);
    g_free(expectation->statistics);
    g_free(expectation);
}

void cd_expectation_clear(cd_expectation *expectation) {
    expectation->log_likelihood = 0;
    memset(expectation->values, 0, expectation->size * sizeof(double));
}

void cd_expectation_add(cd_expectation *total, const cd_expectation *part, double weight) {
    double *restrict to = total->values;
#pragma omp simd
    for (size_t i = 0; i < total->size; i++) to[i] += weight * part->values[i];
    total->log_likelihood += weight * part->log_likelihood;
}

/* A pass over a gene table takes less time than fresh memory takes to fault in, so each thread
 * keeps its working memory. */
typedef struct {
    void *bytes[CD_SCRATCH_SLOTS];
    size_t size[CD_SCRATCH_SLOTS];
} thread_scratch;

static void free_scratch(gpointer pointer) {
    thread_scratch *own = pointer;
    for (size_t slot = 0; slot < CD_SCRATCH_SLOTS; slot++) g_aligned_free(own->bytes[slot]);
    g_free(own);
}

void *cd_scratch(cd_scratch_slot slot, size_t size) {
    static GPrivate key = G_PRIVATE_INIT(free_scratch);
    thread_scratch *own = g_private_get(&key);
    if (!own) g_private_set(&key, own = g_new0(thread_scratch, 1));
    if (size > own->size[slot]) {
        size_t unit = size > HUGE_PAGE ? HUGE_PAGE : 4096;
        g_aligned_free(own->bytes[slot]);
        own->size[slot] = cd_round_up(size, unit);
        own->bytes[slot] = g_aligned_alloc(own->size[slot], 1, unit);
        if (unit == HUGE_PAGE) madvise(own->bytes[slot], own->size[slot], MADV_HUGEPAGE);
    }
    return own->bytes[slot];
}

typedef struct {
    cd_pass pass;
    cd_span *spans;
    size_t count;
    double *numbers; /* behind the messages and the pass's matrices */
} schedule;

static void clear_schedule(schedule *self) {
    g_free(self->spans);
    g_free(self->numbers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(schedule, clear_schedule)

/* Long spans spend less on halos and joins. Short ones stay in cache and give every thread work. */
static size_t span_length(size_t records, size_t states) {
    size_t longest = CLAMP(SPAN_BYTES / (2 * sizeof(double) * (states + 1)), 16384, 32768);
    size_t spans = cd_round_up(records / longest + 1, records > longest ? 4 : 2);
    return cd_round_up(MAX(records / spans + 1, SHORTEST_SPAN), CD_PLUGIN_BLOCK);
}

/* Enough for the stickiest state to have been left many times over, up to a small part of the span.
 */
static size_t halo_length(const cd_model *model, size_t span) {
    double stay = model->distance > 0 ? 1 : 0;
    for (size_t k = 0; k < model->states; k++)
        stay = fmax(stay, model->transition[k * model->states + k]);
    double records = fmin(HALO_VISITS / fmax(1 - stay, 1e-9), (double)span / 32);
    return cd_round_up((size_t)records, CD_PLUGIN_BLOCK / 2);
}

static double *put_matrices(cd_pass *pass, double *numbers) {
    size_t states = pass->model->states, square = states * states;
    double *transposed = numbers, *logs = numbers + square, *log_transposed = logs + square;
    double *log_initial = log_transposed + square;
    for (size_t i = 0; i < states; i++) {
        log_initial[i] = fmax(log(pass->model->initial[i]), CD_IMPOSSIBLE);
        for (size_t j = 0; j < states; j++) {
            double probability = pass->model->transition[i * states + j];
            transposed[j * states + i] = probability;
            logs[i * states + j] = fmax(log(probability), CD_IMPOSSIBLE);
            log_transposed[j * states + i] = logs[i * states + j];
        }
    }
    pass->transposed = transposed;
    pass->log_transition = logs;
    pass->log_transposed = log_transposed;
    pass->log_initial = log_initial;
    return log_initial + states;
}

static void plan(schedule *self) {
    size_t records = self->pass.data->count, states = self->pass.model->states;
    size_t length = span_length(records, states);
    self->pass.halo = halo_length(self->pass.model, length);
    self->count = (records + length - 1) / length;
    self->spans = g_new0(cd_span, self->count);
    self->numbers = g_new0(double, (3 * states + 1 + CD_MESSAGES * self->count) * states);
    double *next = put_matrices(&self->pass, self->numbers);
    for (size_t s = 0; s < self->count; s++) {
        self->spans[s].first = s * length;
        self->spans[s].end = MIN((s + 1) * length, records);
        for (size_t m = 0; m < CD_MESSAGES; m++, next += states) self->spans[s].message[m] = next;
    }
}

static bool run_span(const cd_pass *pass, cd_span *span, cd_workspace *workspace) {
    if (!workspace->batch) {
        workspace->batch = cd_batch_new(pass->model, pass->data);
        workspace->page_rooms = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    }
    return CD_SIMD_PICK(cd_span_run)(pass, span, workspace);
}

static void clear_workspace(cd_workspace *workspace) {
    cd_batch_free(workspace->batch);
    if (workspace->page_rooms) g_ptr_array_unref(workspace->page_rooms);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_workspace, clear_workspace)

static bool run_together(const cd_pass *pass, cd_span *const *spans, size_t count) {
    bool done = true;
#pragma omp parallel if (count > 1) reduction(&& : done)
    {
        g_auto(cd_workspace) workspace = {0};
#pragma omp for schedule(dynamic) nowait
        for (size_t s = 0; s < count; s++) done = done && run_span(pass, spans[s], &workspace);
    }
    return done;
}

static bool agree(const schedule *self, const double *a, const double *b) {
    for (size_t k = 0; k < self->pass.model->states; k++)
        if (fabs(a[k] - b[k]) > CD_JOIN_TOLERANCE * (1 + 1e-5 * fabs(a[k]))) return false;
    return true;
}

/* Gives span s its neighbours' messages if they differ from what it used, and says whether they
 * did. Spans from `end` on have not run. */
static bool correct(schedule *self, size_t s, size_t end) {
    cd_span *span = &self->spans[s];
    double *forward = span->message[CD_FORWARD_IN], *backward = span->message[CD_BACKWARD_IN];
    const double *left = s > 0 ? span[-1].message[CD_FORWARD_OUT] : forward;
    const double *right = s + 1 < end ? span[1].message[CD_BACKWARD_OUT] : backward;
    if (agree(self, forward, left) && agree(self, backward, right)) return false;
    memmove(forward, left, self->pass.model->states * sizeof *left);
    memmove(backward, right, self->pass.model->states * sizeof *right);
    return span->given = true;
}

static bool run_wave(schedule *self, size_t first, size_t end, bool settled) {
    g_autofree cd_span **chosen = g_new(cd_span *, end - first);
    size_t count = 0;
    for (size_t s = first; s < end; s++) chosen[count++] = &self->spans[s];
    if (!run_together(&self->pass, chosen, count)) return false;
    count = 0;
    for (size_t s = first; s < end && !settled; s++)
        if (correct(self, s, end)) chosen[count++] = &self->spans[s];
    return run_together(&self->pass, chosen, count);
}

/* A wave runs one span more than it keeps, so that its last kept span has a neighbour. */
static bool run_waves(schedule *self, cd_expectation *total, bool settled) {
    if (!total) return run_wave(self, 0, self->count, settled);
    size_t wave = MAX(WAVE_BYTES / (total->size * sizeof(double)), 32);
    g_autoptr(GPtrArray) sums = g_ptr_array_new_with_free_func((GDestroyNotify)cd_expectation_free);
    while (sums->len < MIN(wave, self->count))
        g_ptr_array_add(sums, cd_expectation_new(self->pass.model));
    cd_expectation_clear(total);
    for (size_t first = 0, kept; first < self->count; first = kept) {
        size_t end = MIN(first + wave, self->count);
        kept = end < self->count ? end - 1 : end;
        for (size_t s = first; s < end; s++) self->spans[s].sums = sums->pdata[s - first];
        if (!run_wave(self, first, end, settled)) return false;
        for (size_t s = first; s < kept; s++)
            cd_expectation_add(total, g_steal_pointer(&self->spans[s].sums), 1);
    }
    return true;
}

/* Carries the messages there and back until all agree. One round does it, unless a span moves to
 * log space on the way, which each can do only once. */
static bool settle(schedule *self, bool *changed) {
    g_auto(cd_workspace) workspace = {0};
    for (bool again = true; again;) {
        again = false;
        for (size_t i = 0; i < 2 * self->count; i++) {
            size_t s = i < self->count ? i : 2 * self->count - 1 - i;
            if (!correct(self, s, self->count)) continue;
            if (!run_span(&self->pass, &self->spans[s], &workspace)) return false;
            *changed = again = true;
        }
    }
    return true;
}

static bool run_pass(cd_pass pass, cd_expectation *sums, double *log_likelihood) {
    if (pass.model->distance > 0 && !pass.data->has_positions)
        return cd_fail(
            "transitions that depend on distance need records with coordinates, in order");
    g_auto(schedule) self = {.pass = pass};
    plan(&self);
    bool changed = false;
    if (!run_waves(&self, sums, false) || !settle(&self, &changed) ||
        (changed && sums && !run_waves(&self, sums, true)))
        return false;
    *log_likelihood = 0;
    for (size_t s = 0; s < self.count; s++) *log_likelihood += self.spans[s].log_likelihood;
    if (*log_likelihood < CD_IMPOSSIBLE / 2) *log_likelihood = -INFINITY;
    return true;
}

static bool run_possible(cd_pass pass, cd_expectation *sums) {
    double log_likelihood;
    if (!run_pass(pass, sums, &log_likelihood)) return false;
    if (sums) sums->log_likelihood = log_likelihood;
    return isfinite(log_likelihood) ||
           cd_fail("the model gives these records a probability of zero: a probability or rate of "
                   "exactly 0 in it rules out something that they hold");
}

bool cd_engine_expect(const cd_model *model, const cd_data *data, cd_expectation *expectation,
                      double *posteriors) {
    return run_possible((cd_pass){model, data, .posteriors = posteriors}, expectation);
}

bool cd_engine_try(const cd_model *model, const cd_data *data, cd_expectation *expectation) {
    return run_pass((cd_pass){.model = model, .data = data}, expectation,
                    &expectation->log_likelihood);
}

bool cd_engine_posteriors(const cd_model *model, const cd_data *data, uint16_t *states,
                          double *posteriors) {
    return run_possible((cd_pass){model, data, .states = states, .posteriors = posteriors}, NULL);
}

bool cd_engine_likelihood(const cd_model *model, const cd_data *data, double *log_likelihood) {
    return run_pass((cd_pass){.model = model, .data = data}, NULL, log_likelihood);
}

bool cd_engine_viterbi(const cd_model *model, const cd_data *data, uint16_t *states) {
    return run_possible((cd_pass){model, data, .viterbi = true, .states = states}, NULL);
}

bool cd_engine_decode_shuffled(const cd_model *model, const cd_data *data,
                               const cd_shuffle *shuffle, bool viterbi, uint16_t *states) {
    double score;
    return run_pass(
        (cd_pass){model, data, .viterbi = viterbi, .shuffle = shuffle, .states = states}, NULL,
        &score);
}

static bool put_densities(cd_batch *batch, size_t first, size_t real, void *densities) {
    size_t states = batch->model->states;
    double *out = (double *)densities + first * states;
    bool sound = true;
    cd_batch_densities(batch);
    for (size_t k = 0; k < states; k++) {
        const double *row = cd_batch_state(batch, k);
        for (size_t i = 0; i < real; i++) {
            out[i * states + k] = row[i];
            sound &= row[i] < INFINITY;
        }
    }
    return sound || cd_batch_blame(batch);
}

bool cd_engine_densities(const cd_model *model, const cd_data *data, double *densities) {
    return cd_batch_each(model, data, put_densities, densities);
}
