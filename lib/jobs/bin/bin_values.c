/* A column's values for spans of bins: counts are copied, and tracks and peaks are averaged over
 * each bin. */
#include <math.h>
#include <string.h>

#include "base/order.h"
#include "jobs/bin/bin_stages.h"

enum { STORE_WORDS = 16 }; /* written at once, whatever the length of a run */

/* Walks along the bins while the ordered intervals of a track are added to them. */
typedef struct {
    int64_t from, limit, width; /* in bases; the last bin may be cut by the limit */
    double blank;               /* what uncovered bases count as: 0, or NaN for not at all */
    size_t runs, bins;          /* finished so far */
    double sum, last_value;     /* over the parts of the bin after those */
    int64_t covered, last_part;
} bin_averager;

/* Narrow bins are mostly like their neighbours. Working on runs of one value, and expanding them
 * only once they are packed, spares several passes over a double for every bin. */
typedef struct {
    bin_averager averager;
    double values[CD_BLOCK_RECORDS];
    uint16_t lengths[CD_BLOCK_RECORDS]; /* bins */
} value_runs;

static inline int64_t bin_start(const bin_averager *mean) {
    return mean->from + (int64_t)mean->bins * mean->width;
}

static inline void add_run(value_runs *runs, bin_averager *mean, size_t bins, double value) {
    if (bins == 0) return;
    runs->values[mean->runs] = value;
    runs->lengths[mean->runs++] = (uint16_t)bins;
    mean->bins += bins;
}

/* Gives the value to the bins, from the current one on, that end by `position`. */
static inline void add_run_to(value_runs *runs, bin_averager *mean, int64_t position,
                              double value) {
    add_run(runs, mean, (size_t)((position - mean->from) / mean->width) - mean->bins, value);
}

static inline void add_part(bin_averager *mean, int64_t bases, double value) {
    mean->sum += value * (double)bases;
    mean->covered += bases;
    mean->last_part = bases;
    mean->last_value = value;
}

/* A bin with one value throughout gets exactly that, which a product and a quotient may miss. */
static inline void close_bin(value_runs *runs, bin_averager *mean) {
    if (mean->covered == 0) return;
    int64_t bases =
        isnan(mean->blank) ? mean->covered : MIN(mean->width, mean->limit - bin_start(mean));
    add_run(runs, mean, 1, mean->last_part == bases ? mean->last_value : mean->sum / (double)bases);
    mean->sum = 0;
    mean->covered = 0;
}

static inline void add_interval(value_runs *runs, bin_averager *mean, int64_t start, int64_t end,
                                double value) {
    if (start >= bin_start(mean) + mean->width) {
        close_bin(runs, mean);
        add_run_to(runs, mean, start, mean->blank);
    }
    if (start > bin_start(mean)) {
        int64_t bin_end = bin_start(mean) + mean->width;
        add_part(mean, MIN(end, bin_end) - start, value);
        if (end < bin_end) return;
        close_bin(runs, mean);
    }
    add_run_to(runs, mean, end, value);
    if (end > bin_start(mean)) add_part(mean, end - bin_start(mean), value);
}

static void add_intervals(value_runs *runs, const GArray *intervals) {
    if (intervals->len == 0) return;
    bin_averager mean = runs->averager; /* a local copy stays in registers */
    const cd_signal_interval *all = (const void *)intervals->data, *end = all + intervals->len;
    for (const cd_signal_interval *at = all + CD_COUNT_UP_TO(all, intervals->len, end, mean.from);
         at < end && at->start < mean.limit; at++)
        if (!isnan(at->value) && at->end > at->start)
            add_interval(runs, &mean, MAX(at->start, mean.from), MIN(at->end, mean.limit),
                         at->value);
    runs->averager = mean;
}

static void finish_runs(value_runs *runs) {
    bin_averager *mean = &runs->averager;
    close_bin(runs, mean);
    add_run_to(runs, mean, mean->limit + mean->width - 1, mean->blank);
}

/* Repeats each run's item, of `size` bytes. The processor cannot predict where a loop over a run
 * ends, so runs are written in long stores, and each overwrites what the one before overshot. */
static void repeat_items(const value_runs *runs, const uint8_t *items, size_t size, uint8_t *out) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * size), copies = UINT64_MAX / mask;
    const uint8_t *end = out + runs->averager.bins * size;
    for (size_t run = 0; run < runs->averager.runs; run++) {
        uint64_t word, wide[STORE_WORDS];
        memcpy(&word, items + run * size, sizeof word);
#pragma GCC unroll 16
        for (size_t i = 0; i < STORE_WORDS; i++) wide[i] = (word & mask) * copies;
        uint8_t *next = out + runs->lengths[run] * size;
        for (; out < next && (size_t)(end - out) >= sizeof wide; out += sizeof wide)
            memcpy(out, wide, sizeof wide);
        for (; out < next; out += size) memcpy(out, &word, size);
        out = next;
    }
}

static void expand_runs(const value_runs *runs, double *values) {
    repeat_items(runs, (const uint8_t *)runs->values, sizeof *values, (uint8_t *)values);
}

/* Puts the runs, packed, as a column of a block that has a record for each of their bins. */
static void put_runs(const value_runs *runs, cd_block *block, size_t column) {
    size_t count = runs->averager.runs;
    cd_packing packing = CD_SIMD_PICK(cd_packing_extent)(runs->values, count).packing;
    if (count == 1) {
        cd_block_put_series(block, column, runs->values[0], 0, runs->values[0]);
    } else if (packing == CD_PACK_SERIES) { /* says nothing of the bins */
        expand_runs(runs, cd_block_put_numbers(block, column));
    } else {
        uint64_t items[CD_BLOCK_RECORDS]; /* a whole word can be read at any item */
        CD_SIMD_PICK(cd_packing_pack)(packing, runs->values, count, items);
        repeat_items(
            runs, (const uint8_t *)items, cd_packing_size(packing, 1),
            cd_block_reserve(block, column, packing, cd_packing_size(packing, block->count)));
    }
}

typedef struct {
    const cd_signal_section *section;
    GArray *intervals;
} loaded_section;

struct cd_bin_cursor {
    const cd_bin_group *group;
    const cd_bin_genome *genome;
    const cd_source *held;
    cd_block *block;
    const cd_signal_section *in_block;
    loaded_section tracks[]; /* for each input */
};

cd_bin_cursor *cd_bin_cursor_new(const cd_bin_group *group, const cd_bin_genome *genome,
                                 const cd_source *held) {
    size_t inputs = group ? group->inputs->len : 0;
    cd_bin_cursor *cursor = g_malloc0(sizeof *cursor + inputs * sizeof(loaded_section));
    *cursor = (cd_bin_cursor){group, genome, held, cd_block_new(), NULL};
    for (size_t i = 0; i < inputs; i++)
        cursor->tracks[i].intervals = g_array_new(false, false, sizeof(cd_signal_interval));
    return cursor;
}

void cd_bin_cursor_free(cd_bin_cursor *cursor) {
    for (size_t i = 0; cursor->group && i < cursor->group->inputs->len; i++)
        g_array_unref(cursor->tracks[i].intervals);
    cd_block_free(cursor->block);
    g_free(cursor);
}

static void fill_with(double value, double *values, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) values[i] = value;
}

static void fill_counts(cd_bin_cursor *cursor, const cd_bin_span *span, double *values) {
    memset(values, 0, span->count * sizeof *values);
    int64_t end = span->first + (int64_t)span->count;
    size_t left;
    const cd_signal_section *section =
        cd_bin_index_from(cursor->group->counts, span->chromosome, span->first, &left);
    for (; left > 0 && section->start < end; section++, left--) {
        if (section != cursor->in_block)
            cd_source_block(cursor->held, section->place, cursor->block);
        cursor->in_block = section;
        int64_t from = MAX(section->start, span->first), to = MIN(section->end, end);
        CD_SIMD_PICK(cd_packing_unpack)
        (cd_block_packed(cursor->block, 0), (size_t)(from - section->start), (size_t)(to - from),
         values + (from - span->first));
    }
}

static bool find_runs(cd_bin_cursor *cursor, size_t which, const cd_bin_span *span,
                      value_runs *runs) {
    const cd_bin_input *input = cursor->group->inputs->pdata[which];
    const cd_bin_settings *settings = cursor->genome->settings;
    int64_t length = cd_bin_genome_at(cursor->genome, span->chromosome)->length;
    int64_t from = span->first * settings->width;
    int64_t limit = MIN(from + (int64_t)span->count * settings->width, length ? length : INT64_MAX);
    bool missing =
        cursor->group->kind == CD_SIGNAL_TRACK && settings->uncovered == CD_BIN_UNCOVERED_MISSING;
    runs->averager = (bin_averager){
        .from = from, .limit = limit, .width = settings->width, .blank = missing ? NAN : 0};

    loaded_section *loaded = &cursor->tracks[which];
    size_t left;
    const cd_signal_section *section =
        cd_bin_index_from(input->track, span->chromosome, from, &left);
    for (; left > 0 && section->start < limit; section++, left--) {
        if (section != loaded->section &&
            !cd_bin_track_load(input, cursor->held, section, cursor->block, loaded->intervals))
            return false;
        loaded->section = section;
        add_intervals(runs, loaded->intervals);
    }
    finish_runs(runs);
    return true;
}

static bool fill_track(cd_bin_cursor *cursor, size_t which, const cd_bin_span *span,
                       double *values) {
    value_runs runs;
    if (!find_runs(cursor, which, span, &runs)) return false;
    expand_runs(&runs, values);
    return true;
}

/* The mean of the replicates that have a value. */
static bool fill_replicates(cd_bin_cursor *cursor, const cd_bin_span *span, double *values) {
    g_autofree double *one = g_new(double, span->count), *present = g_new0(double, span->count);
    fill_with(0, values, span->count);
    for (size_t which = 0; which < cursor->group->inputs->len; which++) {
        if (!fill_track(cursor, which, span, one)) return false;
        for (size_t i = 0; i < span->count; i++) {
            values[i] += isnan(one[i]) ? 0 : one[i];
            present[i] += !isnan(one[i]);
        }
    }
    for (size_t i = 0; i < span->count; i++)
        values[i] = present[i] > 0 ? values[i] / present[i] : NAN;
    return true;
}

/* Halves the span until each half is clear of the blacklist, or is one bin. */
static void mask(const cd_bin_genome *genome, cd_bin_span span, double *values) {
    if (!cd_bin_genome_overlaps(genome, genome->blacklist, span.chromosome, span.first,
                                (int64_t)span.count))
        return;
    if (span.count == 1) {
        *values = NAN;
        return;
    }
    size_t half = span.count / 2;
    mask(genome, (cd_bin_span){span.chromosome, span.first, half}, values);
    mask(genome, (cd_bin_span){span.chromosome, span.first + (int64_t)half, span.count - half},
         values + half);
}

static bool fill_span(cd_bin_cursor *cursor, const cd_bin_span *span, double *values) {
    const cd_bin_group *group = cursor->group;
    if (!group) {
        fill_with(NAN, values, span->count);
        return true;
    }
    if (group->counts)
        fill_counts(cursor, span, values);
    else if (!(group->inputs->len == 1 ? fill_track(cursor, 0, span, values)
                                       : fill_replicates(cursor, span, values)))
        return false;
    mask(cursor->genome, *span, values);
    return true;
}

static bool is_plain_track(const cd_bin_cursor *cursor, const cd_bin_span *span) {
    const cd_bin_group *group = cursor->group;
    return group && !group->counts && group->inputs->len == 1 &&
           !cd_bin_genome_overlaps(cursor->genome, cursor->genome->blacklist, span->chromosome,
                                   span->first, (int64_t)span->count);
}

bool cd_bin_cursor_put(cd_bin_cursor *cursor, const cd_bin_span *spans, size_t span_count,
                       cd_block *scratch, cd_block *block, size_t column) {
    if (span_count == 1 && is_plain_track(cursor, spans)) {
        value_runs runs;
        if (!find_runs(cursor, 0, spans, &runs)) return false;
        put_runs(&runs, block, column);
        cd_block_packed(block, column); /* on this thread, rather than the writer's */
        return true;
    }
    cd_block_reset(scratch, 0, 0, block->count);
    double *values = cd_block_put_numbers(scratch, 0);
    for (size_t i = 0; i < span_count; values += spans[i++].count)
        if (!fill_span(cursor, &spans[i], values)) return false;
    cd_block_put_packed(block, column, cd_block_packed(scratch, 0));
    return true;
}
