/* BGZF, the blocked gzip of BAM files, inflated on all threads and handed over in order.
 *
 * htslib's own threads pass every 64 KB block through a queue and then copy each record out of it.
 * Here the threads that inflate also take turns to read the bytes, where they lie. */
#ifndef CD_FORMATS_BGZF_H
#define CD_FORMATS_BGZF_H

#include <htslib/hfile.h>
#include <stdbool.h>
#include <stdint.h>

typedef bool cd_bgzf_consumer(void *context, const uint8_t *bytes, size_t size);

/* Reads from the start of a block to the end of the file. Fails on a damaged block, and unless the
 * last block is the empty one that marks the end. */
bool cd_bgzf_read(hFILE *input, const char *name, cd_bgzf_consumer *consume, void *context);

#endif
