/* The means of bins over the windows of one sequence's genes, each bin weighted by the bases that
 * it shares with the window. Blocks are added as they pass, and none is kept. */
#ifndef CD_JOBS_WINDOW_SUMS_H
#define CD_JOBS_WINDOW_SUMS_H

#include "jobs/windows/window_plan.h"

typedef struct cd_window_sums cd_window_sums;

/* Borrows its arguments. */
cd_window_sums *cd_window_sums_new(const cd_window_plan *plan, const cd_header *bins,
                                   const cd_gene *genes, size_t count);
void cd_window_sums_free(cd_window_sums *sums);

/* Fails on records that overlap one another, which are no bins. */
bool cd_window_sums_add(cd_window_sums *sums, cd_block *block);

bool cd_window_sums_reached(const cd_window_sums *sums, size_t gene); /* by any bin */

/* NaN when no bin with a value lies in the window. */
double cd_window_sums_mean(const cd_window_sums *sums, size_t gene, size_t window);

#endif
