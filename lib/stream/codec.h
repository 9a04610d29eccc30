/* The layout of a stream's bytes, their checksums and the compression of columns, which the reader
 * and the writer share; see chromdom-stream(5). */
#ifndef CD_STREAM_CODEC_H
#define CD_STREAM_CODEC_H

#include "base/output.h"
#include "stream/block.h"

#define CD_STREAM_VERSION 1

typedef struct {
    char magic[8];
    uint32_t version, reserved;
} cd_preamble;

enum { CD_FRAME_HEADER = 'H', CD_FRAME_BLOCK = 'B', CD_FRAME_CLOSING = 'E' };

/* Followed by `size` bytes and a checksum. */
typedef struct {
    uint32_t type, size;
} cd_frame;

/* A block's frame holds this, a head for each column, and then the columns. */
typedef struct {
    uint32_t sample, chromosome, count, columns;
} cd_block_head;

typedef struct {
    uint32_t packing;
    uint32_t size;   /* unpacked from zstd */
    uint32_t stored; /* equal to size when stored plain */
} cd_column_head;

typedef struct {
    uint64_t blocks, records;
} cd_totals;

typedef struct {
    const void *bytes;
    size_t size;
} cd_piece;

/* Each column of a block starts at a multiple of 8 bytes. */
static inline size_t cd_codec_padded(size_t size) { return (size + 7) & ~(size_t)7; }

typedef struct cd_codec cd_codec;

cd_codec *cd_codec_new(void);
void cd_codec_free(cd_codec *codec);

/* Checksums are chained: each covers one frame, and starts from the one before. */
CD_SIMD_DECLARE(uint64_t, cd_codec_checksum,
                (uint64_t previous, const cd_frame *frame, const cd_piece *pieces, size_t count));

/* Compresses those of a block's packed columns that gain by it. The new bytes last until the codec
 * is next used. */
void cd_codec_compress(cd_codec *codec, cd_piece *columns, size_t count);

/* Puts a column that takes `stored` bytes at packed->bytes. It is expanded if that is less than
 * packed->size, and otherwise borrowed. False, with no cd_fail(), when it is damaged. */
bool cd_codec_expand(const cd_packed *packed, size_t stored, cd_block *block, size_t column);

#endif
