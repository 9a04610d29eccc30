/* chromdom tss-window: from bins to one record for each gene. */
#ifndef CD_JOBS_TSS_WINDOW_H
#define CD_JOBS_TSS_WINDOW_H

#include "base/command.h"
#include "formats/genome/genes.h"

typedef struct {
    const char *genes;
    cd_gene_choice choice;
    bool no_merge;
    int64_t flank, step; /* a step of 0 makes one window */
    GPtrArray *regions;  /* each "COLS=REGION"; or NULL */
    const char *columns, *mask;
    double max_masked;
} cd_tss_window_settings;

bool cd_tss_window(const cd_call *call, const cd_tss_window_settings *settings);

#endif
