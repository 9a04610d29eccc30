/* Sums of columns over each record and its neighbours, for a held source. Among bins, neighbours
 * lie within `reach` bins' widths, so none is taken from beyond a gap. */
#ifndef CD_JOBS_NEIGHBOURHOOD_H
#define CD_JOBS_NEIGHBOURHOOD_H

#include "stream/source.h"

typedef struct cd_neighbourhood cd_neighbourhood;

cd_neighbourhood *cd_neighbourhood_new(cd_source *source, const size_t *columns, size_t count,
                                       int64_t reach);
void cd_neighbourhood_free(cd_neighbourhood *around);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_neighbourhood, cd_neighbourhood_free)

/* Call it for each block that the source gives. Then, for that block and the column at `index`, the
 * sums of the observed values and how many there were. */
void cd_neighbourhood_follow(cd_neighbourhood *around);
const double *cd_neighbourhood_sums(const cd_neighbourhood *around, size_t index);
const uint32_t *cd_neighbourhood_sizes(const cd_neighbourhood *around, size_t index);

#endif
