/* Corrections for multiple testing. A NaN is no test: it is not counted, and its q is NaN.
 * `q` may be `p` itself. */
#ifndef CD_STATS_FDR_H
#define CD_STATS_FDR_H

#include <stddef.h>

void cd_fdr_benjamini_hochberg(const double *p, size_t count, double *q);
void cd_fdr_bonferroni(const double *p, size_t count, double *q);

#endif
