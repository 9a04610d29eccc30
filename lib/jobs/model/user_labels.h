/* The user's own labels and colours, from --labels; see chromdom-labels(7). */
#ifndef CD_JOBS_USER_LABELS_H
#define CD_JOBS_USER_LABELS_H

#include "hmm/model/model.h"

/* Gives every state a label and a colour in the model's notes. `value` is that of --labels, or
 * NULL. It wins over what the model has, and that wins over the built-in rules. */
bool cd_label_states(cd_model *model, const cd_header *header, const char *value);

#endif
