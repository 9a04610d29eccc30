/* Names and colours for a model's states; see chromdom-labels(7). */
#ifndef CD_HMM_LABELS_H
#define CD_HMM_LABELS_H

#include "hmm/colors.h"
#include "hmm/model.h"

/* Sets the notes "labels" and "colors", arrays by state, and keeps those that are there already.
 * `override` is NULL or the value of --labels, and wins. The header, which may be NULL, tells genes
 * from bins and gives the columns' "mark" attributes. */
bool cd_labels_assign(cd_model *model, const cd_header *header, const char *override);

#endif
