#include "hmm/engine/data.h"

#include <math.h>

#include "base/error.h"
#include "stats/moments.h"
#include "stream/size_factors.h"

#define LARGEST_VALUE 1e100                 /* sums of squares must stay finite */
#define MOST_DISTINCT (CD_PAGE_RECORDS / 3) /* with more, looking rows up saves little */
#define HASH_BITS 13
#define STAGGER 576 /* bytes; columns a power of two apart would evict each other from caches */

static double *column_at(double *values, size_t column) {
    return values + column * CD_PAGE_RECORDS;
}

static void hash_rows(double *values, size_t columns, size_t count, uint64_t *hashes) {
    memset(hashes, 0, count * sizeof *hashes);
    for (size_t c = CD_PAGE_SAMPLE; c < columns; c++) {
        const double *column = column_at(values, c);
        for (size_t i = 0; i < count; i++) {
            uint64_t bits;
            memcpy(&bits, &column[i], sizeof bits);
            hashes[i] = ((hashes[i] ^ bits) >> 32 | (hashes[i] ^ bits) << 32) * 0x9e3779b97f4a7c15U;
        }
    }
}

/* Gives each record the code of its hash, and lists the first record of each; 0 if there are many.
 */
static size_t find_distinct(double *values, size_t columns, size_t count, uint16_t *codes,
                            uint16_t *firsts) {
    uint64_t hashes[CD_PAGE_RECORDS];
    uint16_t slots[1 << HASH_BITS] = {0}; /* code + 1 */
    hash_rows(values, columns, count, hashes);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        size_t slot = hashes[i] >> (64 - HASH_BITS);
        while (slots[slot] && hashes[firsts[slots[slot] - 1]] != hashes[i])
            slot = (slot + 1) % G_N_ELEMENTS(slots);
        if (!slots[slot]) {
            if (distinct >= MIN(MOST_DISTINCT, count / 3)) return 0;
            firsts[distinct++] = (uint16_t)i;
            slots[slot] = (uint16_t)distinct;
        }
        codes[i] = slots[slot] - 1;
    }
    return distinct;
}

/* Whether every record really equals the first one with its code. */
static bool codes_are_exact(double *values, size_t columns, size_t count, const uint16_t *codes,
                            const uint16_t *firsts) {
    bool differs = false;
    for (size_t c = CD_PAGE_SAMPLE; c < columns; c++) {
        const double *column = column_at(values, c);
        for (size_t i = 0; i < count; i++) {
            double first = column[firsts[codes[i]]];
            differs |= column[i] != first && (column[i] == column[i] || first == first); // NOLINT
        }
    }
    return !differs;
}

/* Packs the first `filled` of the columns. */
static void append_page(GByteArray *bytes, double *values, size_t columns, size_t filled,
                        size_t count) {
    size_t start = bytes->len;
    g_byte_array_set_size(
        bytes, (guint)(start + sizeof(cd_page) + columns * sizeof(((cd_page *)NULL)->columns[0])));
    *(cd_page *)(bytes->data + start) = (cd_page){.count = (uint32_t)count};
    for (size_t c = 0; c < filled; c++) {
        cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(column_at(values, c), count);
        size_t at = cd_round_up(bytes->len, extent.packing == CD_PACK_SERIES ? 8 : 64);
        if (extent.packing == CD_PACK_DOUBLE) at += STAGGER;
        g_byte_array_set_size(bytes, (guint)(at + cd_packing_size(extent.packing, count)));
        CD_SIMD_PICK(cd_packing_pack)
        (extent.packing, column_at(values, c), count, bytes->data + at);
        cd_page *page = (cd_page *)(bytes->data + start);
        page->columns[c].lent = NULL;
        page->columns[c].offset = (uint32_t)(at - start);
        page->columns[c].packing = (uint16_t)extent.packing;
        page->columns[c].has_missing = extent.missing;
    }
}

/* Moves the distinct rows to the front, padded to a multiple of 8, and returns how many that makes.
 */
static size_t keep_distinct(double *values, size_t columns, const uint16_t *firsts,
                            size_t distinct) {
    size_t count = cd_round_up(distinct, 8);
    for (size_t c = 0; c < columns; c++) {
        double *column = column_at(values, c);
        for (size_t i = 0; i < count; i++) column[i] = column[i < distinct ? firsts[i] : 0];
    }
    return count;
}

/* Packs `values`, which are [column][CD_PAGE_RECORDS], with `count` a multiple of 8. The code
 * column is scratch. */
static GByteArray *pack_page(double *values, size_t columns, size_t count, bool seek_repeats) {
    uint16_t codes[CD_PAGE_RECORDS], firsts[MOST_DISTINCT];
    size_t distinct = seek_repeats ? find_distinct(values, columns, count, codes, firsts) : 0;
    if (distinct && !codes_are_exact(values, columns, count, codes, firsts)) distinct = 0;
    for (size_t i = 0; i < count; i++) column_at(values, CD_PAGE_CODE)[i] = distinct ? codes[i] : 0;

    GByteArray *bytes = g_byte_array_sized_new((guint)(columns * count * sizeof(double)));
    append_page(bytes, values, columns, columns, count);
    if (distinct) {
        ((cd_page *)bytes->data)->distinct = bytes->len;
        append_page(bytes, values, columns, columns,
                    keep_distinct(values, columns, firsts, distinct));
    }
    return bytes;
}

typedef struct {
    size_t source;             /* column of the blocks; CD_NONE for a mark that they lack */
    cd_plugin_support support; /* the narrowest that a plugin asks for */
    const char *plugin;        /* the one that asks */
    bool of_tracks;            /* its counts may be fractions */
    double remainder;          /* of rounding divided counts, in the present block */
} input_column;

/* Takes over both lists. */
static cd_data *data_new(GPtrArray *specs, GPtrArray *places, size_t memory) {
    cd_data *data = g_new(cd_data, 1);
    *data = (cd_data){.columns = CD_PAGE_FIRST_INPUT,
                      .has_positions = true,
                      .specs = specs,
                      .places = places,
                      .pages = cd_store_new(memory),
                      .seek_repeats = true,
                      .inputs = g_array_new(false, true, sizeof(input_column)),
                      .sample = CD_NONE};
    return data;
}

static size_t add_input(cd_data *data, size_t source) {
    g_array_append_vals(data->inputs, &(input_column){.source = source}, 1);
    return data->columns++;
}

/* place_of[column of the blocks] is its column in the pages, or 0 while it has none. */
static bool add_inputs(cd_data *data, cd_spec *spec, size_t *place_of) {
    size_t count = spec->setup.responses + spec->setup.predictors, *places = g_new(size_t, count);
    g_ptr_array_add(data->specs, cd_spec_ref(spec));
    g_ptr_array_add(data->places, places);
    for (size_t c = 0; c < count; c++) {
        if (cd_spec_may_lack(spec, data->header) &&
            cd_header_find(data->header, spec->columns[c].name) == CD_NONE) {
            places[c] = add_input(data, CD_NONE);
            continue;
        }
        size_t source = cd_header_require_number(data->header, spec->columns[c].name);
        if (source == CD_NONE) return false;
        if (!place_of[source]) place_of[source] = add_input(data, source);
        places[c] = place_of[source];
        input_column *column =
            &g_array_index(data->inputs, input_column, places[c] - CD_PAGE_FIRST_INPUT);
        if (c < spec->setup.responses && spec->plugin->support > column->support)
            *column = (input_column){source, spec->plugin->support, spec->plugin->name,
                                     .of_tracks = cd_plugin_counts_tracks(spec->plugin)};
    }
    return true;
}

cd_data *cd_data_new(const cd_header *header, cd_spec *const *specs, size_t spec_count,
                     size_t memory) {
    g_autoptr(cd_data) data =
        data_new(g_ptr_array_new_with_free_func((GDestroyNotify)cd_spec_unref),
                 g_ptr_array_new_with_free_func(g_free), memory);
    data->header = header;
    g_autofree size_t *place_of = g_new0(size_t, header->column_count);
    for (size_t i = 0; i < spec_count; i++)
        if (!add_inputs(data, specs[i], place_of)) return NULL;
    for (size_t i = 0; i < spec_count && !data->background; i++)
        if (specs[i]->libraries) data->background = add_input(data, cd_header_background(header));
    return g_steal_pointer(&data);
}

cd_data *cd_data_for_model(const cd_header *header, const cd_model *model) {
    g_autofree cd_spec **specs = g_new(cd_spec *, model->emission_count);
    for (size_t i = 0; i < model->emission_count; i++) specs[i] = model->emissions[i]->spec;
    cd_data *data = cd_data_new(header, specs, model->emission_count, SIZE_MAX);
    if (data) data->seek_repeats = false; /* it pays only over many passes */
    return data;
}

void cd_data_free(cd_data *data) {
    if (!data) return;
    g_ptr_array_unref(data->specs);
    if (!data->borrowed) {
        g_ptr_array_unref(data->places);
        cd_store_free(data->pages);
        g_array_unref(data->inputs);
        g_free(data->staged);
    }
    g_free(data);
}

/* Where the next record of a column goes. */
static double *staging(cd_data *data, size_t column) {
    if (!data->staged) data->staged = g_new(double, data->columns *CD_PAGE_RECORDS);
    return data->staged + column * CD_PAGE_RECORDS + data->count % CD_PAGE_RECORDS;
}

/* Returns the store's copy, which is good only if the store has kept it in memory. */
static cd_page *store_bytes(cd_data *data, const GByteArray *bytes) {
    cd_page *page = memcpy(cd_store_room(bytes->len), bytes->data, bytes->len);
    return cd_store_add(data->pages, page, bytes->len) ? page : NULL;
}

static bool store_page(cd_data *data, size_t count) {
    g_autoptr(GByteArray) bytes = pack_page(data->staged, data->columns, count, data->seek_repeats);
    return store_bytes(data, bytes) != NULL;
}

static bool advance(cd_data *data, size_t count) {
    data->count += count;
    return data->count % CD_PAGE_RECORDS || store_page(data, CD_PAGE_RECORDS);
}

bool cd_support_allows(cd_plugin_support support, cd_extent extent) {
    if (support == CD_SUPPORT_REAL)
        return extent.minimum >= -LARGEST_VALUE && extent.maximum <= LARGEST_VALUE;
    return extent.whole && extent.minimum >= 0 &&
           (support == CD_SUPPORT_COUNT || extent.maximum <= 1);
}

static bool allows(const input_column *column, cd_extent extent) {
    return column->of_tracks ? extent.minimum >= 0 && cd_support_allows(CD_SUPPORT_REAL, extent)
                             : cd_support_allows(column->support, extent);
}

static bool check_values(const cd_data *data, const input_column *column, cd_block *block,
                         size_t first, const double *values, size_t count, bool *has_missing) {
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, count);
    *has_missing = extent.missing;
    if (allows(column, extent)) return true;
    size_t bad = 0;
    while (allows(column, CD_SIMD_PICK(cd_packing_extent)(values + bad, 1))) bad++;
    size_t start = cd_header_role(data->header, CD_ROLE_START);
    g_autofree char *place =
        start == CD_NONE
            ? g_strdup_printf("record %zu", data->count + bad + 1)
            : g_strdup_printf("%s:%.0f", cd_names_at(data->header->chromosomes, block->chromosome),
                              cd_block_numbers(block, start)[first + bad]);
    const char *name = data->header->columns[column->source].name;
    if (column->support == CD_SUPPORT_REAL || (column->of_tracks && values[bad] > 0))
        return cd_fail("column '%s' holds %g at %s; a model takes values within %g of zero", name,
                       values[bad], place, LARGEST_VALUE);
    return cd_fail("column '%s' holds %.10g at %s, but %s needs %s", name, values[bad], place,
                   column->plugin,
                   column->of_tracks                     ? "values of 0 or more"
                   : column->support == CD_SUPPORT_COUNT ? "counts"
                                                         : "0 or 1; run binarize first");
}

static void find_gaps(cd_data *data, cd_block *block, double *gaps) {
    if (!cd_block_positions(block, data->header, gaps)) {
        data->has_positions = false;
        memset(gaps, 0, block->count * sizeof *gaps);
    }
    bool continues = block->sample == data->sample && block->chromosome == data->chromosome;
    double before = continues ? data->position : NAN;
    data->sample = block->sample;
    data->chromosome = block->chromosome;
    bool backwards = false;
    for (size_t i = 0; i < block->count; i++) {
        double position = gaps[i];
        gaps[i] = position - before;
        backwards |= position < before;
        before = position;
    }
    data->position = before;
    if (backwards) data->has_positions = false;
}

static void stage_gaps_and_sample(cd_data *data, const cd_block *block, const double *gaps,
                                  size_t count) {
    memcpy(staging(data, CD_PAGE_GAP), gaps, count * sizeof *gaps);
    double *samples = staging(data, CD_PAGE_SAMPLE), sample = (double)block->sample;
#pragma omp simd
    for (size_t i = 0; i < count; i++) samples[i] = sample;
}

static cd_packed packed_input(cd_block *block, const input_column *column) {
    static const double missing[] = {NAN, 0, NAN};
    return column->source == CD_NONE
               ? (cd_packed){CD_PACK_SERIES, block->count, sizeof missing, missing}
               : *cd_block_packed(block, column->source);
}

static double size_factor(const cd_data *data, size_t input, size_t sample) {
    size_t source = g_array_index(data->inputs, input_column, input).source;
    return source == CD_NONE ? 1 : cd_size_factor(&data->header->columns[source], sample);
}

static bool stage(cd_data *data, cd_block *block, const double *gaps, size_t first, size_t count) {
    stage_gaps_and_sample(data, block, gaps + first, count);
    for (guint c = 0; c < data->inputs->len; c++) {
        input_column *column = &g_array_index(data->inputs, input_column, c);
        cd_packed packed = packed_input(block, column);
        double *values = staging(data, CD_PAGE_FIRST_INPUT + c);
        CD_SIMD_PICK(cd_packing_unpack)(&packed, first, count, values);
        bool has_missing;
        if (!check_values(data, column, block, first, values, count, &has_missing)) return false;
        if (first == 0) column->remainder = 0;
        double factor = size_factor(data, c, block->sample);
        if (factor != 1)
            cd_divide_column(&data->header->columns[column->source], factor, values, count,
                             column->support == CD_SUPPORT_COUNT ? &column->remainder : NULL);
    }
    return advance(data, count);
}

static bool append_all(cd_data *data, cd_block *block) {
    double gaps[CD_BLOCK_RECORDS];
    find_gaps(data, block, gaps);
    for (size_t first = 0, count; first < block->count; first += count) {
        count = MIN(block->count - first, CD_PAGE_RECORDS - data->count % CD_PAGE_RECORDS);
        if (!stage(data, block, gaps, first, count)) return false;
    }
    return true;
}

bool cd_data_append(cd_data *data, cd_block *block) {
    if (!data->only_informed || !data->background) return append_all(data, block);
    const cd_header *header = data->header;
    const double *background = cd_block_numbers(block, cd_header_background(header));
    uint32_t rows[CD_BLOCK_RECORDS], count = 0;
    for (uint32_t i = 0; i < block->count; i++) {
        rows[count] = i;
        count += background[i] > 0;
    }
    if (count == 0 || count == block->count) return count == 0 || append_all(data, block);
    g_autoptr(cd_block) informed = cd_block_new();
    cd_block_reset(informed, block->sample, block->chromosome, count);
    for (size_t i = 0; i < data->inputs->len + CD_ROLE_ID - CD_ROLE_START; i++) {
        size_t column =
            i < data->inputs->len
                ? g_array_index(data->inputs, input_column, i).source
                : cd_header_role(header, (cd_role)(CD_ROLE_START + i - data->inputs->len));
        if (column != CD_NONE) cd_block_put_from(informed, column, block, column, rows);
    }
    return append_all(data, informed);
}

bool cd_data_lend(cd_data *data, cd_block *block) {
    bool divided = false;
    for (guint c = 0; c < data->inputs->len; c++)
        divided |= size_factor(data, c, block->sample) != 1;
    if (divided || block->count != CD_PAGE_RECORDS || data->count % CD_PAGE_RECORDS)
        return cd_data_append(data, block);
    double gaps[CD_BLOCK_RECORDS], room[CD_BLOCK_RECORDS];
    find_gaps(data, block, gaps);
    stage_gaps_and_sample(data, block, gaps, block->count);
    memset(staging(data, CD_PAGE_CODE), 0, CD_PAGE_RECORDS * sizeof(double));
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    append_page(bytes, data->staged, data->columns, CD_PAGE_FIRST_INPUT, CD_PAGE_RECORDS);
    cd_page *page = store_bytes(data, bytes);
    if (!page) return false;
    g_assert(cd_store_peek(data->pages, data->count / CD_PAGE_RECORDS) == page);
    for (guint c = 0; c < data->inputs->len; c++) {
        const input_column *column = &g_array_index(data->inputs, input_column, c);
        cd_packed packed = packed_input(block, column);
        const double *values = packed.packing == CD_PACK_DOUBLE ? packed.bytes : room;
        if (values == room) CD_SIMD_PICK(cd_packing_unpack)(&packed, 0, block->count, room);
        bool has_missing;
        if (!check_values(data, column, block, 0, values, block->count, &has_missing)) return false;
        page->columns[CD_PAGE_FIRST_INPUT + c].lent = packed.bytes;
        page->columns[CD_PAGE_FIRST_INPUT + c].packing = (uint16_t)packed.packing;
        page->columns[CD_PAGE_FIRST_INPUT + c].has_missing = has_missing;
    }
    data->count += block->count;
    return true;
}

bool cd_data_fill(cd_data *data, const cd_source *source) {
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; cd_source_block(source, i, block); i++)
        if (!cd_data_append(data, block)) return false;
    if (!cd_data_finish(data)) return false;
    cd_data_describe(data);
    return true;
}

cd_data *cd_data_of_source(const cd_model *model, const cd_source *source) {
    g_autoptr(cd_data) data = cd_data_for_model(source->header, model);
    return data && cd_data_fill(data, source) ? g_steal_pointer(&data) : NULL;
}

bool cd_data_finish(cd_data *data) {
    size_t count = data->count % CD_PAGE_RECORDS, padded = cd_round_up(count, CD_PLUGIN_BLOCK);
    for (size_t c = 0; count && c < data->columns; c++) {
        double *next = staging(data, c);
        for (size_t i = 0; i < padded - count; i++) next[i] = next[-1];
    }
    bool stored = !count || store_page(data, padded);
    g_clear_pointer(&data->staged, g_free);
    data->header = NULL;
    return stored;
}

const cd_page *cd_data_page(const cd_data *data, size_t index, GByteArray *room) {
    const cd_page *page = cd_store_peek(data->pages, index);
    if (page) return page;
    g_byte_array_set_size(room, (guint)cd_store_size(data->pages, index));
    cd_store_read(data->pages, index, 0, room->len, room->data);
    return (const cd_page *)room->data;
}

void cd_data_read(const cd_data *data, size_t column, double *values) {
    g_autoptr(GByteArray) room = g_byte_array_new();
    for (size_t first = 0; first < data->count; first += CD_PAGE_RECORDS) {
        const cd_page *page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        cd_page_read(page, column, 0, MIN(CD_PAGE_RECORDS, data->count - first), values + first);
    }
}

cd_data *cd_data_under(const cd_data *data, GPtrArray *specs) {
    cd_data *view = g_memdup2(data, sizeof *data);
    view->specs = specs;
    view->borrowed = true;
    return view;
}

static cd_data *empty_like(const cd_data *data, size_t memory) {
    cd_data *copy = data_new(g_ptr_array_ref(data->specs), g_ptr_array_ref(data->places), memory);
    copy->has_positions = data->has_positions;
    copy->columns = data->columns;
    copy->background = data->background;
    return copy;
}

cd_data *cd_data_spaced(const cd_data *data, size_t spacing, uint32_t *order) {
    g_autoptr(cd_data) copy = empty_like(data, CD_ANALYSIS_MEMORY);
    size_t count = data->count;
    g_autofree double *values = g_new(double, (data->columns * count));
    for (size_t c = 0; c < data->columns; c++) cd_data_read(data, c, values + c * count);
    const double *gaps = values + CD_PAGE_GAP * count;
    for (size_t first = 0; first < spacing; first++)
        for (size_t i = first; i < count; i += spacing) {
            for (size_t c = 0; c < data->columns; c++) *staging(copy, c) = values[c * count + i];
            for (size_t back = 1; back < spacing && back <= i; back++)
                *staging(copy, CD_PAGE_GAP) += gaps[i - back];
            order[copy->count] = (uint32_t)i;
            if (!advance(copy, 1)) return NULL;
        }
    return cd_data_finish(copy) ? g_steal_pointer(&copy) : NULL;
}

cd_data *cd_data_subset(const cd_data *data, size_t length, const bool *keep, size_t memory) {
    g_autoptr(cd_data) subset = empty_like(data, memory);
    g_autoptr(GByteArray) room = g_byte_array_new();
    const cd_page *page = NULL;
    for (size_t s = 0, first = 0; first < data->count; s++, first += length) {
        if (first % CD_PAGE_RECORDS == 0) page = NULL;
        if (!keep[s]) continue;
        if (!page) page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        size_t count = MIN(length, data->count - first);
        for (size_t c = 0; c < data->columns; c++)
            cd_page_read(page, c, first % CD_PAGE_RECORDS, count, staging(subset, c));
        if (s && !keep[s - 1]) *staging(subset, CD_PAGE_GAP) = NAN;
        if (!advance(subset, count)) return NULL;
    }
    return cd_data_finish(subset) ? g_steal_pointer(&subset) : NULL;
}

void cd_column_see(cd_plugin_column *column, const double *values, size_t count, bool afresh) {
    if (afresh)
        *column =
            (cd_plugin_column){column->name, .variance = 1, .library_size = column->library_size};
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, count);
    if (extent.minimum > extent.maximum) return;
    column->minimum = column->observed > 0 ? fmin(column->minimum, extent.minimum) : extent.minimum;
    column->maximum = column->observed > 0 ? fmax(column->maximum, extent.maximum) : extent.maximum;
    cd_moments all = {column->observed, column->mean, column->observed * column->variance};
    cd_moments_merge(&all, cd_moments_of(values, count));
    column->observed = all.count;
    column->mean = all.mean;
    column->variance = all.squares / all.count;
}

void cd_data_describe(const cd_data *data) {
    g_autoptr(GByteArray) room = g_byte_array_new();
    for (size_t first = 0; first < data->count; first += CD_PAGE_RECORDS) {
        const cd_page *page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        size_t records = MIN(CD_PAGE_RECORDS, data->count - first);
        for (guint e = 0; e < data->specs->len; e++) {
            cd_spec *spec = data->specs->pdata[e];
            for (size_t c = 0; c < spec->setup.responses + spec->setup.predictors; c++) {
                double values[CD_PAGE_RECORDS];
                cd_page_read(page, cd_data_column(data, e, c), 0, records, values);
                cd_column_see(&spec->columns[c], values, records, first == 0);
            }
        }
    }
}
