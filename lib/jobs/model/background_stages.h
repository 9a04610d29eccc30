/* What the stages of measuring a background share; see background.c. Lengths are in bases. */
#ifndef CD_JOBS_BACKGROUND_STAGES_H
#define CD_JOBS_BACKGROUND_STAGES_H

#include <math.h>

#include "formats/genome/marks.h"
#include "jobs/model/background.h"
#include "stats/background.h"

#define TILE_LENGTH 10000
#define TILE_PRIOR_READS 5
#define FEWEST_MARKS 3 /* with fewer, a broad domain cannot be told from a gain */

/* Some blocks of one sequence. */
typedef struct {
    size_t sequence, first_block, block_count, count;
    size_t first_tile;
    bool organelle;
    bool lacks_control; /* the sample has one, but it has no read here */
} cd_sample_piece;

typedef struct {
    cd_source *source;
    cd_background *result;
    GArray *controls; /* size_t: columns */
    size_t marks, libraries;
    const cd_mark_group *groups; /* [mark] */
    double width;
    bool local;           /* the records are bins, and not genes or the like */
    const bool *is_track; /* [column] */
    /* Of the sample at hand: */
    cd_background_summary *summary;
    cd_library_summary *own; /* [library] */
    size_t present;          /* marks that have reads */
    GArray *pieces;
    size_t next_piece;
    size_t tile_length, tile_count;
    cd_background_tile *tiles; /* [tile][library] */
    float *coarse;             /* [tile] */
} cd_measurer;

static inline size_t cd_measurer_bins(const cd_measurer *self, double bases) {
    return (size_t)fmax(round(bases / self->width), 1);
}

/* Missing where the library is. A count that is none is left for the model to refuse. */
void cd_measurer_read(const cd_measurer *self, size_t library, const cd_sample_piece *part,
                      double *counts);

/* The last stage: adds the sample's values to the source's column, and counts its kinds of bins. */
bool cd_background_of_bins(cd_measurer *self);

#endif
