/* Measures the local background of each sample of a stream of counts, and the libraries behind its
 * marks; see chromdom-background(7). A sample's result depends on no other sample. */
#ifndef CD_JOBS_BACKGROUND_H
#define CD_JOBS_BACKGROUND_H

#include "formats/genome/marks.h"
#include "stream/source.h"

/* A library, before any states are known. All is 0 for one that has no reads. */
typedef struct {
    double level; /* reads in a bin of usual background */
    double mean;  /* reads in an average bin, were its background the usual one */
    double noise;
} cd_library_summary;

/* What became of a sample's bins. All but the first hold no information. */
enum { CD_BIN_USED, CD_BIN_MISSING, CD_BIN_GAP, CD_BIN_TOWER, CD_BIN_ORGANELLE, CD_BIN_KINDS };

typedef struct {
    uint64_t bins[CD_BIN_KINDS];
    uint64_t raised, lowered; /* used bins whose background is over 1.5 or under 1 / 1.5 */
    bool has_control, has_unlike_marks; /* with neither, the background is flat */
} cd_background_summary;

typedef struct {
    size_t mark_count;
    size_t *marks;                  /* columns */
    cd_library_summary *libraries;  /* [sample][mark] */
    cd_background_summary *samples; /* [sample] */
} cd_background;

/* The source is held, with the marks and their controls. It gains the background's column, which
 * takes the place of an earlier one. A mark whose column `is_track` holds counts in unknown units.
 */
cd_background *cd_background_measure(cd_source *source, const size_t *marks, size_t mark_count,
                                     const bool *is_track, size_t memory);
void cd_background_free(cd_background *background);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_background, cd_background_free)

/* The columns (size_t) of the marks' controls, each once. */
GArray *cd_controls_of_marks(const cd_header *header, const size_t *marks, size_t mark_count);

/* Whether these marks can tell a change of copy number from one of chromatin with no control. */
bool cd_marks_are_unlike(const cd_mark_group *groups, size_t count);

/* Whether the records are bins, or may be taken for them: a table of histone marks' counts with
 * neither coordinates nor names. */
bool cd_records_are_bins(const cd_header *header);

/* The held blocks of a sample's sequences that stand for it, evenly spread: all of a small one. */
GArray *cd_spread_blocks(const cd_source *source, size_t first_sequence, size_t count);

#endif
