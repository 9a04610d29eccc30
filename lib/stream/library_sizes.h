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

/* Gives a column the sizes from its totals, which lie `stride` apart from sample to sample. False,
 * with no cd_fail(), when the values have no depth, being negative or 0/1 calls. */
bool cd_library_sizes_put(cd_header *header, size_t column, const cd_count_total *totals,
                          size_t stride);

#endif
