#include "stream/arrays.h"

#include <math.h>

#include "base/error.h"

#define EXACT 1e-12
#define ROUNDED 0.0201

cd_array *cd_array_new(const char *name, size_t axes, const size_t *shape, const double *values) {
    cd_array front = {.name = g_intern_string(name), .axes = axes, .count = 1};
    for (size_t axis = 0; axis < axes; axis++) front.count *= front.shape[axis] = shape[axis];
    cd_array *array = g_malloc(sizeof front + front.count * sizeof(double));
    *array = front;
    for (size_t i = 0; i < array->count; i++) array->values[i] = values ? values[i] : NAN;
    return array;
}

cd_array *cd_array_of_list(const char *name, size_t count, const double *values) {
    return cd_array_new(name, 1, &count, values);
}

cd_array *cd_array_copy(const cd_array *array) {
    return array ? g_memdup2(array, sizeof *array + array->count * sizeof(double)) : NULL;
}

double cd_array_at(const cd_array *array, size_t index) {
    return array && index < array->count ? array->values[index] : NAN;
}

bool cd_array_check_finite(const cd_array *array) {
    for (size_t i = 0; i < array->count; i++)
        if (!isfinite(array->values[i]))
            return cd_fail("\"%s\" holds a value that is not finite", array->name);
    return true;
}

bool cd_array_require(const cd_array *array, const char *name, size_t axes, const size_t *shape) {
    bool sound = array && array->axes == axes;
    for (size_t axis = 0; sound && axis < axes; axis++) sound = array->shape[axis] == shape[axis];
    for (size_t i = 0; sound && i < array->count; i++) sound = isfinite(array->values[i]);
    if (sound) return true;
    g_autoptr(GString) wanted = g_string_new(axes ? "a list of " : "a number");
    for (size_t axis = 0; axis < axes; axis++) {
        bool last = axis + 1 == axes;
        g_string_append_printf(wanted, "%zu %s%s%s", shape[axis], last ? "number" : "list",
                               shape[axis] == 1 ? "" : "s", last ? "" : " of ");
    }
    return cd_fail("\"%s\" %s be %s", name, array ? "must" : "is missing; it must", wanted->str);
}

static bool normalize_row(double *row, size_t width) {
    double sum = 0;
    for (size_t i = 0; i < width; i++) {
        if (row[i] < 0 || row[i] > 1 + EXACT) return cd_fail("%g is no probability", row[i]);
        sum += row[i];
    }
    if (fabs(sum - 1) > ROUNDED) return cd_fail("the probabilities sum to %g, not 1", sum);
    if (fabs(sum - 1) > EXACT)
        for (size_t i = 0; i < width; i++) row[i] /= sum;
    return true;
}

bool cd_array_normalize(cd_array *array) {
    size_t width = array->axes ? array->shape[array->axes - 1] : 1;
    for (size_t row = 0; row * width < array->count; row++) {
        if (normalize_row(array->values + row * width, width)) continue;
        return array->axes > 1 ? cd_fail_context("\"%s\", row %zu", array->name, row + 1)
                               : cd_fail_context("\"%s\"", array->name);
    }
    return true;
}

cd_array *cd_arrays_find(cd_arrays arrays, const char *name) {
    size_t place = arrays.names ? cd_names_find(arrays.names, name) : CD_NONE;
    return place == CD_NONE ? NULL : arrays.at[place];
}

cd_array *cd_arrays_put(cd_arrays *arrays, cd_array *array) {
    if (!arrays->names) arrays->names = cd_names_new();
    size_t place = cd_names_add(arrays->names, array->name);
    if (place < arrays->count)
        g_free(arrays->at[place]);
    else
        arrays->at = g_renew(cd_array *, arrays->at, ++arrays->count);
    return arrays->at[place] = array;
}

void cd_arrays_remove(cd_arrays *arrays, const char *name) {
    cd_arrays rest = {0};
    for (size_t i = 0; i < arrays->count; i++)
        if (strcmp(arrays->at[i]->name, name) != 0)
            cd_arrays_put(&rest, g_steal_pointer(&arrays->at[i]));
    cd_arrays_clear(arrays);
    *arrays = rest;
}

cd_arrays cd_arrays_copy(cd_arrays arrays) {
    cd_arrays copy = {0};
    for (size_t i = 0; i < arrays.count; i++) cd_arrays_put(&copy, cd_array_copy(arrays.at[i]));
    return copy;
}

void cd_arrays_clear(cd_arrays *arrays) {
    for (size_t i = 0; i < arrays->count; i++) g_free(arrays->at[i]);
    g_free(arrays->at);
    cd_names_free(arrays->names);
    *arrays = (cd_arrays){0};
}
