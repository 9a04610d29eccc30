#include "hmm/model/arrays.h"

#include <math.h>

#include "base/error.h"

#define EXACT 1e-12
#define ROUNDED 0.0201

static bool read_nested(const json_t *json, const size_t *shape, size_t axes, double **next) {
    if (!axes) {
        *(*next)++ = json_number_value(json);
        return json_is_number(json);
    }
    if (json_array_size(json) != *shape) return false;
    for (size_t i = 0; i < *shape; i++)
        if (!read_nested(json_array_get(json, i), shape + 1, axes - 1, next)) return false;
    return true;
}

bool cd_array_from_json(cd_array array, const json_t *json) {
    if (read_nested(json, array.shape, array.axes, &array.values)) return true;
    g_autoptr(GString) wanted = g_string_new(array.axes ? "a list of " : "a number");
    for (size_t axis = 0; axis < array.axes; axis++) {
        bool last = axis + 1 == array.axes;
        g_string_append_printf(wanted, "%zu %s%s%s", array.shape[axis], last ? "number" : "list",
                               array.shape[axis] == 1 ? "" : "s", last ? "" : " of ");
    }
    return cd_fail("\"%s\" %s be %s", array.name, json ? "must" : "is missing; it must",
                   wanted->str);
}

static json_t *write_nested(const size_t *shape, size_t axes, double **next) {
    if (!axes) return json_real(*(*next)++); /* NULL unless finite */
    json_t *list = json_array();
    for (size_t i = 0; i < *shape; i++) {
        if (json_array_append_new(list, write_nested(shape + 1, axes - 1, next)) == 0) continue;
        json_decref(list);
        return NULL;
    }
    return list;
}

json_t *cd_array_to_json(cd_array array) {
    json_t *json = write_nested(array.shape, array.axes, &array.values);
    return json ? json : cd_fail_null("\"%s\" holds a value that is not finite", array.name);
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

bool cd_array_normalize(cd_array array) {
    size_t rows = 1, width = array.axes ? array.shape[array.axes - 1] : 1;
    for (size_t axis = 0; axis + 1 < array.axes; axis++) rows *= array.shape[axis];
    for (size_t row = 0; row < rows; row++) {
        if (normalize_row(array.values + row * width, width)) continue;
        return array.axes > 1 ? cd_fail_context("\"%s\", row %zu", array.name, row + 1)
                              : cd_fail_context("\"%s\"", array.name);
    }
    return true;
}
