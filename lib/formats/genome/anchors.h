/* Positions with a direction, such as transcription start sites. They are zero-based. */
#ifndef CD_FORMATS_ANCHORS_H
#define CD_FORMATS_ANCHORS_H

#include "stream/header.h"

typedef struct {
    size_t chromosome; /* of the header */
    int64_t position;
    int direction; /* -1 on the minus strand, otherwise 1 */
} cd_anchor;

/* Reads lines of chromosome, position and maybe strand, as ChromHMM has them; or BED, where the
 * anchor is the 5' end, or the middle when there is no strand; or the genes of a file named as GTF
 * or GFF. Returns cd_anchor in order, and reports to the header how many are kept. */
GArray *cd_anchors_read(const char *path, cd_header *header);

/* The number of anchors that come before a place. */
size_t cd_anchors_before(const GArray *anchors, size_t chromosome, int64_t position);

#endif
