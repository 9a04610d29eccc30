/* The built-in rules that name a state from its marks; see chromdom-labels(7). Both return a new
 * text, or NULL when the model has no mark that they know. */
#ifndef CD_JOBS_LABEL_RULES_H
#define CD_JOBS_LABEL_RULES_H

#include "jobs/model/mark_folds.h"

char *cd_label_of_bins(const cd_mark_folds *folds, size_t state);
char *cd_label_of_genes(const cd_mark_levels *levels, size_t state);

#endif
