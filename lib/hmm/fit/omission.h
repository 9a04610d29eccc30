/* What one iteration of EM would make of a model if a stretch of the records were left out. The
 * other records keep the posteriors that all records give them. */
#ifndef CD_HMM_OMISSION_H
#define CD_HMM_OMISSION_H

#include "hmm/fit/em.h"
#include "stream/stretches.h"

typedef struct cd_omission cd_omission;

/* Borrows all three, which must stay as they are. The problem has one part. */
cd_omission *cd_omission_new(const cd_problem *problem, const cd_model *model,
                             const cd_stretches *stretches);
void cd_omission_free(cd_omission *omission);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_omission, cd_omission_free)

/* Sets the parameters of `out`, a copy of the model. They are only good for taking differences:
 * one that lies near a boundary may have crossed it. */
bool cd_omission_iterate(cd_omission *omission, size_t stretch, cd_model *out);

#endif
