#include "stream/stretches.h"

#include "base/order.h"

#define MOST_SORTED 100000 /* of more records, an even selection finds the cuts */
#define POSITION_BITS 40

/* Records at one place have the same key, and keys rise along the genome. */
typedef struct {
    int64_t key;
} place;

/* Goes through the held blocks, and finds the places of their records. */
typedef struct {
    const cd_source *source;
    cd_block *block;
    cd_names *names;       /* in the order of their first appearance */
    size_t index;          /* of the next block */
    size_t first, end;     /* the block's records */
    size_t sample, origin; /* the block's sample, and that sample's first record */
    place places[CD_BLOCK_RECORDS];
} place_walk;

static bool place_by_position(place_walk *walk) {
    double positions[CD_BLOCK_RECORDS];
    if (!cd_block_positions(walk->block, walk->source->header, positions)) return false;
    int64_t base = (int64_t)((uint64_t)walk->block->chromosome << POSITION_BITS);
    for (size_t i = 0; i < walk->block->count; i++)
        walk->places[i].key = base + (int64_t)positions[i];
    return true;
}

static bool place_by_name(place_walk *walk) {
    const cd_source *source = walk->source;
    size_t column = cd_header_role(source->header, CD_ROLE_ID);
    if (column == CD_NONE || cd_source_sample_span(source, 0) == source->sequence_count)
        return false;
    bool is_text = source->header->columns[column].type == CD_TEXT;
    const char *const *texts = is_text ? cd_block_texts(walk->block, column) : NULL;
    const double *numbers = is_text ? NULL : cd_block_numbers(walk->block, column);
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < walk->block->count; i++)
        walk->places[i].key = (int64_t)cd_names_add(
            walk->names, is_text ? texts[i] : g_ascii_dtostr(digits, sizeof digits, numbers[i]));
    return true;
}

static bool next_places(place_walk *walk) {
    if (!cd_source_block(walk->source, walk->index++, walk->block)) return false;
    walk->first = walk->end;
    walk->end += walk->block->count;
    if (walk->block->sample != walk->sample) walk->origin = walk->first;
    walk->sample = walk->block->sample;
    if (place_by_position(walk) || place_by_name(walk)) return true;
    for (size_t i = 0; i < walk->block->count; i++)
        walk->places[i].key = (int64_t)(walk->first + i - walk->origin);
    return true;
}

/* Writes the first place of each stretch but the first, and returns how many those are. */
static size_t find_cuts(place_walk *walk, size_t wanted, const uint32_t *listed, size_t count,
                        place *cuts) {
    size_t size = MIN(count, MOST_SORTED), made = 0;
    g_autofree place *sorted = g_new(place, size);
    for (size_t i = 0; i < size; i++) {
        size_t record = listed ? listed[i * count / size] : i * count / size;
        while (record >= walk->end && next_places(walk)) continue;
        sorted[i] = walk->places[record - walk->first];
    }
    if (size) qsort(sorted, size, sizeof *sorted, cd_order_integers);
    for (size_t stretch = 1; stretch < wanted; stretch++) {
        size_t at = (stretch * size + wanted - 1) / wanted;
        if (at < size && sorted[at].key > (made ? cuts[made - 1] : sorted[0]).key)
            cuts[made++] = sorted[at];
    }
    return made;
}

cd_stretches *cd_stretches_cut(const cd_source *source, size_t wanted, const uint32_t *listed,
                               size_t count) {
    cd_stretches *stretches = g_malloc0(sizeof *stretches + source->count);
    stretches->count = 1;
    if (wanted < 2) return stretches;
    g_autoptr(cd_block) block = cd_block_new();
    g_autoptr(cd_names) names = cd_names_new();
    g_autofree place_walk *walk = g_new(place_walk, 1);
    *walk = (place_walk){source, block, .names = names};
    place cuts[UINT8_MAX];
    size_t made = find_cuts(walk, wanted, listed, count, cuts);
    stretches->count += made;
    for (*walk = (place_walk){source, block, .names = names}; next_places(walk);)
        for (size_t i = 0; i < block->count; i++)
            stretches->of[walk->first + i] =
                (uint8_t)CD_COUNT_UP_TO(cuts, made, key, walk->places[i].key);
    return stretches;
}
