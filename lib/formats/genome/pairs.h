/* The records that two streams have in common. */
#ifndef CD_FORMATS_PAIRS_H
#define CD_FORMATS_PAIRS_H

#include "stream/source.h"

/* `count` consecutive records of each table, inside one sequence of the first. */
typedef struct {
    size_t first, second, count;
    size_t sample; /* of the first table */
} cd_pair_run;

/* For each sample of `first`, that of `second` to hold it against: its only one, or else the one of
 * the same name. g_free it; NULL after cd_fail(). */
size_t *cd_pairs_samples(cd_source *first, cd_source *second);

/* An array of cd_pair_run, in the first table's order. Records are paired by id where both tables
 * have ids in common, else by position, and with neither by order. A sample whose partner is
 * CD_NONE is left out. Fails when no record is paired, and on another bin width or assembly.
 *
 * The first stream may be held a few samples at a time. So `*matches`, which starts as NULL, keeps
 * the match of the chromosomes' names, and what is said of it is said once; g_free it. */
GArray *cd_pairs_find(cd_source *first, cd_source *second, const size_t *partners,
                      size_t **matches);

/* Whether ids are tried. All of the second stream's are then indexed at each call. */
bool cd_pairs_use_ids(cd_source *first, cd_source *second);

#endif
