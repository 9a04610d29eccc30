/* How many distinct keys there are among very many, in bounded memory and whatever their order.
 *
 * Keys are hashes, and those up to a limit are counted. The limit starts above all of them, and is
 * halved whenever too many distinct ones lie under it (Wegman's adaptive sampling; Flajolet 1990).
 */
#ifndef CD_STATS_DISTINCT_H
#define CD_STATS_DISTINCT_H

#include <stddef.h>
#include <stdint.h>

#define CD_DISTINCT_QUEUE 64

typedef struct cd_distinct_slot {
    uint64_t key;
    uint32_t count, copies;
} cd_distinct_slot;

typedef struct {
    uint64_t limit; /* only keys up to this are to be added */
    size_t most, count, capacity;
    cd_distinct_slot *slots;
    size_t queued; /* keys wait, so that their slots can be fetched from memory together */
    cd_distinct_slot queue[CD_DISTINCT_QUEUE];
} cd_distinct;

/* Takes 32 bytes for each of the `most` keys, which is a power of two, once it has that many. */
cd_distinct cd_distinct_start(size_t most);
void cd_distinct_clear(cd_distinct *sample);

/* Only the upper half of a key decides whether it is sampled. `copies` is how many items the
 * source says that this one stands for, or 0 if it does not say. */
void cd_distinct_add(cd_distinct *sample, uint64_t key, uint64_t copies);

/* Of `total` keys, sampled or not. It is exact while the limit has not moved. */
double cd_distinct_count(cd_distinct *sample, double total);

/* The mean of the copies. NaN unless every item has them and some have only one, since a score may
 * stand where the copies would. */
double cd_distinct_copies(cd_distinct *sample);

#endif
