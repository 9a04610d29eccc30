/* Row-major arrays of doubles as nested JSON lists. With no axes, an array is one number. */
#ifndef CD_HMM_ARRAYS_H
#define CD_HMM_ARRAYS_H

#include <jansson.h>
#include <stdbool.h>

typedef struct {
    const char *name; /* for messages */
    double *values;
    const size_t *shape;
    size_t axes;
} cd_array;

bool cd_array_from_json(cd_array array, const json_t *json);
json_t *cd_array_to_json(cd_array array); /* fails on a value that is not finite */

/* Checks that each row along the last axis holds probabilities that sum to 1. A row that misses by
 * what rounding to two places explains is rescaled, and an exact one keeps its bits. */
bool cd_array_normalize(cd_array array);

#endif
