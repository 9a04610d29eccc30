/* The variance of any run of consecutive values, quickly even when the run is long. */
#ifndef CD_STATS_RUN_VARIANCE_H
#define CD_STATS_RUN_VARIANCE_H

#include <glib.h>

typedef struct cd_run_variance cd_run_variance;

cd_run_variance *cd_run_variance_new(const double *values, size_t count); /* borrows the values */
void cd_run_variance_free(cd_run_variance *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_run_variance, cd_run_variance_free)

/* The sample variance of the run's finite values; NaN when it has fewer than two. */
double cd_run_variance_at(const cd_run_variance *index, size_t first, size_t count);

#endif
