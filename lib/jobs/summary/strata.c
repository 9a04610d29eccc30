#include "jobs/summary/strata.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"

#define MOST_GROUPS 1024
#define MULTISET_MEMORY ((size_t)256 << 20)
#define LARGEST_COUNTED ((size_t)1 << 20)
#define MOST_SUMS 4e7

static bool choose_groups(cd_strata *strata, const char *by) {
    strata->groups = 1;
    strata->group_column = CD_NONE;
    if (!by) return true;
    if (strcmp(by, "sample") == 0 && cd_header_find(strata->source->header, by) == CD_NONE) {
        strata->by_sample = true;
        strata->groups = MAX(cd_names_count(strata->source->header->samples), 1);
        return strata->groups <= MOST_GROUPS ||
               cd_fail("--by sample takes at most %d samples", MOST_GROUPS);
    }
    strata->groups = 2;
    strata->group_column = cd_header_require_number(strata->source->header, by);
    return strata->group_column != CD_NONE;
}

/* The column that makes the groups is constant in each. */
static bool choose_columns(cd_strata *strata, const char *list) {
    cd_columns *columns = strata->columns = cd_columns_choose_numbers(strata->source->header, list);
    if (!columns) return false;
    size_t kept = 0;
    for (size_t i = 0; i < columns->count; i++)
        if (columns->index[i] != strata->group_column) columns->index[kept++] = columns->index[i];
    columns->count = kept;
    return kept || cd_fail_usage("there is no column to describe but that of --by");
}

static bool check_groups(const cd_strata *strata, cd_block *block) {
    if (strata->group_column == CD_NONE) return true;
    const double *values = cd_block_numbers(block, strata->group_column);
    for (size_t i = 0; i < block->count; i++)
        if (values[i] != 0 && values[i] != 1 && !isnan(values[i]))
            return cd_fail("--by needs a column of 0 and 1, but %s has %g",
                           strata->source->header->columns[strata->group_column].name, values[i]);
    return true;
}

static void find_strata(const cd_strata *strata, cd_block *block, uint32_t *found) {
    const double *states =
        strata->state_column == CD_NONE ? NULL : cd_block_numbers(block, strata->state_column);
    const double *groups =
        strata->group_column == CD_NONE ? NULL : cd_block_numbers(block, strata->group_column);
    double sample = strata->by_sample ? (double)block->sample : 0;
    for (size_t i = 0; i < block->count; i++) {
        double stratum =
            (states ? states[i] - 1 : 0) * (double)strata->groups + (groups ? groups[i] : sample);
        found[i] = isnan(stratum) ? CD_NO_STRATUM : (uint32_t)stratum;
    }
}

/* A state's label is that of its first record. */
static bool count_block(cd_block *block, void *context) {
    cd_strata *strata = context;
    if (!check_groups(strata, block)) return false;
    uint32_t found[CD_BLOCK_RECORDS];
    find_strata(strata, block, found);
    size_t label_column = cd_header_role(strata->source->header, CD_ROLE_LABEL);
    for (size_t i = 0; i < block->count; i++) {
        if (found[i] == CD_NO_STRATUM || strata->sizes[found[i]]++) continue;
        size_t state = found[i] / strata->groups;
        strata->states = MAX(strata->states, state + 1);
        if (label_column != CD_NONE && !strata->labels[state])
            strata->labels[state] = g_strdup(cd_block_texts(block, label_column)[i]);
    }
    strata->sample_sizes[block->sample] += block->count;
    cd_progress("%zu records read", strata->source->count + block->count);
    return true;
}

static bool read_blocks(cd_strata *strata) {
    strata->sizes = g_new0(size_t, CD_MAX_STATES * strata->groups);
    strata->sample_sizes = g_new0(size_t, cd_names_count(strata->source->header->samples));
    cd_source *source = strata->source;
    source->compress = true;
    cd_source_keep(source, strata->columns->index, strata->columns->count);
    cd_source_keep(source, &strata->group_column, 1);
    cd_source_watch(source, count_block, strata);
    bool held = cd_source_hold(source, CD_SOURCE_MEMORY);
    cd_progress_end();
    strata->count = strata->states * strata->groups;
    return held;
}

cd_strata *cd_strata_read(const char *path, const char *columns, const char *by) {
    cd_source *source = cd_source_open(path);
    if (!source) return NULL;
    g_autoptr(cd_strata) strata = g_new0(cd_strata, 1);
    strata->source = source;
    strata->state_column = cd_header_role(strata->source->header, CD_ROLE_STATE);
    strata->labels = g_new0(char *, CD_MAX_STATES);
    if (!choose_groups(strata, by) || !choose_columns(strata, columns) || !read_blocks(strata))
        return NULL;

    size_t left_out = strata->source->count;
    for (size_t i = 0; i < strata->count; i++) left_out -= strata->sizes[i];
    if (left_out)
        cd_say("%zu of %zu records have no state%s, and are left out", left_out,
               strata->source->count, by ? " or no group" : "");
    if (strata->state_column == CD_NONE)
        cd_say("the stream has no states, so its records are described together");
    return g_steal_pointer(&strata);
}

void cd_strata_free(cd_strata *strata) {
    if (!strata) return;
    for (size_t state = 0; state < CD_MAX_STATES; state++) g_free(strata->labels[state]);
    g_free(strata->labels);
    g_free(strata->sizes);
    g_free(strata->sample_sizes);
    g_free(strata->columns);
    cd_source_free(strata->source);
    g_free(strata);
}

/* Gets each block in turn, with the stratum of each of its records. */
typedef void strata_visit(void *context, cd_block *block, const uint32_t *strata);

static void visit_blocks(const cd_strata *strata, strata_visit *visit, void *context) {
    g_autoptr(cd_block) block = cd_block_new();
    uint32_t found[CD_BLOCK_RECORDS];
    for (size_t i = 0; cd_source_block(strata->source, i, block); i++) {
        find_strata(strata, block, found);
        visit(context, block, found);
    }
}

typedef struct {
    const cd_strata *strata;
    const cd_strata_collector *collector;
    size_t first, count; /* columns */
    cd_multiset *multisets;
} column_turn;

static void collect_block(void *context, cd_block *block, const uint32_t *found) {
    const column_turn *now = context;
    const cd_strata_collector *collector = now->collector;
    if (collector->prepare) collector->prepare(collector->context, block, found);
#pragma omp parallel for if (block->count * now->count > 16000)
    for (size_t i = 0; i < now->count; i++) {
        size_t column = now->first + i;
        const double *values = cd_block_numbers(block, now->strata->columns->index[column]);
        collector->add(collector->context, column, values, found, block->count,
                       now->multisets + i * collector->width);
    }
}

/* Whole numbers are expected to be counted, and not listed. */
static size_t columns_in_turn(const cd_strata *strata, size_t first) {
    size_t count = 0, bytes = 0;
    while (first + count < strata->columns->count) {
        bool whole = cd_strata_column(strata, first + count)->type == CD_INTEGER;
        bytes += strata->source->count * (whole ? 1 : sizeof(double));
        if (count && bytes > MULTISET_MEMORY) break;
        count++;
    }
    return count;
}

void cd_strata_collect(const cd_strata *strata, const cd_strata_collector *collector) {
    size_t width = collector->width;
    for (column_turn now = {strata, collector, 0, 0, NULL}; now.first < strata->columns->count;
         now.first += now.count) {
        now.count = columns_in_turn(strata, now.first);
        now.multisets = g_new0(cd_multiset, now.count * width);
        for (size_t i = 0; i < now.count * width; i++)
            now.multisets[i].limit = MIN(strata->source->count / width + 2, LARGEST_COUNTED);
        visit_blocks(strata, collect_block, &now);
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < now.count; i++) {
            collector->finish(collector->context, now.first + i, now.multisets + i * width);
            for (size_t j = 0; j < width; j++) cd_multiset_clear(&now.multisets[i * width + j]);
        }
        g_free(now.multisets);
    }
}

const cd_column *cd_strata_column(const cd_strata *strata, size_t column) {
    return &strata->source->header->columns[strata->columns->index[column]];
}

static char *name_of_group(const cd_strata *strata, size_t group) {
    if (strata->by_sample) return g_strdup(cd_names_at(strata->source->header->samples, group));
    if (strata->group_column == CD_NONE) return g_strdup("all");
    return g_strdup_printf("%s=%zu", strata->source->header->columns[strata->group_column].name,
                           group);
}

void cd_strata_write(const cd_strata *strata, size_t stratum, cd_results *results) {
    size_t state = stratum / strata->groups;
    bool has_state = stratum != CD_NONE && strata->state_column != CD_NONE;
    cd_results_number(results, has_state ? (double)state + 1 : NAN);
    cd_results_text(results, has_state ? strata->labels[state] : "all");
    g_autofree char *group =
        stratum == CD_NONE ? g_strdup("all") : name_of_group(strata, stratum % strata->groups);
    cd_results_text(results, group);
}

/* For the sums, each block is sorted by stratum and stretch, so that every sum is a dot product
 * over one span of it. */
typedef struct {
    size_t stratum, stretch, first, count;
} sorted_span;

/* One column of the sorted block. Missing values are 0 in both arrays. */
typedef struct {
    double *values, *observed;
} sorted_column;

typedef struct {
    cd_strata_sums *sums;
    size_t sample, seen; /* records of the sample before this block */
    size_t *places;      /* [stratum]; all 0 between uses */
    uint32_t order[CD_BLOCK_RECORDS];
    sorted_span spans[CD_BLOCK_RECORDS];
    size_t span_count, sorted;
    sorted_column *columns;
} sum_work;

/* A counting sort of records first to end, which lie in one stretch. */
static void sort_stretch(sum_work *work, const uint32_t *strata, size_t first, size_t end,
                         size_t stretch) {
    sorted_span *added = work->spans + work->span_count;
    for (size_t i = first; i < end; i++)
        if (strata[i] != CD_NO_STRATUM && !work->places[strata[i]]++)
            work->spans[work->span_count++] =
                (sorted_span){.stratum = strata[i], .stretch = stretch};
    for (sorted_span *one = added; one < work->spans + work->span_count; one++) {
        one->count = work->places[one->stratum];
        one->first = work->places[one->stratum] = work->sorted;
        work->sorted += one->count;
    }
    for (size_t i = first; i < end; i++)
        if (strata[i] != CD_NO_STRATUM) work->order[work->places[strata[i]]++] = (uint32_t)i;
    for (sorted_span *one = added; one < work->spans + work->span_count; one++)
        work->places[one->stratum] = 0;
}

/* Every sample is cut alike, so that one locus falls into one stretch in all of them. */
static void sort_block(sum_work *work, const cd_block *block, const uint32_t *strata) {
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

static void gather_column(sum_work *work, cd_block *block, size_t column) {
    const cd_columns *chosen = work->sums->strata->columns;
    const double *values = cd_block_numbers(block, chosen->index[column]);
    sorted_column *into = &work->columns[column];
    for (const sorted_span *one = work->spans; one < work->spans + work->span_count; one++) {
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
                             const sorted_span *one) {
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

static void add_pair(const sum_work *work, size_t pair) {
    const cd_strata_sums *sums = work->sums;
    const sorted_column *first = &work->columns[sums->pairs[pair].first];
    const sorted_column *second = &work->columns[sums->pairs[pair].second];
    for (const sorted_span *one = work->spans; one < work->spans + work->span_count; one++) {
        size_t at = (one->stratum * sums->pair_count + pair) * sums->stretches + one->stretch;
        sums->sums[at] = cd_pair_sums_add(sums->sums[at], sum_span(first, second, one));
    }
}

static void add_block(void *context, cd_block *block, const uint32_t *strata) {
    sum_work *work = context;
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

static void add_all(cd_strata_sums *sums) {
    size_t columns = sums->strata->columns->count;
    size_t length = MIN(sums->strata->source->count, CD_BLOCK_RECORDS);
    g_autofree double *storage = g_new(double, 2 * columns * length + 1);
    g_autofree sorted_column *sorted = g_new(sorted_column, columns);
    for (size_t i = 0; i < columns; i++)
        sorted[i] = (sorted_column){storage + 2 * i * length, storage + (2 * i + 1) * length};
    g_autofree size_t *places = g_new0(size_t, sums->strata->count);
    g_autofree sum_work *work = g_new0(sum_work, 1);
    work->sums = sums;
    work->places = places;
    work->columns = sorted;
    visit_blocks(sums->strata, add_block, work);
}

cd_strata_sums *cd_strata_sums_new(const cd_strata *strata, bool crossed, size_t stretches) {
    size_t columns = strata->columns->count;
    size_t pair_count = crossed ? columns * (columns - 1) / 2 : columns;
    if (!pair_count) return cd_fail_usage("correlations need at least two columns"), NULL;
    if ((double)pair_count * (double)(MAX(strata->count, 1) * stretches) > MOST_SUMS)
        return cd_fail_null("%zu columns are too many for this table; choose some with -c",
                            columns);

    cd_strata_sums *sums = g_new(cd_strata_sums, 1);
    *sums = (cd_strata_sums){.strata = strata,
                             .stretches = stretches,
                             .pairs = g_new(cd_column_pair, pair_count),
                             .sums = g_new0(cd_pair_sums, strata->count * pair_count * stretches),
                             .origins = g_new(double, strata->count *columns)};
    for (size_t first = 0; first < columns; first++)
        for (size_t second = first + crossed; second < (crossed ? columns : first + 1); second++)
            sums->pairs[sums->pair_count++] = (cd_column_pair){first, second};
    for (size_t i = 0; i < strata->count * columns; i++) sums->origins[i] = NAN;
    add_all(sums);
    return sums;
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
