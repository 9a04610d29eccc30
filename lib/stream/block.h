/* Up to CD_BLOCK_RECORDS records of one sequence, by column.
 *
 * A column stays packed, as it was read, until someone asks for its values, so columns that a
 * filter ignores cost it next to nothing. Pointers into a column last until that column is next
 * put, or the block is reset or read into. Different columns of a block may be read from different
 * threads. */
#ifndef CD_STREAM_BLOCK_H
#define CD_STREAM_BLOCK_H

#include "stream/header.h"
#include "stream/packing.h"

#define CD_BLOCK_RECORDS 8192

typedef struct cd_cells cd_cells;

typedef struct {
    size_t sample, chromosome; /* indices into the header's names */
    size_t count;              /* records */
    size_t column_count;
    /* private: */
    cd_cells **cells;
    size_t cell_capacity;
    void *storage;
    size_t storage_capacity;
} cd_block;

cd_block *cd_block_new(void);
void cd_block_free(cd_block *block);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_block, cd_block_free)

/* Empties the block for `count` new records, and keeps its memory. */
void cd_block_reset(cd_block *block, size_t sample, size_t chromosome, size_t count);

const double *cd_block_numbers(cd_block *block, size_t column);
double *cd_block_edit_numbers(cd_block *block, size_t column);
const char *const *cd_block_texts(cd_block *block, size_t column);
const cd_packed *cd_block_packed(cd_block *block, size_t column);

/* The same for a column that may be CD_NONE, which gives NULL. */
static inline const double *cd_block_numbers_or_null(cd_block *block, size_t column) {
    return column == CD_NONE ? NULL : cd_block_numbers(block, column);
}

static inline const char *const *cd_block_texts_or_null(cd_block *block, size_t column) {
    return column == CD_NONE ? NULL : cd_block_texts(block, column);
}

/* Each record's position: its tss, else its 5' end. False when there are no coordinates. */
bool cd_block_positions(cd_block *block, const cd_header *header, double *positions);

/* Each put replaces a column or adds it; the indices are those of the header being written. */
double *cd_block_put_numbers(cd_block *block, size_t column); /* for the caller to fill */
void cd_block_put_series(cd_block *block, size_t column, double first, double step, double last);
void cd_block_put_texts(cd_block *block, size_t column, const char *const *texts); /* copies */
void cd_block_put_levels(cd_block *block, size_t column, const char *const *levels,
                         size_t level_count, const uint16_t *codes); /* levels[codes[i]] */
void cd_block_put_packed(cd_block *block, size_t column, const cd_packed *packed); /* copies */

/* Puts the starts and ends of touching bins, from `start` on, as the first two columns. No bin
 * passes `limit`. */
static inline void cd_block_put_bins(cd_block *block, double start, double width, double limit) {
    double last = start + (double)(block->count - 1) * width;
    cd_block_put_series(block, 0, start, width, last);
    cd_block_put_series(block, 1, MIN(start + width, limit), width, MIN(last + width, limit));
}

/* Puts rows of a column of another block: `block->count` of them, listed in `rows`. With NULL it
 * takes them all without copying, and `source` must then stay as it is while `block` is used. */
void cd_block_put_from(cd_block *block, size_t column, cd_block *source, size_t source_column,
                       const uint32_t *rows);

/* For the codec: memory of the block's, which keeps its contents as it grows; a column that points
 * into other memory; and room for a column's packed bytes, for the caller to fill. */
void *cd_block_storage(cd_block *block, size_t size);
void cd_block_borrow(cd_block *block, size_t column, const cd_packed *packed);
void *cd_block_reserve(cd_block *block, size_t column, cd_packing packing, size_t size);

#endif
