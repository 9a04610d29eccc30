/* The scale of each mark of a sample against a reference, where many records may have changed. */
#ifndef CD_STATS_SCALE_MATCH_H
#define CD_STATS_SCALE_MATCH_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Amounts are [record][mark], from 0 up, with NaN where one is missing. */
typedef struct cd_scale_reference cd_scale_reference;

/* Borrows its arguments. `counts` says of each mark whether its amounts are numbers of reads. */
cd_scale_reference *cd_scale_reference_new(const double *amounts, size_t records, size_t marks,
                                           const bool *counts);
void cd_scale_reference_free(cd_scale_reference *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_scale_reference, cd_scale_reference_free)

/* Ratios are natural logarithms, of the sample over the reference. */
typedef struct {
    double ratio, error; /* NaN if a side has no amount above 0 */
    double low, high;    /* the ratios of the background and of the enriched records */
    bool exact;          /* most pairs have this very ratio */
    bool stays;          /* far more pairs have kept their amounts than have this ratio */
    bool lost;           /* the reference's enriched records are hardly enriched in the sample */
    bool has_rival;      /* quite another ratio fits as well */
} cd_scale_match;

/* Fills in a match for each mark. `partners` has the reference's record for each of the sample's,
 * or is NULL if they are other records. May run on many threads at once. */
void cd_scale_match_find(const cd_scale_reference *reference, const double *amounts, size_t records,
                         const uint32_t *partners, cd_scale_match *matches);

#endif
