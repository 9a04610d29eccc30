#include "jobs/bin/bin_runs.h"

#include <math.h>
#include <string.h>

#define STROKE_WORDS 16 /* written at once, whatever the length of a run */

void cd_bin_runs_start(cd_bin_runs *runs, int64_t from, int64_t limit, int64_t width,
                       double blank) {
    runs->pourer = (cd_bin_pourer){.from = from, .limit = limit, .width = width, .blank = blank};
}

static inline int64_t bin_start(const cd_bin_pourer *pour) {
    return pour->from + (int64_t)pour->bins * pour->width;
}

static inline void add_run(cd_bin_runs *runs, cd_bin_pourer *pour, size_t bins, double value) {
    if (bins == 0) return;
    runs->values[pour->runs] = value;
    runs->lengths[pour->runs++] = (uint16_t)bins;
    pour->bins += bins;
}

/* Gives the value to the bins, from the current one on, that end by `position`. */
static inline void add_run_to(cd_bin_runs *runs, cd_bin_pourer *pour, int64_t position,
                              double value) {
    add_run(runs, pour, (size_t)((position - pour->from) / pour->width) - pour->bins, value);
}

static inline void add_part(cd_bin_pourer *pour, int64_t bases, double value) {
    pour->sum += value * (double)bases;
    pour->covered += bases;
    pour->last_part = bases;
    pour->last_value = value;
}

/* A bin with one value throughout gets exactly that, which a product and a quotient may miss. */
static inline void close_bin(cd_bin_runs *runs, cd_bin_pourer *pour) {
    if (pour->covered == 0) return;
    int64_t bases =
        isnan(pour->blank) ? pour->covered : MIN(pour->width, pour->limit - bin_start(pour));
    add_run(runs, pour, 1, pour->last_part == bases ? pour->last_value : pour->sum / (double)bases);
    pour->sum = 0;
    pour->covered = 0;
}

static inline void pour_interval(cd_bin_runs *runs, cd_bin_pourer *pour, int64_t start, int64_t end,
                                 double value) {
    if (start >= bin_start(pour) + pour->width) {
        close_bin(runs, pour);
        add_run_to(runs, pour, start, pour->blank);
    }
    if (start > bin_start(pour)) {
        int64_t bin_end = bin_start(pour) + pour->width;
        add_part(pour, MIN(end, bin_end) - start, value);
        if (end < bin_end) return;
        close_bin(runs, pour);
    }
    add_run_to(runs, pour, end, value);
    if (end > bin_start(pour)) add_part(pour, end - bin_start(pour), value);
}

static const cd_signal_interval *first_ending_after(const GArray *intervals, int64_t position) {
    const cd_signal_interval *first = (cd_signal_interval *)intervals->data;
    for (size_t count = intervals->len; count > 0;) {
        size_t half = count / 2;
        bool before = first[half].end <= position;
        first += before ? half + 1 : 0;
        count = before ? count - half - 1 : half;
    }
    return first;
}

void cd_bin_runs_pour(cd_bin_runs *runs, const GArray *intervals) {
    if (intervals->len == 0) return;
    cd_bin_pourer pour = runs->pourer; /* a local copy stays in registers */
    const cd_signal_interval *end = (cd_signal_interval *)intervals->data + intervals->len;
    for (const cd_signal_interval *at = first_ending_after(intervals, pour.from);
         at < end && at->start < pour.limit; at++)
        if (!isnan(at->value) && at->end > at->start)
            pour_interval(runs, &pour, MAX(at->start, pour.from), MIN(at->end, pour.limit),
                          at->value);
    runs->pourer = pour;
}

void cd_bin_runs_finish(cd_bin_runs *runs) {
    cd_bin_pourer *pour = &runs->pourer;
    close_bin(runs, pour);
    add_run_to(runs, pour, pour->limit + pour->width - 1, pour->blank);
}

/* Repeats each run's item, of `size` bytes. The processor cannot predict where a loop over a run
 * ends, so runs are painted in long strokes, and each paints over what the one before overshot. */
static void spread(const cd_bin_runs *runs, const uint8_t *items, size_t size, uint8_t *out) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * size), copies = UINT64_MAX / mask;
    const uint8_t *end = out + runs->pourer.bins * size;
    for (size_t run = 0; run < runs->pourer.runs; run++) {
        uint64_t word, stroke[STROKE_WORDS];
        memcpy(&word, items + run * size, sizeof word);
#pragma GCC unroll 16
        for (size_t i = 0; i < STROKE_WORDS; i++) stroke[i] = (word & mask) * copies;
        uint8_t *next = out + runs->lengths[run] * size;
        for (; out < next && (size_t)(end - out) >= sizeof stroke; out += sizeof stroke)
            memcpy(out, stroke, sizeof stroke);
        for (; out < next; out += size) memcpy(out, &word, size);
        out = next;
    }
}

void cd_bin_runs_spread(const cd_bin_runs *runs, double *values) {
    spread(runs, (const uint8_t *)runs->values, sizeof *values, (uint8_t *)values);
}

void cd_bin_runs_put(const cd_bin_runs *runs, cd_block *block, size_t column) {
    size_t count = runs->pourer.runs;
    cd_packing packing = CD_SIMD_PICK(cd_packing_extent)(runs->values, count).packing;
    if (count == 1) {
        cd_block_put_series(block, column, runs->values[0], 0, runs->values[0]);
    } else if (packing == CD_PACK_SERIES) { /* says nothing of the bins */
        cd_bin_runs_spread(runs, cd_block_put_numbers(block, column));
    } else {
        uint64_t items[CD_BLOCK_RECORDS]; /* a whole word can be read at any item */
        CD_SIMD_PICK(cd_packing_pack)(packing, runs->values, count, items);
        spread(runs, (const uint8_t *)items, cd_packing_size(packing, 1),
               cd_block_reserve(block, column, packing, cd_packing_size(packing, block->count)));
    }
}
