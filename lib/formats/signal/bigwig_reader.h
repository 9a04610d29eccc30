/* Reads a bigWig's intervals, a section at a time and from any thread (Kent et al. 2010,
 * Bioinformatics 26:2204, whose supplement gives the format).
 *
 * libBigWig is not used for this: it inflates with zlib, needs a handle for each thread, and does
 * not notice a file that is cut short. */
#ifndef CD_FORMATS_BIGWIG_READER_H
#define CD_FORMATS_BIGWIG_READER_H

#include "formats/signal/signal_file.h"

#define CD_BIGWIG_MAGIC "\x26\xfc\x8f\x88"

typedef struct cd_bigwig cd_bigwig;

/* Where some intervals of one chromosome are kept. */
typedef struct {
    int64_t start, end; /* of the first and of the last */
    uint64_t place;
    uint32_t size, chromosome; /* only in a bigWig, which has its own numbers for chromosomes */
} cd_signal_section;

/* Takes the descriptor, reads the index, and declares the chromosomes to `file`, its owner. */
cd_bigwig *cd_bigwig_open(int descriptor, cd_signal_file *file);
void cd_bigwig_free(cd_bigwig *bigwig);

/* The cd_signal_section of one of the file's chromosomes, in order and not overlapping. */
const GArray *cd_bigwig_sections(const cd_bigwig *bigwig, size_t chromosome);

/* Replaces `intervals` with the section's: in order, inside the section and not overlapping. */
bool cd_bigwig_load(const cd_bigwig *bigwig, const cd_signal_section *section, GArray *intervals);

#endif
