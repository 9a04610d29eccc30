/* The means of a track over a span of bins, as runs of one value.
 *
 * Narrow bins are mostly like their neighbours. Working on runs, and spreading them only once they
 * are packed, spares several passes over a double for every bin. */
#ifndef CD_JOBS_BIN_RUNS_H
#define CD_JOBS_BIN_RUNS_H

#include "formats/signal/signal_file.h"

/* Walks along the bins while ordered intervals are poured into them. */
typedef struct {
    int64_t from, limit, width; /* in bases; the last bin may be cut by the limit */
    double blank;               /* what uncovered bases count as: 0, or NaN for not at all */
    size_t runs, bins;          /* finished so far */
    double sum, last_value;     /* over the parts of the bin after those */
    int64_t covered, last_part;
} cd_bin_pourer;

typedef struct {
    cd_bin_pourer pourer;
    double values[CD_BLOCK_RECORDS];
    uint16_t lengths[CD_BLOCK_RECORDS]; /* bins */
} cd_bin_runs;

/* Start, pour each array of cd_signal_interval in order, and finish. */
void cd_bin_runs_start(cd_bin_runs *runs, int64_t from, int64_t limit, int64_t width, double blank);
void cd_bin_runs_pour(cd_bin_runs *runs, const GArray *intervals);
void cd_bin_runs_finish(cd_bin_runs *runs);

/* A value for each bin: as doubles, or packed as a column of a block of that many records. */
void cd_bin_runs_spread(const cd_bin_runs *runs, double *values);
void cd_bin_runs_put(const cd_bin_runs *runs, cd_block *block, size_t column);

#endif
