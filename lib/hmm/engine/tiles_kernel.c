/* Between the plugins and the lanes: records go in, densities come out, and posteriors go back.
 *
 * A plugin sees a tile's records interleaved by lane, which it cannot tell from any other order.
 * Where the pages list their distinct rows it sees only those, and the lanes look them up. */
#include <math.h>

#include "hmm/engine/lanes.h"

/* The page that holds a lane's part of a tile, and where. Lanes past the data repeat its padding.
 */
typedef struct {
    size_t page[CD_LANES], offset[CD_LANES];
} tile_origins;

static tile_origins find_origins(const cd_lanes *lanes, size_t step) {
    size_t last = lanes->page_count - 1;
    size_t limit = last * CD_PAGE_RECORDS + lanes->pages[last]->count - CD_TILE_STEPS;
    tile_origins found;
    for (size_t lane = 0; lane < CD_LANES; lane++) {
        size_t record = MIN(lanes->from % CD_PAGE_RECORDS + lane * lanes->steps + step, limit);
        found.page[lane] = record / CD_PAGE_RECORDS;
        found.offset[lane] = record % CD_PAGE_RECORDS;
    }
    return found;
}

/* out[i][lane] = rows[lane][i], for whole squares that cover `count`. */
CD_INLINE void interleave(const double *const *rows, size_t count, cd_vector *out) {
    for (size_t i = 0; i < count; i += CD_LANES) {
        cd_vector square[CD_LANES];
        CD_UNROLL
        for (size_t lane = 0; lane < CD_LANES; lane++)
            square[lane] = cd_vector_load(rows[lane] + i);
        cd_vector_transpose(square);
        CD_UNROLL
        for (size_t lane = 0; lane < CD_LANES; lane++) out[i + lane] = square[lane];
    }
}

/* square[lane][i] = tile[first + i][step][lane], with zeros past the last row. */
CD_INLINE void take_square(void *tile, size_t first, size_t rows, size_t step, cd_vector *square) {
    CD_UNROLL
    for (size_t i = 0; i < CD_LANES; i++)
        square[i] = first + i < rows ? cd_lanes_row(tile, first + i)[step] : (cd_vector){0};
    cd_vector_transpose(square);
}

/* Interleaves whole words of narrow integers, then takes the words apart in all lanes at once. */
CD_INLINE void interleave_integers(const double *const *rows, size_t width, bool has_missing,
                                   cd_vector *out) {
    const size_t in_word = sizeof(double) / width, missing = ((size_t)1 << 8 * width) - 1;
    cd_vector words[CD_TILE_STEPS / 4];
    interleave(rows, CD_TILE_STEPS / in_word, words);
    for (size_t i = 0; i < CD_TILE_STEPS / in_word; i++) {
        CD_UNROLL
        for (size_t part = 0; part < in_word; part++) {
            cd_bits code = (cd_bits)words[i] >> 8 * width * part & missing;
            cd_vector value = (cd_vector)(code | (cd_bits)cd_vector_of(0x1p52)) - 0x1p52;
            *out++ = has_missing
                         ? cd_vector_select(value == (double)missing, cd_vector_of(NAN), value)
                         : value;
        }
    }
}

static void interleave_mixed(const cd_lanes *lanes, const tile_origins *where, size_t column,
                             cd_vector *out) {
    _Alignas(64) double unpacked[CD_LANES][CD_TILE_STEPS];
    const double *rows[CD_LANES];
    for (size_t lane = 0; lane < CD_LANES; lane++) {
        cd_packed packed = cd_page_column(lanes->pages[where->page[lane]], column);
        CD_SIMD_NAME(cd_packing_unpack)
        (&packed, where->offset[lane], CD_TILE_STEPS, unpacked[lane]);
        rows[lane] = unpacked[lane];
    }
    interleave(rows, CD_TILE_STEPS, out);
}

/* Lists the cache lines of a column in the tile that comes next in `direction`. */
static void list_ahead(cd_lanes *lanes, const double *const *rows, size_t size, int direction) {
    const char **next = lanes->ahead + lanes->ahead_count;
    for (size_t lane = 0; lane < CD_LANES; lane++)
        for (size_t line = 0; line < size; line += 64)
            *next++ = (const char *)((uintptr_t)rows[lane] + (size_t)direction * size + line);
    lanes->ahead_count = (size_t)(next - lanes->ahead);
}

static void load_column(cd_lanes *lanes, const tile_origins *where, size_t column, int direction) {
    const double *rows[CD_LANES];
    unsigned packings = 0;
    bool has_missing = false;
    size_t size = 0;
    for (size_t lane = 0; lane < CD_LANES; lane++) {
        const cd_page *page = lanes->pages[where->page[lane]];
        cd_packed packed = cd_page_column(page, column);
        size_t width = packed.packing == CD_PACK_SERIES ? 0 : cd_packing_size(packed.packing, 1);
        rows[lane] = (const double *)((const char *)packed.bytes + where->offset[lane] * width);
        size = width * CD_TILE_STEPS;
        packings |= 1U << packed.packing;
        has_missing |= page->columns[column].has_missing;
    }
    lanes->batch->has_missing[column] = has_missing;
    list_ahead(lanes, rows, size, direction);
    cd_vector *out = (cd_vector *)cd_batch_column(lanes->batch, column);
    switch (packings) {
    case 1U << CD_PACK_DOUBLE: interleave(rows, CD_TILE_STEPS, out); break;
    case 1U << CD_PACK_UINT8: interleave_integers(rows, 1, has_missing, out); break;
    case 1U << CD_PACK_UINT16: interleave_integers(rows, 2, has_missing, out); break;
    default: interleave_mixed(lanes, where, column, out);
    }
}

static void load_inputs(cd_lanes *lanes, size_t step, int direction) {
    tile_origins where = find_origins(lanes, step);
    bool samples = lanes->pass->model->emissions[0]->setup.samples > 1;
    lanes->ahead_count = 0;
    size_t columns = lanes->pass->data->columns;
    for (size_t c = samples ? CD_PAGE_SAMPLE : CD_PAGE_FIRST_INPUT; c < columns; c++)
        load_column(lanes, &where, c, direction);
    lanes->batch->count = CD_PLUGIN_BLOCK;
}

_Static_assert(sizeof(double *) == sizeof(double), "addresses are made in vectors");

/* The distinct row of each record of a tile, as [step][lane]. */
static void find_rows(cd_lanes *lanes, size_t step, double **rows) {
    tile_origins where = find_origins(lanes, step);
    lanes->ahead_count = 0;
    load_column(lanes, &where, CD_PAGE_CODE, 0);
    const cd_vector *codes = (const cd_vector *)cd_batch_column(lanes->batch, CD_PAGE_CODE);
    cd_vector first;
    for (size_t lane = 0; lane < CD_LANES; lane++)
        first[lane] = (double)lanes->first_row[where.page[lane]];
    double size = (double)(lanes->row_size * sizeof(double));
    for (size_t i = 0; i < CD_TILE_STEPS; i++) {
        cd_bits offsets =
            (cd_bits)((first + codes[i]) * size + 0x1p52) ^ (cd_bits)cd_vector_of(0x1p52);
        cd_bits addresses = offsets + (uintptr_t)lanes->rows;
        memcpy(rows + i * CD_LANES, &addresses, sizeof addresses);
    }
}

/* Takes each record's largest log-density out, and puts it after the last state: real data has
 * values 90 standard deviations out. Element k of vector i goes to out[i * vector_stride + k *
 * state_stride]. False if a density is NaN or infinite. */
CD_INLINE bool scale_densities(cd_lanes *lanes, cd_vector *out, size_t vector_stride,
                               size_t state_stride, size_t states) {
    double *densities = lanes->batch->by_state;
    bool log_space = lanes->log_space;
    cd_vector least = cd_vector_of(log_space ? CD_IMPOSSIBLE : CD_LOG_TINY);
    cd_mask sound = ~(cd_mask){0};
    for (size_t i = 0, count = lanes->batch->count / CD_LANES; i < count;
         i++, out += vector_stride) {
        cd_vector top = cd_vector_of(CD_IMPOSSIBLE), sum = {0};
        CD_UNROLL_SOME
        for (size_t k = 0; k < states; k++) {
            top = cd_vector_max(cd_lanes_row(densities, k)[i], top);
            sum += cd_lanes_row(densities, k)[i];
        }
        sound &= sum < INFINITY;
        cd_lanes_prefetch(lanes, i, 0, 2);
        CD_UNROLL_SOME
        for (size_t k = 0; k < states; k++) {
            cd_vector lowered = cd_vector_max(cd_lanes_row(densities, k)[i] - top, least);
            out[k * state_stride] = log_space ? lowered : cd_vector_exp(lowered);
        }
        out[states * state_stride] = top;
    }
    return !cd_mask_any(~sound);
}

static bool evaluate(cd_lanes *lanes, cd_vector *out, size_t vector_stride, size_t state_stride) {
    cd_batch_densities(lanes->batch);
    return CD_LANES_WITH_STATES(scale_densities, lanes, out, vector_stride, state_stride) ||
           cd_batch_blame(lanes->batch);
}

/* Loads each batch of distinct rows in turn, and calls `visit` with their place in lanes->rows. */
static bool visit_distinct(cd_lanes *lanes, bool (*visit)(cd_lanes *lanes, double *rows)) {
    for (size_t p = 0; p < lanes->page_count; p++) {
        const cd_page *distinct = cd_page_distinct(lanes->pages[p]);
        for (size_t first = 0; first < distinct->count; first += CD_PLUGIN_BLOCK) {
            cd_batch_load(lanes->batch, distinct, first);
            if (!visit(lanes, lanes->rows + (lanes->first_row[p] + first) * lanes->row_size))
                return false;
        }
    }
    return true;
}

static bool evaluate_rows(cd_lanes *lanes, double *rows) {
    if (!evaluate(lanes, lanes->spare, 1, CD_PLUGIN_STRIDE / CD_LANES)) return false;
    for (size_t i = 0; i < lanes->batch->count / CD_LANES; i++) {
        for (size_t k = 0; k <= lanes->states; k += CD_LANES) {
            cd_vector square[CD_LANES];
            take_square(lanes->spare, k, lanes->states + 1, i, square);
            for (size_t lane = 0; lane < CD_LANES; lane++)
                cd_vector_store(rows + (i * CD_LANES + lane) * lanes->row_size + k, square[lane]);
        }
    }
    return true;
}

bool cd_tiles_prepare(cd_lanes *lanes) {
    lanes->shift = (cd_vector){0};
    if (!lanes->first_row) return true;
    lanes->row_size = cd_round_up(lanes->states + 1, CD_LANES);
    lanes->rows = cd_scratch(CD_SCRATCH_ROWS, lanes->first_row[lanes->page_count] *
                                                  lanes->row_size * sizeof(double));
    return visit_distinct(lanes, evaluate_rows);
}

static void find_shuffled_rows(const cd_lanes *lanes, size_t step, const double **rows) {
    const cd_shuffle *shuffle = lanes->pass->shuffle;
    size_t last = lanes->pass->data->count - 1;
    for (size_t lane = 0; lane < CD_LANES; lane++) {
        size_t record = lanes->from + lane * lanes->steps + step;
        for (size_t i = 0; i < CD_TILE_STEPS; i++)
            rows[i * CD_LANES + lane] =
                shuffle->densities + shuffle->order[MIN(record + i, last)] * lanes->states;
    }
}

static void look_up(cd_lanes *lanes, size_t first) {
    double *rows[CD_PLUGIN_BLOCK];
    lanes->ahead_count = 0;
    if (lanes->pass->shuffle)
        find_shuffled_rows(lanes, first, (const double **)rows);
    else
        find_rows(lanes, first, rows);
    size_t states = lanes->states;
    cd_vector *slot = cd_lanes_slot(lanes, lanes->emitted, first);
    bool needs_scaling = lanes->pass->shuffle && !lanes->log_space;
    for (size_t i = 0; i < CD_TILE_STEPS; i++, slot += cd_lanes_pitch(states)) {
        interleave((const double *const *)rows + i * CD_LANES, states + 1, slot);
        if (!needs_scaling) continue;
        cd_lanes_lower(slot, states);
        for (size_t k = 0; k < states; k++)
            slot[k] = cd_vector_exp(cd_vector_max(slot[k], cd_vector_of(CD_LOG_TINY)));
    }
}

/* Replaces each step's shift by its link. */
static void put_links(cd_lanes *lanes, size_t first) {
    const cd_model *model = lanes->pass->model;
    tile_origins where = find_origins(lanes, first);
    bool has_gaps = model->distance > 0;
    for (size_t lane = 0; lane < CD_LANES; lane++)
        has_gaps |= lanes->pages[where.page[lane]]->columns[CD_PAGE_GAP].has_missing;
    if (has_gaps) load_column(lanes, &where, CD_PAGE_GAP, 1);
    const cd_vector *gaps = (const cd_vector *)cd_batch_column(lanes->batch, CD_PAGE_GAP);
    double end = model->mixture ? 0 : (double)lanes->pass->data->count;
    double rate = model->distance > 0 ? -1 / model->distance : 0;
    cd_mask starts = {0};
    cd_vector shift = lanes->shift, record = lanes->record + (double)first;
    for (size_t i = 0; i < CD_TILE_STEPS; i++, record += 1) {
        cd_vector *link = cd_lanes_slot(lanes, lanes->emitted, first + i) + lanes->states;
        shift += cd_vector_keep(cd_lanes_inside(lanes, first + i), *link);
        cd_mask continues = record < end;
        if (has_gaps) continues &= cd_vector_observed(gaps[i]);
        starts |= ~continues;
        cd_vector weight = cd_vector_of(1);
        if (rate < 0) weight -= cd_vector_exp(cd_vector_max(gaps[i] * rate, cd_vector_of(-700)));
        *link = cd_vector_select(continues, weight, cd_vector_of(-1));
    }
    lanes->shift = shift;
    lanes->has_starts |= cd_mask_any(starts);
}

bool cd_tiles_emit(cd_lanes *lanes, size_t first) {
    if (lanes->first_row || lanes->pass->shuffle) {
        look_up(lanes, first);
    } else {
        load_inputs(lanes, first, 1);
        if (!evaluate(lanes, cd_lanes_slot(lanes, lanes->emitted, first),
                      cd_lanes_pitch(lanes->states), 1))
            return false;
    }
    put_links(lanes, first);
    return true;
}

void cd_tiles_begin_sums(cd_lanes *lanes) {
    cd_expectation *sums = lanes->span->sums;
    if (!sums) return;
    cd_expectation_clear(sums);
    if (lanes->first_row)
        memset(lanes->rows, 0,
               lanes->first_row[lanes->page_count] * lanes->row_size * sizeof(double));
}

static void put_outputs(const cd_lanes *lanes, size_t first) {
    const cd_pass *pass = lanes->pass;
    double *posteriors = lanes->batch->by_state;
    cd_vector best[CD_TILE_STEPS];
    for (size_t i = 0; pass->states && i < CD_TILE_STEPS; i++) {
        cd_vector top = {0};
        best[i] = top;
        for (size_t k = 0; k < lanes->states; k++) {
            cd_vector posterior = cd_lanes_row(posteriors, k)[i];
            best[i] = cd_vector_select(posterior > top, cd_vector_of((double)(int)k), best[i]);
            top = cd_vector_max(posterior, top);
        }
    }
    size_t count = pass->data->count;
    for (size_t lane = 0; lane < CD_LANES; lane++) {
        size_t start = lanes->from + lane * lanes->steps + first;
        size_t low = MAX(start, lanes->span->first),
               high = MIN(start + CD_TILE_STEPS, lanes->span->end);
        for (size_t record = low; pass->states && record < high; record++)
            pass->states[record] = (uint16_t)best[record - start][lane];
        for (size_t k = 0; pass->posteriors && k < lanes->states; k++)
            for (size_t record = low; record < high; record++)
                pass->posteriors[k * count + record] =
                    cd_lanes_row(posteriors, k)[record - start][lane];
    }
}

static void add_starts(const cd_lanes *lanes, size_t first) {
    cd_mask starts[CD_TILE_STEPS], any = {0};
    for (size_t i = 0; i < CD_TILE_STEPS; i++)
        any |= starts[i] = cd_lanes_slot(lanes, lanes->emitted, first + i)[lanes->states] < 0;
    if (!cd_mask_any(any)) return;
    for (size_t k = 0; k < lanes->states; k++) {
        cd_vector sum = {0};
        for (size_t i = 0; i < CD_TILE_STEPS; i++)
            sum += cd_vector_keep(starts[i], cd_lanes_row(lanes->batch->by_state, k)[i]);
        lanes->span->sums->initial[k] += cd_vector_sum(sum);
    }
}

static void add_batch(const cd_lanes *lanes) {
    cd_expectation *sums = lanes->span->sums;
    for (size_t k = 0; k < lanes->states; k++) {
        cd_vector sum = {0};
        for (size_t i = 0; i < lanes->batch->count / CD_LANES; i++)
            sum += cd_lanes_row(lanes->batch->by_state, k)[i];
        sums->occupancy[k] += cd_vector_sum(sum);
    }
    cd_batch_accumulate(lanes->batch, sums->statistics);
}

static void add_to_rows(cd_lanes *lanes, size_t first) {
    double *rows[CD_PLUGIN_BLOCK], *posteriors = lanes->batch->by_state;
    find_rows(lanes, first, rows);
    for (size_t i = 0, states = lanes->states; i < CD_TILE_STEPS; i++) {
        for (size_t k = 0; k < states; k += CD_LANES) {
            cd_vector square[CD_LANES];
            take_square(posteriors, k, states, i, square);
            CD_UNROLL
            for (size_t lane = 0; lane < CD_LANES; lane++)
                *(cd_vector *)(rows[i * CD_LANES + lane] + k) += square[lane];
        }
    }
}

void cd_tiles_absorb(cd_lanes *lanes, size_t first) {
    if (lanes->pass->states || lanes->pass->posteriors) put_outputs(lanes, first);
    if (!lanes->span->sums) return;
    if (lanes->has_starts) add_starts(lanes, first);
    if (lanes->first_row) {
        add_to_rows(lanes, first);
    } else {
        load_inputs(lanes, first, -1);
        add_batch(lanes);
    }
}

static bool add_rows(cd_lanes *lanes, double *rows) {
    for (size_t k = 0; k < lanes->states; k++)
        for (size_t i = 0; i < lanes->batch->count; i++)
            cd_batch_state(lanes->batch, k)[i] = rows[i * lanes->row_size + k];
    add_batch(lanes);
    return true;
}

void cd_tiles_end_sums(cd_lanes *lanes) {
    if (lanes->span->sums && lanes->first_row) visit_distinct(lanes, add_rows);
}
