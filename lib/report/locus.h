/* The locus view: marks, states and gene names over a stretch of one chromosome. */
#ifndef CD_REPORT_LOCUS_H
#define CD_REPORT_LOCUS_H

#include "formats/genome/genes.h"
#include "report/page.h"
#include "report/survey.h"

#define CD_LOCUS_CELLS 430  /* most cells across */
#define CD_LOCUS_TRACKS 24  /* most marks */
#define CD_LOCUS_SAMPLES 12 /* most samples whose states are shown */

/* In the places of cd_places. */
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
} cd_track;

typedef struct {
    const cd_survey *survey;
    const cd_genes *genes; /* to draw under bins; or NULL */
    size_t count, left_out;
    cd_track tracks[CD_LOCUS_TRACKS];
} cd_tracks;

/* `columns` is COLS; NULL takes the model's columns, and then the other signals. */
cd_tracks *cd_tracks_new(const cd_survey *survey, const char *columns, const cd_genes *genes);
void cd_tracks_free(cd_tracks *tracks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_tracks, cd_tracks_free)

/* Each record's value on a track. */
void cd_track_values(const cd_track *track, cd_block *block, double *values);

/* A locus cut into cells: of equal length for bins, and of one gene, or a few, for genes. */
typedef struct {
    size_t count;
    GArray *places;   /* double: of each gene; empty for bins */
    GPtrArray *names; /* likewise */
    double sums[CD_LOCUS_TRACKS][CD_LOCUS_CELLS], counts[CD_LOCUS_TRACKS][CD_LOCUS_CELLS];
    size_t sample_count, samples[CD_LOCUS_SAMPLES];    /* the locus's own comes first */
    uint16_t states[CD_LOCUS_SAMPLES][CD_LOCUS_CELLS]; /* 0 for none */
} cd_locus_cells;

cd_locus_cells *cd_locus_cells_read(const cd_tracks *tracks, const cd_locus *locus);
void cd_locus_cells_free(cd_locus_cells *cells);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_locus_cells, cd_locus_cells_free)

cd_svg *cd_locus_draw(const cd_tracks *tracks, const cd_locus *locus, const cd_locus_cells *cells);

/* Adds the view of the regions and genes that were asked for (arrays of text, or NULL), and of the
 * best domains. */
bool cd_figures_loci(cd_page *page, const cd_tracks *tracks, const GPtrArray *regions,
                     const GPtrArray *genes);

#endif
