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

/* Works out the record's end and its fragment, and hands it to the sink. */
static inline bool cd_alignment_give(const cd_signal_sink *sink, const bam1_core_t *core,
                                     const void *cigar, cd_rest_kind tags, const void *rest,
                                     const void *rest_end) {
    const unsigned proper = BAM_FPAIRED | BAM_FPROPER_PAIR;
    bool whole = (core->flag & (proper | BAM_FMUNMAP)) == proper && core->mtid == core->tid &&
                 core->mpos >= 0;
    cd_alignment alignment = {.chromosome = core->tid < 0 ? CD_NONE : (size_t)core->tid,
                              .start = core->pos,
                              .flag = core->flag,
                              .quality = core->qual,
                              .fragment_start = MIN(core->pos, core->mpos),
                              .fragment_length = whole ? llabs(core->isize) : 0,
                              .cigar = cigar,
                              .cigar_count = core->n_cigar,
                              .rest_kind = tags,
                              .rest = rest,
                              .rest_end = rest_end};
    int64_t length = 0;
    for (size_t i = 0; i < alignment.cigar_count; i++) {
        uint32_t operation = cd_alignment_operation(&alignment, i);
        if (cd_operation_uses_reference(operation)) length += bam_cigar_oplen(operation);
    }
    alignment.end = alignment.start + MAX(length, 1);
    return sink->alignment(sink->context, &alignment);
}

#endif
