/* What the filters that change numbers in place have in common. */
#ifndef CD_JOBS_TRANSFORM_H
#define CD_JOBS_TRANSFORM_H

#include "stream/columns.h"
#include "stream/source.h"

/* Below this many cells, waking the threads for a block costs more than they save. */
#define CD_THREADED_CELLS 32768

/* As cd_columns_choose_numbers(), but coordinates, ids and states are refused. */
cd_columns *cd_transform_columns(const cd_header *header, const char *list);

/* The header once the columns are changed to `type`. A model that was fitted to them goes. Unless
 * they `stay_counts` at the same depth, so do their library sizes and their ties to controls. */
cd_header *cd_transform_header(const cd_header *header, const cd_columns *columns, cd_type type,
                               bool stay_counts);

/* Sums of columns over each record and its neighbours, for a held source. Among bins, neighbours
 * lie within `reach` bins' widths, so none is taken from beyond a gap. Set the first four
 * members, and leave the rest zeroed. */
typedef struct {
    const cd_source *source;
    const size_t *columns;
    size_t count;
    int64_t reach;
    /* private: */
    size_t sample, chromosome, records; /* of the sequence that the sums are for */
    size_t capacity;                    /* records */
    double *places, *values, *sums;     /* the last two, and the sizes, column after column */
    uint32_t *sizes;
} cd_neighbourhood;

void cd_neighbourhood_clear(cd_neighbourhood *around);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_neighbourhood, cd_neighbourhood_clear)

/* Call it for each block that the source gives. Then, for that block and the column at `index`, the
 * sums of the observed values and how many there were. */
void cd_neighbourhood_follow(cd_neighbourhood *around);
const double *cd_neighbourhood_sums(const cd_neighbourhood *around, size_t index);
const uint32_t *cd_neighbourhood_sizes(const cd_neighbourhood *around, size_t index);

#endif
