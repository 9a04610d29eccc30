/* The depth of each mark in each sample, against a reference. */
#ifndef CD_JOBS_DEPTH_FITS_H
#define CD_JOBS_DEPTH_FITS_H

#include "formats/tables/pairs.h"
#include "stats/depth.h"
#include "stream/columns.h"

/* A pair is the sums over a stretch of consecutive records: one record, unless it has few reads. */
typedef struct {
    GArray *sample, *reference; /* doubles; empty for a sample with no records */
    bool *used;
    cd_depth depth;
} cd_depth_fit;

/* A column, or all of the windows that tss-window made of one. */
typedef struct {
    const char *name;
    GArray *columns, *reference_columns; /* size_t */
    cd_depth_fit *fits;                  /* for each sample */
} cd_depth_mark;

typedef struct {
    size_t mark_count, sample_count;
    cd_depth_mark *marks;
    cd_names *names;
    size_t *partners; /* for each sample, the reference's */
} cd_depth_fits;

cd_depth_fits *cd_depth_fits_new(cd_pair_side stream, cd_pair_side reference,
                                 const cd_columns *columns, double trim);
void cd_depth_fits_free(cd_depth_fits *fits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_depth_fits, cd_depth_fits_free)

#endif
