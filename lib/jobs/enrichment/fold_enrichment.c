/* Fold enrichment along a segmentation, in one pass and flat memory.
 *
 * A feature is something that falls on bases: a file's intervals, or the anchors at one offset.
 * Its fold enrichment in a group is the group's share of the feature over its share of the bases.
 */
#include <inttypes.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/order.h"
#include "formats/genome/anchors.h"
#include "formats/genome/intervals.h"
#include "jobs/enrichment/enrich.h"
#include "jobs/summary/groups.h"
#include "stream/source.h"

#define OUTSIDE CD_MAX_STATES /* the row of the background that is in no group */
#define USUAL_STEP 200
#define TITLES(of_feature) "group\tlabel\t" of_feature "\tgroup_bases\tall_bases\tfold"

typedef struct {
    cd_header *header;
    cd_groups *groups;
    cd_results *results; /* borrowed */
    GPtrArray *names;    /* of the features */
    GPtrArray *files;    /* cd_intervals, if those are the features */
    GArray *anchors;     /* otherwise */
    int64_t step, steps; /* on each side of an anchor */

    /* The sums of the sample being read, for each group. */
    size_t sample, chromosome;
    int64_t reached; /* the end of the last record */
    uint64_t bases[OUTSIDE + 1];
    uint64_t *hits[OUTSIDE + 1]; /* for each feature; NULL until the group turns up */

    /* The regions of one block: the bases of touching records of one group, and its hits. */
    size_t region_count;
    cd_interval regions[CD_BLOCK_RECORDS];
    uint64_t *region_hits[CD_BLOCK_RECORDS];
} fold_job;

static void free_job(fold_job *job) {
    cd_groups_free(job->groups);
    g_ptr_array_unref(job->names);
    g_ptr_array_unref(job->files);
    if (job->anchors) g_array_unref(job->anchors);
    for (size_t row = 0; row <= OUTSIDE; row++) g_free(job->hits[row]);
    g_free(job);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fold_job, free_job)

/* The bases that BED files cover. */

static void count_bases(const fold_job *job) {
    const cd_interval *regions = job->regions;
    for (size_t feature = 0; feature < job->files->len; feature++) {
        size_t count, r = 0;
        const cd_interval *intervals =
            cd_intervals_on(job->files->pdata[feature], job->chromosome, &count);
        size_t i = CD_COUNT_UP_TO(intervals, count, end, regions->start);
        while (i < count && r < job->region_count) {
            int64_t shared =
                MIN(intervals[i].end, regions[r].end) - MAX(intervals[i].start, regions[r].start);
            if (shared > 0) job->region_hits[r][feature] += (uint64_t)shared;
            if (intervals[i].end < regions[r].end)
                i++;
            else
                r++;
        }
    }
}

/* Each offset from a set of anchors, 5' to 3'. */

static bool add_anchors(fold_job *job, const cd_enrich_settings *settings) {
    job->step = settings->step ?: job->header->bin_width ?: USUAL_STEP;
    job->steps = settings->flank / job->step;
    if (2 * job->steps >= CD_MAX_COLUMNS)
        return cd_fail_usage("the limit is %d offsets; use a larger --step", CD_MAX_COLUMNS);
    for (int64_t i = -job->steps; i <= job->steps; i++)
        g_ptr_array_add(job->names, g_strdup_printf("%" PRId64, i * job->step));
    job->anchors = cd_anchors_read(settings->anchors, job->header);
    return job->anchors != NULL;
}

static void count_anchor(const fold_job *job, const cd_anchor *anchor) {
    const cd_interval *regions = job->regions;
    int64_t first = MAX(-job->steps, (regions->start - anchor->position) / job->step);
    size_t r = 0;
    for (int64_t i = first; i <= job->steps; i++) {
        int64_t position = anchor->position + i * job->step;
        if (regions[r].end <= position)
            r += CD_COUNT_UP_TO(regions + r, job->region_count - r, end, position);
        if (r == job->region_count) return;
        if (regions[r].start <= position) job->region_hits[r][job->steps + i * anchor->direction]++;
    }
}

static void count_anchors(const fold_job *job) {
    int64_t reach = job->steps * job->step;
    size_t first = cd_anchors_before(job->anchors, job->chromosome, job->regions->start - reach);
    size_t end = cd_anchors_before(job->anchors, job->chromosome, job->reached + reach);
    for (size_t i = first; i < end; i++)
        count_anchor(job, &g_array_index(job->anchors, cd_anchor, i));
}

/* The pass over the stream. */

static void add_region(fold_job *job, uint16_t group, int64_t start, int64_t end) {
    size_t row = group == CD_GROUP_OUTSIDE ? OUTSIDE : group;
    if (!job->hits[row]) job->hits[row] = g_new0(uint64_t, job->names->len);
    job->bases[row] += (uint64_t)(end - start);
    job->region_hits[job->region_count] = job->hits[row];
    job->regions[job->region_count++] = (cd_interval){.start = start, .end = end};
}

/* Prints the sums, and empties them. */
static void finish_sample(fold_job *job) {
    cd_results *results = job->results;
    const GPtrArray *names = job->names;
    g_autofree uint64_t *all_hits = g_new0(uint64_t, names->len);
    uint64_t all_bases = 0;
    for (size_t row = 0; row <= OUTSIDE; row++) {
        all_bases += job->bases[row];
        for (size_t f = 0; job->hits[row] && f < names->len; f++) all_hits[f] += job->hits[row][f];
    }
    g_autofree uint16_t *order = cd_groups_sorted(job->groups);
    for (size_t i = 0; order[i] != CD_GROUP_MISSING; i++) {
        const uint64_t *hits = job->hits[order[i]], bases = job->bases[order[i]];
        for (size_t f = 0; hits && f < names->len; f++) {
            cd_groups_print(job->groups, results, job->sample, order[i]);
            cd_results_text(results, names->pdata[f]);
            cd_results_count(results, hits[f]);
            cd_results_count(results, all_hits[f]);
            cd_results_count(results, bases);
            cd_results_count(results, all_bases);
            double share = (double)bases / (double)all_bases;
            cd_results_number(results, (double)hits[f] / (double)all_hits[f] / share);
        }
    }
    for (size_t row = 0; row <= OUTSIDE; row++) g_clear_pointer(&job->hits[row], g_free);
    memset(job->bases, 0, sizeof job->bases);
}

static bool add_block(cd_block *block, void *context) {
    fold_job *job = context;
    if (block->sample != job->sample) finish_sample(job);
    uint16_t codes[CD_BLOCK_RECORDS];
    if (!cd_groups_of_block(job->groups, block, codes)) return false;
    const double *starts = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_END));
    if (block->sample != job->sample || block->chromosome != job->chromosome) job->reached = 0;
    job->sample = block->sample;
    job->chromosome = block->chromosome;
    job->region_count = 0;
    for (size_t first = 0, i = 1; i <= block->count; i++) {
        if (i < block->count && codes[i] == codes[first] && starts[i] == ends[i - 1]) continue;
        int64_t start = (int64_t)starts[first];
        if (start < job->reached)
            return cd_fail("records overlap at %s:%" PRId64 ", so they are no segmentation; for "
                           "genes, add a column with chromdom join FILE.bed and test it with -c",
                           cd_names_at(job->header->chromosomes, block->chromosome), start);
        job->reached = (int64_t)ends[i - 1];
        if (codes[first] != CD_GROUP_MISSING) add_region(job, codes[first], start, job->reached);
        first = i;
    }
    if (job->region_count) (job->anchors ? count_anchors : count_bases)(job);
    return true;
}

bool cd_enrich_fold(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source || cd_header_require_role(source->header, CD_ROLE_START) == CD_NONE) return false;
    g_autoptr(fold_job) job = g_new0(fold_job, 1);
    job->header = source->header;
    job->names = g_ptr_array_new_with_free_func(g_free);
    job->files = g_ptr_array_new_with_free_func((GDestroyNotify)cd_intervals_free);
    if (!(settings->beds
              ? cd_intervals_read_named(settings->beds, job->header, job->names, job->files)
              : add_anchors(job, settings)))
        return false;
    job->groups = cd_groups_new(job->header, settings->by, settings->significant);
    const char *titles = settings->beds ? TITLES("annotation\toverlap\tannotation_bases")
                                        : TITLES("offset\tanchors\tall_anchors");
    g_autoptr(cd_results) results = job->groups ? cd_results_open(call->output, titles) : NULL;
    job->results = results;
    if (!results || !cd_source_each(source, add_block, job)) return false;
    finish_sample(job);
    return cd_results_finish(results);
}
