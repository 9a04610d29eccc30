/* What the holding of a panel (panel.c) shares with the making of its tiles (tiles.c). */
#ifndef CD_JOBS_PANEL_PARTS_H
#define CD_JOBS_PANEL_PARTS_H

#include "jobs/study/panel.h"

/* A posterior is held as its fourth root, in this many steps. */
#define CD_POSTERIOR_STEPS 254

/* Where one sample stands in the current chromosome. */
struct cd_cursor {
    size_t sample;                /* the stream's index */
    size_t next_block, end_block; /* held ones */
    cd_block *block;
    size_t row, passed; /* in the block; and the sequence's records before the block */
    double *positions;  /* of the block's records */
};

#endif
