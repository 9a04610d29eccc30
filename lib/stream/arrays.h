/* Named arrays of numbers, as models and headers hold them. */
#ifndef CD_STREAM_ARRAYS_H
#define CD_STREAM_ARRAYS_H

#include <stdbool.h>

#include "base/names.h"

#define CD_ARRAY_AXES 4

/* Row-major, with NaN for an unknown value. With no axes it is one number. Free it with g_free. */
typedef struct {
    const char *name; /* interned */
    size_t axes, shape[CD_ARRAY_AXES];
    size_t count; /* of values */
    double values[];
} cd_array;

/* These copy `values`. With NULL, every value is unknown. */
cd_array *cd_array_new(const char *name, size_t axes, const size_t *shape, const double *values);
cd_array *cd_array_of_list(const char *name, size_t count, const double *values);
cd_array *cd_array_copy(const cd_array *array); /* NULL gives NULL */

/* NaN past the end, and when the array is NULL. */
double cd_array_at(const cd_array *array, size_t index);

bool cd_array_check_finite(const cd_array *array);

/* Fails unless the array, which may be NULL, has this shape and every value is finite. */
bool cd_array_require(const cd_array *array, const char *name, size_t axes, const size_t *shape);

/* Checks that each row along the last axis holds probabilities that sum to 1. A row that misses by
 * what rounding to two places explains is rescaled, and an exact one keeps its bits. */
bool cd_array_normalize(cd_array *array);

/* Arrays with distinct names, in order of arrival. Start with it zeroed. */
typedef struct {
    size_t count;
    cd_array **at;
    cd_names *names; /* private; NULL while there are none */
} cd_arrays;

cd_array *cd_arrays_find(cd_arrays arrays, const char *name); /* or NULL */
cd_array *cd_arrays_put(cd_arrays *arrays, cd_array *array);  /* takes it; replaces its namesake */
void cd_arrays_remove(cd_arrays *arrays, const char *name);
cd_arrays cd_arrays_copy(cd_arrays arrays);
void cd_arrays_clear(cd_arrays *arrays);

#endif
