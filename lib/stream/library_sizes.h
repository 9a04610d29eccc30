/* Library sizes for counts that come with none, as those of a table do.
 *
 * A sample's total stands in for its reads. But a sample with fewer values, for lack of some
 * chromosomes or through missing cells, is not shallower, so each total is scaled up to the number
 * of values in the fullest sample. */
#ifndef CD_STREAM_LIBRARY_SIZES_H
#define CD_STREAM_LIBRARY_SIZES_H

#include "stream/header.h"

/* Of one column in one sample. It starts as zeros. */
typedef struct {
    double sum, values;
    double least, most; /* with 0 among them */
} cd_count_total;

void cd_count_total_add(cd_count_total *total, const double *values, size_t count);

bool cd_column_may_be_counts(const cd_column *column);

/* A new array with a size for each sample, whose totals lie `stride` apart. NULL when the values
 * have no depth, being negative or 0/1 calls. */
json_t *cd_library_sizes_new(const cd_count_total *totals, size_t samples, size_t stride);

#endif
