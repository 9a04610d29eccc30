/* The flexible form of a regression model, which `regress` holds the model against. */
#ifndef CD_JOBS_FLEXIBLE_H
#define CD_JOBS_FLEXIBLE_H

#include "jobs/regression/model_errors.h"

/* Sets `estimates` to that form's, in the model's states and laid out as the model's `own` are.
 * It stays NULL if the flexible form is the model itself.
 *
 * Only differences between states want `curves`. A coefficient describes its state's own records,
 * whereas beside a shared curve it would be a slope over the records of all states. */
bool cd_flexible_estimates(const cd_regress_job *job, const GPtrArray *own, bool curves,
                           GPtrArray **estimates);

#endif
