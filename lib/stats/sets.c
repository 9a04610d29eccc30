/* Two counting sorts, by member and then by set, put the pairs in order in linear time. */
#include "stats/sets.h"

/* Leaves first[i + 1] at the start of set i, so that append() brings it to the set's end. */
static cd_sets *make_room(size_t count, size_t universe, const size_t *sizes) {
    cd_sets *sets = g_new(cd_sets, 1);
    *sets = (cd_sets){count, universe, g_new0(size_t, count + 1), NULL};
    size_t total = 0;
    for (size_t set = 0; set < count; set++) {
        sets->first[set + 1] = total;
        total += sizes[set];
    }
    sets->members = g_new(uint32_t, total + 1);
    return sets;
}

static void append(cd_sets *sets, size_t set, size_t member) {
    sets->members[sets->first[set + 1]++] = (uint32_t)member;
}

static void drop_repeats(cd_sets *sets) {
    size_t kept = 0, at = 0;
    for (size_t set = 0; set < sets->count; set++) {
        for (; at < sets->first[set + 1]; at++)
            if (kept == sets->first[set] || sets->members[kept - 1] != sets->members[at])
                sets->members[kept++] = sets->members[at];
        sets->first[set + 1] = kept;
    }
}

cd_sets *cd_sets_transpose(const cd_sets *sets) {
    g_autofree size_t *sizes = g_new0(size_t, sets->universe + 1);
    for (size_t at = 0; at < sets->first[sets->count]; at++) sizes[sets->members[at]]++;
    cd_sets *turned = make_room(sets->universe, sets->count, sizes);
    for (size_t set = 0; set < sets->count; set++)
        for (size_t at = sets->first[set]; at < sets->first[set + 1]; at++)
            append(turned, sets->members[at], set);
    return turned;
}

cd_sets *cd_sets_new(size_t count, size_t universe, const cd_membership *pairs, size_t pair_count) {
    g_autofree size_t *sizes = g_new0(size_t, universe + 1);
    for (size_t i = 0; i < pair_count; i++) sizes[pairs[i].member]++;
    g_autoptr(cd_sets) by_member = make_room(universe, count, sizes);
    for (size_t i = 0; i < pair_count; i++) append(by_member, pairs[i].member, pairs[i].set);
    cd_sets *sets = cd_sets_transpose(by_member);
    drop_repeats(sets);
    return sets;
}

void cd_sets_free(cd_sets *sets) {
    if (!sets) return;
    g_free(sets->first);
    g_free(sets->members);
    g_free(sets);
}
