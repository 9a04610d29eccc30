/* Segments back to the bins behind them, so that they compare with any other labelling. */
#include <inttypes.h>

#include "base/error.h"
#include "formats/chromhmm/chromhmm_segments.h"
#include "jobs/import/chromhmm_import.h"

#define MOST_BINS ((int64_t)1 << 31) /* in a sample: 400 billion bases at the usual width */

static int compare_segments(const void *first, const void *second) {
    const cd_state_segment *a = first, *b = second;
    if (a->sample != b->sample) return a->sample < b->sample ? -1 : 1;
    if (a->chromosome != b->chromosome) return a->chromosome < b->chromosome ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static bool same_sequence(const cd_state_segment *first, const cd_state_segment *second) {
    return first->sample == second->sample && first->chromosome == second->chromosome;
}

/* Only a chromosome's last bin may be short. */
static bool check_segments(const cd_segmentation *found, int64_t width) {
    const cd_state_segment *segments = (const void *)found->segments->data;
    size_t count = found->segments->len;
    int64_t bins = 0;
    for (size_t i = 0; i < count; i++) {
        const cd_state_segment *segment = &segments[i];
        const char *chromosome = cd_names_at(found->chromosomes, segment->chromosome);
        bool last = i + 1 == count || !same_sequence(segment, segment + 1);
        if (!last && segment[1].start < segment->end)
            return cd_fail("segments of one sample overlap at %s:%" PRId64, chromosome,
                           segment[1].start);
        if (segment->start % width != 0 || (!last && segment->end % width != 0))
            return cd_fail("the segment %s:%" PRId64 "-%" PRId64 " is not made of bins of %" PRId64
                           " bases; give their width with --width",
                           chromosome, segment->start, segment->end, width);
        if (i > 0 && segment[-1].sample != segment->sample) bins = 0;
        if ((bins += (segment->end - segment->start) / width) > MOST_BINS)
            return cd_fail("a sample's segments cover more than 2^31 bins");
    }
    return true;
}

/* With `numbers`, a state that has no text is given its number; otherwise "". NULL if none has. */
static char **texts_by_state(const GPtrArray *texts, size_t states, bool numbers) {
    g_auto(GStrv) list = g_new0(char *, states + 1);
    bool some = false;
    for (size_t i = 0; i < states; i++) {
        bool given = texts->pdata[i] && g_utf8_validate(texts->pdata[i], -1, NULL);
        list[i] = !given && numbers ? g_strdup_printf("%zu", i + 1)
                                    : g_strdup(given ? texts->pdata[i] : "");
        some |= given;
    }
    return some ? g_steal_pointer(&list) : NULL;
}

static void describe(cd_header *header, const cd_segmentation *found, bool labelled) {
    for (size_t i = 0; i < cd_names_count(found->samples); i++)
        cd_names_add(header->samples, cd_names_at(found->samples, i));
    for (size_t i = 0; i < cd_names_count(found->chromosomes); i++)
        cd_header_add_chromosome(header, cd_names_at(found->chromosomes, i), 0);
    size_t state = cd_header_put(header, "state", CD_INTEGER, CD_ROLE_STATE);
    header->columns[state].attributes.states = found->states;
    header->columns[state].attributes.colors = texts_by_state(found->colors, found->states, false);
    if (labelled) cd_header_put(header, "label", CD_TEXT, CD_ROLE_LABEL);
    cd_header_report(header, "segmentation", (const char *[]){"segments"},
                     (uint64_t[]){found->segments->len}, 1);
}

/* Touching bins that wait to be written as one block. */
typedef struct {
    const cd_header *header;
    cd_writer *writer;
    cd_block *block;
    char **labels;                    /* or NULL */
    const cd_state_segment *sequence; /* any segment of theirs */
    int64_t start, end;
    size_t count;
    uint16_t codes[CD_BLOCK_RECORDS]; /* state - 1 */
} pending_bins;

static bool flush(pending_bins *bins) {
    if (bins->count == 0) return true;
    cd_chromhmm_import_bins(bins->block, bins->header, bins->sequence->sample,
                            bins->sequence->chromosome, bins->start, bins->end);
    double *states = cd_block_put_numbers(bins->block, 2);
    for (size_t i = 0; i < bins->count; i++) states[i] = bins->codes[i] + 1;
    if (bins->labels)
        cd_block_put_levels(bins->block, 3, (const char *const *)bins->labels,
                            g_strv_length(bins->labels), bins->codes);
    bins->count = 0;
    return cd_writer_put(bins->writer, bins->block);
}

static bool add_bins(pending_bins *bins, const cd_state_segment *segment) {
    if (bins->count > 0 && (!same_sequence(bins->sequence, segment) || bins->end != segment->start))
        if (!flush(bins)) return false;
    bins->sequence = segment;
    for (int64_t start = segment->start; start < segment->end; start = bins->end) {
        if (bins->count == 0) bins->start = start;
        bins->end = MIN(start + bins->header->bin_width, segment->end);
        bins->codes[bins->count++] = (uint16_t)(segment->state - 1);
        if (bins->count == CD_BLOCK_RECORDS && !flush(bins)) return false;
    }
    return true;
}

static bool write_bins(const cd_call *call, cd_header *header, const cd_segmentation *found) {
    g_auto(GStrv) labels = texts_by_state(found->labels, found->states, true);
    describe(header, found, labels != NULL);
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new();
    pending_bins bins = {.header = header, .writer = writer, .block = block, .labels = labels};
    for (size_t i = 0; i < found->segments->len; i++)
        if (!add_bins(&bins, &g_array_index(found->segments, cd_state_segment, i))) return false;
    return flush(&bins) && cd_writer_finish(writer);
}

bool cd_chromhmm_import_segments(const cd_call *call, const GPtrArray *paths, cd_lines *first,
                                 cd_header *header) {
    g_autoptr(cd_segmentation) found = cd_segmentation_new();
    if (!cd_segmentation_read(found, first)) return false;
    for (size_t i = 1; i < paths->len; i++) {
        g_autoptr(cd_lines) lines = cd_lines_open(paths->pdata[i]);
        if (!lines || !cd_segmentation_read(found, lines)) return false;
    }
    if (found->segments->len == 0) return cd_fail("%s has no segments", cd_lines_name(first));
    g_array_sort(found->segments, compare_segments);
    return check_segments(found, header->bin_width) && write_bins(call, header, found);
}
