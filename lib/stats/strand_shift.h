/* The length of the fragments behind single reads, from the cross-correlation of their strands
 * (Kharchenko, Tolstorukov and Park 2008).
 *
 * The genome is cut into windows, and the reads of those whose hash is under a limit are kept. The
 * limit is halved whenever there are too many, so the sample does not depend on their order. */
#ifndef CD_STATS_STRAND_SHIFT_H
#define CD_STATS_STRAND_SHIFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CD_STRAND_WINDOW_BITS 14

typedef struct {
    uint32_t limit; /* only the reads of windows up to this are to be added */
    size_t most, count, capacity;
    uint64_t *reads;
} cd_strand_sample;

cd_strand_sample cd_strand_sample_start(size_t most); /* reads, of 8 bytes each */
void cd_strand_sample_clear(cd_strand_sample *sample);

/* `chromosome` is a hash of its name, and `end` the base at a read's 5' end. */
static inline uint32_t cd_strand_window(uint64_t chromosome, int64_t end) {
    return (uint32_t)((chromosome + ((uint64_t)end >> CD_STRAND_WINDOW_BITS)) *
                          0x9e3779b97f4a7c15U >>
                      32);
}

void cd_strand_sample_add(cd_strand_sample *sample, uint32_t window, int64_t end, bool reverse,
                          int64_t read_length);

/* In bases; NaN when the halves of the sample do not agree on a peak beyond the reads' length. */
double cd_strand_sample_length(cd_strand_sample *sample);

#endif
