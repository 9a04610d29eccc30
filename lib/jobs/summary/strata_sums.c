/* Each block is sorted by stratum and stretch, so that every sum is a dot product over a span. */
#include "jobs/summary/strata_sums.h"

#include <math.h>

#include "base/error.h"

#define MOST_SUMS 4e7

typedef struct {
    size_t stratum, stretch, first, count;
} span;

/* One column of the sorted block. Missing values are 0 in both arrays. */
typedef struct {
    double *values, *observed;
} sorted_column;

typedef struct {
    cd_strata_sums *sums;
    size_t sample, seen; /* records of the sample before this block */
    size_t *places;      /* [stratum]; all 0 between uses */
    uint32_t order[CD_BLOCK_RECORDS];
    span spans[CD_BLOCK_RECORDS];
    size_t span_count, sorted;
    sorted_column *columns;
} gatherer;

/* A counting sort of records first to end, which lie in one stretch. */
static void sort_stretch(gatherer *work, const uint32_t *strata, size_t first, size_t end,
                         size_t stretch) {
    span *added = work->spans + work->span_count;
    for (size_t i = first; i < end; i++)
        if (strata[i] != CD_NO_STRATUM && !work->places[strata[i]]++)
            work->spans[work->span_count++] = (span){.stratum = strata[i], .stretch = stretch};
    for (span *one = added; one < work->spans + work->span_count; one++) {
        one->count = work->places[one->stratum];
        one->first = work->places[one->stratum] = work->sorted;
        work->sorted += one->count;
    }
    for (size_t i = first; i < end; i++)
        if (strata[i] != CD_NO_STRATUM) work->order[work->places[strata[i]]++] = (uint32_t)i;
    for (span *one = added; one < work->spans + work->span_count; one++)
        work->places[one->stratum] = 0;
}

/* Every sample is cut alike, so that one locus falls into one stretch in all of them. */
static void sort_block(gatherer *work, const cd_block *block, const uint32_t *strata) {
    if (block->sample != work->sample) work->seen = 0;
    work->sample = block->sample;
    work->span_count = work->sorted = 0;
    size_t total = work->sums->strata->sample_sizes[block->sample];
    size_t stretches = work->sums->stretches;
    for (size_t first = 0, end; first < block->count; first = end) {
        size_t stretch = (work->seen + first) * stretches / total;
        end = MIN(((stretch + 1) * total + stretches - 1) / stretches - work->seen, block->count);
        sort_stretch(work, strata, first, end, stretch);
    }
    work->seen += block->count;
}

static void gather_column(gatherer *work, cd_block *block, size_t column) {
    const cd_columns *chosen = work->sums->strata->columns;
    const double *values = cd_block_numbers(block, chosen->index[column]);
    sorted_column *into = &work->columns[column];
    for (const span *one = work->spans; one < work->spans + work->span_count; one++) {
        double *stored = &work->sums->origins[one->stratum * chosen->count + column];
        double origin = *stored;
        for (size_t i = one->first; i < one->first + one->count; i++) {
            double value = values[work->order[i]];
            bool observed = isfinite(value);
            if (isnan(origin) && observed) *stored = origin = value;
            into->values[i] = observed ? value - origin : 0;
            into->observed[i] = observed;
        }
    }
}

static cd_pair_sums sum_span(const sorted_column *first, const sorted_column *second,
                             const span *one) {
    double count = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    const double *xs = first->values, *ys = second->values;
#pragma omp simd reduction(+ : count, x, y, xx, yy, xy)
    for (size_t i = one->first; i < one->first + one->count; i++) {
        double a = xs[i] * second->observed[i], b = ys[i] * first->observed[i];
        count += first->observed[i] * second->observed[i];
        x += a;
        y += b;
        xx += a * a;
        yy += b * b;
        xy += a * b;
    }
    return (cd_pair_sums){count, x, y, xx, yy, xy};
}

static void add_pair(const gatherer *work, size_t pair) {
    const cd_strata_sums *sums = work->sums;
    const sorted_column *first = &work->columns[sums->pairs[pair].first];
    const sorted_column *second = &work->columns[sums->pairs[pair].second];
    for (const span *one = work->spans; one < work->spans + work->span_count; one++) {
        size_t at = (one->stratum * sums->pair_count + pair) * sums->stretches + one->stretch;
        sums->sums[at] = cd_pair_sums_add(sums->sums[at], sum_span(first, second, one));
    }
}

static void add_block(void *context, cd_block *block, const uint32_t *strata) {
    gatherer *work = context;
    sort_block(work, block, strata);
#pragma omp parallel if (block->count * work->sums->pair_count > 16000)
    {
#pragma omp for
        for (size_t i = 0; i < work->sums->strata->columns->count; i++)
            gather_column(work, block, i);
#pragma omp for
        for (size_t pair = 0; pair < work->sums->pair_count; pair++) add_pair(work, pair);
    }
}

static bool add_all(cd_strata_sums *sums) {
    size_t columns = sums->strata->columns->count;
    size_t length = MIN(sums->strata->records, CD_BLOCK_RECORDS);
    g_autofree double *storage = g_new(double, 2 * columns * length + 1);
    g_autofree sorted_column *sorted = g_new(sorted_column, columns);
    for (size_t i = 0; i < columns; i++)
        sorted[i] = (sorted_column){storage + 2 * i * length, storage + (2 * i + 1) * length};
    g_autofree size_t *places = g_new0(size_t, sums->strata->count);
    g_autofree gatherer *work = g_new0(gatherer, 1);
    work->sums = sums;
    work->places = places;
    work->columns = sorted;
    return cd_strata_visit(sums->strata, add_block, work);
}

cd_strata_sums *cd_strata_sums_new(const cd_strata *strata, bool crossed, size_t stretches) {
    size_t columns = strata->columns->count;
    size_t pair_count = crossed ? columns * (columns - 1) / 2 : columns;
    if (!pair_count) return cd_fail_usage("correlations need at least two columns"), NULL;
    if ((double)pair_count * (double)(MAX(strata->count, 1) * stretches) > MOST_SUMS)
        return cd_fail_null("%zu columns are too many for this table; choose some with -c",
                            columns);

    g_autoptr(cd_strata_sums) sums = g_new(cd_strata_sums, 1);
    *sums = (cd_strata_sums){.strata = strata,
                             .stretches = stretches,
                             .pairs = g_new(cd_column_pair, pair_count),
                             .sums = g_new0(cd_pair_sums, strata->count * pair_count * stretches),
                             .origins = g_new(double, strata->count *columns)};
    for (size_t first = 0; first < columns; first++)
        for (size_t second = first + crossed; second < (crossed ? columns : first + 1); second++)
            sums->pairs[sums->pair_count++] = (cd_column_pair){first, second};
    for (size_t i = 0; i < strata->count * columns; i++) sums->origins[i] = NAN;
    return add_all(sums) ? g_steal_pointer(&sums) : NULL;
}

void cd_strata_sums_free(cd_strata_sums *sums) {
    if (!sums) return;
    g_free(sums->pairs);
    g_free(sums->sums);
    g_free(sums->origins);
    g_free(sums);
}

cd_stretched cd_strata_sums_of(const cd_strata_sums *sums, size_t stratum, size_t pair) {
    return (cd_stretched){
        sums->sums + (stratum * sums->pair_count + pair) * sums->stretches,
        sums->origins[stratum * sums->strata->columns->count + sums->pairs[pair].first]};
}
