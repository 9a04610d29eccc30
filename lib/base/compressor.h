/* Compresses text as it is written. */
#ifndef CD_BASE_COMPRESSOR_H
#define CD_BASE_COMPRESSOR_H

#include <stdbool.h>
#include <stdio.h>

typedef enum {
    CD_COMPRESSION_NONE,
    CD_COMPRESSION_BGZF, /* gzip in blocks, which tabix can index */
    CD_COMPRESSION_ZSTD,
    CD_COMPRESSION_OTHER /* one that chromdom neither writes nor reads, such as xz */
} cd_compression;

/* What the ending of a file's name promises. */
cd_compression cd_compression_of_name(const char *path);

/* A file whose text goes as BGZF or zstd to `sink`, which it borrows and whose failures it shares.
 * Closing it writes the rest and the end marker only if `*whole` is then true; without the marker,
 * readers know the data to be cut short. NULL, with errno set, if memory is short. */
FILE *cd_compressor_open(FILE *sink, cd_compression method, const bool *whole);

#endif
