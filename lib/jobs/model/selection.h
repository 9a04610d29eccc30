/* Choosing the number of states: the criteria, the table of fits, and whether one was found. */
#ifndef CD_JOBS_SELECTION_H
#define CD_JOBS_SELECTION_H

#include "hmm/fit/fit.h"
#include "jobs/model/background.h"

#define CD_CRITERIA "persistence|bic|held-out|replicates"
typedef enum { CD_BY_PERSISTENCE, CD_BY_BIC, CD_BY_HELD_OUT, CD_BY_REPLICATES } cd_criterion;

typedef struct {
    cd_criterion criterion;
    cd_source *source;               /* held */
    const cd_data *data;             /* its records */
    const cd_background *background; /* or NULL */
    size_t memory;                   /* for the copies of the data that a criterion needs */
    uint64_t seed;
} cd_selection;

/* Both return the model to pass on, whether or not a number of states was found. Its notes have the
 * table of fits and the verdict, which are also printed. The first fits each number. The second
 * takes the likeliest of each size among model files that train wrote. */
cd_model *cd_select_in_range(const cd_selection *selection, const cd_fit_settings *settings,
                             size_t fewest, size_t most);
cd_model *cd_select_among(const cd_selection *selection, const GPtrArray *paths);

#endif
