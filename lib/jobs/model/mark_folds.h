/* For a model of bins: how far each mark stands above its background in each state, and which
 * states are no chromatin at all. The built-in labels of bins look at these. */
#ifndef CD_JOBS_MARK_FOLDS_H
#define CD_JOBS_MARK_FOLDS_H

#include "jobs/model/mark_levels.h"

/* The columns of one mark, taken together. */
typedef struct {
    const char *name; /* the column's, if the mark is not recognised */
    cd_mark_group group;
    cd_mark_scale scale;
    double background, average;
    double *means, *folds; /* [state]; the folds are over the background */
    /* [state]: 0 unless the state is enriched. Then it is the probability of a call, or for an
     * amount the share of the way from the background to the peak, which may pass 1. */
    double *strengths;
} cd_pooled_mark;

typedef struct {
    size_t states, count;
    cd_pooled_mark *marks;
    double *shares;         /* [state] */
    bool *artifact, *empty; /* [state]: a tower of reads, or a gap with none */
    double *bias;           /* [state]: the fold that all libraries share, from 1 up */
} cd_mark_folds;

/* Borrows the names from `levels`. */
cd_mark_folds *cd_mark_folds_new(const cd_mark_levels *levels, const cd_model *model);
void cd_mark_folds_free(cd_mark_folds *folds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_mark_folds, cd_mark_folds_free)

/* Whether no mark is enriched in it. */
bool cd_state_is_bare(const cd_mark_folds *folds, size_t state);

#endif
