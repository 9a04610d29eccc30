/* The stream of bins. Its blocks are laid out once, and then made for each sample on all threads.
 */
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/pipeline.h"
#include "formats/genome/marks.h"
#include "formats/signal/controls.h"
#include "jobs/bin/bin_stages.h"
#include "stream/design.h"

enum { START, END, FIRST_VALUE };

/* A batch is several blocks in a row, with about this many columns among them. A small one stays in
 * the cache until it is written. Tracks get more, or a bigWig's section would be inflated again for
 * each block that it reaches into. */
enum { BATCH_COLUMNS = 32, TRACK_BATCH_COLUMNS = 128, MOST_BATCH_BLOCKS = 16 };

/* The bins of one block. Without regions they are a single span. */
typedef struct {
    size_t chromosome; /* the header's index; a span has the genome's */
    size_t first_span, span_count;
    size_t count; /* bins */
} block_layout;

typedef struct {
    const cd_bin_plan *plan;
    const cd_bin_genome *genome;
    const cd_source *held;
    GArray *layouts, *spans;
    size_t batch_blocks;
    cd_writer *writer;
    size_t sample, next_layout;
} stream_builder;

typedef struct {
    size_t first, count; /* layouts */
    GPtrArray *cursors, *blocks;
    cd_block *scratch;
} bin_batch;

static void describe_column(const cd_bin_plan *plan, const cd_bin_column *column,
                            cd_header *header) {
    bool counts = column->kind == CD_SIGNAL_READS;
    size_t index = cd_header_put(header, column->name, counts ? CD_INTEGER : CD_REAL,
                                 column->is_control ? CD_ROLE_CONTROL : CD_ROLE_SIGNAL);
    cd_attributes *attributes = &header->columns[index].attributes;
    if (column->control != CD_NONE)
        attributes->control = cd_bin_column_at(plan, column->control)->name;
    attributes->peaks = column->kind == CD_SIGNAL_PEAKS;
    if (!counts) return;
    double *sizes = cd_header_put_per_sample(header, index, CD_LIBRARY_SIZE);
    double *duplicates = cd_header_put_per_sample(header, index, CD_DUPLICATES);
    double *lengths = cd_header_put_per_sample(header, index, CD_FRAGMENT_LENGTH);
    for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++) {
        const cd_bin_group *group = column->groups[sample];
        if (group) sizes[sample] = (double)group->library_size;
        duplicates[sample] = group ? group->duplicates : NAN;
        lengths[sample] = group ? group->fragment_length : NAN;
    }
}

/* Counts that are named as a control are the control of the other counts, if there are any. */
static void find_controls(cd_header *header) {
    g_autofree bool *named = g_new0(bool, header->column_count);
    bool has_marks = false;
    for (size_t i = FIRST_VALUE; i < header->column_count; i++) {
        const cd_column *column = &header->columns[i];
        if (column->role != CD_ROLE_SIGNAL || column->type != CD_INTEGER) continue;
        named[i] = cd_is_control(column->name);
        has_marks |= !named[i];
    }
    if (has_marks) cd_controls_adopt(header, named, true, "another name");
}

static cd_header *describe(const cd_bin_plan *plan, const cd_bin_genome *genome) {
    cd_header *header = cd_header_new(CD_KIND_BINS);
    header->bin_width = genome->settings->width;
    g_array_append_vals(header->counts, genome->known->counts->data, genome->known->counts->len);
    for (size_t i = 0; i < cd_names_count(plan->samples); i++)
        cd_names_add(header->samples, cd_names_at(plan->samples, i));
    for (size_t i = 0; i < cd_names_count(plan->samples); i++)
        cd_design_copy(header, i, plan->design,
                       cd_names_find(plan->design->samples, cd_names_at(plan->samples, i)));
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    for (size_t i = 0; i < plan->columns->len; i++)
        describe_column(plan, cd_bin_column_at(plan, i), header);
    if (genome->settings->preset != CD_BIN_CHROMHMM) find_controls(header);
    cd_sheet_put_spike_ins(plan->sheet, header);
    return header;
}

static block_layout *layout_with_room(stream_builder *state, size_t chromosome) {
    GArray *layouts = state->layouts;
    block_layout *last =
        layouts->len ? &g_array_index(layouts, block_layout, layouts->len - 1) : NULL;
    if (last && last->chromosome == chromosome && last->count < CD_BLOCK_RECORDS) return last;
    block_layout layout = {chromosome, state->spans->len, 0, 0};
    g_array_append_val(layouts, layout);
    return &g_array_index(layouts, block_layout, layouts->len - 1);
}

static void add_bins(stream_builder *state, size_t chromosome, size_t in_header, int64_t first,
                     int64_t end) {
    while (first < end) {
        block_layout *layout = layout_with_room(state, in_header);
        cd_bin_span span = {chromosome, first,
                            MIN((size_t)(end - first), CD_BLOCK_RECORDS - layout->count)};
        g_array_append_val(state->spans, span);
        layout->span_count++;
        layout->count += span.count;
        first += (int64_t)span.count;
    }
}

static void add_chromosome(stream_builder *state, size_t chromosome, cd_header *header) {
    const cd_bin_genome *genome = state->genome;
    const cd_bin_chromosome *own = cd_bin_genome_at(genome, chromosome);
    if (own->length == 0 && own->bins == 0) return;
    size_t in_header = cd_header_add_chromosome(header, own->name, own->length);
    if (!genome->regions) {
        add_bins(state, chromosome, in_header, 0, own->bins);
        return;
    }
    size_t count;
    const cd_interval *regions = cd_intervals_on(genome->regions, chromosome, &count);
    int64_t width = genome->settings->width, reached = 0;
    for (size_t i = 0; i < count && (own->length == 0 || regions[i].start < own->length); i++) {
        int64_t first = MAX(regions[i].start / width, reached);
        reached = MIN((regions[i].end + width - 1) / width, own->bins);
        add_bins(state, chromosome, in_header, first, reached);
    }
}

/* Those with a length keep the order of their list. The others came in the order of some file's
 * records, which must not show. */
static int compare_chromosomes(const void *first, const void *second, void *genome) {
    size_t i = *(const size_t *)first, j = *(const size_t *)second;
    const cd_bin_chromosome *a = cd_bin_genome_at(genome, i), *b = cd_bin_genome_at(genome, j);
    if ((a->length == 0) != (b->length == 0)) return a->length == 0 ? 1 : -1;
    return a->length == 0 ? cd_chromosomes_compare(a->name, b->name) : (i > j) - (i < j);
}

/* Also adds the chromosomes to the header. */
static void lay_out_blocks(stream_builder *state, cd_header *header) {
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(size_t));
    for (size_t i = 0; i < state->genome->chromosomes->len; i++) g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_chromosomes, (void *)state->genome);
    for (guint i = 0; i < order->len; i++)
        add_chromosome(state, g_array_index(order, size_t, i), header);
}

static void put_coordinates(const cd_bin_genome *genome, const cd_bin_span *spans,
                            size_t span_count, cd_block *block) {
    int64_t length = cd_bin_genome_at(genome, spans->chromosome)->length;
    double width = (double)genome->settings->width, limit = length ? (double)length : G_MAXDOUBLE;
    if (span_count == 1) {
        cd_block_put_bins(block, (double)spans->first * width, width, limit);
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
static bool is_left_out(const stream_builder *state, size_t chromosome) {
    if (state->genome->settings->preset != CD_BIN_CHROMHMM) return false;
    for (size_t i = 0; i < state->plan->columns->len; i++) {
        const cd_bin_column *column = cd_bin_column_at(state->plan, i);
        const cd_bin_group *group = column->groups[state->sample];
        if (group && !column->is_control && has_data(group, chromosome)) return false;
    }
    return true;
}

static bool make_block(const stream_builder *state, bin_batch *batch, size_t index) {
    const block_layout *layout = &g_array_index(state->layouts, block_layout, batch->first + index);
    const cd_bin_span *spans = &g_array_index(state->spans, cd_bin_span, layout->first_span);
    size_t count = is_left_out(state, spans->chromosome) ? 0 : layout->count;
    cd_block *block = batch->blocks->pdata[index];
    cd_block_reset(block, state->sample, layout->chromosome, count);
    if (count == 0) return true;
    put_coordinates(state->genome, spans, layout->span_count, block);
    for (size_t column = 0; column < batch->cursors->len; column++)
        if (!cd_bin_cursor_put(batch->cursors->pdata[column], spans, layout->span_count,
                               batch->scratch, block, FIRST_VALUE + column))
            return false;
    return true;
}

static size_t blocks_per_batch(const cd_bin_plan *plan) {
    size_t columns = BATCH_COLUMNS;
    for (size_t i = 0; i < plan->columns->len; i++)
        if (cd_bin_column_at(plan, i)->kind == CD_SIGNAL_TRACK) columns = TRACK_BATCH_COLUMNS;
    return CLAMP(columns / plan->columns->len, 1, MOST_BATCH_BLOCKS);
}

static void *new_batch(void *context) {
    const stream_builder *state = context;
    bin_batch *batch = g_new(bin_batch, 1);
    *batch =
        (bin_batch){.cursors = g_ptr_array_new_with_free_func((GDestroyNotify)cd_bin_cursor_free),
                    .blocks = g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free),
                    .scratch = cd_block_new()};
    for (size_t i = 0; i < state->plan->columns->len; i++)
        g_ptr_array_add(batch->cursors,
                        cd_bin_cursor_new(cd_bin_column_at(state->plan, i)->groups[state->sample],
                                          state->genome, state->held));
    for (size_t i = 0; i < state->batch_blocks; i++) g_ptr_array_add(batch->blocks, cd_block_new());
    return batch;
}

static void free_batch(void *slot) {
    bin_batch *batch = slot;
    g_ptr_array_unref(batch->cursors);
    g_ptr_array_unref(batch->blocks);
    cd_block_free(batch->scratch);
    g_free(batch);
}

static bool take_batch(void *context, void *slot, bool *ended) {
    stream_builder *state = context;
    bin_batch *batch = slot;
    batch->first = state->next_layout;
    batch->count = MIN(state->batch_blocks, state->layouts->len - batch->first);
    state->next_layout += batch->count;
    *ended = batch->count == 0;
    return true;
}

static bool make_batch(void *context, void *slot) {
    bin_batch *batch = slot;
    for (size_t i = 0; i < batch->count; i++)
        if (!make_block(context, batch, i)) return false;
    return true;
}

static bool write_batch(void *context, void *slot) {
    const stream_builder *state = context;
    const bin_batch *batch = slot;
    for (size_t i = 0; i < batch->count; i++)
        if (!cd_writer_put(state->writer, batch->blocks->pdata[i])) return false;
    cd_progress("writing: %zu%%", 100 * batch->first / state->layouts->len);
    return true;
}

static bool write_sample(stream_builder *state) {
    g_autoptr(GPtrArray) tracks =
        g_ptr_array_new_with_free_func((GDestroyNotify)cd_bin_track_close);
    for (size_t i = 0; i < state->plan->columns->len; i++) {
        const cd_bin_group *group = cd_bin_column_at(state->plan, i)->groups[state->sample];
        for (guint j = 0; group && !group->counts && j < group->inputs->len; j++) {
            if (!cd_bin_track_open(group->inputs->pdata[j])) return false;
            g_ptr_array_add(tracks, group->inputs->pdata[j]);
        }
    }
    /* The memory of more slots costs more time than they save. */
    cd_pipeline stages = {.new_slot = new_batch,
                          .free_slot = free_batch,
                          .read = take_batch,
                          .work = make_batch,
                          .write = write_batch,
                          .most_threads = (state->layouts->len - 1) / state->batch_blocks + 1,
                          .slots_per_thread = 1};
    state->next_layout = 0;
    return cd_pipeline_run(&stages, state);
}

bool cd_bin_output_write(const cd_call *call, const cd_bin_plan *plan, const cd_bin_genome *genome,
                         const cd_source *held) {
    g_autoptr(cd_header) header = describe(plan, genome);
    g_autoptr(GArray) layouts = g_array_new(false, false, sizeof(block_layout));
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(cd_bin_span));
    stream_builder state = {plan,    genome, held,
                            layouts, spans,  .batch_blocks = blocks_per_batch(plan)};
    lay_out_blocks(&state, header);
    if (layouts->len == 0)
        return cd_fail("there are no bins: %s", genome->regions ? "no region lies on a chromosome"
                                                : genome->chromosomes->len
                                                    ? "no chromosome is as long as --width"
                                                    : "the files name no chromosomes");
    g_autoptr(cd_writer) writer = state.writer = cd_writer_open(call, header);
    if (!writer) return false;
    for (; state.sample < cd_names_count(plan->samples); state.sample++)
        if (!write_sample(&state)) return false;
    return cd_writer_finish(writer);
}
