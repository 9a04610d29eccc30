#include "stream/rules.h"

#include "base/error.h"
#include "base/limits.h"

struct cd_rules {
    const cd_header *header;
    size_t start, end;         /* columns */
    size_t sample, chromosome; /* of the last block */
    double reached;            /* the end of its last bin */
    bool *sample_seen;
    size_t *last_sample; /* for each chromosome, plus one */
};

cd_rules *cd_rules_new(const cd_header *header) {
    cd_rules *rules = g_new(cd_rules, 1);
    *rules = (cd_rules){.header = header,
                        .start = cd_header_role(header, CD_ROLE_START),
                        .end = cd_header_role(header, CD_ROLE_END),
                        .sample = CD_NONE,
                        .sample_seen = g_new0(bool, cd_names_count(header->samples)),
                        .last_sample = g_new0(size_t, cd_names_count(header->chromosomes))};
    return rules;
}

void cd_rules_free(cd_rules *rules) {
    if (!rules) return;
    g_free(rules->sample_seen);
    g_free(rules->last_sample);
    g_free(rules);
}

static bool check_sequence(cd_rules *rules, const cd_block *block) {
    if (block->sample == rules->sample && block->chromosome == rules->chromosome) return true;
    if (block->sample != rules->sample && rules->sample_seen[block->sample])
        return cd_fail("the records of a sample do not stand together");
    if (rules->last_sample[block->chromosome] == block->sample + 1)
        return cd_fail("the records of %s do not stand together",
                       cd_names_at(rules->header->chromosomes, block->chromosome));
    rules->sample_seen[block->sample] = true;
    rules->last_sample[block->chromosome] = block->sample + 1;
    rules->sample = block->sample;
    rules->chromosome = block->chromosome;
    rules->reached = 0;
    return true;
}

/* A series is linear up to its last record, so a rule that holds at these records holds throughout:
 * the first two and the last three. That spares regular bins all unpacking. */
#define TELLING_RECORDS 5

/* Returns a column's values, or only its telling ones. */
static const double *values_of(cd_block *block, size_t column, bool telling, double *room) {
    if (!telling) return cd_block_numbers(block, column);
    const cd_packed *packed = cd_block_packed(block, column);
    CD_SIMD_PICK(cd_packing_unpack)(packed, 0, 2, room);
    CD_SIMD_PICK(cd_packing_unpack)(packed, block->count - 3, 3, room + 2);
    return room;
}

static bool is_long_series(cd_block *block, size_t column) {
    return block->count > TELLING_RECORDS &&
           cd_block_packed(block, column)->packing == CD_PACK_SERIES;
}

static cd_extent extent_of(cd_block *block, size_t column) {
    const cd_packed *packed = cd_block_packed(block, column);
    if (packed->packing == CD_PACK_UINT8) { /* states; a missing one counts as 255 */
        uint8_t least = UINT8_MAX, most = 0;
        const uint8_t *bytes = packed->bytes;
#pragma omp simd reduction(min : least) reduction(max : most)
        for (size_t i = 0; i < packed->count; i++) {
            least = MIN(least, bytes[i]);
            most = MAX(most, bytes[i]);
        }
        return (cd_extent){least, most, .whole = true, .missing = most == UINT8_MAX};
    }
    double room[TELLING_RECORDS];
    bool telling = is_long_series(block, column);
    return CD_SIMD_PICK(cd_packing_extent)(values_of(block, column, telling, room),
                                           telling ? TELLING_RECORDS : block->count);
}

static bool check_column(const cd_column *column, cd_block *block, size_t index) {
    cd_packing packing = cd_block_packed(block, index)->packing;
    if ((column->type == CD_TEXT) != (packing >= CD_PACK_STRINGS))
        return cd_fail("column '%s' is not of its stated type", column->name);
    bool is_coordinate = column->role >= CD_ROLE_START && column->role <= CD_ROLE_TSS;
    bool is_state = column->role == CD_ROLE_STATE;
    bool surely_whole = packing >= CD_PACK_UINT8 && packing <= CD_PACK_INT32;
    if (column->type != CD_INTEGER || (surely_whole && !is_coordinate && !is_state)) return true;

    cd_extent extent = extent_of(block, index);
    if (!extent.whole) return cd_fail("column '%s' should hold whole numbers", column->name);
    if (is_coordinate &&
        (extent.missing || extent.minimum < 0 || extent.maximum > CD_MAX_COORDINATE))
        return cd_fail("column '%s' should hold coordinates from 0 to %lld", column->name,
                       CD_MAX_COORDINATE);
    if (is_state && (extent.minimum < 1 || extent.maximum > CD_MAX_STATES))
        return cd_fail("column '%s' should hold states from 1 to %d", column->name, CD_MAX_STATES);
    return true;
}

static bool check_intervals(cd_rules *rules, cd_block *block) {
    double room[2][TELLING_RECORDS];
    bool telling = is_long_series(block, rules->start) && is_long_series(block, rules->end);
    size_t count = telling ? TELLING_RECORDS : block->count;
    const double *starts = values_of(block, rules->start, telling, room[0]);
    const double *ends = values_of(block, rules->end, telling, room[1]);
    bool bins = rules->header->kind == CD_KIND_BINS;
    double shortest = ends[0] - starts[0], closest = starts[0] - rules->reached;
#pragma omp simd reduction(min : shortest, closest)
    for (size_t i = 1; i < count; i++) {
        shortest = MIN(shortest, ends[i] - starts[i]);
        closest = MIN(closest, starts[i] - ends[i - 1]);
    }
    rules->reached = ends[count - 1];
    if (shortest < 0) return cd_fail("a record ends before it starts");
    return !bins || (shortest > 0 && closest >= 0) ||
           cd_fail("bins are empty, overlap or are out of order");
}

bool cd_rules_check(cd_rules *rules, cd_block *block) {
    const cd_header *header = rules->header;
    if (!block->count || block->column_count != header->column_count ||
        block->sample >= cd_names_count(header->samples) ||
        block->chromosome >= cd_names_count(header->chromosomes))
        return cd_fail("a block does not fit the header");
    for (size_t i = 0; i < header->column_count; i++)
        if (!check_column(&header->columns[i], block, i)) return false;
    return check_sequence(rules, block) &&
           (rules->start == CD_NONE || check_intervals(rules, block));
}
