/* Names and colours for a model's states; see chromdom-labels(7). */
#ifndef CD_HMM_LABELS_H
#define CD_HMM_LABELS_H

#include "hmm/model/model.h"
#include "stream/colors.h"

/* Sets the notes "labels" and "colors", arrays by state, and keeps those that are there already.
 * `override` is NULL or the value of --labels, and wins. The header, which may be NULL, tells genes
 * from bins and gives the columns' "mark" attributes. */
bool cd_labels_assign(cd_model *model, const cd_header *header, const char *override);

/* Passes on the labels and colours of the model that a fit started from, if someone chose them.
 * Those that only followed from the rules are left to be found again. */
bool cd_labels_inherit(cd_model *model, const cd_model *initial, const cd_header *header);

#endif
