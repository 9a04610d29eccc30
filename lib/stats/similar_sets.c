#include "stats/similar_sets.h"

#include "stats/kappa.h"

/* Adds, for every set, the number of members that it shares with the leader. */
static void count_shared(const cd_sets *sets, const cd_sets *holders, size_t leader,
                         size_t *shared) {
    for (size_t i = 0; i < cd_sets_size(sets, leader); i++) {
        size_t member = cd_sets_members(sets, leader)[i];
        for (size_t j = 0; j < cd_sets_size(holders, member); j++)
            shared[cd_sets_members(holders, member)[j]]++;
    }
}

size_t *cd_similar_sets_cluster(const cd_sets *sets, double similarity) {
    g_autoptr(cd_sets) holders = cd_sets_transpose(sets);
    size_t *clusters = g_new0(size_t, sets->count + 1), made = 0;
    for (size_t leader = 0; leader < sets->count; leader++) {
        if (clusters[leader] > 0) continue;
        clusters[leader] = ++made;
        g_autofree size_t *shared = g_new0(size_t, sets->count);
        count_shared(sets, holders, leader, shared);
        for (size_t set = leader + 1; set < sets->count; set++) {
            if (clusters[set] > 0 || shared[set] == 0) continue;
            double kappa = cd_kappa_of_two_sets((double)cd_sets_size(sets, leader),
                                                (double)cd_sets_size(sets, set),
                                                (double)shared[set], (double)sets->universe);
            if (kappa >= similarity) clusters[set] = made;
        }
    }
    return clusters;
}
