/* Models for EM to start from. */
#ifndef CD_HMM_STARTS_H
#define CD_HMM_STARTS_H

#include "hmm/fit/em.h"
#include "stats/kmeans.h"

typedef struct {
    const cd_problem *problem;
    const cd_fit_settings *settings;
    /* private: */
    cd_points points;
    bool *is_response; /* [dimension] */
} cd_starts;

/* The problem has one part. That is held unpacked, so it should be a sample of anything large. */
cd_starts cd_starts_of(const cd_problem *problem, const cd_fit_settings *settings);
void cd_starts_clear(cd_starts *starts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_starts, cd_starts_clear)

/* Start number `index`, which depends on nothing else but the seed. May run on many threads.
 * `squares` is its k-means' sum of squares, or 0. */
cd_model *cd_starts_make(const cd_starts *starts, size_t index, double *squares);

/* A start from a state for each record. */
cd_model *cd_starts_from_labels(const cd_starts *starts, const uint16_t *labels);

/* Counts from different libraries and backgrounds compare only as folds. This gives each record
 * the count that its fold would bring in a usual library and background, on the scale on which
 * Poisson noise is 1. `values` are the counts of one mark of a spec that has libraries. */
void cd_starts_put_folds(const cd_data *data, const cd_spec *spec, size_t mark, double *values);

#endif
