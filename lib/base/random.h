/* Seeded random numbers. Give each unit of work (a draw, a restart) its own stream, so that results
 * do not depend on which thread runs it. Other distributions are in base/variates.h. */
#ifndef CD_BASE_RANDOM_H
#define CD_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* SplitMix64 (Steele, Lea and Flood 2014): a counter and a mixing function. */
typedef struct {
    uint64_t counter;
} cd_random;

static inline uint64_t cd_random_next(cd_random *random) {
    uint64_t bits = random->counter += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline cd_random cd_random_stream(uint64_t seed, uint64_t stream) {
    cd_random random = {seed};
    random.counter = cd_random_next(&random) ^ stream;
    return (cd_random){cd_random_next(&random)};
}

/* In (0, 1). */
static inline double cd_random_uniform(cd_random *random) {
    return ((double)(cd_random_next(random) >> 12) + 0.5) * 0x1p-52;
}

/* In [0, bound). */
static inline size_t cd_random_below(cd_random *random, size_t bound) {
    return (size_t)(((__uint128_t)cd_random_next(random) * bound) >> 64);
}

/* Leaves a uniform sample of `chosen` items, in random order, at the front. */
static inline void cd_random_shuffle(cd_random *random, uint32_t *items, size_t count,
                                     size_t chosen) {
    for (size_t i = 0; i < chosen; i++) {
        size_t other = i + cd_random_below(random, count - i);
        uint32_t item = items[other];
        items[other] = items[i];
        items[i] = item;
    }
}

#endif
