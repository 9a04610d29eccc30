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

typedef struct cd_compressor cd_compressor;

/* Writes BGZF or zstd to `sink`, which it borrows. NULL, with errno set, if memory is short. */
cd_compressor *cd_compressor_new(FILE *sink, cd_compression method);

/* Where the text is to be written. A failure of the sink shows in this file's ferror() too. */
FILE *cd_compressor_file(const cd_compressor *compressor);

/* Writes the rest and the end marker, without which readers know the data to be cut short. On
 * failure it sets errno, and does not call cd_fail(). */
bool cd_compressor_finish(cd_compressor *compressor);
void cd_compressor_free(cd_compressor *compressor);

#endif
