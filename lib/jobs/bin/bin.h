/* `bin`: reads, peaks and tracks to fixed bins. bin_stages.h shows how. */
#ifndef CD_JOBS_BIN_H
#define CD_JOBS_BIN_H

#include "base/command.h"

#define CD_BIN_MOST_SHIFT 1000000
#define CD_BIN_MOST_BINS ((int64_t)1 << 32) /* in a genome */

#define CD_BIN_PRESETS "fragments|chromhmm|deeptools"
enum { CD_BIN_FRAGMENTS, CD_BIN_CHROMHMM, CD_BIN_DEEPTOOLS };
enum { CD_BIN_UNCOVERED_ZERO, CD_BIN_UNCOVERED_MISSING };

typedef struct {
    const char *sheet, *sample;
    const char *cells, *by;
    GPtrArray *controls; /* [MARK=]FILE */
    const char *sizes, *regions, *blacklist;
    int64_t width, shift, min_mapq;
    bool keep_duplicates, list;
    int preset, uncovered;
    int layout; /* a cd_bed_layout */
} cd_bin_settings;

bool cd_bin(const cd_call *call, const cd_bin_settings *settings);

#endif
