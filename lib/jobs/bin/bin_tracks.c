/* Peaks and tracks, brought into one form: for each chromosome, sections of intervals that are in
 * order and do not overlap. A bigWig is in that form already; text is put into it, as held blocks.
 * So neither the format nor the order of the lines changes a sum. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/order.h"
#include "jobs/bin/bin_stages.h"

#define SECTION_INTERVALS 4096

/* Whether an interval counts, or why it does not. */
typedef enum { KEPT, NO_VALUE, NO_LENGTH, ELSEWHERE, PAST_END, OUTCOMES } interval_outcome;

typedef struct {
    GArray *pending; /* the intervals after those that are held */
    bool disordered;
} chromosome_track;

typedef struct {
    cd_bin_input *input;
    cd_bin_genome *genome;
    cd_source *held;
    cd_block *block;
    GArray *chromosomes;
    uint64_t outcomes[OUTCOMES];
    uint64_t touching; /* kept intervals that start where the one before ended */
    int64_t last_end;
} track_builder;

bool cd_bin_track_load(const cd_bin_input *input, const cd_source *held,
                       const cd_signal_section *section, cd_block *block, GArray *intervals) {
    if (input->file && input->file->bigwig)
        return cd_bigwig_load(input->file->bigwig, section, intervals);
    cd_source_block(held, section->place, block);
    const double *starts = cd_block_numbers(block, 0), *lengths = cd_block_numbers(block, 1);
    const double *values = cd_block_numbers(block, 2);
    g_array_set_size(intervals, (guint)block->count);
    for (size_t i = 0; i < block->count; i++)
        g_array_index(intervals, cd_signal_interval, i) =
            (cd_signal_interval){(int64_t)starts[i], (int64_t)(starts[i] + lengths[i]), values[i]};
    return true;
}

static void clear_track(void *track) {
    g_clear_pointer(&((chromosome_track *)track)->pending, g_array_unref);
}

static chromosome_track *track_on(track_builder *state, size_t chromosome) {
    if (chromosome >= state->chromosomes->len)
        g_array_set_size(state->chromosomes, (guint)chromosome + 1);
    chromosome_track *track = &g_array_index(state->chromosomes, chromosome_track, chromosome);
    if (!track->pending) track->pending = g_array_new(false, false, sizeof(cd_signal_interval));
    return track;
}

static bool hold_pending(track_builder *state, size_t chromosome) {
    const chromosome_track *track = track_on(state, chromosome);
    size_t count = track->pending->len;
    if (count == 0) return true;
    const cd_signal_interval *pending = (cd_signal_interval *)track->pending->data;
    cd_block_reset(state->block, 0, 0, count);
    double *starts = cd_block_put_numbers(state->block, 0);
    double *lengths = cd_block_put_numbers(state->block, 1);
    double *values = cd_block_put_numbers(state->block, 2);
    for (size_t i = 0; i < count; i++) {
        starts[i] = (double)pending[i].start;
        lengths[i] = (double)(pending[i].end - pending[i].start);
        values[i] = pending[i].value;
    }
    int64_t start = pending[0].start, end = pending[count - 1].end;
    g_array_set_size(track->pending, 0);
    return cd_bin_index_hold(state->input->track, chromosome, start, end, state->block,
                             state->held);
}

/* Joins neighbours of one value, so that it does not matter where a file happens to split them. */
static bool append(track_builder *state, size_t chromosome, const cd_signal_interval *interval) {
    chromosome_track *track = track_on(state, chromosome);
    if (track->pending->len > 0) {
        cd_signal_interval *last =
            &g_array_index(track->pending, cd_signal_interval, track->pending->len - 1);
        if (interval->start == last->end && interval->value == last->value) {
            last->end = interval->end;
            return true;
        }
        track->disordered |= interval->start < last->end;
    }
    if (track->pending->len == SECTION_INTERVALS && !hold_pending(state, chromosome)) return false;
    g_array_append_vals(track->pending, interval, 1);
    return true;
}

static interval_outcome filter_interval(const track_builder *state, size_t chromosome,
                                        const cd_signal_interval *interval) {
    if (chromosome == CD_NONE) return ELSEWHERE;
    int64_t length = cd_bin_genome_at(state->genome, chromosome)->length;
    if (length > 0 && interval->start >= length) return PAST_END;
    if (interval->start == interval->end) return NO_LENGTH;
    return isnan(interval->value) ? NO_VALUE : KEPT;
}

static bool take_interval(void *context, size_t own, const cd_signal_interval *interval) {
    track_builder *state = context;
    size_t chromosome = cd_bin_genome_place(state->genome, state->input, own);
    interval_outcome outcome = filter_interval(state, chromosome, interval);
    state->outcomes[outcome]++;
    state->touching += outcome == KEPT && interval->start == state->last_end;
    state->last_end = interval->end;
    return outcome != KEPT || (cd_bin_genome_reach(state->genome, chromosome, interval->end) &&
                               append(state, chromosome, interval));
}

static bool check_overlap(const track_builder *state, size_t chromosome, int64_t position) {
    const cd_signal_file *file = state->input->file;
    if (file->kind == CD_SIGNAL_PEAKS && !file->guessed) return true;
    return cd_fail("%s has intervals that overlap at %s:%" PRId64 ", %s", file->name,
                   cd_bin_genome_at(state->genome, chromosome)->name, position,
                   file->guessed ? "and no strands; say what they are with --format fragments or "
                                   "--format peaks"
                                 : "but a track has one value for each base; if it is no track, "
                                   "give --format");
}

/* Takes one chromosome back into memory, and holds it again in order. */
static bool put_in_order(track_builder *state, size_t chromosome, GArray *pending) {
    GArray *sections = cd_bin_index_on(state->input->track, chromosome);
    g_autoptr(GArray) all = g_array_copy(pending);
    for (guint i = 0; i < sections->len; i++) {
        const cd_signal_section *section = &g_array_index(sections, cd_signal_section, i);
        if (!cd_bin_track_load(state->input, state->held, section, state->block, pending))
            return false;
        g_array_append_vals(all, pending->data, pending->len);
    }
    g_array_sort(all, cd_order_integers);
    g_array_set_size(pending, 0);
    g_array_set_size(sections, 0);

    int64_t reached = 0;
    for (guint i = 0; i < all->len; i++) {
        cd_signal_interval interval = g_array_index(all, cd_signal_interval, i);
        if (interval.start < reached && !check_overlap(state, chromosome, interval.start))
            return false;
        interval.start = MAX(interval.start, reached);
        if (interval.start < interval.end && !append(state, chromosome, &interval)) return false;
        reached = MAX(reached, interval.end);
    }
    return true;
}

static bool finish_tracks(track_builder *state) {
    for (guint i = 0; i < state->chromosomes->len; i++) {
        chromosome_track *track = &g_array_index(state->chromosomes, chromosome_track, i);
        if (track->disordered && !put_in_order(state, i, track->pending)) return false;
        if (!hold_pending(state, i)) return false;
        clear_track(track);
    }
    return true;
}

/* A table of bins or a segmentation, read as peaks, would be 1 everywhere. */
static bool check_gaps(const track_builder *state) {
    enum { FEWEST = 10 };
    const cd_signal_file *file = state->input->file;
    if (file->kind != CD_SIGNAL_PEAKS || !file->guessed || state->touching < FEWEST ||
        10 * state->touching < 9 * state->outcomes[KEPT])
        return true;
    return cd_fail("%s has intervals with no gaps between them, as bins and segments are; chromdom "
                   "import reads a table of values, or give --format peaks",
                   file->name);
}

static bool report_text(const track_builder *state) {
    const cd_signal_file *file = state->input->file;
    bool peaks = file->kind == CD_SIGNAL_PEAKS;
    const char *const reasons[OUTCOMES] = {peaks ? "peaks kept" : "track intervals kept",
                                           "with no value", "with no length",
                                           "on other chromosomes", "past a chromosome's end"};
    if (!cd_intervals_check_assembly(file->name, peaks ? "peaks" : "intervals",
                                     state->outcomes[PAST_END], state->outcomes[KEPT]))
        return false;
    cd_header_report(state->genome->known, file->name, reasons, state->outcomes, OUTCOMES);
    if (state->outcomes[KEPT] == 0) cd_warn("%s has no intervals that count", file->name);
    return true;
}

static bool read_text(cd_bin_input *input, cd_bin_genome *genome, cd_source *held) {
    g_autoptr(cd_block) block = cd_block_new();
    g_autoptr(GArray) chromosomes = g_array_new(false, true, sizeof(chromosome_track));
    g_array_set_clear_func(chromosomes, clear_track);
    track_builder state = {input, genome, held, block, chromosomes, .last_end = -1};
    input->track = cd_bin_index_new();
    cd_signal_sink sink = {.context = &state, .interval = take_interval};
    return cd_signal_file_read(input->file, &sink) && cd_bin_genome_settle(genome, input) &&
           check_gaps(&state) && finish_tracks(&state) && report_text(&state);
}

/* The intervals are not read until the header is out, so chromosomes are what can be counted. */
static void report_bigwig(const cd_bin_input *input, cd_bin_genome *genome) {
    static const char *const reasons[] = {"chromosomes of a track kept", "not among the sizes"};
    uint64_t counts[G_N_ELEMENTS(reasons)] = {0};
    for (guint i = 0; i < input->places->len; i++)
        if (cd_bigwig_sections(input->file->bigwig, i)->len > 0)
            counts[g_array_index(input->places, size_t, i) == CD_NONE]++;
    cd_header_report(genome->known, input->file->name, reasons, counts, G_N_ELEMENTS(reasons));
    if (counts[0] == 0) cd_warn("%s has no intervals that count", input->file->name);
}

bool cd_bin_track_read(cd_bin_input *input, cd_bin_genome *genome, cd_source *held) {
    if (input->is_read) return true; /* for another column */
    if (!cd_bin_input_open(input)) return false;
    if (input->file->bigwig)
        report_bigwig(input, genome);
    else if (!read_text(input, genome, held))
        return false;
    cd_bin_input_close(input);
    input->is_read = true;
    return true;
}

bool cd_bin_track_open(cd_bin_input *input) {
    if (input->track) return true;
    if (!cd_bin_input_open(input)) return false;
    input->track = cd_bin_index_new();
    for (guint own = 0; own < input->places->len; own++) {
        size_t place = g_array_index(input->places, size_t, own);
        const GArray *sections = cd_bigwig_sections(input->file->bigwig, own);
        if (place != CD_NONE)
            g_array_append_vals(cd_bin_index_on(input->track, place), sections->data,
                                sections->len);
    }
    return true;
}

void cd_bin_track_close(cd_bin_input *input) {
    if (!input->file || input->is_pipe) return;
    g_clear_pointer(&input->track, g_ptr_array_unref);
    cd_bin_input_close(input);
}
