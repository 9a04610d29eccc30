/* Tests of the overlap between two sets of independent items. */
#ifndef CD_STATS_OVERLAP_H
#define CD_STATS_OVERLAP_H

#include <stddef.h>

typedef enum { CD_TAIL_GREATER, CD_TAIL_LESS, CD_TAIL_BOTH } cd_tail;

/* Two sets of sizes `a` and `b` among `total` items have `shared` in common. The tests of this
 * table take the items to be independent. */
typedef struct {
    size_t shared, a, b, total;
} cd_contingency;

double cd_contingency_fisher(cd_contingency table, cd_tail tail);

/* With Yates' correction. 1 when a set is empty or holds everything. */
double cd_contingency_chi_square(cd_contingency table, cd_tail tail);

#endif
