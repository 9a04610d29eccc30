#include "formats/signal/bigwig_reader.h"

#include <htslib/hts_endian.h>
#include <libdeflate.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"

enum {
    FILE_HEADER = 64,
    NAME_TREE_HEADER = 32,
    INDEX_HEADER = 48,
    NODE_HEADER = 4,
    INDEX_LEAF = 32,
    INDEX_BRANCH = 24,
    SECTION_HEADER = 24,
    SECTION_LIMIT = SECTION_HEADER + 12 * UINT16_MAX,
    DEEPEST = 64
};
enum { BEDGRAPH = 1, VARIABLE_STEP, FIXED_STEP };

struct cd_bigwig {
    int descriptor;
    const char *name;
    uint64_t size;
    size_t section_limit; /* bytes, inflated; 0 when sections are not compressed */
    GPtrArray *sections;  /* a GArray for each chromosome */
};

/* A walk through the tree of names, or through the index; their nodes have one shape. */
typedef struct tree_walk tree_walk;
struct tree_walk {
    cd_bigwig *bigwig;
    size_t leaf_size, branch_size; /* a branch ends with the offset of its child */
    bool (*take_leaf)(tree_walk *walk, const uint8_t *leaf);
    uint64_t bytes_left; /* a damaged tree that leads in circles runs out of these */
    char **names;
    uint32_t *lengths;
    size_t name_count;
};

static bool fail_damaged(const cd_bigwig *bigwig) {
    return cd_fail("%s is a bigWig that is cut short or damaged; copy or make it again",
                   bigwig->name);
}

static bool read_at(const cd_bigwig *bigwig, uint64_t offset, void *bytes, size_t size) {
    if (offset > bigwig->size) return fail_damaged(bigwig);
    ssize_t got = pread(bigwig->descriptor, bytes, size, (off_t)offset);
    if (got < 0) return cd_fail_errno("cannot read %s", bigwig->name);
    return (size_t)got == size || fail_damaged(bigwig);
}

static bool walk_node(tree_walk *walk, uint64_t offset, int depth) {
    uint8_t header[NODE_HEADER];
    if (!read_at(walk->bigwig, offset, header, sizeof header)) return false;
    bool is_leaf = header[0];
    size_t item_size = is_leaf ? walk->leaf_size : walk->branch_size;
    size_t size = le_to_u16(header + 2) * item_size;
    if (depth > DEEPEST || size + NODE_HEADER > walk->bytes_left) return fail_damaged(walk->bigwig);
    walk->bytes_left -= size + NODE_HEADER;

    g_autofree uint8_t *items = g_malloc(size);
    if (!read_at(walk->bigwig, offset + NODE_HEADER, items, size)) return false;
    for (size_t at = 0; at < size; at += item_size) {
        bool sound = is_leaf ? walk->take_leaf(walk, items + at)
                             : walk_node(walk, le_to_u64(items + at + item_size - 8), depth + 1);
        if (!sound) return false;
    }
    return true;
}

static bool take_name(tree_walk *walk, const uint8_t *leaf) {
    size_t key_size = walk->leaf_size - 8, index = le_to_u32(leaf + key_size);
    if (index >= walk->name_count || walk->names[index]) return fail_damaged(walk->bigwig);
    walk->names[index] = g_strndup((const char *)leaf, key_size);
    walk->lengths[index] = le_to_u32(leaf + key_size + 4);
    return true;
}

static bool read_names(cd_bigwig *bigwig, uint64_t offset, cd_signal_file *file) {
    uint8_t header[NAME_TREE_HEADER];
    if (!read_at(bigwig, offset, header, sizeof header)) return false;
    size_t key_size = le_to_u32(header + 8), count = le_to_u64(header + 16);
    if (le_to_u32(header) != 0x78ca8c91 || key_size > CD_MAX_NAME || count > bigwig->size / 8)
        return fail_damaged(bigwig);

    g_autofree char **names = g_new0(char *, count);
    g_autofree uint32_t *lengths = g_new0(uint32_t, count);
    tree_walk walk = {bigwig,       key_size + 8, key_size + 8, take_name,
                      bigwig->size, names,        lengths,      count};
    bool sound = walk_node(&walk, offset + sizeof header, 0);
    for (size_t i = 0; i < count; i++) {
        sound = sound && (names[i] ? cd_signal_file_declare(file, names[i], lengths[i])
                                   : fail_damaged(bigwig));
        if (sound)
            g_ptr_array_add(bigwig->sections, g_array_new(false, false, sizeof(cd_signal_section)));
        g_free(names[i]);
    }
    return sound;
}

static bool fail_overlap(const cd_bigwig *bigwig) {
    return cd_fail("%s has intervals that overlap or are out of order; a track has one value for "
                   "each base",
                   bigwig->name);
}

static bool confirm_empty(const cd_bigwig *bigwig, const cd_signal_section *section) {
    g_autoptr(GArray) intervals = g_array_new(false, false, sizeof(cd_signal_interval));
    return cd_bigwig_load(bigwig, section, intervals) &&
           (intervals->len == 0 || fail_overlap(bigwig));
}

static bool take_section(tree_walk *walk, const uint8_t *leaf) {
    uint32_t chromosome = le_to_u32(leaf);
    uint64_t size = le_to_u64(leaf + 24);
    cd_signal_section section = {le_to_u32(leaf + 4), le_to_u32(leaf + 12), le_to_u64(leaf + 16),
                                 (uint32_t)size, chromosome};
    if (chromosome >= walk->bigwig->sections->len || le_to_u32(leaf + 8) != chromosome ||
        section.end < section.start || size > 2 * (uint64_t)SECTION_LIMIT)
        return fail_damaged(walk->bigwig);
    GArray *sections = g_ptr_array_index(walk->bigwig->sections, chromosome);
    if (sections->len > 0) {
        /* libBigWig overstates where a fixed-step section ends, and may list an empty one after it
         * under the same range. Loading finds intervals that truly overlap. */
        cd_signal_section *previous =
            &g_array_index(sections, cd_signal_section, sections->len - 1);
        if (section.start < previous->start ||
            (section.start == previous->start && section.start < previous->end))
            return confirm_empty(walk->bigwig, &section);
        previous->end = MIN(previous->end, section.start);
    }
    g_array_append_val(sections, section);
    return true;
}

static bool read_index(cd_bigwig *bigwig, uint64_t offset) {
    if (offset == 0) return true; /* libBigWig writes no index for a file with no intervals */
    uint8_t header[INDEX_HEADER];
    if (!read_at(bigwig, offset, header, sizeof header)) return false;
    if (le_to_u32(header) != 0x2468ace0) return fail_damaged(bigwig);
    tree_walk walk = {.bigwig = bigwig,
                      .leaf_size = INDEX_LEAF,
                      .branch_size = INDEX_BRANCH,
                      .take_leaf = take_section,
                      .bytes_left = bigwig->size};
    return walk_node(&walk, offset + sizeof header, 0);
}

static bool read_layout(cd_bigwig *bigwig, cd_signal_file *file) {
    uint8_t header[FILE_HEADER], last[4];
    if (!read_at(bigwig, 0, header, sizeof header) ||
        !read_at(bigwig, bigwig->size - sizeof last, last, sizeof last))
        return false;
    /* From version 4 on, a whole file ends as it starts. */
    if (le_to_u16(header + 4) >= 4 && memcmp(last, CD_BIGWIG_MAGIC, sizeof last) != 0)
        return fail_damaged(bigwig);
    bigwig->section_limit = MIN(le_to_u32(header + 52), (size_t)SECTION_LIMIT);
    return read_names(bigwig, le_to_u64(header + 8), file) &&
           read_index(bigwig, le_to_u64(header + 24));
}

cd_bigwig *cd_bigwig_open(int descriptor, cd_signal_file *file) {
    cd_bigwig *bigwig = g_new(cd_bigwig, 1);
    *bigwig =
        (cd_bigwig){.descriptor = descriptor,
                    .name = file->name,
                    .size = (uint64_t)lseek(descriptor, 0, SEEK_END),
                    .sections = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    if (!read_layout(bigwig, file)) g_clear_pointer(&bigwig, cd_bigwig_free);
    return bigwig;
}

void cd_bigwig_free(cd_bigwig *bigwig) {
    if (!bigwig) return;
    close(bigwig->descriptor);
    g_ptr_array_unref(bigwig->sections);
    g_free(bigwig);
}

const GArray *cd_bigwig_sections(const cd_bigwig *bigwig, size_t chromosome) {
    return g_ptr_array_index(bigwig->sections, chromosome);
}

/* NULL after cd_fail(). */
static uint8_t *read_section(const cd_bigwig *bigwig, const cd_signal_section *section,
                             size_t *size) {
    g_autofree uint8_t *stored = g_malloc(section->size + 1);
    *size = section->size;
    if (!read_at(bigwig, section->place, stored, section->size)) return NULL;
    if (bigwig->section_limit == 0) return g_steal_pointer(&stored);

    g_autofree uint8_t *plain = g_malloc(bigwig->section_limit);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool sound = libdeflate_zlib_decompress(inflater, stored, section->size, plain,
                                            bigwig->section_limit, size) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return sound || fail_damaged(bigwig) ? g_steal_pointer(&plain) : NULL;
}

/* Each item ends with its value, and holds what the section's header does not say of its place. */
static void unpack_items(const uint8_t *header, size_t item_size, GArray *intervals) {
    int64_t first = le_to_u32(header + 4), step = le_to_u32(header + 12);
    int64_t span = le_to_u32(header + 16);
    int type = header[20];
    const uint8_t *item = header + SECTION_HEADER;
    cd_signal_interval *out = (cd_signal_interval *)intervals->data;
    for (guint i = 0, count = intervals->len; i < count; i++, item += item_size) {
        int64_t start = type == FIXED_STEP ? first + i * step : le_to_u32(item);
        int64_t end = type == BEDGRAPH ? le_to_u32(item + 4) : start + span;
        float value = le_to_float(item + item_size - 4);
        out[i] = (cd_signal_interval){start, end, isfinite(value) ? value : NAN};
    }
}

static bool is_in_order(const GArray *intervals, const cd_signal_section *section) {
    int64_t reached = section->start;
    bool ordered = true;
    for (guint i = 0; i < intervals->len; i++) {
        const cd_signal_interval *interval = &g_array_index(intervals, cd_signal_interval, i);
        ordered &= (interval->start >= reached) & (interval->end >= interval->start);
        reached = interval->end;
    }
    return ordered && reached <= section->end;
}

bool cd_bigwig_load(const cd_bigwig *bigwig, const cd_signal_section *section, GArray *intervals) {
    static const size_t item_sizes[] = {[BEDGRAPH] = 12, [VARIABLE_STEP] = 8, [FIXED_STEP] = 4};
    size_t size;
    g_autofree uint8_t *bytes = read_section(bigwig, section, &size);
    if (!bytes) return false;
    if (size < SECTION_HEADER || le_to_u32(bytes) != section->chromosome || bytes[20] < BEDGRAPH ||
        bytes[20] > FIXED_STEP)
        return fail_damaged(bigwig);
    size_t item_size = item_sizes[bytes[20]];
    guint count = le_to_u16(bytes + 22);
    if (SECTION_HEADER + count * item_size > size) return fail_damaged(bigwig);

    g_array_set_size(intervals, count);
    unpack_items(bytes, item_size, intervals);
    return is_in_order(intervals, section) || fail_overlap(bigwig);
}
