/* Numbers in the narrowest form that holds them exactly; see chromdom-stream(5). */
#ifndef CD_STREAM_PACKING_H
#define CD_STREAM_PACKING_H

#include <stdbool.h>
#include <stddef.h>

#include "base/simd.h"

/* The values are part of the stream format. */
typedef enum {
    CD_PACK_SERIES, /* three doubles: first, step, last; regular coordinates and constants */
    CD_PACK_UINT8,  /* 255 is missing */
    CD_PACK_UINT16, /* 65535 is missing */
    CD_PACK_INT32,  /* INT32_MIN is missing */
    CD_PACK_FLOAT,
    CD_PACK_DOUBLE,
    CD_PACK_STRINGS, /* a NUL-terminated string for each record */
    CD_PACK_LEVELS,  /* a uint8 code for each record, then the NUL-terminated levels */
    CD_PACKINGS
} cd_packing;

typedef struct {
    cd_packing packing;
    size_t count, size; /* records and bytes */
    const void *bytes;  /* aligned to 8 */
} cd_packed;

typedef struct {
    double minimum, maximum; /* of the observed values; infinity and -infinity when none is */
    bool whole, missing;     /* every observed value is an integer; some value is missing */
    cd_packing packing;      /* the narrowest */
} cd_extent;

static inline size_t cd_packing_size(cd_packing packing, size_t count) {
    static const size_t widths[CD_PACKINGS] = {0, 1, 2, 4, 4, 8};
    return packing == CD_PACK_SERIES ? 3 * sizeof(double) : widths[packing] * count;
}

CD_SIMD_DECLARE(cd_extent, cd_packing_extent, (const double *values, size_t count));
CD_SIMD_DECLARE(void, cd_packing_pack,
                (cd_packing packing, const double *values, size_t count, void *bytes));
CD_SIMD_DECLARE(void, cd_packing_unpack,
                (const cd_packed *packed, size_t first, size_t count, double *values));

#endif
