/* One column of one sample as a bigWig track. */
#ifndef CD_FORMATS_BIGWIG_WRITER_H
#define CD_FORMATS_BIGWIG_WRITER_H

#include "base/output.h"
#include "stream/source.h"

/* Writes `count` sequences of a held source. A chromosome of unknown length ends with its records.
 */
bool cd_bigwig_write(cd_source *source, size_t first_sequence, size_t count, size_t column,
                     cd_output *output);

#endif
