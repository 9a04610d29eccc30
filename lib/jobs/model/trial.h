/* Weighted records held whole, and the calls that run one emission over them with no chain: the
 * bench on which plugins are checked. */
#ifndef CD_JOBS_TRIAL_H
#define CD_JOBS_TRIAL_H

#include "hmm/model/emission.h"

typedef struct {
    size_t count, columns, states;
    double **column;  /* [column][record] */
    double **weight;  /* [state][record] */
    double **density; /* [state][record], from cd_trial_score() */
    uint32_t *sample; /* [record] */
    size_t block;     /* records in each call; CD_PLUGIN_BLOCK unless changed */
} cd_trial;

/* Zeroed, for the emission's columns and states. `count` is a multiple of 8. */
cd_trial *cd_trial_new(const cd_emission *emission, size_t count);
void cd_trial_free(cd_trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_trial, cd_trial_free)

/* Fills in the figures of the spec's columns from these records. */
void cd_trial_describe(const cd_trial *trial, cd_spec *spec);

/* Fills `density`, and gives its weighted sum. Fails on NaN or infinity, though not on -infinity.
 */
bool cd_trial_score(cd_trial *trial, const cd_emission *emission, double *likelihood);

/* Adds the records' statistics, to layout.statistics doubles that are aligned to 64 bytes. */
void cd_trial_accumulate(const cd_trial *trial, const cd_emission *emission, double *statistics);

/* One M step: accumulates, updates and refreshes. `outcome` may be NULL. */
bool cd_trial_update(const cd_trial *trial, cd_emission *emission, cd_plugin_outcome *outcome);

#endif
