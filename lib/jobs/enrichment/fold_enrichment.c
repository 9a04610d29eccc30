/* Fold enrichment along a segmentation, in one pass and flat memory.
 *
 * A feature is something that falls on bases: a file's intervals, or the anchors at one offset.
 * Its fold enrichment in a group is the group's share of the feature over its share of the bases.
 */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/order.h"
#include "formats/genome/anchors.h"
#include "formats/genome/intervals.h"
#include "formats/text/file_names.h"
#include "jobs/enrichment/enrich.h"
#include "jobs/enrichment/groups.h"
#include "stream/source.h"

#define OUTSIDE CD_MAX_STATES /* the row of the background that is in no group */
#define USUAL_STEP 200

/* Bases that all belong to one group. */
typedef struct {
    int64_t start, end;
    uint64_t *hits; /* of the region's group, for each feature */
} group_region;

typedef struct {
    const char *titles; /* of the feature, the group's hits and all hits, separated by tabs */
    const GPtrArray *names;

    /* Adds what falls on some regions of a chromosome, which are in order and do not overlap. */
    void (*count)(const void *context, size_t chromosome, const group_region *regions,
                  size_t region_count);
    const void *context;
} fold_features;

/* The sums of the sample being read. */
typedef struct {
    const cd_header *header;
    const fold_features *features;
    cd_groups *groups;
    size_t sample, chromosome;
    int64_t reached; /* the end of the last record */
    uint64_t bases[OUTSIDE + 1];
    uint64_t *hits[OUTSIDE + 1]; /* NULL until the group turns up */
} fold_sums;

static void clear_sums(fold_sums *sums) {
    for (size_t row = 0; row <= OUTSIDE; row++) g_clear_pointer(&sums->hits[row], g_free);
    memset(sums->bases, 0, sizeof sums->bases);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fold_sums, clear_sums)

static group_region add_region(fold_sums *sums, uint16_t group, int64_t start, int64_t end) {
    size_t row = group == CD_GROUP_OUTSIDE ? OUTSIDE : group;
    if (!sums->hits[row]) sums->hits[row] = g_new0(uint64_t, sums->features->names->len);
    sums->bases[row] += (uint64_t)(end - start);
    return (group_region){start, end, sums->hits[row]};
}

static bool add_block(fold_sums *sums, cd_block *block, uint16_t *codes, group_region *regions) {
    if (!cd_groups_of_block(sums->groups, block, codes)) return false;
    const double *starts = cd_block_numbers(block, cd_header_role(sums->header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(sums->header, CD_ROLE_END));
    if (block->sample != sums->sample || block->chromosome != sums->chromosome) sums->reached = 0;
    sums->sample = block->sample;
    sums->chromosome = block->chromosome;
    size_t count = 0;
    for (size_t first = 0, i = 1; i <= block->count; i++) {
        if (i < block->count && codes[i] == codes[first] && starts[i] == ends[i - 1]) continue;
        int64_t start = (int64_t)starts[first];
        if (start < sums->reached)
            return cd_fail("records overlap at %s:%" PRId64 ", so they are no segmentation; for "
                           "genes, add a column with chromdom join FILE.bed and test it with -c",
                           cd_names_at(sums->header->chromosomes, block->chromosome), start);
        sums->reached = (int64_t)ends[i - 1];
        if (codes[first] != CD_GROUP_MISSING)
            regions[count++] = add_region(sums, codes[first], start, sums->reached);
        first = i;
    }
    if (count > 0)
        sums->features->count(sums->features->context, block->chromosome, regions, count);
    return true;
}

static void print_sample(const fold_sums *sums, cd_results *results) {
    const GPtrArray *names = sums->features->names;
    g_autofree uint64_t *all_hits = g_new0(uint64_t, names->len);
    uint64_t all_bases = 0;
    for (size_t row = 0; row <= OUTSIDE; row++) {
        all_bases += sums->bases[row];
        for (size_t f = 0; sums->hits[row] && f < names->len; f++)
            all_hits[f] += sums->hits[row][f];
    }
    g_autofree uint16_t *order = cd_groups_sorted(sums->groups);
    for (size_t i = 0; i < cd_groups_count(sums->groups); i++) {
        const uint64_t *hits = sums->hits[order[i]], bases = sums->bases[order[i]];
        for (size_t f = 0; hits && f < names->len; f++) {
            cd_groups_print(sums->groups, results, sums->sample, order[i]);
            cd_results_text(results, names->pdata[f]);
            cd_results_count(results, hits[f]);
            cd_results_count(results, all_hits[f]);
            cd_results_count(results, bases);
            cd_results_count(results, all_bases);
            double share = (double)bases / (double)all_bases;
            cd_results_number(results, (double)hits[f] / (double)all_hits[f] / share);
        }
    }
}

static bool print_folds(const cd_call *call, const cd_enrich_settings *settings, cd_source *source,
                        const fold_features *features) {
    const cd_header *header = source->header;
    g_autoptr(cd_groups) groups = cd_groups_new(header, settings->by, settings->significant);
    g_autofree char *titles =
        g_strconcat("group\tlabel\t", features->titles, "\tgroup_bases\tall_bases\tfold", NULL);
    g_autoptr(cd_results) results = groups ? cd_results_open(call->output, titles) : NULL;
    if (!results) return false;

    g_auto(fold_sums) sums = {.header = header, .features = features, .groups = groups};
    g_autoptr(cd_block) block = cd_block_new();
    g_autofree uint16_t *codes = g_new(uint16_t, CD_BLOCK_RECORDS);
    g_autofree group_region *regions = g_new(group_region, CD_BLOCK_RECORDS);
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK) {
        if (block->sample != sums.sample) {
            print_sample(&sums, results);
            clear_sums(&sums);
        }
        if (!add_block(&sums, block, codes, regions)) return false;
    }
    if (read == CD_READ_FAILED) return false;
    print_sample(&sums, results);
    return cd_results_finish(results);
}

/* The bases that BED files cover. */

typedef struct {
    cd_header *header;
    GPtrArray *names, *sets;
} bed_files;

/* Takes the name. */
static bool add_file(bed_files *all, const char *path, char *name) {
    bool taken = g_ptr_array_find_with_equal_func(all->names, name, g_str_equal, NULL);
    g_ptr_array_add(all->names, name);
    if (taken) return cd_fail_usage("two files would be called '%s'; give each as NAME=FILE", name);
    cd_intervals *set = cd_intervals_read_for(path, all->header);
    if (set) g_ptr_array_add(all->sets, set);
    return set != NULL;
}

static bool add_folder(bed_files *all, const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (!folder) return cd_fail_errno("cannot read %s", path);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.' && !g_str_has_suffix(name, ".tbi") && !g_str_has_suffix(name, ".csi"))
            g_ptr_array_add(files, g_build_filename(path, name, NULL));
    if (files->len == 0) return cd_fail("the folder %s holds no files", path);
    g_ptr_array_sort(files, cd_order_texts);
    for (size_t i = 0; i < files->len; i++)
        if (!add_file(all, files->pdata[i], cd_file_title(files->pdata[i]))) return false;
    return true;
}

static bool add_argument(bed_files *all, const char *argument) {
    if (g_file_test(argument, G_FILE_TEST_IS_DIR)) return add_folder(all, argument);
    char *name = NULL;
    const char *path = cd_file_split_name(argument, &name);
    return add_file(all, path, name ? name : cd_file_title(path));
}

/* The number of intervals that end by `position`. */
static size_t count_ended(const cd_interval *intervals, size_t count, int64_t position) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (intervals[middle].end <= position)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void count_bases(const void *context, size_t chromosome, const group_region *regions,
                        size_t region_count) {
    const GPtrArray *sets = context;
    for (size_t feature = 0; feature < sets->len; feature++) {
        size_t count, r = 0;
        const cd_interval *intervals = cd_intervals_on(sets->pdata[feature], chromosome, &count);
        size_t i = count_ended(intervals, count, regions->start);
        while (i < count && r < region_count) {
            int64_t shared =
                MIN(intervals[i].end, regions[r].end) - MAX(intervals[i].start, regions[r].start);
            if (shared > 0) regions[r].hits[feature] += (uint64_t)shared;
            if (intervals[i].end < regions[r].end)
                i++;
            else
                r++;
        }
    }
}

static bool enrich_in_files(const cd_call *call, const cd_enrich_settings *settings,
                            cd_source *source) {
    cd_header *header = source->header;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)cd_intervals_free);
    for (size_t i = 0; i < settings->beds->len; i++)
        if (!add_argument(&(bed_files){header, names, sets}, settings->beds->pdata[i]))
            return false;
    fold_features features = {"annotation\toverlap\tannotation_bases", names, count_bases, sets};
    return print_folds(call, settings, source, &features);
}

/* Each offset from a set of anchors, 5' to 3'. */

typedef struct {
    const GArray *anchors;
    int64_t step, steps; /* on each side */
} anchor_offsets;

/* The first region that ends after `position`, or the end of the regions. */
static const group_region *region_from(const group_region *low, const group_region *high,
                                       int64_t position) {
    while (low < high) {
        const group_region *middle = low + (high - low) / 2;
        if (middle->end <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void count_anchor(const anchor_offsets *around, const cd_anchor *anchor,
                         const group_region *at, const group_region *end) {
    int64_t first = MAX(-around->steps, (at->start - anchor->position) / around->step);
    for (int64_t i = first; i <= around->steps; i++) {
        int64_t position = anchor->position + i * around->step;
        if (at->end <= position && (at = region_from(at, end, position)) == end) return;
        if (at->start <= position) at->hits[around->steps + i * anchor->direction]++;
    }
}

static void count_anchors(const void *context, size_t chromosome, const group_region *regions,
                          size_t count) {
    const anchor_offsets *around = context;
    int64_t reach = around->steps * around->step;
    size_t first = cd_anchors_before(around->anchors, chromosome, regions->start - reach);
    size_t end = cd_anchors_before(around->anchors, chromosome, regions[count - 1].end + reach);
    for (size_t i = first; i < end; i++)
        count_anchor(around, &g_array_index(around->anchors, cd_anchor, i), regions,
                     regions + count);
}

static bool enrich_around_anchors(const cd_call *call, const cd_enrich_settings *settings,
                                  cd_source *source) {
    cd_header *header = source->header;
    int64_t step = settings->step      ? settings->step
                   : header->bin_width ? header->bin_width
                                       : USUAL_STEP;
    int64_t steps = settings->flank / step;
    if (2 * steps >= CD_MAX_COLUMNS)
        return cd_fail_usage("the limit is %d offsets; use a larger --step", CD_MAX_COLUMNS);
    g_autoptr(GArray) anchors = cd_anchors_read(settings->anchors, header);
    if (!anchors) return false;

    g_autoptr(GPtrArray) offsets = g_ptr_array_new_with_free_func(g_free);
    for (int64_t i = -steps; i <= steps; i++)
        g_ptr_array_add(offsets, g_strdup_printf("%" PRId64, i * step));
    fold_features features = {"offset\tanchors\tall_anchors", offsets, count_anchors,
                              &(anchor_offsets){anchors, step, steps}};
    return print_folds(call, settings, source, &features);
}

bool cd_enrich_fold(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source || cd_header_require_role(source->header, CD_ROLE_START) == CD_NONE) return false;
    return (settings->beds ? enrich_in_files : enrich_around_anchors)(call, settings, source);
}
