/* The bases that the intervals of a BED file cover: masks, blacklists, regions, islands.
 * Coordinates are zero-based and half-open. */
#ifndef CD_FORMATS_INTERVALS_H
#define CD_FORMATS_INTERVALS_H

#include "stream/header.h"

typedef struct {
    int64_t start, end;
    int64_t before; /* bases in the chromosome's earlier intervals */
} cd_interval;

typedef struct cd_intervals cd_intervals;

/* The lines may come in any order. Intervals that overlap or touch are merged. */
cd_intervals *cd_intervals_read(const char *path);
void cd_intervals_free(cd_intervals *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_intervals, cd_intervals_free)

/* Chromosomes are at first numbered as in these names, which are the file's. */
const cd_names *cd_intervals_chromosomes(const cd_intervals *set);

/* Numbers the chromosomes as the header does, and reports there how many lines are kept. Fails when
 * no name matches, or when so many intervals lie past an end that the assembly must be another. */
bool cd_intervals_match(cd_intervals *set, cd_header *header);

/* Both of the above. */
cd_intervals *cd_intervals_read_for(const char *path, cd_header *header);

/* The same for each of the arguments, which are [NAME=]FILE or folders of files. Adds each file's
 * name and its cd_intervals to these arrays, which own them. */
bool cd_intervals_read_named(const GPtrArray *arguments, cd_header *header, GPtrArray *names,
                             GPtrArray *sets);

/* A chromosome's intervals, in order. Any thread may call these two. */
const cd_interval *cd_intervals_on(const cd_intervals *set, size_t chromosome, size_t *count);

/* The covered bases in [start, end). */
int64_t cd_intervals_overlap(const cd_intervals *set, size_t chromosome, int64_t start,
                             int64_t end);

/* Fails when more than a very few of a file's `things` lie past their chromosome's end. */
bool cd_intervals_check_assembly(const char *source, const char *things, uint64_t past,
                                 uint64_t within);

#endif
