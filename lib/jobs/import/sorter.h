/* Takes blocks in any order and writes them by sample, chromosome and position. Records at one
 * position keep their order. Only one unsorted sequence at a time is held unpacked. */
#ifndef CD_JOBS_SORTER_H
#define CD_JOBS_SORTER_H

#include "stream/writer.h"

typedef struct cd_sorter cd_sorter;

/* Borrows the header. Its coordinates must be there; its types must be final by cd_sorter_sort().
 */
cd_sorter *cd_sorter_new(const cd_header *header);
void cd_sorter_free(cd_sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_sorter, cd_sorter_free)

bool cd_sorter_put(cd_sorter *sorter, cd_block *block);

/* `renumbered` gives each chromosome of the blocks its final index. */
bool cd_sorter_sort(cd_sorter *sorter, const size_t *renumbered);

/* Once sorted: the width of the records, if they are bins of one grid, of which only a sequence's
 * last may be shorter; otherwise 0. */
int64_t cd_sorter_bin_width(const cd_sorter *sorter);
bool cd_sorter_write(cd_sorter *sorter, cd_writer *writer);

#endif
