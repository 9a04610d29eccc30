/* Sets of small integers, side by side: the genes of each term, or the terms of each gene. */
#ifndef CD_STATS_SETS_H
#define CD_STATS_SETS_H

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint32_t set, member;
} cd_membership;

typedef struct {
    size_t count;      /* sets */
    size_t universe;   /* every member is below it */
    size_t *first;     /* set i is members[first[i]] up to members[first[i + 1]] */
    uint32_t *members; /* each once in its set, rising */
} cd_sets;

/* The pairs may come in any order, and repeat. */
cd_sets *cd_sets_new(size_t count, size_t universe, const cd_membership *pairs, size_t pair_count);
void cd_sets_free(cd_sets *sets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_sets, cd_sets_free)

/* For each member, the sets that hold it. */
cd_sets *cd_sets_transpose(const cd_sets *sets);

static inline size_t cd_sets_size(const cd_sets *sets, size_t set) {
    return sets->first[set + 1] - sets->first[set];
}

static inline const uint32_t *cd_sets_members(const cd_sets *sets, size_t set) {
    return sets->members + sets->first[set];
}

#endif
