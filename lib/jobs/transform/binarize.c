/* A bin's count X is taken as Poisson with mean W * (total signal) / (total W). With no control
 * W = 1; with one, W is the control, plus a pseudocount, summed over the bin and its flanks. The
 * totals run over the chromosomes on which the sample has any read. A count c >= 1 is called when
 * P(X > c) < threshold, or, strictly, when P(X >= c) is. Peaks were tested by their
 * caller, so any share of them is called. */
#include "jobs/transform/binarize.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/transform/transform.h"

enum { CACHED_CALLS = 32768, MISSING_CALL = 255 };

typedef struct {
    double signal, weight;
} totals;

/* Bins whose control is missing throughout their window are tested as if there were none. */
typedef struct {
    totals plain, controlled;
} background;

/* Pairs of count and mean repeat, and the tail probability is slow. */
typedef struct {
    double count, mean;
    bool called;
} cached_call;

typedef struct {
    size_t column, control; /* the control's index in the neighbourhood; or CD_NONE */
    background sequence, sample;
    double largest;
    uint64_t calls;
} mark;

typedef struct {
    const cd_binarize_settings *settings;
    cd_source *source;
    mark *marks;
    size_t mark_count;
    cd_neighbourhood *around; /* of the controls */
    uint64_t bins;
    cached_call *cache; /* CACHED_CALLS of them */
    double weights[CD_BLOCK_RECORDS];
    uint8_t calls[CD_BLOCK_RECORDS];
} binarizing;

static const cd_column *column_of(const binarizing *self, size_t column) {
    return &self->source->header->columns[column];
}

static bool holds_peaks(const binarizing *self, const mark *each) {
    return column_of(self, each->column)->attributes.peaks;
}

/* NULL for a mark with no control; NaN where the control is missing. */
static const double *weights_of(binarizing *self, const mark *each, size_t count) {
    if (each->control == CD_NONE) return NULL;
    const double *sums = cd_neighbourhood_sums(self->around, each->control);
    const uint32_t *sizes = cd_neighbourhood_sizes(self->around, each->control);
    for (size_t i = 0; i < count; i++)
        self->weights[i] = sizes[i] ? sums[i] + self->settings->pseudocount * sizes[i] : NAN;
    return self->weights;
}

/* A control need not be whole, since it may have been smoothed. */
static bool check_counts(const binarizing *self, cd_block *block, size_t column, double *largest) {
    cd_extent extent =
        CD_SIMD_PICK(cd_packing_extent)(cd_block_numbers(block, column), block->count);
    if (largest) *largest = MAX(*largest, extent.maximum);
    return ((extent.whole || !largest) && extent.minimum >= 0 && extent.maximum <= INT32_MAX) ||
           cd_fail("a Poisson test needs counts of reads, and %s has other values",
                   column_of(self, column)->name);
}

static void add_totals(totals *whole, totals part) {
    whole->signal += part.signal;
    whole->weight += part.weight;
}

/* Whole numbers add exactly in any order. */
static totals plain_totals(const double *counts, size_t count) {
    double signal = 0, bins = 0;
#pragma omp simd reduction(+ : signal, bins)
    for (size_t i = 0; i < count; i++) {
        bool observed = !isnan(counts[i]);
        signal += observed ? counts[i] : 0;
        bins += observed ? 1.0 : 0.0;
    }
    return (totals){signal, bins};
}

static totals controlled_totals(const double *counts, const double *weights, size_t count) {
    totals sum = {0};
    for (size_t i = 0; weights && i < count; i++)
        if (!isnan(counts[i] + weights[i])) add_totals(&sum, (totals){counts[i], weights[i]});
    return sum;
}

static bool measure_block(cd_block *block, void *context) {
    binarizing *self = context;
    for (size_t k = 0; k < self->around->count; k++)
        if (!check_counts(self, block, self->around->columns[k], NULL)) return false;
    cd_neighbourhood_follow(self->around);
    for (mark *each = self->marks; each < self->marks + self->mark_count; each++) {
        if (holds_peaks(self, each)) continue;
        if (!check_counts(self, block, each->column, &each->largest)) return false;
        const double *counts = cd_block_numbers(block, each->column);
        add_totals(&each->sequence.plain, plain_totals(counts, block->count));
        add_totals(&each->sequence.controlled,
                   controlled_totals(counts, weights_of(self, each, block->count), block->count));
    }
    return true;
}

static bool measure_sequence(binarizing *self, size_t sequence) {
    mark *marks = self->marks, *end = marks + self->mark_count;
    for (mark *each = marks; each < end; each++) each->sequence = (background){0};
    cd_source_seek(self->source, sequence, 1);
    if (!cd_source_each(self->source, measure_block, self)) return false;
    bool has_reads = false;
    for (mark *each = marks; each < end; each++) has_reads |= each->sequence.plain.signal > 0;
    for (mark *each = marks; has_reads && each < end; each++) {
        add_totals(&each->sample.plain, each->sequence.plain);
        add_totals(&each->sample.controlled, each->sequence.controlled);
    }
    return true;
}

static bool passes(const cd_binarize_settings *settings, double count, double mean) {
    if (count < (double)settings->least_count || count < settings->fold * mean) return false;
    return mean == 0 ||
           gsl_cdf_poisson_Q((unsigned)count - settings->strict, mean) < settings->threshold;
}

static inline bool is_called(binarizing *self, double count, double mean) {
    uint64_t bits;
    memcpy(&bits, &mean, sizeof bits);
    cached_call *known =
        &self->cache[((bits * 0x9e3779b97f4a7c15U >> 40) + (uint32_t)count) % CACHED_CALLS];
    if (known->count != count || known->mean != mean)
        *known = (cached_call){count, mean, count >= 1 && passes(self->settings, count, mean)};
    return known->called;
}

static void call_column(binarizing *self, mark *each, cd_block *block) {
    size_t count = block->count, calls = 0;
    const double *counts = cd_block_numbers(block, each->column);
    const double *weights = weights_of(self, each, count);
    totals plain = each->sample.plain, controlled = each->sample.controlled;
    double plain_mean = plain.weight > 0 ? plain.signal / plain.weight : 0;
    double depth = controlled.weight > 0 ? controlled.signal / controlled.weight : NAN;
    bool peaks = holds_peaks(self, each);
    for (size_t i = 0; i < count; i++) {
        double mean = weights && !isnan(weights[i] * depth) ? weights[i] * depth : plain_mean;
        self->calls[i] = isnan(counts[i]) ? MISSING_CALL
                         : peaks          ? counts[i] > 0
                                          : is_called(self, counts[i], mean);
        calls += self->calls[i] == 1;
    }
    each->calls += calls;
    cd_block_put_packed(block, each->column,
                        &(cd_packed){CD_PACK_UINT8, count, count, self->calls});
}

static cd_block *call_block(cd_block *block, void *context) {
    binarizing *self = context;
    cd_neighbourhood_follow(self->around);
    for (size_t k = 0; k < self->mark_count; k++) call_column(self, &self->marks[k], block);
    self->bins += block->count;
    return block;
}

/* Testing calls again would turn nearly every 1 into a 0. */
static bool refuse_calls(const binarizing *self) {
    for (const mark *each = self->marks; each < self->marks + self->mark_count; each++) {
        const cd_column *column = column_of(self, each->column);
        if (each->largest == 1 && !cd_column_library_sizes(column))
            return cd_fail("%s holds 0/1 calls already; choose the counts with -c", column->name);
    }
    return true;
}

static void say_calls(const binarizing *self, size_t sample) {
    const char *name = cd_names_at(self->source->header->samples, sample);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const mark *each = self->marks; each < self->marks + self->mark_count; each++)
        g_string_append_printf(text, "%s%s %" PRIu64, text->len ? ", " : "",
                               column_of(self, each->column)->name, each->calls);
    cd_say("%s%sof %" PRIu64 " bins, called: %s", name, *name ? ": " : "", self->bins, text->str);
}

static bool write_sample(binarizing *self, cd_writer *writer) {
    self->bins = 0;
    for (mark *each = self->marks; each < self->marks + self->mark_count; each++)
        *each = (mark){each->column, each->control, .largest = each->largest};
    for (size_t sequence = 0; sequence < self->source->sequence_count; sequence++)
        if (!measure_sequence(self, sequence)) return false;
    cd_source_rewind(self->source);
    if (!cd_source_map_into(writer, self->source, call_block, self)) return false;
    say_calls(self, self->source->sequences[0].sample);
    return true;
}

static bool find_control(binarizing *self, mark *each, size_t *controls) {
    const char *name = self->settings->control;
    if (!name) name = column_of(self, each->column)->attributes.control;
    if (!name || self->settings->no_control || holds_peaks(self, each)) return true;
    size_t column = cd_header_require_number(self->source->header, name);
    if (column == CD_NONE) return false;
    each->control = 0;
    while (each->control < self->around->count && controls[each->control] != column)
        each->control++;
    if (each->control == self->around->count) controls[self->around->count++] = column;
    return true;
}

/* A signal that is named as the control is one from here on, and is not called. */
static cd_header *choose_marks(cd_source *source, const char *control, cd_columns *columns) {
    size_t skipped = control ? cd_header_find(source->header, control) : CD_NONE;
    cd_columns_remove(columns, skipped);
    if (columns->count == 0) return cd_fail_null("no column is left beside the control");
    cd_header *header = cd_transform_header(source->header, columns, CD_INTEGER, false);
    if (skipped != CD_NONE && header->columns[skipped].role == CD_ROLE_SIGNAL)
        header->columns[skipped].role = CD_ROLE_CONTROL;
    return header;
}

bool cd_binarize(const cd_call *call, const cd_binarize_settings *settings) {
    if (settings->control && settings->no_control)
        return cd_fail_usage("give only one of --control and --no-control");
    gsl_set_error_handler_off();
    g_autoptr(cd_source) source = cd_source_open(call->input);
    g_autofree cd_columns *columns =
        source ? cd_transform_columns(source->header, settings->columns) : NULL;
    g_autoptr(cd_header) header = columns ? choose_marks(source, settings->control, columns) : NULL;
    if (!header) return false;

    g_autofree mark *marks = g_new(mark, columns->count);
    g_autofree size_t *controls = g_new(size_t, columns->count);
    g_auto(cd_neighbourhood) around = {source, controls, .reach = settings->flank};
    g_autofree cached_call *cache = g_new0(cached_call, CACHED_CALLS);
    binarizing self = {settings, source, marks, columns->count, &around, .cache = cache};
    for (size_t k = 0; k < columns->count; k++) {
        marks[k] = (mark){columns->index[k], .control = CD_NONE};
        if (!find_control(&self, &marks[k], controls)) return false;
    }
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    cd_read read;
    while ((read = cd_source_hold_sample(source, CD_SOURCE_MEMORY)) == CD_READ_OK)
        if (!write_sample(&self, writer)) return false;
    return read == CD_READ_END && refuse_calls(&self) && cd_writer_finish(writer);
}
