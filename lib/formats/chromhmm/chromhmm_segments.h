/* Reads segmentations: ChromHMM's CELL_K_segments.bed, CELL_K_dense.bed and
 * CELL_K_CHROM_statebyline.txt, and Roadmap's. */
#ifndef CD_FORMATS_CHROMHMM_SEGMENTS_H
#define CD_FORMATS_CHROMHMM_SEGMENTS_H

#include "formats/text/lines.h"

typedef struct {
    uint32_t sample, chromosome, state; /* states count from 1 */
    int64_t start, end;
} cd_state_segment;

typedef struct {
    cd_names *samples, *chromosomes;
    GArray *segments;  /* cd_state_segment, as they were read */
    size_t states;     /* the highest seen, or the K of a file's name */
    GPtrArray *labels; /* by state - 1, as in 3_Promoter; NULL where none is given */
    GPtrArray *colors; /* likewise, as "#rrggbb" */
    /* private: */
    cd_names *unnumbered;
    bool numbered;
} cd_segmentation;

cd_segmentation *cd_segmentation_new(void);
void cd_segmentation_free(cd_segmentation *segmentation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_segmentation, cd_segmentation_free)

/* Whether the lines ahead are a cell and a chromosome, MaxState, and then a state for each bin. */
bool cd_segmentation_is_by_line(cd_lines *lines);

/* Adds a file's segments. A track line names their sample, and otherwise the file's name does.
 * States that have names but no numbers are numbered as they turn up. `width` is of the bins
 * of a file with a state on each line. */
bool cd_segmentation_read(cd_segmentation *segmentation, cd_lines *lines, int64_t width);

#endif
