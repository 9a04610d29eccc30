/* Peaks and tracks, brought into one form: for each chromosome, sections of intervals that are in
 * order and do not overlap. A bigWig is in that form already; text is put into it, in the spool. So
 * neither the format nor the order of the lines changes a sum. */
#ifndef CD_JOBS_BIN_TRACK_H
#define CD_JOBS_BIN_TRACK_H

#include "jobs/bin/bin_genome.h"
#include "stream/spool.h"

/* Reports on the file and, unless it is a bigWig, reads it and sets input->track. */
bool cd_bin_track_read(cd_bin_input *input, cd_bin_genome *genome, cd_spool *spool);

/* A bigWig's track is there only between these two calls. For other files they do nothing. */
bool cd_bin_track_open(cd_bin_input *input, const cd_bin_genome *genome);
void cd_bin_track_close(cd_bin_input *input);

/* Replaces `intervals` with a section's; `block` is scratch. Any thread may call these two. */
bool cd_bin_track_load(const cd_bin_input *input, cd_spool *spool, size_t chromosome,
                       const cd_signal_section *section, cd_block *block, GArray *intervals);
bool cd_bin_spool_get(cd_spool *spool, const cd_signal_section *section, cd_block *block);

#endif
