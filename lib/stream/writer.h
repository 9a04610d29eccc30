/* Writes a stream: compressed to a file, plain to a pipe, and its first rows to a terminal. */
#ifndef CD_STREAM_WRITER_H
#define CD_STREAM_WRITER_H

#include "base/command.h"
#include "stream/block.h"

typedef struct cd_writer cd_writer;

/* Writes the header to call->output, with call->command and header->counts added to its history. */
cd_writer *cd_writer_open(const cd_call *call, const cd_header *header);

/* The block has the header's columns. An empty block is passed over. */
bool cd_writer_put(cd_writer *writer, cd_block *block);

/* Writes the closing record. Without it no file appears, and the next filter in a pipe fails. */
bool cd_writer_finish(cd_writer *writer);
void cd_writer_free(cd_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_writer, cd_writer_free)

#endif
