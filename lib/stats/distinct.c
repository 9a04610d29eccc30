#include "stats/distinct.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define FIRST_CAPACITY 256
#define UNSAID UINT32_MAX
#define FEWEST_SINGLES 0.01 /* the share of keys with one copy, in a list of true copies */

/* A slot of a table with linear probing; it is free while its count is 0. */
typedef cd_distinct_slot repeat;

cd_distinct cd_distinct_start(size_t most) {
    return (cd_distinct){.limit = UINT64_MAX, .most = most};
}

void cd_distinct_clear(cd_distinct *sample) { g_clear_pointer(&sample->slots, g_free); }

static size_t home_of(const cd_distinct *sample, uint64_t key) {
    return ((key ^ key >> 32) * 0xbf58476d1ce4e5b9U) >> 32 & (sample->capacity - 1);
}

static repeat *slot_of(const cd_distinct *sample, uint64_t key) {
    size_t at = home_of(sample, key);
    while (sample->slots[at].count && sample->slots[at].key != key)
        at = (at + 1) & (sample->capacity - 1);
    return &sample->slots[at];
}

/* Moves the keys that are under the limit to a new table. */
static void rebuild(cd_distinct *sample, size_t capacity) {
    repeat *old = sample->slots;
    size_t kept = 0;
    for (size_t i = 0; i < sample->capacity; i++) {
        old[kept] = old[i];
        kept += (size_t)((old[i].count > 0) & (old[i].key <= sample->limit));
    }
    /* The table's memory is used again, since fresh pages cost more than all else here. */
    g_autofree repeat *moved = g_memdup2(old, kept * sizeof *old);
    sample->slots = memset(g_renew(repeat, old, capacity), 0, capacity * sizeof *old);
    sample->capacity = capacity;
    sample->count = kept;
    for (size_t i = 0; i < kept; i++) *slot_of(sample, moved[i].key) = moved[i];
}

static void insert(cd_distinct *sample, uint64_t key, uint64_t copies) {
    repeat *slot = slot_of(sample, key);
    sample->count += slot->count == 0;
    slot->key = key;
    slot->count += slot->count < UINT32_MAX;
    slot->copies = copies ? (uint32_t)MIN(slot->copies + copies, UNSAID) : UNSAID;
    while (sample->count > sample->most && sample->limit > UINT32_MAX) {
        sample->limit /= 2;
        rebuild(sample, sample->capacity);
    }
    if (sample->count > sample->capacity / 2) rebuild(sample, 4 * sample->capacity);
}

static void empty_queue(cd_distinct *sample) {
    if (!sample->slots) rebuild(sample, FIRST_CAPACITY);
    const repeat *end = sample->queue + sample->queued;
    for (const repeat *item = sample->queue; item < end; item++)
        __builtin_prefetch(&sample->slots[home_of(sample, item->key)]);
    for (const repeat *item = sample->queue; item < end; item++)
        if (item->key <= sample->limit) insert(sample, item->key, item->copies);
    sample->queued = 0;
}

void cd_distinct_add(cd_distinct *sample, uint64_t key, uint64_t copies) {
    sample->queue[sample->queued++] = (repeat){key, 1, (uint32_t)MIN(copies, UNSAID)};
    if (sample->queued == CD_DISTINCT_QUEUE) empty_queue(sample);
}

/* The total is known, so the sample's error in it corrects its count of keys by regression, and a
 * source without repeats comes out exactly. But where the sample has missed a few towering keys,
 * that error is far beyond its spread and says nothing of the others. */
double cd_distinct_count(cd_distinct *sample, double total) {
    empty_queue(sample);
    double sum = 0, squares = 0, rate = ldexp((double)sample->limit, -64);
    for (size_t i = 0; i < sample->capacity; i++) {
        double count = sample->slots[i].count;
        sum += count;
        squares += count * count;
    }
    if (sum == 0) return total > 0 ? NAN : 0;
    double error = total * rate - sum;
    double slope = error * error <= 16 * squares ? sum / squares : 0;
    return fmin(((double)sample->count + slope * error) / rate, total);
}

double cd_distinct_copies(cd_distinct *sample) {
    empty_queue(sample);
    double items = 0, copies = 0, singles = 0;
    for (size_t i = 0; i < sample->capacity; i++) {
        const repeat *slot = &sample->slots[i];
        if (slot->copies == UNSAID) return NAN;
        items += slot->count;
        copies += slot->copies;
        singles += slot->count && slot->copies == slot->count;
    }
    return singles > FEWEST_SINGLES * (double)sample->count ? copies / items : NAN;
}
