/* Reads to counts. Whole numbers add up the same in any order, so sorting the reads changes
 * nothing.
 */
#ifndef CD_JOBS_BIN_COUNTS_H
#define CD_JOBS_BIN_COUNTS_H

#include "jobs/bin/bin_genome.h"
#include "stream/spool.h"

/* Counts the reads of all the group's files and reports on each. The counts go to the spool, as
 * blocks of one column; group->counts finds them, and has no section where all are zero. */
bool cd_bin_counts_read(cd_bin_group *group, cd_bin_genome *genome, cd_spool *spool);

#endif
