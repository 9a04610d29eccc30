/* The samples of a stream, grouped by their design. */
#ifndef CD_STREAM_DESIGN_H
#define CD_STREAM_DESIGN_H

#include "stream/header.h"

/* The factor whose samples are replicates of each other. */
#define CD_CONDITION "condition"

/* Of samples that bin made of single cells: their group, and the sample that they were taken from.
 */
#define CD_CELL_GROUP "group"
#define CD_CELL_ORIGIN "cells_of"

/* Returns the levels of a factor in order of first appearance, and fills `groups` with each
 * sample's index among them, or CD_NONE where it is unknown. When no sample has a level, fails
 * with a message that lists the factors and says how to give a design. */
cd_names *cd_design_groups(const cd_header *header, const char *factor, size_t *groups);

/* The same for the sets of replicates: the conditions, but with each group of single cells apart,
 * under names like treated_Tcell. */
cd_names *cd_design_replicates(const cd_header *header, size_t *groups);

/* Whether any sample has a level of the factor. Never calls cd_fail(). */
bool cd_design_has(const cd_header *header, const char *factor);

/* Gives a sample the levels that sample `own` has in `from`. */
void cd_design_copy(cd_header *header, size_t sample, const cd_header *from, size_t own);

/* The titles of a table: `first`, and then the factors, with tabs between; g_free it. */
char *cd_design_titles(const cd_header *header, const char *first);

static inline const char *cd_design_factor(const cd_header *header, size_t index) {
    return g_array_index(header->design, cd_factor, index).name;
}

#endif
