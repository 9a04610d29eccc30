/* The samples of a decoded stream, side by side.
 *
 * A stream gives one sample after another, and a study asks about one place in all of them. So the
 * panel holds the samples, in a budget of memory and a temporary file, and gives them back in tiles
 * of rows. A row is a bin or gene that any of them has or, of segments, a piece in which none of
 * them has a boundary.
 *
 * Posteriors come from the stream's columns. Where it has none, but has its model and the marks,
 * they are computed. Otherwise each state is taken as certain. */
#ifndef CD_JOBS_PANEL_H
#define CD_JOBS_PANEL_H

#include "stream/source.h"

#define CD_TILE_ROWS ((size_t)1024)
#define CD_NO_STATE UINT16_MAX /* also where a sample lacks the row */

typedef struct {
    const size_t *samples; /* those to hold, in this order; NULL for all */
    size_t sample_count;
    const size_t *columns; /* of numbers, to carry along */
    size_t column_count;
    const GPtrArray *plugins; /* paths, or NULL */
    cd_block_visit *visit;    /* sees each block of those samples as it arrives; or NULL */
    void *context;
    bool in_bins; /* cut segments into their bins, and say so in the panel's header */
} cd_panel_request;

/* States count from 0, and samples are numbered as in the request. */
typedef struct {
    cd_header *header; /* the stream's, with only the columns that say where and what a row is */
    size_t samples, states, columns;
    bool has_posteriors;
    bool follows_marks;  /* the stream has marks of its model, and nothing says that they changed */
    const char **labels; /* interned; NULL for a state that has none */
    double *sizes;       /* [sample][state]: records, or for segments the bins in them */
    /* private: */
    cd_source *held;
    size_t *places;             /* the held column behind each of the header's */
    size_t *carried;            /* likewise for the request's */
    size_t state, first_code;   /* held columns */
    GArray *sequences;          /* size_t: the held ones, by chromosome */
    size_t next_sequence;       /* among those */
    struct cd_cursor *cursors;  /* for each sample */
    size_t chromosome, scanned; /* of the cursors */
} cd_panel;

/* The region, and the end of the name, of a column that annotate has summed around each TSS. */
#define CD_NEAR_TSS "near_tss"

/* The columns (size_t) that the stream's model describes, as far as the stream has them or their
 * sums near the TSS. */
GArray *cd_panel_marks(const cd_header *header);

/* Reads the rest of the source. Fails unless it has states that mean the same in all samples. */
cd_panel *cd_panel_read(cd_source *source, const cd_panel_request *request);
void cd_panel_free(cd_panel *panel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_panel, cd_panel_free)

/* Rows of one chromosome, in order. The last axis of each array is CD_TILE_ROWS long. */
typedef struct {
    size_t chromosome, count;
    size_t first;        /* rows in earlier tiles */
    double *start, *end; /* as a run covers records; see cd_run */
    float *size;         /* 1, or the bins in a piece of segments */
    uint16_t *states;    /* [sample][row] */
    float *values;       /* [sample][column][row]; NaN where the sample lacks the row */
    /* private: */
    uint8_t *codes; /* [sample][state][row] */
    double *numbers;
    const char **texts; /* both [the header's column][row] */
    GStringChunk *strings;
} cd_tile;

cd_tile *cd_tile_new(const cd_panel *panel);
void cd_tile_free(cd_tile *tile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_tile, cd_tile_free)

/* Fills the next tile, or is false after the last. One thread at a time may call these two. */
bool cd_panel_next(cd_panel *panel, cd_tile *tile);
void cd_panel_rewind(cd_panel *panel);

/* A sample's posteriors as [state][CD_TILE_ROWS], all 0 in a row with no state and past the last.
 * They are held in a byte each: to 1% of the value near 1, and to 15% of it at 0.00001. */
void cd_tile_posteriors(const cd_panel *panel, const cd_tile *tile, size_t sample,
                        float *posteriors);

/* Starts a block of the tile's rows, with the columns of the panel's header. */
void cd_tile_start_block(const cd_panel *panel, const cd_tile *tile, size_t sample,
                         cd_block *block);

#endif
