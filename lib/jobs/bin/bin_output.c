#include "jobs/bin/bin_output.h"

#include "base/error.h"
#include "base/message.h"
#include "jobs/bin/bin_layout.h"
#include "jobs/bin/bin_track.h"
#include "stream/writer.h"

enum { START, END, FIRST_VALUE };

/* A thread makes several blocks in a row, or it would inflate a bigWig's section again for each
 * block that the section reaches into. */
enum { MOST_BLOCKS_IN_A_ROW = 16, COLUMNS_IN_A_ROW = 128 };

typedef struct {
    const cd_bin_plan *plan;
    const cd_bin_genome *genome;
    cd_spool *spool;
    const cd_bin_layout *layout;
    cd_writer *writer;
    size_t sample;
    size_t row_length; /* blocks */
    bool failed;
} output;

/* What one thread works with. */
typedef struct {
    GPtrArray *cursors;
    cd_block *scratch, *blocks[MOST_BLOCKS_IN_A_ROW];
} workshop;

static const cd_bin_column *column_at(const cd_bin_plan *plan, size_t index) {
    return plan->columns->pdata[index];
}

static void describe_column(const cd_bin_plan *plan, const cd_bin_column *column,
                            cd_header *header) {
    bool counts = column->kind == CD_SIGNAL_READS;
    size_t index = cd_header_put(header, column->name, counts ? CD_INTEGER : CD_REAL,
                                 column->is_control ? CD_ROLE_CONTROL : CD_ROLE_SIGNAL);
    cd_attributes *attributes = &header->columns[index].attributes;
    if (column->control != CD_NONE)
        attributes->control = g_intern_string(column_at(plan, column->control)->name);
    attributes->peaks = column->kind == CD_SIGNAL_PEAKS;
    if (!counts) return;
    double *sizes = cd_header_put_per_sample(header, index, CD_LIBRARY_SIZE);
    for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++) {
        const cd_bin_group *group = column->groups[sample];
        if (group) sizes[sample] = (double)group->library_size;
    }
}

static cd_header *describe(const cd_bin_plan *plan, const cd_bin_genome *genome) {
    cd_header *header = cd_header_new(CD_KIND_BINS);
    header->bin_width = genome->settings->width;
    g_array_append_vals(header->counts, genome->known->counts->data, genome->known->counts->len);
    for (size_t i = 0; i < cd_names_count(plan->samples); i++)
        cd_names_add(header->samples, cd_names_at(plan->samples, i));
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    for (size_t i = 0; i < plan->columns->len; i++)
        describe_column(plan, column_at(plan, i), header);
    return header;
}

static void put_coordinates(const cd_bin_genome *genome, const cd_bin_span *spans,
                            size_t span_count, cd_block *block) {
    int64_t length = cd_bin_genome_at(genome, spans->chromosome)->length;
    double width = (double)genome->settings->width, limit = length ? (double)length : G_MAXDOUBLE;
    if (span_count == 1) {
        double first = (double)spans->first * width;
        double last = first + (double)(spans->count - 1) * width;
        cd_block_put_series(block, START, first, width, last);
        cd_block_put_series(block, END, MIN(first + width, limit), width, MIN(last + width, limit));
        return;
    }
    double *starts = cd_block_put_numbers(block, START), *ends = cd_block_put_numbers(block, END);
    for (size_t span = 0, row = 0; span < span_count; span++) {
        for (size_t i = 0; i < spans[span].count; i++, row++) {
            starts[row] = (double)(spans[span].first + (int64_t)i) * width;
            ends[row] = MIN(starts[row] + width, limit);
        }
    }
}

static bool has_data(const cd_bin_group *group, size_t chromosome) {
    size_t sections;
    if (group->counts) return cd_bin_index_from(group->counts, chromosome, 0, &sections);
    if (group->kind != CD_SIGNAL_PEAKS) return true;
    for (guint i = 0; i < group->inputs->len; i++) {
        const cd_bin_input *input = group->inputs->pdata[i];
        if (input->track && cd_bin_index_from(input->track, chromosome, 0, &sections)) return true;
    }
    return false;
}

/* ChromHMM leaves out a chromosome on which none of a cell's marks has a read or a peak. */
static bool is_left_out(const output *state, size_t chromosome) {
    if (state->genome->settings->preset != CD_BIN_CHROMHMM) return false;
    for (size_t i = 0; i < state->plan->columns->len; i++) {
        const cd_bin_column *column = column_at(state->plan, i);
        const cd_bin_group *group = column->groups[state->sample];
        if (group && !column->is_control && has_data(group, chromosome)) return false;
    }
    return true;
}

static bool make_block(const output *state, workshop *shop, const cd_bin_piece *piece,
                       cd_block *block) {
    const cd_bin_span *spans = &g_array_index(state->layout->spans, cd_bin_span, piece->first_span);
    size_t count = is_left_out(state, spans->chromosome) ? 0 : piece->count;
    cd_block_reset(block, state->sample, piece->chromosome, count);
    if (count == 0) return true;
    put_coordinates(state->genome, spans, piece->span_count, block);
    for (size_t column = 0; column < shop->cursors->len; column++)
        if (!cd_bin_cursor_put(shop->cursors->pdata[column], spans, piece->span_count,
                               shop->scratch, block, FIRST_VALUE + column))
            return false;
    return true;
}

static void open_workshop(const output *state, workshop *shop) {
    shop->cursors = g_ptr_array_new_with_free_func((GDestroyNotify)cd_bin_cursor_free);
    for (size_t i = 0; i < state->plan->columns->len; i++)
        g_ptr_array_add(shop->cursors,
                        cd_bin_cursor_new(column_at(state->plan, i)->groups[state->sample],
                                          state->genome, state->spool));
    shop->scratch = cd_block_new();
    for (size_t i = 0; i < state->row_length; i++) shop->blocks[i] = cd_block_new();
}

static void close_workshop(const output *state, workshop *shop) {
    for (size_t i = 0; i < state->row_length; i++) cd_block_free(shop->blocks[i]);
    cd_block_free(shop->scratch);
    g_ptr_array_unref(shop->cursors);
}

static bool has_failed(const output *state) {
    bool failed;
#pragma omp atomic read
    failed = state->failed;
    return failed;
}

/* Every thread of the team runs this. */
static void share_blocks(output *state) {
    const GArray *pieces = state->layout->pieces;
    workshop shop;
    open_workshop(state, &shop);
#pragma omp for ordered schedule(dynamic)
    for (size_t first = 0; first < pieces->len; first += state->row_length) {
        size_t count = MIN(state->row_length, pieces->len - first);
        bool sound = !has_failed(state);
        for (size_t i = 0; sound && i < count; i++)
            sound = make_block(state, &shop, &g_array_index(pieces, cd_bin_piece, first + i),
                               shop.blocks[i]);
#pragma omp ordered
        {
            sound = sound && !has_failed(state);
            for (size_t i = 0; sound && i < count; i++)
                sound = cd_writer_put(state->writer, shop.blocks[i]);
#pragma omp atomic write
            state->failed = !sound;
            cd_progress("writing: %zu%%", 100 * first / pieces->len);
        }
    }
    close_workshop(state, &shop);
}

static bool write_sample(output *state) {
    g_autoptr(GPtrArray) tracks =
        g_ptr_array_new_with_free_func((GDestroyNotify)cd_bin_track_close);
    for (size_t i = 0; i < state->plan->columns->len; i++) {
        const cd_bin_group *group = column_at(state->plan, i)->groups[state->sample];
        for (guint j = 0; group && !group->counts && j < group->inputs->len; j++) {
            if (!cd_bin_track_open(group->inputs->pdata[j], state->genome)) return false;
            g_ptr_array_add(tracks, group->inputs->pdata[j]);
        }
    }
#pragma omp parallel if (state->layout->pieces->len > state->row_length)
    share_blocks(state);
    return !state->failed;
}

bool cd_bin_output_write(const cd_call *call, const cd_bin_plan *plan, const cd_bin_genome *genome,
                         cd_spool *spool) {
    g_autoptr(cd_header) header = describe(plan, genome);
    g_autoptr(cd_bin_layout) layout = cd_bin_layout_new(genome, header);
    if (layout->pieces->len == 0)
        return cd_fail("there are no bins: %s", genome->regions ? "no region lies on a chromosome"
                                                : genome->chromosomes->len
                                                    ? "no chromosome is as long as --width"
                                                    : "the files name no chromosomes");
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    size_t row_length = CLAMP(COLUMNS_IN_A_ROW / plan->columns->len, 1, MOST_BLOCKS_IN_A_ROW);
    output state = {plan, genome, spool, layout, writer, 0, row_length, false};
    for (; state.sample < cd_names_count(plan->samples); state.sample++)
        if (!write_sample(&state)) return false;
    return cd_writer_finish(writer);
}
