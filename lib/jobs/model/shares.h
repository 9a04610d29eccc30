/* How much of the data each state of a model takes. */
#ifndef CD_JOBS_SHARES_H
#define CD_JOBS_SHARES_H

#include "hmm/model/model.h"

/* Writes a share for each state; they sum to 1. They are the model's occupancy if it states one,
 * and otherwise those of the chain's long run from its initial probabilities. */
void cd_state_shares(const cd_model *model, double *shares);

#endif
