/* The state of one model that is most like a state of another, as in ChromHMM's CompareModels. A
 * model is given by its means: for each mark, by name, a list with a value for each state. */
#ifndef CD_STATS_STATE_MATCHES_H
#define CD_STATS_STATE_MATCHES_H

#include "stream/arrays.h"

typedef struct {
    size_t state;       /* from 0; CD_NONE if the models share no mark */
    double correlation; /* Pearson's, across the marks; NaN with fewer than three */
    double distance;    /* the root mean square difference */
} cd_state_match;

/* The match has the highest correlation or, where there is none, the least distance. Probabilities
 * count as they are. Other means are divided by their mark's largest in `own`. */
cd_state_match cd_best_match(cd_arrays own, size_t state, cd_arrays other);

#endif
