#include "jobs/model/simulate_blocks.h"

#include <math.h>
#include <omp.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/model/sampler.h"

#define BLOCKS_A_THREAD 4

typedef struct {
    cd_random random;
    size_t sample, chromosome, state;
    double position;
    uint64_t records;
} chain;

static bool draw_states(const cd_simulation *simulation, chain *last, cd_block *block) {
    const cd_model *model = simulation->model;
    if (block->sample != last->sample || block->chromosome != last->chromosome)
        last->state = CD_NONE;
    last->sample = block->sample;
    last->chromosome = block->chromosome;
    double positions[CD_BLOCK_RECORDS];
    bool placed = model->distance > 0 && cd_block_positions(block, simulation->header, positions);
    const double *kept =
        simulation->kept_state == CD_NONE ? NULL : cd_block_numbers(block, simulation->kept_state);
    double *states = cd_block_put_numbers(block, simulation->true_state);
    for (size_t i = 0; i < block->count; i++) {
        double position = placed ? positions[i] : 0, gap = fabs(position - last->position);
        last->position = position;
        if (!kept || isnan(kept[i]))
            last->state = cd_sampler_state(model, last->state, gap, &last->random);
        else if (kept[i] <= (double)model->states)
            last->state = (size_t)kept[i] - 1;
        else
            return cd_fail(
                "the stream has state %g, and the model only %zu; --redraw-states ignores "
                "the stream's",
                kept[i], model->states);
        states[i] = (double)(last->state + 1);
    }
    last->records += block->count;
    return true;
}

static void draw_emission(const cd_simulation *simulation, const cd_emission *emission,
                          uint64_t seed, uint64_t first, cd_block *block) {
    const cd_plugin_setup *setup = &emission->setup;
    size_t responses = setup->responses, count = responses + setup->predictors;
    g_autofree double **columns = g_new(double *, count);
    g_autofree double *values = g_new0(double, count);
    for (size_t c = 0; c < count; c++) {
        size_t index = cd_header_find(simulation->header, setup->columns[c].name);
        columns[c] = c < responses ? cd_block_put_numbers(block, index)
                                   : (double *)cd_block_numbers(block, index);
    }
    const double *states = cd_block_numbers(block, simulation->true_state);
    for (size_t i = 0; i < block->count; i++) {
        cd_random random = cd_random_stream(seed, first + i);
        for (size_t c = responses; c < count; c++) values[c] = columns[c][i];
        cd_sampler_values(emission, (size_t)states[i] - 1, block->sample,
                          simulation->variance_scale, &random, values);
        for (size_t c = 0; c < responses; c++) columns[c][i] = values[c];
    }
}

static void draw_values(const cd_simulation *simulation, const size_t *order, uint64_t seed,
                        uint64_t first, cd_block *block) {
    cd_random seeds = cd_random_stream(seed, 1);
    for (size_t i = 0; i < simulation->model->emission_count; i++)
        draw_emission(simulation, simulation->model->emissions[order[i]], cd_random_next(&seeds),
                      first, block);
    /* Packing here leaves less to the one thread that writes. */
    for (size_t column = 0; column < block->column_count; column++) cd_block_packed(block, column);
}

static bool check_counts(const cd_header *header, cd_block *block) {
    for (size_t c = 0; c < header->column_count; c++) {
        cd_packing packing = cd_block_packed(block, c)->packing;
        bool narrow = packing >= CD_PACK_UINT8 && packing <= CD_PACK_INT32;
        if (header->columns[c].type != CD_INTEGER || narrow) continue;
        if (!CD_SIMD_PICK(cd_packing_extent)(cd_block_numbers(block, c), block->count).whole)
            return cd_fail("the model draws counts of '%s' that are no whole numbers up to 2^53",
                           header->columns[c].name);
    }
    return true;
}

static GPtrArray *new_batch(const cd_header *header) {
    size_t affordable =
        ((size_t)256 << 20) / (header->column_count * CD_BLOCK_RECORDS * sizeof(double));
    size_t count = CLAMP(affordable, 1, BLOCKS_A_THREAD * (size_t)omp_get_max_threads());
    GPtrArray *blocks = g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free);
    while (blocks->len < count) g_ptr_array_add(blocks, cd_block_new());
    return blocks;
}

bool cd_simulation_write(const cd_simulation *simulation, const cd_call *call) {
    g_autofree size_t *order = cd_sampler_order(simulation->model);
    g_autoptr(cd_writer) writer = order ? cd_writer_open(call, simulation->header) : NULL;
    if (!writer) return false;
    g_autoptr(GPtrArray) blocks = new_batch(simulation->header);
    g_autofree uint64_t *firsts = g_new(uint64_t, blocks->len);
    chain last = {.random = cd_random_stream(call->seed, 0), .state = CD_NONE};
    for (cd_read status = CD_READ_OK; status == CD_READ_OK;) {
        size_t count = 0;
        for (; count < blocks->len; count++) {
            status = simulation->next(simulation->source, blocks->pdata[count]);
            if (status != CD_READ_OK) break;
            firsts[count] = last.records;
            if (!draw_states(simulation, &last, blocks->pdata[count])) return false;
        }
        if (status == CD_READ_FAILED) return false;
        uint64_t drawn = count ? last.records - firsts[0] : 0;
#pragma omp parallel for schedule(dynamic) if (drawn > 1024)
        for (size_t i = 0; i < count; i++)
            draw_values(simulation, order, call->seed, firsts[i], blocks->pdata[i]);
        for (size_t i = 0; i < count; i++)
            if (!check_counts(simulation->header, blocks->pdata[i]) ||
                !cd_writer_put(writer, blocks->pdata[i]))
                return false;
        cd_progress("%" G_GUINT64_FORMAT " records", last.records);
    }
    cd_progress_end();
    return cd_writer_finish(writer);
}
