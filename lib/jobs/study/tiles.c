/* A panel's tiles. Each sample has a cursor, and the cursors are merged by position. */
#include <math.h>

#include "jobs/study/panel_parts.h"

typedef struct cd_cursor sample_cursor;

cd_tile *cd_tile_new(const cd_panel *panel) {
    size_t cells = panel->samples * CD_TILE_ROWS;
    size_t places = panel->header->column_count * CD_TILE_ROWS;
    cd_tile *tile = g_new(cd_tile, 1);
    *tile = (cd_tile){.start = g_new(double, CD_TILE_ROWS),
                      .end = g_new(double, CD_TILE_ROWS),
                      .size = g_new(float, CD_TILE_ROWS),
                      .states = g_new(uint16_t, cells),
                      .values = g_new(float, (cells * panel->columns)),
                      .codes = g_new0(uint8_t, panel->has_posteriors ? cells * panel->states : 0),
                      .numbers = g_new(double, places),
                      .texts = g_new(const char *, places),
                      .strings = g_string_chunk_new(1 << 12)};
    return tile;
}

void cd_tile_free(cd_tile *tile) {
    if (!tile) return;
    g_free(tile->start);
    g_free(tile->end);
    g_free(tile->size);
    g_free(tile->states);
    g_free(tile->values);
    g_free(tile->codes);
    g_free(tile->numbers);
    g_free(tile->texts);
    g_string_chunk_free(tile->strings);
    g_free(tile);
}

/* Loads the next block if need be. False when the sample has no more of the chromosome. */
static bool is_ready(const cd_panel *panel, sample_cursor *cursor) {
    if (cursor->row < cursor->block->count) return true;
    if (cursor->next_block == cursor->end_block) return false;
    cursor->passed += cursor->block->count;
    cursor->row = 0;
    cd_source_block(panel->held, cursor->next_block++, cursor->block);
    if (cd_block_positions(cursor->block, panel->held->header, cursor->positions)) return true;
    for (size_t i = 0; i < cursor->block->count; i++)
        cursor->positions[i] = (double)(cursor->passed + i);
    return true;
}

static void place_cursor(sample_cursor *cursor, size_t first_block, size_t blocks) {
    cd_block_reset(cursor->block, 0, 0, 0);
    cursor->row = cursor->passed = 0;
    cursor->next_block = first_block;
    cursor->end_block = first_block + blocks;
}

void cd_panel_rewind(cd_panel *panel) {
    panel->next_sequence = panel->scanned = 0;
    for (size_t s = 0; s < panel->samples; s++) place_cursor(&panel->cursors[s], 0, 0);
}

static const cd_sequence *next_sequence(const cd_panel *panel) {
    if (panel->next_sequence == panel->sequences->len) return NULL;
    return &panel->held->sequences[g_array_index(panel->sequences, size_t, panel->next_sequence)];
}

static bool start_chromosome(cd_panel *panel) {
    const cd_sequence *sequence = next_sequence(panel);
    if (!sequence) return false;
    panel->chromosome = sequence->chromosome;
    for (; sequence && sequence->chromosome == panel->chromosome;
         panel->next_sequence++, sequence = next_sequence(panel))
        for (size_t s = 0; s < panel->samples; s++)
            if (panel->cursors[s].sample == sequence->sample)
                place_cursor(&panel->cursors[s], sequence->first_block, sequence->block_count);
    return true;
}

/* The cursor that stands furthest back; NULL at the end of the chromosome. */
static sample_cursor *find_leader(cd_panel *panel) {
    sample_cursor *leader = NULL;
    for (sample_cursor *each = panel->cursors; each < panel->cursors + panel->samples; each++)
        if (is_ready(panel, each) &&
            (!leader || each->positions[each->row] < leader->positions[leader->row]))
            leader = each;
    return leader;
}

static const double *numbers_at(const sample_cursor *cursor, size_t column) {
    return cd_block_numbers(cursor->block, column) + cursor->row;
}

/* Gives `count` rows of a sample its next records or, with a NULL cursor, none. */
static void put_sample(const cd_panel *panel, cd_tile *tile, size_t sample,
                       const sample_cursor *cursor, size_t count) {
    uint16_t *states = tile->states + sample * CD_TILE_ROWS + tile->count;
    const double *numbers = cursor ? numbers_at(cursor, panel->state) : NULL;
    for (size_t i = 0; i < count; i++)
        states[i] = numbers && numbers[i] > 0 ? (uint16_t)(numbers[i] - 1) : CD_NO_STATE;
    for (size_t c = 0; c < panel->columns; c++) {
        float *values = tile->values + (sample * panel->columns + c) * CD_TILE_ROWS + tile->count;
        numbers = cursor ? numbers_at(cursor, panel->carried[c]) : NULL;
        for (size_t i = 0; !numbers && i < count; i++) values[i] = NAN;
        if (!numbers) continue;
#pragma omp simd
        for (size_t i = 0; i < count; i++) values[i] = (float)numbers[i];
    }
    for (size_t k = 0; panel->has_posteriors && k < panel->states; k++) {
        uint8_t *codes = tile->codes + (sample * panel->states + k) * CD_TILE_ROWS + tile->count;
        const cd_packed *held =
            cursor ? cd_block_packed(cursor->block, panel->first_code + k) : NULL;
        if (held)
            memcpy(codes, (const uint8_t *)held->bytes + cursor->row, count);
        else
            memset(codes, 0, count);
    }
}

static void put_places(const cd_panel *panel, cd_tile *tile, const sample_cursor *leader,
                       size_t count) {
    const cd_header *header = panel->header;
    for (size_t c = 0; c < header->column_count; c++) {
        size_t at = c * CD_TILE_ROWS + tile->count;
        if (header->columns[c].type != CD_TEXT) {
            memcpy(tile->numbers + at, numbers_at(leader, panel->places[c]),
                   count * sizeof(double));
            continue;
        }
        const char *const *texts = cd_block_texts(leader->block, panel->places[c]) + leader->row;
        for (size_t i = 0; i < count; i++)
            tile->texts[at + i] = g_string_chunk_insert(tile->strings, texts[i]);
    }
    size_t start = cd_header_role(header, CD_ROLE_START), end = cd_header_role(header, CD_ROLE_END);
    for (size_t i = 0, row = tile->count; i < count; i++, row++) {
        double position = leader->positions[leader->row + i];
        tile->start[row] = start == CD_NONE ? position : tile->numbers[start * CD_TILE_ROWS + row];
        tile->end[row] = start == CD_NONE ? position + 1 : tile->numbers[end * CD_TILE_ROWS + row];
        tile->size[row] = 1;
    }
}

static bool have_same_id(const cd_panel *panel, size_t id, const sample_cursor *first,
                         const sample_cursor *second, size_t offset) {
    size_t column = panel->places[id], a = first->row + offset, b = second->row + offset;
    if (panel->header->columns[id].type == CD_TEXT)
        return g_str_equal(cd_block_texts(first->block, column)[a],
                           cd_block_texts(second->block, column)[b]);
    double own = cd_block_numbers(first->block, column)[a];
    double other = cd_block_numbers(second->block, column)[b];
    return own == other || (isnan(own) && isnan(other));
}

/* How many of the leader's next records, up to `most`, are another cursor's next ones too. */
static size_t count_shared(const cd_panel *panel, const sample_cursor *leader,
                           const sample_cursor *other, size_t most) {
    size_t shared = 0, id = cd_header_role(panel->header, CD_ROLE_ID);
    most = MIN(most, other->block->count - other->row);
    const double *own = leader->positions + leader->row, *theirs = other->positions + other->row;
    while (shared < most && own[shared] == theirs[shared] &&
           (id == CD_NONE || have_same_id(panel, id, leader, other, shared)))
        shared++;
    return shared;
}

/* Adds the leader's next records, as far as the same samples have them. */
static void add_records(cd_panel *panel, cd_tile *tile, sample_cursor *leader) {
    size_t count = MIN(CD_TILE_ROWS - tile->count, leader->block->count - leader->row);
    for (sample_cursor *each = panel->cursors; each < panel->cursors + panel->samples; each++) {
        if (each == leader || each->row == each->block->count) continue;
        size_t shared = count_shared(panel, leader, each, count), before = 1;
        while (shared == 0 && before < count &&
               leader->positions[leader->row + before] < each->positions[each->row])
            before++;
        count = shared ?: before;
    }
    put_places(panel, tile, leader, count);
    for (size_t s = 0; s < panel->samples; s++) {
        sample_cursor *each = &panel->cursors[s];
        bool has = each == leader || count_shared(panel, leader, each, 1) > 0;
        put_sample(panel, tile, s, has ? each : NULL, count);
        if (has && each != leader) each->row += count;
    }
    leader->row += count;
    tile->count += count;
}

/* Adds the piece up to the next boundary. A segment's position moves on as it is used up. */
static void add_piece(cd_panel *panel, cd_tile *tile, const sample_cursor *leader) {
    size_t start_place = cd_header_role(panel->header, CD_ROLE_START);
    size_t end_place = cd_header_role(panel->header, CD_ROLE_END), ends = panel->places[end_place];
    double start = leader->positions[leader->row], end = INFINITY;
    double width = (double)panel->header->bin_width;
    if (panel->header->kind == CD_KIND_BINS) end = (floor(start / width) + 1) * width;
    for (sample_cursor *each = panel->cursors; each < panel->cursors + panel->samples; each++) {
        if (each->row == each->block->count) continue;
        double position = each->positions[each->row];
        end = fmin(end, position > start ? position : fmax(*numbers_at(each, ends), start));
    }
    put_places(panel, tile, leader, 1);
    size_t row = tile->count;
    tile->start[row] = tile->numbers[start_place * CD_TILE_ROWS + row] = start;
    tile->end[row] = tile->numbers[end_place * CD_TILE_ROWS + row] = end;
    tile->size[row] = (float)((end - start) / width);
    for (size_t s = 0; s < panel->samples; s++) {
        sample_cursor *each = &panel->cursors[s];
        bool has = each->row < each->block->count && each->positions[each->row] == start;
        put_sample(panel, tile, s, has ? each : NULL, 1);
        if (!has) continue;
        if (*numbers_at(each, ends) <= end) each->row++;
        if (is_ready(panel, each))
            each->positions[each->row] = fmax(each->positions[each->row], end);
    }
    tile->count += end > start;
}

bool cd_panel_next(cd_panel *panel, cd_tile *tile) {
    tile->count = 0;
    g_string_chunk_clear(tile->strings);
    while (tile->count < CD_TILE_ROWS) {
        sample_cursor *leader = find_leader(panel);
        if (!leader && (tile->count > 0 || !start_chromosome(panel))) break;
        if (leader && panel->held->header->kind == CD_KIND_SEGMENTS)
            add_piece(panel, tile, leader);
        else if (leader)
            add_records(panel, tile, leader);
    }
    tile->chromosome = panel->chromosome;
    tile->first = panel->scanned;
    panel->scanned += tile->count;
    return tile->count > 0;
}

void cd_tile_posteriors(const cd_panel *panel, const cd_tile *tile, size_t sample,
                        float *posteriors) {
    const uint16_t *states = tile->states + sample * CD_TILE_ROWS;
    size_t count = tile->count;
    for (size_t k = 0; k < panel->states; k++, posteriors += CD_TILE_ROWS) {
        memset(posteriors + count, 0, (CD_TILE_ROWS - count) * sizeof *posteriors);
        if (!panel->has_posteriors) {
#pragma omp simd
            for (size_t i = 0; i < count; i++) posteriors[i] = states[i] == (uint16_t)k ? 1.0F : 0;
            continue;
        }
        const uint8_t *codes = tile->codes + (sample * panel->states + k) * CD_TILE_ROWS;
        CD_SIMD_PICK(cd_posteriors_decode)(codes, count, posteriors);
    }
}

void cd_tile_start_block(const cd_panel *panel, const cd_tile *tile, size_t sample,
                         cd_block *block) {
    cd_block_reset(block, sample, tile->chromosome, tile->count);
    for (size_t c = 0; c < panel->header->column_count; c++) {
        if (panel->header->columns[c].type == CD_TEXT)
            cd_block_put_texts(block, c, tile->texts + c * CD_TILE_ROWS);
        else
            memcpy(cd_block_put_numbers(block, c), tile->numbers + c * CD_TILE_ROWS,
                   tile->count * sizeof(double));
    }
}
