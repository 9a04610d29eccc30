/* The locus view: marks, states and gene names over a part of one chromosome. */
#ifndef CD_REPORT_LOCUS_H
#define CD_REPORT_LOCUS_H

#include "formats/genome/genes.h"
#include "report/report_stream.h"

#define CD_LOCUS_TRACKS 24 /* most marks */

/* Its positions are counted as in cd_block_places. */
typedef struct {
    size_t sample, chromosome;
    double from, to;
    double focus_from, focus_to; /* what it is about; empty for nothing */
    cd_phrase name;
} cd_locus;

/* A row of the view: a column, or the mean of one mark's windows. */
typedef struct {
    const char *name;
    GArray *columns;  /* size_t */
    double low, high; /* nearly all of its values in the stream lie between */
} cd_locus_track;

typedef struct {
    size_t count, left_out;
    cd_locus_track at[CD_LOCUS_TRACKS];
} cd_locus_tracks;

/* `columns` is COLS; NULL takes the model's columns, and then the other signals. */
cd_locus_tracks *cd_locus_tracks_new(const cd_header *header, const char *columns);
void cd_locus_tracks_free(cd_locus_tracks *tracks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_locus_tracks, cd_locus_tracks_free)

/* Sets each track's `low` and `high`, which drawing needs. */
void cd_locus_tracks_find_ranges(cd_locus_tracks *tracks, const cd_report_stream *stream);

/* `annotation` has the genes to draw under bins, and may be NULL. */
cd_svg *cd_locus_draw(const cd_locus *locus, const cd_report_stream *stream,
                      const cd_locus_tracks *tracks, const cd_genes *annotation);

#endif
