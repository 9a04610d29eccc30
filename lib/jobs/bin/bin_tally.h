/* A count for each bin of a genome, in little more than a byte a bin. */
#ifndef CD_JOBS_BIN_TALLY_H
#define CD_JOBS_BIN_TALLY_H

#include "jobs/bin/bin_plan.h"
#include "stream/spool.h"

typedef struct cd_bin_tally cd_bin_tally;

cd_bin_tally *cd_bin_tally_new(void);
void cd_bin_tally_free(cd_bin_tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_bin_tally, cd_bin_tally_free)

void cd_bin_tally_add(cd_bin_tally *tally, size_t chromosome, int64_t bin);

/* Moves the counts to the spool, and puts their sections, by bin, in `index`. A section starts at a
 * multiple of CD_BLOCK_RECORDS, and may run on past its chromosome with zeros. */
bool cd_bin_tally_spool(cd_bin_tally *tally, cd_spool *spool, cd_bin_index *index);

#endif
