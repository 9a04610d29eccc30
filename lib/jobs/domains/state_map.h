/* The segmentations of all of a stream's samples, held as runs along one axis.
 *
 * The chromosomes lie end to end on that axis, in the order of their names. The part that any
 * sample covers is cut into blocks, which are dealt in turn into the folds of a held-out score.
 * Neighbouring blocks make the stretches that a jackknife leaves out. None of this depends on the
 * states, so two segmentations of the same bins are scored alike. */
#ifndef CD_JOBS_STATE_MAP_H
#define CD_JOBS_STATE_MAP_H

#include "formats/genome/genes.h"
#include "stream/runs.h"

/* A run starts where the one before it ends. */
typedef struct {
    uint64_t end : 53;
    uint64_t class : 11;
} cd_map_run;

/* The classes after these are the states in use, in order. */
enum { CD_CLASS_ABSENT, CD_CLASS_UNASSIGNED };

/* For a job that needs only one sequence at a time: a GArray of cd_map_run in the chromosome's own
 * coordinates, where a state's class is CD_CLASS_UNASSIGNED more than its number. The first adds a
 * run to those from `first` on, and fails if they overlap. The second ends them with absent bases.
 * After that, the third adds the bases that each class has in a range to bases[class]. */
bool cd_map_runs_add(GArray *runs, size_t first, const cd_run *run, const cd_header *header);
void cd_map_runs_close(GArray *runs);
void cd_map_runs_count(const GArray *runs, cd_base_range range, double *bases);

typedef struct {
    int64_t end; /* a block starts where the one before it ends, absent bases included */
    size_t stretch;
} cd_map_block;

typedef struct {
    size_t samples, classes, stretches;
    int64_t width;              /* of a bin */
    int64_t length;             /* of the axis; an absent run reaches past it */
    GPtrArray *runs;            /* a GArray of cd_map_run for each sample */
    cd_base_range *chromosomes; /* where each of the header's lies; empty if no sample has it */
    cd_map_block *blocks;
    size_t block_count;
} cd_state_map;

/* The first fails unless the records are bins or segments with states. The second reads them. */
bool cd_state_map_check(const cd_header *header);
cd_state_map *cd_state_map_read(cd_source *source);
void cd_state_map_free(cd_state_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_state_map, cd_state_map_free)

/* Moves a range of a chromosome to the axis, without the part that lies outside. */
cd_base_range cd_state_map_place(const cd_state_map *map, size_t chromosome, cd_base_range range);

/* The run and the block that hold a position of the axis. */
const cd_map_run *cd_state_map_run(const cd_state_map *map, size_t sample, int64_t position);
size_t cd_state_map_block(const cd_state_map *map, int64_t position);

/* Widens a range to whole bins of a sample. */
cd_base_range cd_state_map_bins(const cd_state_map *map, size_t sample, cd_base_range range);

/* Adds the bases that each class has in a range to bases[class]. */
void cd_state_map_count(const cd_state_map *map, size_t sample, cd_base_range range, double *bases);

/* Where a block's sums start, in an array of [stretch][2 folds][class]. */
static inline size_t cd_state_map_cell(const cd_state_map *map, size_t block) {
    return (2 * map->blocks[block].stretch + block % 2) * map->classes;
}

#endif
