/* Whether replicates agree on a model's states, bin by bin. */
#ifndef CD_JOBS_AGREEMENT_H
#define CD_JOBS_AGREEMENT_H

#include "hmm/model/model.h"
#include "stream/source.h"

/* Whether the records are bins, and two samples share a condition. The second says what is lacking.
 */
bool cd_has_replicates(const cd_header *header);
bool cd_require_replicates(const cd_header *header);

/* The agreement of the model's least distinct pair of states: Cohen's kappa, over the bins in which
 * two replicates each have one of the two. It is 1 for one state, and 0 if a state is never
 * decoded. It is NaN if no two replicates have all marks in one bin. The source is held, and the
 * model bound to its header. */
bool cd_replicate_agreement(cd_source *source, const cd_model *model, double *agreement);

#endif
