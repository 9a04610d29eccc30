/* Standard errors of a fitted model's parameters from the observed information, which allows for
 * the states being unknown and for all other parameters being estimated too. */
#ifndef CD_HMM_INFORMATION_H
#define CD_HMM_INFORMATION_H

#include "hmm/engine/data.h"

/* The parameters whose errors are wanted. Their update must be, near the maximum, the step
 * A * gradient, where A = root root' is the covariance that they would have if the states were
 * known. One whose diagonal in `root` is 0 is held fixed, and gets NaN. */
typedef struct {
    size_t count;
    double **values;    /* into the model */
    double *root;       /* [target][target] */
    double *covariance; /* the result, likewise */
    /* The targets' largest distance from the maximum, in standard errors; infinite if the model is
     * near no maximum. */
    double drift;
} cd_targets;

cd_targets *cd_targets_new(size_t count); /* all zero; fails when there are too many */
void cd_targets_free(cd_targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_targets, cd_targets_free)

/* Costs a pass over the data for each parameter of the chain and the emissions, but for those in
 * the set `descriptive`, which holds pointers into the emissions' layouts. The
 * model changes meanwhile, and is put back. The distance is taken as known. */
bool cd_information_invert(cd_model *model, const cd_data *data, GHashTable *descriptive,
                           cd_targets *targets);

#endif
