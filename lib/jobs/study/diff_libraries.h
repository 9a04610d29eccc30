/* What diff knows of each library over the whole genome, to judge regions by. */
#ifndef CD_JOBS_DIFF_LIBRARIES_H
#define CD_JOBS_DIFF_LIBRARIES_H

#include "jobs/study/diff_stages.h"
#include "stats/moments.h"

/* Of one track in one sample. Its level is (its mean over the region - centre) / scale, where the
 * mean is in units of the background if it has one. The scale is 0 if there is no such library. */
typedef struct {
    double centre, scale;
    double depth, efficiency, noise;
} cd_diff_library;

/* The tracks are the marks, and then their controls unless a background stands for those. */
struct cd_diff_marks {
    const cd_header *header;
    const cd_diff_plan *plan;
    size_t samples, count, tracks, states;
    GArray *columns; /* size_t: the tracks, and then the background if `has_background` */
    bool has_background;
    bool tells_copies;          /* what all marks share may be taken for copy number */
    cd_diff_library *libraries; /* [track][sample] */
    bool *enriched;             /* [track]: it has folds over the background */
    cd_moments *moments;        /* [track][sample][state], of the others */
    double *variance;           /* [track][state]: of their standardised records */
};

static inline const cd_column *cd_diff_track(const cd_diff_marks *marks, size_t track) {
    return &marks->header->columns[g_array_index(marks->columns, size_t, track)];
}

#endif
