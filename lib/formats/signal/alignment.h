/* From SAM's fields to a cd_alignment; shared by the readers of SAM, BAM and CRAM. */
#ifndef CD_FORMATS_ALIGNMENT_H
#define CD_FORMATS_ALIGNMENT_H

#include <htslib/sam.h>
#include <stdlib.h>
#include <string.h>

#include "formats/signal/signal_file.h"

static inline uint32_t cd_alignment_operation(const cd_alignment *alignment, size_t index) {
    uint32_t operation;
    memcpy(&operation, (const char *)alignment->cigar + index * sizeof operation, sizeof operation);
    return operation;
}

static inline bool cd_operation_uses_reference(uint32_t operation) {
    return bam_cigar_type(bam_cigar_op(operation)) & 2;
}

/* Works out the end and the fragment, given all other fields. `mate_start` is negative when the
 * mate is not on this chromosome. */
static inline void cd_alignment_complete(cd_alignment *alignment, int64_t mate_start,
                                         int64_t template_length) {
    int64_t length = 0;
    for (size_t i = 0; i < alignment->cigar_count; i++) {
        uint32_t operation = cd_alignment_operation(alignment, i);
        if (cd_operation_uses_reference(operation)) length += bam_cigar_oplen(operation);
    }
    alignment->end = alignment->start + MAX(length, 1);

    const unsigned proper = BAM_FPAIRED | BAM_FPROPER_PAIR;
    bool whole = (alignment->flag & (proper | BAM_FMUNMAP)) == proper && mate_start >= 0;
    alignment->fragment_start = MIN(alignment->start, mate_start);
    alignment->fragment_length = whole ? llabs(template_length) : 0;
}

#endif
