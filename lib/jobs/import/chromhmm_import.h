/* chromdom import --format chromhmm: ChromHMM's tables, or a segmentation, as a stream of bins. */
#ifndef CD_JOBS_CHROMHMM_IMPORT_H
#define CD_JOBS_CHROMHMM_IMPORT_H

#include "formats/text/lines.h"
#include "stream/writer.h"

#define CD_CHROMHMM_WIDTH 200 /* its default; the files do not record their bins' width */

/* The operands are folders and files; with none, one file comes on standard input. */
bool cd_chromhmm_import_width(const cd_call *call, int64_t width);

/* Its two halves. `first` is the first of `paths`, already open; `header` has start and end. */
bool cd_chromhmm_import_tables(const cd_call *call, const GPtrArray *paths, cd_lines *first,
                               cd_header *header);
bool cd_chromhmm_import_segments(const cd_call *call, const GPtrArray *paths, cd_lines *first,
                                 cd_header *header);

/* Empties `block` for bins of that header from `start` on, of which the last ends at `end`. */
void cd_chromhmm_import_bins(cd_block *block, const cd_header *header, size_t sample,
                             size_t chromosome, int64_t start, int64_t end);

#endif
