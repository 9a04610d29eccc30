/* Writes the stream of bins, once every file has been read. */
#ifndef CD_JOBS_BIN_OUTPUT_H
#define CD_JOBS_BIN_OUTPUT_H

#include "jobs/bin/bin_genome.h"
#include "stream/spool.h"

bool cd_bin_output_write(const cd_call *call, const cd_bin_plan *plan, const cd_bin_genome *genome,
                         cd_spool *spool);

#endif
