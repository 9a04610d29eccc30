/* R squared of one regression on very many subsets of its records. */
#ifndef CD_STATS_SUBSET_R2_H
#define CD_STATS_SUBSET_R2_H

#include <stddef.h>
#include <stdint.h>

#include "base/simd.h"

#define CD_SUBSET_DRAWS 8 /* lists of records in one call */

typedef struct {
    size_t width;
    const double *values; /* [record][width]: 1, the predictors, the response; roughly centred */
} cd_subset_data;

/* r2[size][draw] is for the first sizes[size] records of lists[draw], and NaN where their response
 * is constant. The sizes ascend. */
CD_SIMD_DECLARE(void, cd_subset_r2,
                (const cd_subset_data *data, const uint32_t *const *lists, const size_t *sizes,
                 size_t size_count, double *r2));

#endif
