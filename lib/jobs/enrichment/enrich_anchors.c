/* Fold enrichment at each offset from a set of anchors, 5' to 3'. */
#include <inttypes.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/genome/anchors.h"
#include "jobs/enrichment/fold.h"

#define USUAL_STEP 200

typedef struct {
    const GArray *anchors;
    int64_t step, steps; /* on each side */
} neighbourhood;

/* The first stretch that ends after `position`, or the end of the stretches. */
static const cd_fold_stretch *stretch_from(const cd_fold_stretch *low, const cd_fold_stretch *high,
                                           int64_t position) {
    while (low < high) {
        const cd_fold_stretch *middle = low + (high - low) / 2;
        if (middle->end <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void count_anchor(const neighbourhood *around, const cd_anchor *anchor,
                         const cd_fold_stretch *at, const cd_fold_stretch *end) {
    int64_t first = MAX(-around->steps, (at->start - anchor->position) / around->step);
    for (int64_t i = first; i <= around->steps; i++) {
        int64_t position = anchor->position + i * around->step;
        if (at->end <= position && (at = stretch_from(at, end, position)) == end) return;
        if (at->start <= position) at->hits[around->steps + i * anchor->direction]++;
    }
}

static void count_anchors(const void *context, size_t chromosome, const cd_fold_stretch *stretches,
                          size_t count) {
    const neighbourhood *around = context;
    int64_t reach = around->steps * around->step;
    size_t first = cd_anchors_before(around->anchors, chromosome, stretches->start - reach);
    size_t end = cd_anchors_before(around->anchors, chromosome, stretches[count - 1].end + reach);
    for (size_t i = first; i < end; i++)
        count_anchor(around, &g_array_index(around->anchors, cd_anchor, i), stretches,
                     stretches + count);
}

bool cd_enrich_anchors(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_reader) reader = cd_fold_open(call);
    if (!reader) return false;
    g_autoptr(cd_header) header = cd_header_copy(cd_reader_header(reader));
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
    cd_fold_features features = {"offset\tanchors\tall_anchors", offsets, count_anchors,
                                 &(neighbourhood){anchors, step, steps}};
    return cd_fold_print(call, settings, reader, &features);
}
