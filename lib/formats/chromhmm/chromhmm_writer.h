/* ChromHMM's tables of bins: CELL_CHROM_binary.txt and CELL_CHROM_signal.txt. */
#ifndef CD_FORMATS_CHROMHMM_WRITER_H
#define CD_FORMATS_CHROMHMM_WRITER_H

#include "base/output.h"
#include "stream/columns.h"
#include "stream/source.h"

/* Goes through a held source to learn whether the columns are all 0/1 calls, or else counts. Fails
 * on values that are neither. */
bool cd_chromhmm_table_check(cd_source *source, const cd_columns *columns, bool *binary);

/* Writes the source's remaining records, which are bins of one sequence. The format counts rows
 * from the chromosome's start, so bins that the stream lacks are written as missing. */
bool cd_chromhmm_table_write(cd_source *source, const cd_columns *columns, bool binary,
                             const char *cell, const char *chromosome, cd_output *output);

#endif
