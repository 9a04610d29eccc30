/* The records that a job reads: a stream's blocks as they arrive, or held so that they can be gone
 * through again, fetched by number, or unpacked into whole columns.
 *
 * Held blocks stay in memory up to a budget in bytes, and go to a nameless temporary file beyond
 * it. Reading them back has no error to check: should that file fail, the program ends with a
 * message, as it does when memory runs out. */
#ifndef CD_STREAM_SOURCE_H
#define CD_STREAM_SOURCE_H

#include "base/store.h"
#include "stream/codec.h"
#include "stream/reader.h"
#include "stream/writer.h"

/* Budgets for filters that have no --memory. The larger is for analyses of whole columns, which
 * outweigh the packed blocks anyway. */
#define CD_SOURCE_MEMORY ((size_t)256 << 20)
#define CD_ANALYSIS_MEMORY ((size_t)2 << 30)

typedef struct {
    size_t sample, chromosome;
    size_t first, count; /* records */
    size_t first_block, block_count;
} cd_sequence;

/* Returns false after cd_fail(). */
typedef bool cd_block_visit(cd_block *block, void *context);

/* Returns the block to write, which may be the one given; or NULL after cd_fail(). */
typedef cd_block *cd_block_map(cd_block *block, void *context);

/* Sees each block as it arrives, and may change it; then hears that the stream was sound. When
 * either fails, so does the reading. */
typedef struct {
    cd_block_visit *visit;
    bool (*finish)(void *context); /* or NULL */
    GDestroyNotify free;
    void *context; /* the source's own from now on */
} cd_inspector;

typedef struct cd_source {
    cd_header *header; /* the source's own, which its user may add to */
    const char *name;  /* of its file, for messages; interned */

    /* These may be set before anything is read or appended. */
    size_t only_sample; /* passes over the other samples, unless it is CD_NONE */
    size_t least_held;  /* records; cd_source_hold_sample() takes more samples until it has them */
    bool compress;      /* in memory too, so that more fits the budget, and passes are slower */
    bool plain;         /* never compress: the values would hardly shrink */
    cd_inspector inspector;

    /* What is held. Records, blocks and sequences are numbered from the first that is. */
    bool held;
    size_t count; /* records */
    size_t block_count, sequence_count;
    const cd_sequence *sequences;
    size_t sequence, offset; /* of the block last given, and of its first record in that sequence */

    /* private: */
    cd_reader *reader;
    bool is_file;            /* it can be opened again by its name */
    struct cd_source *ahead; /* holds what was previewed of a pipe */
    cd_block *arrived;
    bool waiting; /* `arrived` is the first block of the next sample */
    cd_block_visit *visit;
    void *visit_context;
    GArray *kept; /* bool for each column; empty for all */
    cd_codec *codec;
    cd_store *store;
    size_t memory, stored_size;
    GArray *sequence_array, *blocks, *columns, *whole_columns;
    cd_store *added; /* the blocks of the added column, each with a last byte for its packing */
    size_t added_column, added_count;
    GStringChunk *strings; /* behind whole columns of text */
    size_t next_block, end_block;
} cd_source;

/* Opening. These read the header, and return NULL after cd_fail(). */
cd_source *cd_source_open(const char *path);                  /* NULL or "-": standard input */
cd_source *cd_source_open_file(FILE *file, const char *name); /* takes over the file */
cd_source *cd_source_read(const char *path); /* opens, and holds all in CD_ANALYSIS_MEMORY */

/* A held source that starts empty, with a copy of the header. With NULL for that it takes any
 * blocks, even empty ones, which are otherwise passed over, and gives them back by number. */
cd_source *cd_source_new(const cd_header *header, size_t memory);
bool cd_source_append(cd_source *source, cd_block *block); /* before any whole column is used */

void cd_source_free(cd_source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_source, cd_source_free)

/* Going through the blocks, whether they arrive or are held. CD_READ_END from a stream that is
 * arriving means that all of it was sound. */
cd_read cd_source_next(cd_source *source, cd_block *block);

/* Calls `visit` on each remaining block, until it fails. With NULL it only checks the stream. */
bool cd_source_each(cd_source *source, cd_block_visit *visit, void *context);

/* Calls `visit` on every block, before any is read or once all are held, and uses none of them up.
 * A file is read twice. A pipe is kept, and all but some megabytes of it go to a temporary file. */
bool cd_source_preview(cd_source *source, cd_block_visit *visit, void *context);

/* The whole of a block-by-block filter: writes `header`, then what `map` makes of each remaining
 * block, then the closing record. The second writes only the blocks. A NULL `map` changes none. */
bool cd_source_map(const cd_call *call, const cd_header *header, cd_source *source,
                   cd_block_map *map, void *context);
bool cd_source_map_into(cd_writer *writer, cd_source *source, cd_block_map *map, void *context);

/* Holding. After the first call of cd_source_keep(), the only columns held are those named in some
 * call, and those whose role is CD_ROLE_START or later, and a segment's size. Columns keep their
 * indices, and the others must not be asked for. CD_NONE among `columns` is passed over. */
void cd_source_keep(cd_source *source, const size_t *columns, size_t count);

/* Has `visit` called on each block that arrives to be held, with all of its columns. */
void cd_source_watch(cd_source *source, cd_block_visit *visit, void *context);

/* Each releases what was held, holds the rest of the stream or its next sample that has records,
 * and stands at the start of that. The second gives CD_READ_END when no record is left. */
bool cd_source_hold(cd_source *source, size_t memory);
cd_read cd_source_hold_sample(cd_source *source, size_t memory);

/* cd_source_next() will give these held sequences, or all, and then the end. */
void cd_source_seek(cd_source *source, size_t first_sequence, size_t count);
void cd_source_rewind(cd_source *source);

/* How many held sequences, from this one on, belong to its sample. */
size_t cd_source_sample_span(const cd_source *source, size_t first_sequence);

size_t cd_source_block_size(const cd_source *source, size_t index); /* records */

/* These leave the source as it is, and may run on many threads at once. The first fills `block`
 * with a held one, edits included, and is false past the last; the block may point into what is
 * held. The others unpack a column of `count` sequences, or blocks, into `values`. */
bool cd_source_block(const cd_source *source, size_t index, cd_block *block);
void cd_source_gather(const cd_source *source, size_t column, size_t first_sequence, size_t count,
                      double *values);
void cd_source_gather_blocks(const cd_source *source, size_t column, size_t first_block,
                             size_t count, double *values);

/* Whole columns, over all that is held. Each is unpacked once, outside the budget, into an array
 * that lasts until the records are released. Only one thread at a time may call these. */
const double *cd_source_numbers(cd_source *source, size_t column);
double *cd_source_edit_numbers(cd_source *source, size_t column);
const char *const *cd_source_texts(cd_source *source, size_t column);

/* See cd_block_positions(). The caller frees the array, which is NULL with no coordinates. */
double *cd_source_positions(const cd_source *source);

/* Each adds a column to the held records and the header, or replaces the one of that name. Numbers
 * start missing, and texts are copied. */
double *cd_source_put_numbers(cd_source *source, const char *name, cd_type type, cd_role role);
void cd_source_put_texts(cd_source *source, const char *name, cd_role role,
                         const char *const *texts);

/* Makes room for one column of numbers within a budget of its own. The caller has put it in the
 * header, and gives its values for each held block in turn. Until then it must not be asked for. */
void cd_source_add_column(cd_source *source, size_t column, size_t memory);
bool cd_source_add_values(cd_source *source, const double *values);

/* Writes all that is held as a stream, edits included. */
bool cd_source_write(cd_source *source, const cd_call *call);

#endif
