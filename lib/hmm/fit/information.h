/* How uncertain a fitted model's parameters are, allowing for the states being unknown and for all
 * other parameters being estimated too. There are two answers. The observed information trusts the
 * model. The shifts that follow from leaving out each stretch of the genome do not. */
#ifndef CD_HMM_INFORMATION_H
#define CD_HMM_INFORMATION_H

#include "hmm/engine/data.h"
#include "stream/stretches.h"

/* The parameters whose errors are wanted. A = root root' is roughly the covariance that they would
 * have if the states were known. One whose diagonal in `root` is 0 is held fixed, and gets NaN. */
typedef struct {
    size_t count;
    double **values; /* into the model */
    double *root;    /* [target][target] */
    /* [target]: near the maximum its update is exactly the step A * gradient. The others get no
     * covariance. */
    bool *canonical;
    const cd_stretches *stretches;

    /* The results. */
    double *covariance; /* [target][target], from the observed information */
    double *shifts;     /* [target][stretch]: how far the fit moves without that stretch */
    /* The targets' largest distance from the maximum, in standard errors; infinite if the model is
     * near no maximum. */
    double drift;
} cd_targets;

/* All zero, and borrows the stretches. Fails when there are too many targets. */
cd_targets *cd_targets_new(size_t count, const cd_stretches *stretches);
void cd_targets_free(cd_targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_targets, cd_targets_free)

/* Costs a pass over the data for each parameter of the chain and the emissions, but for those in
 * the set `descriptive`, which holds pointers into the emissions' layouts. The
 * model changes meanwhile, and is put back. The distance is taken as known. */
bool cd_information_invert(cd_model *model, const cd_data *data, GHashTable *descriptive,
                           cd_targets *targets);

#endif
