/* Means and variances of the data's columns. Each page is centred on its own mean, and pages are
 * merged by Chan's formula, so a large offset costs no precision. */
#include <math.h>

#include "hmm/data.h"

static void add_page(cd_plugin_column *column, const double *values, size_t count) {
    cd_extent extent = CD_SIMD_PICK(cd_packing_survey)(values, count);
    if (extent.minimum > extent.maximum) return;
    double observed = (double)count, sum = 0, squares = 0;
    double kept[CD_PAGE_RECORDS];
    if (extent.missing) {
        size_t found = 0;
        for (size_t i = 0; i < count; i++) {
            kept[found] = values[i];
            found += isnan(values[i]) ? 0 : 1;
        }
        values = kept;
        count = found;
        observed = (double)found;
    }
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (size_t i = 0; i < count; i++) sum += values[i];
    double mean = extent.minimum == extent.maximum ? extent.minimum : sum / observed;
#pragma omp simd reduction(+ : squares) simdlen(8)
    for (size_t i = 0; i < count; i++) squares += (values[i] - mean) * (values[i] - mean);

    double share = observed / (column->observed + observed), shift = mean - column->mean;
    column->variance =
        (1 - share) * (column->variance + share * shift * shift) + share * squares / observed;
    column->mean += share * shift;
    column->minimum = column->observed ? fmin(column->minimum, extent.minimum) : extent.minimum;
    column->maximum = column->observed ? fmax(column->maximum, extent.maximum) : extent.maximum;
    column->observed += observed;
}

bool cd_data_describe(const cd_data *data, cd_spec *spec) {
    size_t columns = spec->setup.responses + spec->setup.predictors, count = cd_data_count(data);
    g_autofree size_t *sources = g_new(size_t, columns);
    for (size_t c = 0; c < columns; c++) {
        cd_plugin_column *column = &spec->columns[c];
        if ((sources[c] = cd_data_column(data, column->name)) == CD_NONE) return false;
        *column =
            (cd_plugin_column){column->name, .variance = 1, .library_size = column->library_size};
    }
    g_autoptr(GByteArray) room = g_byte_array_new();
    for (size_t first = 0; first < count; first += CD_PAGE_RECORDS) {
        const cd_page *page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        if (!page) return false;
        size_t records = MIN(CD_PAGE_RECORDS, count - first);
        for (size_t c = 0; c < columns; c++) {
            double values[CD_PAGE_RECORDS];
            cd_page_read(page, sources[c], 0, records, values);
            add_page(&spec->columns[c], values, records);
        }
    }
    return true;
}
