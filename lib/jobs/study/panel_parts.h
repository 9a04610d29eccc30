/* What the holding of a panel (panel.c) shares with the making of its tiles (tiles.c). */
#ifndef CD_JOBS_PANEL_PARTS_H
#define CD_JOBS_PANEL_PARTS_H

#include "jobs/study/panel.h"

/* Posteriors to bytes and back; see posteriors_kernel.c. `states` is a block's column of them. */
CD_SIMD_DECLARE(void, cd_posteriors_encode,
                (size_t state, const double *posteriors, const double *states, size_t count,
                 uint8_t *codes));
CD_SIMD_DECLARE(void, cd_posteriors_decode,
                (const uint8_t *codes, size_t count, float *posteriors));

/* Where one sample stands in the current chromosome. */
struct cd_cursor {
    size_t sample;                /* the stream's index */
    size_t next_block, end_block; /* held ones */
    cd_block *block;
    size_t row, passed; /* in the block; and the sequence's records before the block */
    double *positions;  /* of the block's records */
};

#endif
