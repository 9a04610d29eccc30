/* The figures of the data's columns, as plugins are told them. */
#include <math.h>

#include "hmm/engine/data.h"
#include "stats/moments.h"

void cd_column_see(cd_plugin_column *column, const double *values, size_t count) {
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, count);
    if (extent.minimum > extent.maximum) return;
    column->minimum = column->observed > 0 ? fmin(column->minimum, extent.minimum) : extent.minimum;
    column->maximum = column->observed > 0 ? fmax(column->maximum, extent.maximum) : extent.maximum;
    cd_moments all = {column->observed, column->mean, column->observed * column->variance};
    cd_moments_merge(&all, cd_moments_of(values, count));
    column->observed = all.count;
    column->mean = all.mean;
    column->variance = all.squares / all.count;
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
            cd_column_see(&spec->columns[c], values, records);
        }
    }
    return true;
}
