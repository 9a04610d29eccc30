/* The records of a whole BAM file, read in place: only the fixed fields and the CIGAR are looked
 * at.
 */
#ifndef CD_FORMATS_BAM_RECORDS_H
#define CD_FORMATS_BAM_RECORDS_H

#include <htslib/bgzf.h>

#include "formats/signal/signal_file.h"

/* Goes on from where htslib, without threads, finished the header. */
bool cd_bam_records_read(const cd_signal_file *file, BGZF *after_header,
                         const cd_signal_sink *sink);

#endif
