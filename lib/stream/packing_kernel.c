#include "stream/packing.h"

#include <math.h>

#include "chromdom/vector.h"

typedef float float_lanes __attribute__((vector_size(CD_LANES * 4)));

typedef struct {
    cd_vector minimum, maximum;
    cd_mask missing, fractional, negative_zero, wide;
} lane_extent;

CD_INLINE void widen_extent(lane_extent *lanes, cd_vector value) {
    cd_mask observed = cd_vector_observed(value);
    lanes->minimum = cd_vector_min(value, lanes->minimum);
    lanes->maximum = cd_vector_max(value, lanes->maximum);
    lanes->missing |= ~observed;
    cd_vector size = cd_vector_min(cd_vector_abs(value), cd_vector_of(0x1p52));
    lanes->fractional |= (size + 0x1p52) - 0x1p52 != size;
    lanes->negative_zero |= (cd_mask)value == INT64_MIN;
    float_lanes narrow = __builtin_convertvector(value, float_lanes);
    lanes->wide |= observed & (__builtin_convertvector(narrow, cd_vector) != value);
}

static bool is_series(const double *values, size_t count, const cd_extent *extent) {
    if (extent->minimum > extent->maximum) return true; /* all missing */
    if (extent->missing) return false;
    if (extent->minimum == extent->maximum) return true;
    if (!extent->whole || extent->maximum - extent->minimum > 0x1p52) return false;
    double step = values[1] - values[0];
    for (size_t i = 2; i + 1 < count; i++)
        if (values[i] - values[i - 1] != step) return false;
    return true;
}

static cd_packing narrowest(const cd_extent *extent, bool integers, bool wide) {
    if (integers && extent->minimum >= 0 && extent->maximum < UINT8_MAX) return CD_PACK_UINT8;
    if (integers && extent->minimum >= 0 && extent->maximum < UINT16_MAX) return CD_PACK_UINT16;
    if (integers && extent->minimum > INT32_MIN && extent->maximum <= INT32_MAX)
        return CD_PACK_INT32;
    return wide ? CD_PACK_DOUBLE : CD_PACK_FLOAT;
}

cd_extent CD_SIMD_NAME(cd_packing_extent)(const double *values, size_t count) {
    lane_extent lanes = {.minimum = cd_vector_of(INFINITY), .maximum = cd_vector_of(-INFINITY)};
    size_t i = 0;
    for (; i + CD_LANES <= count; i += CD_LANES) widen_extent(&lanes, cd_vector_load(values + i));
    for (; i < count; i++) widen_extent(&lanes, cd_vector_of(values[i]));

    cd_extent extent = {INFINITY, -INFINITY, .missing = cd_mask_any(lanes.missing)};
    for (int lane = 0; lane < CD_LANES; lane++) {
        if (lanes.minimum[lane] < extent.minimum) extent.minimum = lanes.minimum[lane];
        if (lanes.maximum[lane] > extent.maximum) extent.maximum = lanes.maximum[lane];
    }
    extent.whole =
        !cd_mask_any(lanes.fractional) && extent.minimum >= -0x1p53 && extent.maximum <= 0x1p53;
    bool signed_zeros = cd_mask_any(lanes.negative_zero);
    extent.packing = narrowest(&extent, extent.whole && !signed_zeros, cd_mask_any(lanes.wide));
    if (cd_packing_size(extent.packing, count) > cd_packing_size(CD_PACK_SERIES, count) &&
        !signed_zeros && is_series(values, count, &extent))
        extent.packing = CD_PACK_SERIES;
    return extent;
}

#define PACK_INTEGERS(type, missing)                           \
    _Pragma("omp simd") for (size_t i = 0; i < count; i++) {   \
        double value = isnan(values[i]) ? missing : values[i]; \
        ((type *)bytes)[i] = (type)(int32_t)value;             \
    }

void CD_SIMD_NAME(cd_packing_pack)(cd_packing packing, const double *values, size_t count,
                                   void *bytes) {
    switch (packing) {
    case CD_PACK_SERIES: {
        double step = isfinite(values[0]) ? values[1] - values[0] : 0;
        memcpy(bytes, (double[]){values[0], step, values[count - 1]}, 3 * sizeof(double));
        break;
    }
    /* NOLINTNEXTLINE(bugprone-branch-clone): the types differ */
    case CD_PACK_UINT8: PACK_INTEGERS(uint8_t, UINT8_MAX); break;
    case CD_PACK_UINT16: PACK_INTEGERS(uint16_t, UINT16_MAX); break;
    case CD_PACK_INT32: PACK_INTEGERS(int32_t, INT32_MIN); break;
    case CD_PACK_FLOAT:
#pragma omp simd
        for (size_t i = 0; i < count; i++) ((float *)bytes)[i] = (float)values[i];
        break;
    default: memcpy(bytes, values, count * sizeof(double));
    }
}

static void unpack_series(const cd_packed *packed, size_t first, size_t count, double *values) {
    const double *series = packed->bytes;
    const double start = series[0], step = series[1];
#pragma omp simd
    for (int i = 0; i < (int)count; i++) values[i] = start + step * ((int)first + i);
    if (count && first + count == packed->count) values[count - 1] = series[2];
}

/* Compilers vectorise this loop well, and a second one runs only if a value is missing. */
#define UNPACK_INTEGERS(type, missing)                                          \
    const type *codes = (const type *)packed->bytes + first;                    \
    type any = 0;                                                               \
    _Pragma("omp simd reduction(| : any)") for (size_t i = 0; i < count; i++) { \
        values[i] = (int32_t)codes[i];                                          \
        any |= (type)(codes[i] == missing);                                     \
    }                                                                           \
    if (any) mark_missing(values, count, missing)

static void mark_missing(double *values, size_t count, double code) {
    size_t i = 0;
    for (; i + CD_LANES <= count; i += CD_LANES) {
        cd_vector value = cd_vector_load(values + i);
        cd_vector_store(values + i, cd_vector_select(value == code, cd_vector_of(NAN), value));
    }
    for (; i < count; i++)
        if (values[i] == code) values[i] = NAN;
}

void CD_SIMD_NAME(cd_packing_unpack)(const cd_packed *packed, size_t first, size_t count,
                                     double *restrict values) {
    switch (packed->packing) {
    case CD_PACK_SERIES: unpack_series(packed, first, count, values); break;
    case CD_PACK_UINT8: {
        UNPACK_INTEGERS(uint8_t, UINT8_MAX);
        break;
    }
    case CD_PACK_UINT16: {
        UNPACK_INTEGERS(uint16_t, UINT16_MAX);
        break;
    }
    case CD_PACK_INT32: {
        UNPACK_INTEGERS(int32_t, INT32_MIN);
        break;
    }
    case CD_PACK_FLOAT: {
        const float *narrow = (const float *)packed->bytes + first;
#pragma omp simd
        for (size_t i = 0; i < count; i++) values[i] = narrow[i];
        break;
    }
    default: memcpy(values, (const double *)packed->bytes + first, count * sizeof(double));
    }
}
