/* The depth of each mark of each sample, for nb-normalize. */
#ifndef CD_JOBS_DEPTHS_H
#define CD_JOBS_DEPTHS_H

#include "jobs/transform/nb_normalize.h"
#include "stats/depth.h"
#include "stream/source.h"

/* A pair is the sums over consecutive records: one record, unless it has few reads. */
typedef struct {
    GArray *sample, *reference; /* doubles; kept after the fit only for --table pairs */
    bool *used;                 /* likewise */
    size_t pair_count;          /* 0 until it is fitted */
    cd_depth depth;
} cd_depth_fit;

/* A column, or all of the windows that tss-window made of one. */
typedef struct {
    const char *name;
    GArray *columns, *reference_columns; /* size_t */
    cd_depth_fit *fits;                  /* for each sample */
    size_t scale_sample;                 /* with no reference: the sample whose scale all take */
} cd_depth_mark;

typedef struct {
    const cd_nb_normalize_settings *settings;
    cd_source *stream, *reference; /* the same, if no reference was given */
    size_t mark_count, sample_count;
    cd_depth_mark *marks;
    cd_names *names;     /* of the marks */
    size_t *partners;    /* for each sample, the reference's */
    size_t *chromosomes; /* for cd_pairs_find() */
} cd_depths;

void cd_depths_clear(cd_depths *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_depths, cd_depths_clear)

/* Call it first. Only the marks of the reference will be held, and only those of the stream unless
 * it is written. */
bool cd_depths_find_marks(cd_depths *self);

/* Fits the stream's held samples against their `partners` in the held reference. */
bool cd_depths_fit_held(cd_depths *self);

/* Holds all of the stream, and fits its samples against each other. */
bool cd_depths_fit_common(cd_depths *self);

#endif
