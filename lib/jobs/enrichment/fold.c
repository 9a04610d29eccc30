#include "jobs/enrichment/fold.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "jobs/enrichment/groups.h"

#define OUTSIDE CD_MAX_STATES /* the row of the background that is in no group */

/* The sums of the sample being read. */
typedef struct {
    const cd_header *header;
    const cd_fold_features *features;
    cd_groups *groups;
    size_t sample, chromosome;
    int64_t reached; /* the end of the last record */
    uint64_t bases[OUTSIDE + 1];
    uint64_t *hits[OUTSIDE + 1]; /* NULL until the group turns up */
} tally;

static void tally_clear(tally *sums) {
    for (size_t row = 0; row <= OUTSIDE; row++) g_clear_pointer(&sums->hits[row], g_free);
    memset(sums->bases, 0, sizeof sums->bases);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tally, tally_clear)

cd_reader *cd_fold_open(const cd_call *call) {
    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    if (!reader || cd_header_require_role(cd_reader_header(reader), CD_ROLE_START) == CD_NONE)
        return NULL;
    return g_steal_pointer(&reader);
}

static cd_fold_stretch add_stretch(tally *sums, uint16_t group, int64_t start, int64_t end) {
    size_t row = group == CD_GROUP_OUTSIDE ? OUTSIDE : group;
    if (!sums->hits[row]) sums->hits[row] = g_new0(uint64_t, sums->features->names->len);
    sums->bases[row] += (uint64_t)(end - start);
    return (cd_fold_stretch){start, end, sums->hits[row]};
}

static bool add_block(tally *sums, cd_block *block, uint16_t *codes, cd_fold_stretch *stretches) {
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
            stretches[count++] = add_stretch(sums, codes[first], start, sums->reached);
        first = i;
    }
    if (count > 0)
        sums->features->count(sums->features->context, block->chromosome, stretches, count);
    return true;
}

static void print_sample(const tally *sums, cd_results *results) {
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

bool cd_fold_print(const cd_call *call, const cd_enrich_settings *settings, cd_reader *reader,
                   const cd_fold_features *features) {
    const cd_header *header = cd_reader_header(reader);
    g_autoptr(cd_groups) groups = cd_groups_new(header, settings->by, settings->significant);
    g_autofree char *titles =
        g_strconcat("group\tlabel\t", features->titles, "\tgroup_bases\tall_bases\tfold", NULL);
    g_autoptr(cd_results) results = groups ? cd_results_open(call->output, titles) : NULL;
    if (!results) return false;

    g_auto(tally) sums = {.header = header, .features = features, .groups = groups};
    g_autoptr(cd_block) block = cd_block_new();
    g_autofree uint16_t *codes = g_new(uint16_t, CD_BLOCK_RECORDS);
    g_autofree cd_fold_stretch *stretches = g_new(cd_fold_stretch, CD_BLOCK_RECORDS);
    cd_read read;
    while ((read = cd_reader_next(reader, block)) == CD_READ_OK) {
        if (block->sample != sums.sample) {
            print_sample(&sums, results);
            tally_clear(&sums);
        }
        if (!add_block(&sums, block, codes, stretches)) return false;
    }
    if (read == CD_READ_FAILED) return false;
    print_sample(&sums, results);
    return cd_results_finish(results);
}
