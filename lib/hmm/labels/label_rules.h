/* The built-in rules that name a state from the levels of its marks; see chromdom-labels(7). */
#ifndef CD_HMM_LABEL_RULES_H
#define CD_HMM_LABEL_RULES_H

#include "hmm/labels/levels.h"

/* Both return static text. States count from 0, and there are at least two. */
const char *cd_label_of_bins(const cd_levels *levels, size_t state);
const char *cd_label_of_genes(const cd_levels *levels, size_t state, size_t states);

#endif
