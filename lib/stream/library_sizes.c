#include "stream/library_sizes.h"

#include <math.h>

#include "base/limits.h"
#include "stream/packing.h"

void cd_count_total_add(cd_count_total *total, const double *values, size_t count) {
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, count);
    total->least = fmin(total->least, extent.minimum);
    total->most = fmax(total->most, extent.maximum);
    double sum = 0, observed = 0;
#pragma omp simd reduction(+ : sum, observed) /* whole numbers add exactly in any order */
    for (size_t i = 0; i < count; i++) {
        sum += values[i] >= 0 ? values[i] : 0;
        observed += values[i] >= 0 ? 1.0 : 0.0;
    }
    total->sum += sum;
    total->values += observed;
}

bool cd_column_may_be_counts(const cd_column *column) {
    return column->type == CD_INTEGER &&
           (column->role == CD_ROLE_SIGNAL || column->role == CD_ROLE_CONTROL);
}

bool cd_library_sizes_put(cd_header *header, size_t column, const cd_count_total *totals,
                          size_t stride) {
    size_t samples = cd_names_count(header->samples);
    double fullest = 0, most = 0;
    for (size_t i = 0; i < samples; i++) {
        const cd_count_total *each = &totals[i * stride];
        if (each->least < 0) return false;
        fullest = fmax(fullest, each->values);
        most = fmax(most, each->most);
    }
    if (most <= 1) return false;
    double *sizes = cd_header_put_per_sample(header, column, CD_LIBRARY_SIZE);
    for (size_t i = 0; i < samples; i++) {
        const cd_count_total *each = &totals[i * stride];
        double size = each->values > 0 ? round(each->sum * (fullest / each->values)) : 0;
        sizes[i] = fmin(size, CD_MAX_INTEGER);
    }
    return true;
}
