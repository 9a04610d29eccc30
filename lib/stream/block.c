#include "stream/block.h"

#define MOST_LEVELS 256
#define LEVELS_SOUGHT 32 /* texts with more distinct values than this are stored one by one */

typedef struct {
    void *bytes;
    size_t capacity;
} buffer;

/* A column is held packed, unpacked, or both. */
struct cd_cells {
    cd_packed packed;
    bool is_packed, is_unpacked;
    buffer own;      /* behind `packed`, unless that is borrowed */
    buffer unpacked; /* doubles, or pointers to texts */
};

static void *reserve(buffer *room, size_t size) {
    if (size > room->capacity || !room->bytes) {
        g_free(room->bytes);
        room->capacity = MAX(size, 8);
        room->bytes = g_malloc(room->capacity);
    }
    return room->bytes;
}

cd_block *cd_block_new(void) { return g_new0(cd_block, 1); }

void cd_block_free(cd_block *block) {
    if (!block) return;
    for (size_t i = 0; i < block->cell_capacity; i++) {
        g_free(block->cells[i]->own.bytes);
        g_free(block->cells[i]->unpacked.bytes);
        g_free(block->cells[i]);
    }
    g_free(block->cells);
    g_free(block->storage);
    g_free(block);
}

void cd_block_reset(cd_block *block, size_t sample, size_t chromosome, size_t count) {
    g_assert(count <= CD_BLOCK_RECORDS);
    for (size_t i = 0; i < block->column_count; i++)
        block->cells[i]->is_packed = block->cells[i]->is_unpacked = false;
    block->sample = sample;
    block->chromosome = chromosome;
    block->count = count;
    block->column_count = 0;
}

static cd_cells *replace_cells(cd_block *block, size_t column) {
    if (column >= block->cell_capacity) {
        block->cells = g_renew(cd_cells *, block->cells, column + 1);
        while (block->cell_capacity <= column)
            block->cells[block->cell_capacity++] = g_new0(cd_cells, 1);
    }
    block->column_count = MAX(block->column_count, column + 1);
    cd_cells *cells = block->cells[column];
    cells->is_packed = cells->is_unpacked = false;
    return cells;
}

static cd_cells *filled_cells(const cd_block *block, size_t column) {
    g_assert(column < block->column_count);
    cd_cells *cells = block->cells[column];
    g_assert(cells->is_packed || cells->is_unpacked);
    return cells;
}

static double *unpack_numbers(cd_cells *cells, size_t count) {
    if (!cells->is_unpacked) {
        g_assert(cells->packed.packing <= CD_PACK_DOUBLE);
        double *values = reserve(&cells->unpacked, count * sizeof(double));
        CD_SIMD_PICK(cd_packing_unpack)(&cells->packed, 0, count, values);
        cells->is_unpacked = true;
    }
    return cells->unpacked.bytes;
}

const double *cd_block_numbers(cd_block *block, size_t column) {
    cd_cells *cells = filled_cells(block, column);
    if (cells->is_packed && cells->packed.packing == CD_PACK_DOUBLE) return cells->packed.bytes;
    return unpack_numbers(cells, block->count);
}

double *cd_block_edit_numbers(cd_block *block, size_t column) {
    cd_cells *cells = filled_cells(block, column);
    double *values = unpack_numbers(cells, block->count);
    cells->is_packed = false;
    return values;
}

static void split_strings(const char *at, const char *end, const char **texts) {
    for (; at < end; at += strlen(at) + 1) *texts++ = at;
}

const char *const *cd_block_texts(cd_block *block, size_t column) {
    cd_cells *cells = filled_cells(block, column);
    g_assert(cells->is_packed && cells->packed.packing >= CD_PACK_STRINGS);
    if (cells->is_unpacked) return cells->unpacked.bytes;
    const char **texts = reserve(&cells->unpacked, block->count * sizeof(char *));
    const char *bytes = cells->packed.bytes, *end = bytes + cells->packed.size;
    if (cells->packed.packing == CD_PACK_STRINGS) {
        split_strings(bytes, end, texts);
    } else {
        const char *levels[MOST_LEVELS];
        split_strings(bytes + block->count, end, levels);
        for (size_t i = 0; i < block->count; i++) texts[i] = levels[(uint8_t)bytes[i]];
    }
    cells->is_unpacked = true;
    return texts;
}

const cd_packed *cd_block_packed(cd_block *block, size_t column) {
    cd_cells *cells = filled_cells(block, column);
    if (cells->is_packed) return &cells->packed;
    double *values = cells->unpacked.bytes;
    cd_packing packing = CD_SIMD_PICK(cd_packing_extent)(values, block->count).packing;
    size_t size = cd_packing_size(packing, block->count);
    void *bytes = packing == CD_PACK_DOUBLE ? values : reserve(&cells->own, size);
    if (bytes != values) CD_SIMD_PICK(cd_packing_pack)(packing, values, block->count, bytes);
    cells->packed = (cd_packed){packing, block->count, size, bytes};
    cells->is_packed = true;
    return &cells->packed;
}

bool cd_block_positions(cd_block *block, const cd_header *header, double *positions) {
    size_t first = cd_header_role(header, CD_ROLE_TSS), strand = CD_NONE;
    if (first == CD_NONE) {
        first = cd_header_role(header, CD_ROLE_START);
        strand = cd_header_role(header, CD_ROLE_STRAND);
    }
    if (first == CD_NONE) return false;
    memcpy(positions, cd_block_numbers(block, first), block->count * sizeof(double));
    if (strand == CD_NONE) return true;
    const double *ends = cd_block_numbers(block, cd_header_role(header, CD_ROLE_END));
    const char *const *strands = cd_block_texts(block, strand);
    for (size_t i = 0; i < block->count; i++)
        if (strands[i][0] == '-') positions[i] = MAX(positions[i], ends[i] - 1);
    return true;
}

double *cd_block_put_numbers(cd_block *block, size_t column) {
    cd_cells *cells = replace_cells(block, column);
    cells->is_unpacked = true;
    return reserve(&cells->unpacked, block->count * sizeof(double));
}

void cd_block_borrow(cd_block *block, size_t column, const cd_packed *packed) {
    cd_cells *cells = replace_cells(block, column);
    cells->packed = *packed;
    cells->is_packed = true;
}

void *cd_block_reserve(cd_block *block, size_t column, cd_packing packing, size_t size) {
    void *bytes = reserve(&replace_cells(block, column)->own, size);
    cd_block_borrow(block, column, &(cd_packed){packing, block->count, size, bytes});
    return bytes;
}

void cd_block_put_packed(cd_block *block, size_t column, const cd_packed *packed) {
    const void *bytes = packed->bytes;
    memmove(cd_block_reserve(block, column, packed->packing, packed->size), bytes, packed->size);
}

void cd_block_put_series(cd_block *block, size_t column, double first, double step, double last) {
    double series[] = {first, step, last};
    cd_block_put_packed(block, column,
                        &(cd_packed){CD_PACK_SERIES, block->count, sizeof series, series});
}

/* The texts may lie in the column that they replace, so they go to new memory. Returns the room
 * left in front of them. */
static uint8_t *put_strings(cd_block *block, size_t column, cd_packing packing, size_t front,
                            const char *const *texts, size_t count) {
    size_t size = front;
    for (size_t i = 0; i < count; i++) size += strlen(texts[i]) + 1;
    char *bytes = g_malloc(size + 1), *at = bytes + front;
    for (size_t i = 0; i < count; i++) at = stpcpy(at, texts[i]) + 1;
    cd_cells *cells = replace_cells(block, column);
    g_free(cells->own.bytes);
    cells->own = (buffer){bytes, size + 1};
    return cd_block_reserve(block, column, packing, size);
}

void cd_block_put_levels(cd_block *block, size_t column, const char *const *levels,
                         size_t level_count, const uint16_t *codes) {
    if (level_count <= MIN(MOST_LEVELS, block->count)) {
        size_t count = block->count;
        uint8_t *narrow = put_strings(block, column, CD_PACK_LEVELS, count, levels, level_count);
#pragma omp simd
        for (size_t i = 0; i < count; i++) narrow[i] = (uint8_t)codes[i];
        return;
    }
    g_autofree const char **texts = g_new(const char *, block->count);
    for (size_t i = 0; i < block->count; i++) texts[i] = levels[codes[i]];
    put_strings(block, column, CD_PACK_STRINGS, 0, texts, block->count);
}

/* Returns the number of levels, or CD_NONE when there are too many. */
static size_t find_levels(const char *const *texts, size_t count, const char **levels,
                          uint16_t *codes) {
    size_t found = 0, level = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || texts[i] != texts[i - 1]) {
            for (level = 0; level < found && strcmp(levels[level], texts[i]) != 0;) level++;
            if (level == LEVELS_SOUGHT) return CD_NONE;
            if (level == found) levels[found++] = texts[i];
        }
        codes[i] = (uint16_t)level;
    }
    return found;
}

void cd_block_put_texts(cd_block *block, size_t column, const char *const *texts) {
    const char *levels[LEVELS_SOUGHT];
    uint16_t codes[CD_BLOCK_RECORDS];
    size_t level_count = find_levels(texts, block->count, levels, codes);
    if (level_count == CD_NONE)
        put_strings(block, column, CD_PACK_STRINGS, 0, texts, block->count);
    else
        cd_block_put_levels(block, column, levels, level_count, codes);
}

#define GATHER(type, to, from) \
    for (size_t i = 0; i < count; i++) ((type *)(to))[i] = ((type const *)(from))[rows[i]]

void cd_block_put_from(cd_block *block, size_t column, cd_block *source, size_t source_column,
                       const uint32_t *rows) {
    g_assert(block != source);
    const cd_packed *packed = cd_block_packed(source, source_column);
    size_t count = block->count;
    if (!rows) {
        cd_block_borrow(block, column, packed);
    } else if (packed->packing >= CD_PACK_STRINGS) {
        const char *texts[CD_BLOCK_RECORDS];
        const char *const *all = cd_block_texts(source, source_column);
        GATHER(const char *, texts, all);
        cd_block_put_texts(block, column, texts);
    } else if (packed->packing == CD_PACK_UINT8) {
        uint8_t *restrict to = cd_block_reserve(block, column, CD_PACK_UINT8, count);
        GATHER(uint8_t, to, packed->bytes);
    } else {
        const double *all = cd_block_numbers(source, source_column);
        double *to = cd_block_put_numbers(block, column);
        GATHER(double, to, all);
    }
}

void *cd_block_storage(cd_block *block, size_t size) {
    if (size > block->storage_capacity) {
        block->storage = g_realloc(block->storage, size);
        block->storage_capacity = size;
    }
    return block->storage;
}
