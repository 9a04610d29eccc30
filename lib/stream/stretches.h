/* Held records cut into stretches of the genome. Neighbours resemble each other, and so does one
 * gene in two samples, but whole stretches are nearly independent. */
#ifndef CD_STREAM_STRETCHES_H
#define CD_STREAM_STRETCHES_H

#include "stream/source.h"

typedef struct {
    size_t count;
    uint8_t of[]; /* [record] */
} cd_stretches;

/* At most `wanted` stretches, which is 1 to 256, with equal shares of the `count` listed records.
 * The list rises, and NULL stands for all records. A place lies in the same stretch in all samples.
 * With no coordinates, places are told by the records' names, or else by their order in their
 * samples. The caller frees the result with g_free. */
cd_stretches *cd_stretches_cut(const cd_source *source, size_t wanted, const uint32_t *listed,
                               size_t count);

#endif
