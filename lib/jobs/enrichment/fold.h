/* Fold enrichment along a segmentation, in one pass and flat memory.
 *
 * A feature is something that falls on bases: a file's intervals, or the anchors at one offset.
 * Its fold enrichment in a group is the group's share of the feature over its share of the bases.
 */
#ifndef CD_JOBS_FOLD_H
#define CD_JOBS_FOLD_H

#include "jobs/enrichment/enrich.h"
#include "stream/reader.h"

typedef struct {
    int64_t start, end;
    uint64_t *hits; /* of the stretch's group, for each feature */
} cd_fold_stretch;

typedef struct {
    const char *titles; /* of the feature, the group's hits and all hits, separated by tabs */
    const GPtrArray *names;

    /* Adds what falls on some stretches of a chromosome, which are in order and do not overlap. */
    void (*count)(const void *context, size_t chromosome, const cd_fold_stretch *stretches,
                  size_t stretch_count);
    const void *context;
} cd_fold_features;

/* A stream whose records have coordinates. */
cd_reader *cd_fold_open(const cd_call *call);

bool cd_fold_print(const cd_call *call, const cd_enrich_settings *settings, cd_reader *reader,
                   const cd_fold_features *features);

#endif
