/* Sets of small integers, side by side: the genes of each term, or the terms of each gene. Their
 * agreement beyond chance is measured by kappa. */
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

/* For each member, those of `count` chosen sets that hold it, numbered by their places in `chosen`.
 * NULL chooses the first `count`. */
cd_sets *cd_sets_transpose(const cd_sets *sets, const uint32_t *chosen, size_t count);

static inline size_t cd_sets_size(const cd_sets *sets, size_t set) {
    return sets->first[set + 1] - sets->first[set];
}

static inline const uint32_t *cd_sets_members(const cd_sets *sets, size_t set) {
    return sets->members + sets->first[set];
}

/* With n(i, j) the number of raters who put subject i in category j: */
typedef struct {
    double raters, subjects;
    double squares; /* the sum of all n(i, j) squared */
    size_t category_count;
    const double *totals; /* for each category, the sum of n(i, j) over the subjects */
} cd_ratings;

/* NaN with fewer than two raters, or when only one category is used. */
double cd_kappa_fleiss(const cd_ratings *ratings);

/* Fleiss' kappa of `count` chosen sets. They are the raters, and rate each item of the
 * universe as a member or not; empty sets are left out. `votes` has a zero for each item, and is
 * left so. */
double cd_kappa_of_sets(const cd_sets *sets, const uint32_t *chosen, size_t count, uint32_t *votes);

/* Goes through the sets in order. One that is in no cluster yet leads a new one, and takes in every
 * later free set whose Cohen's kappa with it, over the universe, is at least `similarity`. Returns
 * each set's cluster, from 1; g_free it. */
size_t *cd_similar_sets_cluster(const cd_sets *sets, double similarity);

#endif
