/* Turns a stream's bytes into blocks for stream/source.h. It checks the checksums, the closing
 * record and all that header.h says of records, so that filters can rely on it. */
#ifndef CD_STREAM_READER_H
#define CD_STREAM_READER_H

#include "stream/block.h"

typedef enum { CD_READ_FAILED = -1, CD_READ_END, CD_READ_OK } cd_read;

typedef struct cd_reader cd_reader;

/* Takes over the file, and reads the header. That is the caller's, to add to, and to free once it
 * has read the last block. */
cd_reader *cd_reader_new(FILE *file, const char *name, cd_header **header);
void cd_reader_free(cd_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_reader, cd_reader_free)

/* Blocks are never empty. CD_READ_END means that the whole stream was sound. */
cd_read cd_reader_next(cd_reader *reader, cd_block *block);

#endif
