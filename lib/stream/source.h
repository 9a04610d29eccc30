/* A stream's blocks, either as they arrive or held so that they can be gone through again. */
#ifndef CD_STREAM_SOURCE_H
#define CD_STREAM_SOURCE_H

#include "stream/spool.h"
#include "stream/writer.h"

typedef struct {
    size_t sample, chromosome;
    size_t first_block, block_count;
    size_t first, count; /* records */
} cd_held_sequence;

typedef struct {
    const cd_header *header;
    size_t only_sample; /* CD_NONE; or set it before reading, to pass over the other samples */
    /* Once held: */
    size_t count; /* records */
    size_t sequence_count;
    const cd_held_sequence *sequences;
    size_t sequence, offset; /* of the block last given, and of its first record in that sequence */
    /* private: */
    cd_reader *reader;
    cd_spool *spool;
    GArray *held;
    size_t next_block, end_block, next_offset;
    cd_block *scratch;
} cd_source;

cd_source *cd_source_open(const char *path); /* NULL or "-": standard input */
void cd_source_free(cd_source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_source, cd_source_free)

cd_read cd_source_next(cd_source *source, cd_block *block);

/* Reads the whole stream, which is then known to be sound, and stands at its start. */
bool cd_source_hold(cd_source *source, size_t memory);

/* Of a held source: cd_source_next() will give these sequences, or all, and then the end. */
void cd_source_seek(cd_source *source, size_t first_sequence, size_t count);
void cd_source_rewind(cd_source *source);

/* How many sequences, from this one on, belong to its sample. */
size_t cd_source_sample_span(const cd_source *source, size_t first_sequence);

/* These two leave the place of a held source as it is. The second unpacks columns of `count`
 * sequences, each into its array of `values`. */
bool cd_source_block(cd_source *source, size_t index, cd_block *block);
bool cd_source_gather(cd_source *source, size_t first_sequence, size_t count, const size_t *columns,
                      size_t column_count, double *const *values);

/* Calls `visit` on each remaining block, until it fails. With NULL it only checks the stream. */
typedef bool cd_block_visit(cd_block *block, void *context);
bool cd_source_each(cd_source *source, cd_block_visit *visit, void *context);

/* As cd_writer_map(), over the remaining blocks and into a writer that stays open. */
bool cd_source_map_into(cd_writer *writer, cd_source *source, cd_block_map *map, void *context);

#endif
