/* Writes a stream: compressed to a file, plain to a pipe, and its first rows to a terminal. */
#ifndef CD_STREAM_WRITER_H
#define CD_STREAM_WRITER_H

#include "base/command.h"
#include "stream/reader.h"

typedef struct cd_writer cd_writer;

/* Writes the header to call->output, with call->command and header->counts added to its history. */
cd_writer *cd_writer_open(const cd_call *call, const cd_header *header);

/* The block has the header's columns. An empty block is passed over. */
bool cd_writer_put(cd_writer *writer, cd_block *block);

/* Writes the closing record. Without it no file appears, and the next filter in a pipe fails. */
bool cd_writer_finish(cd_writer *writer);
void cd_writer_free(cd_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_writer, cd_writer_free)

/* Returns the block to write, which may be the one given; or NULL after cd_fail(). */
typedef cd_block *cd_block_map(cd_block *block, void *context);

/* The whole of a block-by-block filter: writes `header`, then what `map` makes of each block. */
bool cd_writer_map(const cd_call *call, const cd_header *header, cd_reader *reader,
                   cd_block_map *map, void *context);

#endif
