/* Models for EM to start from. */
#ifndef CD_HMM_STARTS_H
#define CD_HMM_STARTS_H

#include "hmm/fit/fit.h"
#include "hmm/fit/problem.h"
#include "stats/kmeans.h"

typedef struct cd_starts cd_starts;

/* The problem has one part. That is held unpacked, so it should be a sample of anything large. */
cd_starts *cd_starts_new(const cd_problem *problem, const cd_fit_settings *settings);
void cd_starts_free(cd_starts *starts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_starts, cd_starts_free)

/* Start number `index`, which depends on nothing else but the seed. May run on many threads.
 * `squares` is its k-means' sum of squares, or 0. */
cd_model *cd_starts_make(const cd_starts *starts, size_t index, double *squares);

/* For starts of the caller's own making: the records, standardised; a new array of their likeliest
 * states under a model; and the start that follows from such labels. */
const cd_points *cd_starts_points(const cd_starts *starts);
uint16_t *cd_starts_decode(const cd_starts *starts, const cd_model *model);
cd_model *cd_starts_from_labels(const cd_starts *starts, const uint16_t *labels);

#endif
