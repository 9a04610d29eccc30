#include "hmm/engine/data.h"

#include <math.h>

#include "base/error.h"
#include "base/store.h"

#define LARGEST_VALUE 1e100 /* sums of squares must stay finite */

typedef struct {
    size_t source;             /* column of the blocks */
    cd_plugin_support support; /* the narrowest that a plugin asks for */
    const char *plugin;        /* the one that asks */
} input;

struct cd_data {
    cd_names *names; /* of the inputs */
    cd_store *pages;
    size_t count;
    bool has_positions, seek_repeats;
    /* While appending: */
    const cd_header *header;
    GArray *inputs;
    double *staged; /* [column][CD_PAGE_RECORDS] */
    size_t sample, chromosome;
    double position;
};

static cd_data *data_new(size_t memory) {
    cd_data *data = g_new(cd_data, 1);
    *data = (cd_data){.names = cd_names_new(),
                      .pages = cd_store_new(memory),
                      .has_positions = true,
                      .seek_repeats = true,
                      .inputs = g_array_new(false, true, sizeof(input)),
                      .sample = CD_NONE};
    return data;
}

static bool add_inputs(cd_data *data, const cd_spec *spec) {
    for (size_t c = 0; c < spec->setup.responses + spec->setup.predictors; c++) {
        size_t source = cd_header_require_number(data->header, spec->columns[c].name);
        if (source == CD_NONE) return false;
        size_t index = cd_names_add(data->names, spec->columns[c].name);
        g_array_set_size(data->inputs, (guint)cd_names_count(data->names));
        input *column = &g_array_index(data->inputs, input, index);
        column->source = source;
        if (c < spec->setup.responses && spec->plugin->support > column->support)
            *column = (input){source, spec->plugin->support, spec->plugin->name};
    }
    return true;
}

cd_data *cd_data_new(const cd_header *header, cd_spec *const *specs, size_t spec_count,
                     size_t memory) {
    g_autoptr(cd_data) data = data_new(memory);
    data->header = header;
    for (size_t i = 0; i < spec_count; i++)
        if (!add_inputs(data, specs[i])) return NULL;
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
    cd_names_free(data->names);
    cd_store_free(data->pages);
    g_array_unref(data->inputs);
    g_free(data->staged);
    g_free(data);
}

size_t cd_data_count(const cd_data *data) { return data->count; }

bool cd_data_has_positions(const cd_data *data) { return data->has_positions; }

size_t cd_data_columns(const cd_data *data) {
    return CD_PAGE_FIRST_INPUT + cd_names_count(data->names);
}

size_t cd_data_column(const cd_data *data, const char *name) {
    size_t index = cd_names_find(data->names, name);
    if (index != CD_NONE) return CD_PAGE_FIRST_INPUT + index;
    cd_fail("the data have no column '%s'", name);
    return CD_NONE;
}

/* Where the next record of a column goes. */
static double *staging(cd_data *data, size_t column) {
    if (!data->staged) data->staged = g_new(double, cd_data_columns(data) * CD_PAGE_RECORDS);
    return data->staged + column * CD_PAGE_RECORDS + data->count % CD_PAGE_RECORDS;
}

static bool store_page(cd_data *data, size_t count) {
    size_t size;
    cd_page *page =
        cd_page_new(data->staged, cd_data_columns(data), count, data->seek_repeats, &size);
    return cd_store_add(data->pages, page, size);
}

static bool advance(cd_data *data, size_t count) {
    data->count += count;
    return data->count % CD_PAGE_RECORDS || store_page(data, CD_PAGE_RECORDS);
}

static bool is_supported(cd_extent extent, cd_plugin_support support) {
    if (support == CD_SUPPORT_REAL)
        return extent.minimum >= -LARGEST_VALUE && extent.maximum <= LARGEST_VALUE;
    return extent.whole && extent.minimum >= 0 &&
           (support == CD_SUPPORT_COUNT || extent.maximum <= 1);
}

static bool check_values(const cd_data *data, const input *column, cd_block *block, size_t first,
                         const double *values, size_t count, bool *has_missing) {
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, count);
    *has_missing = extent.missing;
    if (is_supported(extent, column->support)) return true;
    size_t bad = 0;
    while (is_supported(CD_SIMD_PICK(cd_packing_extent)(values + bad, 1), column->support)) bad++;
    size_t start = cd_header_role(data->header, CD_ROLE_START);
    g_autofree char *place =
        start == CD_NONE
            ? g_strdup_printf("record %zu", data->count + bad + 1)
            : g_strdup_printf("%s:%.0f", cd_names_at(data->header->chromosomes, block->chromosome),
                              cd_block_numbers(block, start)[first + bad]);
    const char *name = data->header->columns[column->source].name;
    if (column->support == CD_SUPPORT_REAL)
        return cd_fail("column '%s' holds %g at %s; a model takes values within %g of zero", name,
                       values[bad], place, LARGEST_VALUE);
    return cd_fail("column '%s' holds %.10g at %s, but %s needs %s", name, values[bad], place,
                   column->plugin,
                   column->support == CD_SUPPORT_COUNT ? "counts" : "0 or 1; run binarize first");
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

static void stage_places(cd_data *data, const cd_block *block, const double *gaps, size_t count) {
    memcpy(staging(data, CD_PAGE_GAP), gaps, count * sizeof *gaps);
    double *samples = staging(data, CD_PAGE_SAMPLE), sample = (double)block->sample;
#pragma omp simd
    for (size_t i = 0; i < count; i++) samples[i] = sample;
}

static bool stage(cd_data *data, cd_block *block, const double *gaps, size_t first, size_t count) {
    stage_places(data, block, gaps + first, count);
    for (guint c = 0; c < data->inputs->len; c++) {
        const input *column = &g_array_index(data->inputs, input, c);
        const cd_packed *packed = cd_block_packed(block, column->source);
        double *values = staging(data, CD_PAGE_FIRST_INPUT + c);
        CD_SIMD_PICK(cd_packing_unpack)(packed, first, count, values);
        bool has_missing;
        if (!check_values(data, column, block, first, values, count, &has_missing)) return false;
    }
    return advance(data, count);
}

bool cd_data_append(cd_data *data, cd_block *block) {
    double gaps[CD_BLOCK_RECORDS];
    find_gaps(data, block, gaps);
    for (size_t first = 0, count; first < block->count; first += count) {
        count = MIN(block->count - first, CD_PAGE_RECORDS - data->count % CD_PAGE_RECORDS);
        if (!stage(data, block, gaps, first, count)) return false;
    }
    return true;
}

bool cd_data_lend(cd_data *data, cd_block *block) {
    if (block->count != CD_PAGE_RECORDS || data->count % CD_PAGE_RECORDS)
        return cd_data_append(data, block);
    double gaps[CD_BLOCK_RECORDS], room[CD_BLOCK_RECORDS];
    find_gaps(data, block, gaps);
    stage_places(data, block, gaps, block->count);
    size_t size;
    cd_page *page = cd_page_new_empty(data->staged, cd_data_columns(data), &size);
    if (!cd_store_add(data->pages, page, size)) return false;
    g_assert(cd_store_peek(data->pages, data->count / CD_PAGE_RECORDS) == page);
    for (guint c = 0; c < data->inputs->len; c++) {
        const input *column = &g_array_index(data->inputs, input, c);
        const cd_packed *packed = cd_block_packed(block, column->source);
        const double *values = packed->packing == CD_PACK_DOUBLE ? packed->bytes : room;
        if (values == room) CD_SIMD_PICK(cd_packing_unpack)(packed, 0, block->count, room);
        bool has_missing;
        if (!check_values(data, column, block, 0, values, block->count, &has_missing)) return false;
        cd_page_lend(page, CD_PAGE_FIRST_INPUT + c, packed, has_missing);
    }
    data->count += block->count;
    return true;
}

bool cd_data_append_table(cd_data *data, cd_table *table) {
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; cd_table_block(table, i, block); i++)
        if (!cd_data_append(data, block)) return false;
    return cd_data_finish(data);
}

bool cd_data_finish(cd_data *data) {
    size_t count = data->count % CD_PAGE_RECORDS, padded = cd_round_up(count, CD_PLUGIN_BLOCK);
    for (size_t c = 0; count && c < cd_data_columns(data); c++) {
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
    return cd_store_read(data->pages, index, room->data) ? (const cd_page *)room->data : NULL;
}

bool cd_data_read(const cd_data *data, size_t column, double *values) {
    g_autoptr(GByteArray) room = g_byte_array_new();
    for (size_t first = 0; first < data->count; first += CD_PAGE_RECORDS) {
        const cd_page *page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        if (!page) return false;
        cd_page_read(page, column, 0, MIN(CD_PAGE_RECORDS, data->count - first), values + first);
    }
    return true;
}

cd_data *cd_data_subset(const cd_data *data, size_t length, const bool *keep, size_t memory) {
    g_autoptr(cd_data) subset = data_new(memory);
    subset->has_positions = data->has_positions;
    for (size_t c = 0; c < cd_names_count(data->names); c++)
        cd_names_add(subset->names, cd_names_at(data->names, c));
    g_autoptr(GByteArray) room = g_byte_array_new();
    const cd_page *page = NULL;
    for (size_t s = 0, first = 0; first < data->count; s++, first += length) {
        if (first % CD_PAGE_RECORDS == 0) page = NULL;
        if (!keep[s]) continue;
        if (!page && !(page = cd_data_page(data, first / CD_PAGE_RECORDS, room))) return NULL;
        size_t count = MIN(length, data->count - first);
        for (size_t c = 0; c < cd_data_columns(data); c++)
            cd_page_read(page, c, first % CD_PAGE_RECORDS, count, staging(subset, c));
        if (s && !keep[s - 1]) *staging(subset, CD_PAGE_GAP) = NAN;
        if (!advance(subset, count)) return NULL;
    }
    return cd_data_finish(subset) ? g_steal_pointer(&subset) : NULL;
}
