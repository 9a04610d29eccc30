#include "jobs/windows/window_sums.h"

#include <math.h>

#include "base/error.h"

typedef struct {
    double total, bases;
} weighted;

/* One region of one gene. */
typedef struct {
    cd_base_range span;
    size_t gene;
    cd_region region;
} target;

struct cd_window_sums {
    const cd_window_plan *plan;
    const cd_header *bins;
    const cd_gene *genes;
    weighted *windows; /* by gene, then by window */
    bool *reached;
    /* The targets are in order of start. Those before `open` have ended, and those from `waiting`
     * on have not begun. */
    GArray *targets;
    size_t open, waiting;
    double end; /* of the last bin */
};

/* The bins of a block that meet one target. */
typedef struct {
    const double *starts, *ends, *values;
    size_t count;
} stretch;

static int compare_targets(const void *first, const void *second) {
    const target *a = first, *b = second;
    return (a->span.start > b->span.start) - (a->span.start < b->span.start);
}

cd_window_sums *cd_window_sums_new(const cd_window_plan *plan, const cd_header *bins,
                                   const cd_gene *genes, size_t count) {
    cd_window_sums *sums = g_new(cd_window_sums, 1);
    *sums = (cd_window_sums){
        .plan = plan,
        .bins = bins,
        .genes = genes,
        .windows = g_new0(weighted, count * plan->window_count),
        .reached = g_new0(bool, count),
        .targets = g_array_new(false, false, sizeof(target)),
    };
    for (size_t gene = 0; gene < count; gene++) {
        for (cd_region region = 0; region < CD_REGIONS; region++) {
            target own = {cd_window_plan_span(plan, &genes[gene], region), gene, region};
            if (!cd_span_is_empty(own.span)) g_array_append_val(sums->targets, own);
        }
    }
    g_array_sort(sums->targets, compare_targets);
    return sums;
}

void cd_window_sums_free(cd_window_sums *sums) {
    g_free(sums->windows);
    g_free(sums->reached);
    g_array_unref(sums->targets);
    g_free(sums);
}

/* The number of ascending values that are at most `limit`. */
static size_t count_up_to(const double *values, size_t count, double limit) {
    size_t first = 0;
    for (size_t stride = CD_BLOCK_RECORDS; stride > 0; stride /= 2)
        if (first + stride <= count && values[first + stride - 1] <= limit) first += stride;
    return first;
}

static void add_profile(const stretch *bins, cd_base_range span, size_t steps, bool reversed,
                        weighted *windows) {
    int64_t width = (span.end - span.start) / (int64_t)steps;
    size_t first = 0;
    for (size_t step = 0; step < steps; step++) {
        double left = (double)(span.start + (int64_t)step * width), right = left + (double)width;
        while (first < bins->count && bins->ends[first] <= left) first++;
        weighted *window = &windows[reversed ? steps - 1 - step : step], sum = *window;
        for (size_t i = first; i < bins->count && bins->starts[i] < right; i++) {
            double bases = MIN(bins->ends[i], right) - MAX(bins->starts[i], left);
            if (isnan(bins->values[i]) || bases == 0) continue;
            sum.total += bases * bins->values[i];
            sum.bases += bases;
        }
        *window = sum;
    }
}

/* Only the bins under the target are unpacked, which for promoters is a few in a hundred. */
static void add_target(cd_window_sums *sums, const target *own, cd_block *block,
                       const double *starts, const double *ends) {
    size_t first = count_up_to(ends, block->count, (double)own->span.start);
    size_t end = count_up_to(starts, block->count, (double)own->span.end - 1);
    if (first >= end) return;
    sums->reached[own->gene] = true;

    double values[CD_BLOCK_RECORDS];
    stretch bins = {starts + first, ends + first, values, end - first};
    const cd_window_plan *plan = sums->plan;
    const GArray *profiles = plan->profiles[own->region];
    for (size_t i = 0; i < profiles->len; i++) {
        cd_profile profile = g_array_index(profiles, cd_profile, i);
        const cd_packed *packed = cd_block_packed(block, profile.column);
        CD_SIMD_PICK(cd_packing_unpack)(packed, first, bins.count, values);
        add_profile(&bins, own->span, plan->steps[own->region],
                    sums->genes[own->gene].strand == '-',
                    sums->windows + own->gene * plan->window_count + profile.first);
    }
}

static bool check_apart(cd_window_sums *sums, const cd_block *block, const double *starts,
                        const double *ends) {
    for (size_t i = 0; i < block->count; sums->end = ends[i++])
        if (starts[i] < sums->end)
            return cd_fail("records overlap at %s:%.0f, so they are no bins; run chromdom bin",
                           cd_names_at(sums->bins->chromosomes, block->chromosome), starts[i]);
    return true;
}

bool cd_window_sums_add(cd_window_sums *sums, cd_block *block) {
    if (sums->open == sums->targets->len) return true;
    const double *starts = cd_block_numbers(block, cd_header_role(sums->bins, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(sums->bins, CD_ROLE_END));
    if (sums->bins->kind == CD_KIND_ROWS && !check_apart(sums, block, starts, ends)) return false;

    target *targets = (target *)sums->targets->data;
    int64_t end = (int64_t)ends[block->count - 1];
    while (sums->waiting < sums->targets->len && targets[sums->waiting].span.start < end)
        sums->waiting++;
    for (size_t i = sums->open; i < sums->waiting; i++) {
        add_target(sums, &targets[i], block, starts, ends);
        if (targets[i].span.end <= end) targets[i] = targets[sums->open++];
    }
    return true;
}

bool cd_window_sums_reached(const cd_window_sums *sums, size_t gene) { return sums->reached[gene]; }

double cd_window_sums_mean(const cd_window_sums *sums, size_t gene, size_t window) {
    weighted sum = sums->windows[gene * sums->plan->window_count + window];
    return sum.bases > 0 ? sum.total / sum.bases : NAN;
}
