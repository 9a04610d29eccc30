/* Names and colours for a model's states; see chromdom-labels(7). The models are bound to `header`,
 * which tells genes from bins, and gives the columns' marks. */
#ifndef CD_JOBS_LABELS_H
#define CD_JOBS_LABELS_H

#include "hmm/model/model.h"

/* Gives every state a label and a colour in the model's notes. `value` is that of --labels, or
 * NULL. It wins over what the model has, and that wins over the built-in rules. */
bool cd_label_states(cd_model *model, const cd_header *header, const char *value);

/* Passes on the labels and colours of the model that a fit started from, if someone chose them.
 * Those that only followed from the rules are left to be found again. */
bool cd_labels_inherit(cd_model *model, const cd_model *initial, const cd_header *header);

#endif
