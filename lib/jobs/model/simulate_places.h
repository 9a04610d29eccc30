/* Empty records for `simulate -n` to fill: bins, scattered points, or rows with no coordinates. */
#ifndef CD_JOBS_SIMULATE_PLACES_H
#define CD_JOBS_SIMULATE_PLACES_H

#include "base/random.h"
#include "stream/reader.h"

/* Set the first five; the rest start at zero. */
typedef struct {
    size_t records, sequences; /* the records are shared evenly */
    int64_t width;             /* of bins; or 0 */
    double spacing;            /* without bins, the mean gap between points; or 0 */
    cd_random random;
    /* private: */
    size_t sequence, done; /* records of that sequence */
    double position;
} cd_places;

cd_header *cd_places_header(const cd_places *places);
cd_read cd_places_next(cd_places *places, cd_block *block);

#endif
