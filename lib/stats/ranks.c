/* A double's bits, with the sign flipped for positives and everything flipped for negatives, order
 * as the numbers do. An item packs half of that key above a 32-bit index. Items are radix-sorted by
 * the upper half, and only runs that tie there are sorted again by the lower half. */
#include "stats/ranks.h"

#include <math.h>
#include <string.h>

enum { DIGIT_BITS = 11, DIGITS = 3, BUCKETS = 1 << DIGIT_BITS, SHORT_RUN = 64, PREFETCH = 24 };

static inline uint64_t key_of(double value) {
    uint64_t bits;
    value += 0.0; /* -0 ties with 0 */
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | (uint64_t)1 << 63);
}

static inline size_t digit_of(uint64_t item, int digit) {
    return item >> (32 + digit * DIGIT_BITS) & (BUCKETS - 1);
}

static void insertion_sort(uint64_t *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uint64_t item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1] > item; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

void cd_sort_by_upper_half(uint64_t *items, uint64_t *spare, size_t count) {
    uint32_t places[DIGITS][BUCKETS] = {0};
    for (size_t i = 0; i < count; i++)
        for (int digit = 0; digit < DIGITS; digit++) places[digit][digit_of(items[i], digit)]++;
    uint64_t *from = items, *to = spare;
    for (int digit = 0; digit < DIGITS; digit++) {
        uint32_t *place = places[digit], next = 0;
        if (place[digit_of(from[0], digit)] == count) continue;
        for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
            uint32_t size = place[bucket];
            place[bucket] = next;
            next += size;
        }
        for (size_t i = 0; i < count; i++) to[place[digit_of(from[i], digit)]++] = from[i];
        uint64_t *filled = to;
        to = from;
        from = filled;
    }
    if (from != items) memcpy(items, from, count * sizeof *items);
}

static inline void sort_items(uint64_t *items, uint64_t *spare, size_t count) {
    if (count <= SHORT_RUN)
        insertion_sort(items, count);
    else
        cd_sort_by_upper_half(items, spare, count);
}

static inline size_t end_of_run(const uint64_t *items, size_t first, size_t count) {
    size_t end = first + 1;
    while (end < count && items[end] >> 32 == items[first] >> 32) end++;
    return end;
}

static inline double mean_rank(size_t below, size_t ties) {
    return (double)below + ((double)ties + 1) / 2;
}

void cd_ranks_replace(double *values, size_t count, cd_rank_score *score, void *context) {
    g_autofree uint64_t *items = g_new(uint64_t, count);
    g_autofree uint64_t *spare = g_new(uint64_t, count);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i])) items[total++] = (key_of(values[i]) >> 32 << 32) | i;
    sort_items(items, spare, total);
    for (size_t run = 0, run_end; run < total; run = run_end) {
        run_end = end_of_run(items, run, total);
        for (size_t i = run; i < run_end; i++) {
            __builtin_prefetch(&values[(uint32_t)items[MIN(i + PREFETCH, total - 1)]], 1);
            items[i] = key_of(values[(uint32_t)items[i]]) << 32 | (uint32_t)items[i];
        }
        sort_items(items + run, spare, run_end - run);
        for (size_t first = run, end; first < run_end; first = end) {
            end = end_of_run(items, first, run_end);
            double result = score(values[(uint32_t)items[first]], mean_rank(first, end - first),
                                  end - first, total, context);
            for (size_t i = first; i < end; i++) values[(uint32_t)items[i]] = result;
        }
    }
}

/* An open hash table, at most a quarter full. No number has the key 0, which marks a free slot. */
enum { FIRST_SLOT_BITS = 6, MOST_DISTINCT = 1 << 15 };

typedef struct {
    uint64_t key;
    double figure; /* how often the value came; once scored, its score */
} value_slot;

struct cd_value_counts {
    value_slot *slots;
    int slot_bits;
    GArray *distinct; /* double */
    size_t total;
};

cd_value_counts *cd_value_counts_new(void) {
    cd_value_counts *counts = g_new(cd_value_counts, 1);
    *counts = (cd_value_counts){g_new0(value_slot, 1 << FIRST_SLOT_BITS), FIRST_SLOT_BITS,
                                g_array_new(false, false, sizeof(double)), 0};
    return counts;
}

void cd_value_counts_free(cd_value_counts *counts) {
    if (!counts) return;
    g_free(counts->slots);
    g_array_unref(counts->distinct);
    g_free(counts);
}

static inline value_slot *slot_of(const cd_value_counts *counts, uint64_t key) {
    size_t at = (key ^ key >> 32) * 0x9e3779b97f4a7c15U >> (64 - counts->slot_bits);
    while (counts->slots[at].key != key && counts->slots[at].key != 0)
        at = (at + 1) & (((size_t)1 << counts->slot_bits) - 1);
    return &counts->slots[at];
}

static void grow(cd_value_counts *counts) {
    size_t count = (size_t)1 << counts->slot_bits++;
    g_autofree value_slot *old = counts->slots;
    counts->slots = g_new0(value_slot, 2 * count);
    for (size_t i = 0; i < count; i++)
        if (old[i].key) *slot_of(counts, old[i].key) = old[i];
}

bool cd_value_counts_add(cd_value_counts *counts, const double *values, size_t count) {
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i])) {
            missing++;
            continue;
        }
        value_slot *slot = slot_of(counts, key_of(values[i]));
        slot->figure++;
        if (slot->key) continue;
        if (counts->distinct->len == MOST_DISTINCT) return false;
        slot->key = key_of(values[i]);
        g_array_append_vals(counts->distinct, &values[i], 1);
        if ((size_t)counts->distinct->len * 4 > (size_t)1 << counts->slot_bits) grow(counts);
    }
    counts->total += count - missing;
    return true;
}

typedef struct {
    cd_value_counts *counts;
    size_t below;
    cd_rank_score *score;
    void *context;
} distinct_scoring;

static double score_distinct(double value, double rank G_GNUC_UNUSED, size_t one G_GNUC_UNUSED,
                             size_t distinct G_GNUC_UNUSED, void *context) {
    distinct_scoring *scoring = context;
    value_slot *slot = slot_of(scoring->counts, key_of(value));
    size_t ties = (size_t)slot->figure;
    slot->figure = scoring->score(value, mean_rank(scoring->below, ties), ties,
                                  scoring->counts->total, scoring->context);
    scoring->below += ties;
    return value;
}

void cd_value_counts_score(cd_value_counts *counts, cd_rank_score *score, void *context) {
    cd_ranks_replace((void *)counts->distinct->data, counts->distinct->len, score_distinct,
                     &(distinct_scoring){counts, 0, score, context});
}

void cd_value_counts_replace(const cd_value_counts *counts, double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i])) values[i] = slot_of(counts, key_of(values[i]))->figure;
}
