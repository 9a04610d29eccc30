#include "stream/size_factors.h"

#include <math.h>

#include "base/limits.h"

#define LARGEST_FACTOR 1e30 /* what is divided must stay finite when it is squared */

double cd_size_factor(const cd_column *column, size_t sample) {
    double factor = cd_array_at(cd_arrays_find(column->per_sample, CD_SIZE_FACTOR), sample);
    return factor > 1 / LARGEST_FACTOR && factor < LARGEST_FACTOR ? factor : 1;
}

void cd_size_factors_forget(cd_header *header) {
    for (size_t i = 0; i < header->column_count; i++)
        cd_arrays_remove(&header->columns[i].per_sample, CD_SIZE_FACTOR);
}

static double square(double value) { return value * value; }

const cd_function *cd_function_named(const char *name) {
    static const cd_function functions[] = {{"log", log, exp},
                                            {"log2", log2, exp2},
                                            {"log1p", log1p, expm1},
                                            {"sqrt", sqrt, square},
                                            {"asinh", asinh, sinh}};
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (g_strcmp0(name, functions[i].name) == 0) return &functions[i];
    return NULL;
}

/* Plain rounding would bias the many small counts, so each record hands what rounding took or gave
 * on to the next. A zero stays zero. */
static void divide_counts(double *values, size_t count, double factor, double *remainder) {
    double carried = *remainder;
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] > 0)) continue;
        double exact = MIN(values[i] / factor + carried, CD_MAX_INTEGER);
        values[i] = (double)(int64_t)(exact + 0.5);
        carried = exact - values[i];
    }
    *remainder = carried;
}

void cd_divide_column(const cd_column *column, double factor, double *values, size_t count,
                      double *remainder) {
    const cd_function *function = cd_function_named(column->attributes.function);
    if (remainder) {
        divide_counts(values, count, factor, remainder);
    } else if (function) {
        for (size_t i = 0; i < count; i++) {
            double amount = function->undo(values[i]) / factor;
            if (amount > 0 && isfinite(amount)) values[i] = function->apply(amount);
        }
    } else {
#pragma omp simd
        for (size_t i = 0; i < count; i++) values[i] /= factor;
    }
}
