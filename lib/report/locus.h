/* The locus view: marks, states and gene names over a part of one chromosome. */
#ifndef CD_REPORT_LOCUS_H
#define CD_REPORT_LOCUS_H

#include "formats/genome/genes.h"
#include "report/report_stream.h"

#define CD_LOCUS_TRACKS 24 /* most marks */

/* Its positions are counted as in cd_placed_block. */
typedef struct {
    size_t sample, chromosome;
    double from, to;
    double focus_from, focus_to; /* what it is about; empty for nothing */
} cd_locus;

static inline bool cd_locus_overlaps(const cd_locus *locus, double from, double to) {
    return from < locus->to && to > locus->from;
}

/* The rows of the view. Each is a column, or the mean of one mark's windows. */
typedef struct {
    size_t count, left_out;
    const char *names[CD_LOCUS_TRACKS];
    double low[CD_LOCUS_TRACKS], high[CD_LOCUS_TRACKS]; /* nearly all values lie between */
    size_t column_count, columns[CD_MAX_COLUMNS];       /* of all tracks */
    uint8_t track_of[CD_MAX_COLUMNS];                   /* for each of `columns` */
} cd_locus_tracks;

/* Fills zeroed tracks from COLS. NULL takes the model's columns, and then the other signals. */
bool cd_locus_tracks_choose(cd_locus_tracks *tracks, const cd_header *header, const char *list);

/* Sets each track's `low` and `high`, which drawing needs. */
void cd_locus_tracks_find_ranges(cd_locus_tracks *tracks, const cd_report_stream *stream);

/* `annotation` has the genes to draw under bins, and may be NULL. */
cd_svg *cd_locus_draw(const cd_locus *locus, const cd_report_stream *stream,
                      const cd_locus_tracks *tracks, const cd_genes *annotation);

#endif
