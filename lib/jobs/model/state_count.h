/* How many states the records show, found without fitting a model to them. */
#ifndef CD_JOBS_STATE_COUNT_H
#define CD_JOBS_STATE_COUNT_H

#include "hmm/engine/data.h"

typedef struct {
    size_t persistent;      /* states that neighbours share */
    size_t apart;           /* groups that valleys or regressions tell apart, which may be more */
    bool regresses;         /* so that it is regressions which do */
    size_t lowest, highest; /* of the counts from other random starts, valleys aside */
    /* Entry k - 2 is of the pattern that a kth state would add; see stats/persistence.h. */
    cd_array *persistence, *needed;
    size_t records, other_copies; /* those looked at, and those of them that were left out */
} cd_state_count;

/* Valleys are sought for up to `most` groups. Only `genes` are searched for copy number. */
cd_state_count cd_count_states(const cd_data *data, size_t most, bool genes, uint64_t seed);
void cd_state_count_clear(cd_state_count *count);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_state_count, cd_state_count_clear)

#endif
