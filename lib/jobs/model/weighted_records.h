/* Weighted records held whole, and the calls that run one emission over them with no chain. Plugins
 * are checked on them. */
#ifndef CD_JOBS_WEIGHTED_RECORDS_H
#define CD_JOBS_WEIGHTED_RECORDS_H

#include "hmm/model/emission.h"

typedef struct {
    size_t count, columns, states;
    double **column;  /* [column][record] */
    double **weight;  /* [state][record] */
    double **density; /* [state][record], from cd_weighted_records_score() */
    uint32_t *sample; /* [record] */
    size_t block;     /* records in each call; CD_PLUGIN_BLOCK unless changed */
} cd_weighted_records;

/* Zeroed, for the emission's columns and states. `count` is a multiple of 8. */
cd_weighted_records *cd_weighted_records_new(const cd_emission *emission, size_t count);
void cd_weighted_records_free(cd_weighted_records *weighted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_weighted_records, cd_weighted_records_free)

/* Fills in the figures of the spec's columns from these records. */
void cd_weighted_records_describe(const cd_weighted_records *weighted, cd_spec *spec);

/* Fills `density`, and gives its weighted sum. Fails on NaN or infinity, though not on -infinity.
 */
bool cd_weighted_records_score(cd_weighted_records *weighted, const cd_emission *emission,
                               double *likelihood);

/* Adds the records' statistics, to layout.statistics doubles that are aligned to 64 bytes. */
void cd_weighted_records_accumulate(const cd_weighted_records *weighted,
                                    const cd_emission *emission, double *statistics);

/* One M step: accumulates, updates and refreshes. `outcome` may be NULL. */
bool cd_weighted_records_update(const cd_weighted_records *weighted, cd_emission *emission,
                                cd_plugin_outcome *outcome);

#endif
