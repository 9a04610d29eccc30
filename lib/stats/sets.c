/* Two counting sorts, by member and then by set, put the pairs in order in linear time. */
#include "stats/sets.h"

#include <math.h>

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

cd_sets *cd_sets_transpose(const cd_sets *sets, const uint32_t *chosen, size_t count) {
    g_autofree size_t *sizes = g_new0(size_t, sets->universe + 1);
    for (size_t i = 0; i < count; i++) {
        size_t set = chosen ? chosen[i] : i;
        for (size_t at = sets->first[set]; at < sets->first[set + 1]; at++)
            sizes[sets->members[at]]++;
    }
    cd_sets *turned = make_room(sets->universe, count, sizes);
    for (size_t i = 0; i < count; i++) {
        size_t set = chosen ? chosen[i] : i;
        for (size_t at = sets->first[set]; at < sets->first[set + 1]; at++)
            append(turned, sets->members[at], i);
    }
    return turned;
}

cd_sets *cd_sets_new(size_t count, size_t universe, const cd_membership *pairs, size_t pair_count) {
    g_autofree size_t *sizes = g_new0(size_t, universe + 1);
    for (size_t i = 0; i < pair_count; i++) sizes[pairs[i].member]++;
    g_autoptr(cd_sets) by_member = make_room(universe, count, sizes);
    for (size_t i = 0; i < pair_count; i++) append(by_member, pairs[i].member, pairs[i].set);
    cd_sets *sets = cd_sets_transpose(by_member, NULL, by_member->count);
    drop_repeats(sets);
    return sets;
}

void cd_sets_free(cd_sets *sets) {
    if (!sets) return;
    g_free(sets->first);
    g_free(sets->members);
    g_free(sets);
}

/* kappa = (P - E) / (1 - E), where P is the share of pairs of raters who agree on a subject, and E
 * the share expected by chance. For n raters and N subjects (Fleiss 1971):
 *
 *     P = (sum of n(i, j)^2 - N n) / (N n (n - 1))        E = sum over j of (total(j) / (N n))^2
 *
 * With the categories "member" and "not", and c(i) raters saying "member", the sum of squares is
 * N n^2 - 2 n sum c + 2 sum c^2. So only the items that some set holds need a visit. */

double cd_kappa_fleiss(const cd_ratings *ratings) {
    double votes = ratings->raters * ratings->subjects, chance = 0;
    if (ratings->raters < 2) return NAN;
    for (size_t j = 0; j < ratings->category_count; j++)
        chance += pow(ratings->totals[j] / votes, 2);
    double agreement = (ratings->squares - votes) / (votes * (ratings->raters - 1));
    return chance < 1 ? (agreement - chance) / (1 - chance) : NAN;
}

double cd_kappa_of_sets(const cd_sets *sets, const uint32_t *chosen, size_t count,
                        uint32_t *votes) {
    size_t member_count = 0, pairs = 0;
    double raters = 0;
    for (size_t set = 0; set < count; set++) {
        const uint32_t *members = cd_sets_members(sets, chosen[set]);
        size_t size = cd_sets_size(sets, chosen[set]);
        for (size_t i = 0; i < size; i++) pairs += votes[members[i]]++;
        member_count += size;
        raters += size > 0;
    }
    if (sets->universe < 16 * member_count) /* whichever is less work */
        memset(votes, 0, sets->universe * sizeof *votes);
    else
        for (size_t set = 0; set < count; set++)
            for (size_t i = 0; i < cd_sets_size(sets, chosen[set]); i++)
                votes[cd_sets_members(sets, chosen[set])[i]] = 0;

    double subjects = (double)sets->universe, sum = (double)member_count;
    double sum_of_squares = sum + 2 * (double)pairs;
    cd_ratings ratings = {
        .raters = raters,
        .subjects = subjects,
        .squares = subjects * raters * raters - 2 * raters * sum + 2 * sum_of_squares,
        .category_count = 2,
        .totals = (double[]){sum, subjects * raters - sum},
    };
    return cd_kappa_fleiss(&ratings);
}

/* Of two sets of sizes `a` and `b` among `total` items; 1 for equal sets. */
static double cohen_kappa(double a, double b, double shared, double total) {
    if (a == shared && b == shared) return 1;
    return 2 * (shared * total - a * b) / (a * (total - b) + b * (total - a));
}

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
    g_autoptr(cd_sets) holders = cd_sets_transpose(sets, NULL, sets->count);
    size_t *clusters = g_new0(size_t, sets->count + 1), made = 0;
    for (size_t leader = 0; leader < sets->count; leader++) {
        if (clusters[leader] > 0) continue;
        clusters[leader] = ++made;
        g_autofree size_t *shared = g_new0(size_t, sets->count);
        count_shared(sets, holders, leader, shared);
        for (size_t set = leader + 1; set < sets->count; set++) {
            if (clusters[set] > 0 || shared[set] == 0) continue;
            double kappa =
                cohen_kappa((double)cd_sets_size(sets, leader), (double)cd_sets_size(sets, set),
                            (double)shared[set], (double)sets->universe);
            if (kappa >= similarity) clusters[set] = made;
        }
    }
    return clusters;
}
