#include "jobs/summary/strata.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/genes.h"
#include "formats/tables/amounts.h"

#define MOST_GROUPS 1024
#define MOST_SUMS 4e7

static bool has_factor(const cd_header *header, const char *name) {
    for (guint i = 0; i < header->design->len; i++)
        if (g_str_equal(g_array_index(header->design, cd_factor, i).name, name)) return true;
    return false;
}

/* Makes a group of each level of a factor or, with NULL, of each sample. */
static bool group_samples(cd_strata *strata, const char *factor) {
    const cd_names *samples = strata->header->samples;
    g_autoptr(cd_names) levels = cd_names_new();
    strata->group_of_sample = g_new(double, cd_names_count(samples) + 1);
    for (size_t i = 0; i < cd_names_count(samples); i++) {
        const char *level =
            factor ? cd_header_level(strata->header, factor, i) : cd_names_at(samples, i);
        strata->group_of_sample[i] = *level || !factor ? (double)cd_names_add(levels, level) : NAN;
    }
    for (size_t i = 0; i < cd_names_count(levels); i++)
        g_ptr_array_add(strata->group_names, g_strdup(cd_names_at(levels, i)));
    return cd_names_count(levels) <= MOST_GROUPS ||
           cd_fail("--by %s takes at most %d %s", factor ?: "sample", MOST_GROUPS,
                   factor ? "values" : "samples");
}

static bool choose_groups(cd_strata *strata, const char *by) {
    const cd_header *header = strata->header;
    strata->group_names = g_ptr_array_new_with_free_func(g_free);
    size_t column = strata->group_column = by ? cd_header_find(header, by) : CD_NONE;
    if (!by) return true;
    if (column == CD_NONE && g_str_equal(by, "sample")) return group_samples(strata, NULL);
    if (column == CD_NONE && has_factor(header, by)) return group_samples(strata, by);
    if (cd_header_require(header, by) == CD_NONE) return false;
    if (header->columns[column].type == CD_TEXT || cd_column_holds_classes(header, column))
        return (strata->values = cd_groups_new(header, by, false));
    for (int value = 0; value < 2; value++)
        g_ptr_array_add(strata->group_names, g_strdup_printf("%s=%d", by, value));
    return true;
}

/* Regions and the genes on them have no signal, so there all amounts are described. The column that
 * makes the groups is constant in each. */
static bool choose_columns(cd_strata *strata, const char *list) {
    cd_columns *columns = strata->columns =
        list || cd_header_has(strata->header, CD_ROLE_SIGNAL)
            ? cd_amounts_choose(strata->header, list, "--by makes groups of it")
            : cd_amounts_all(strata->header);
    if (!columns) return false;
    if (!columns->count)
        return cd_fail("the stream has no signal columns; name the columns to use");
    cd_columns_remove(columns, strata->group_column);
    return columns->count || cd_fail_usage("there is no column to describe but that of --by");
}

static bool check_groups(const cd_strata *strata, cd_block *block) {
    if (strata->group_column == CD_NONE || strata->values) return true;
    const double *values = cd_block_numbers(block, strata->group_column);
    for (size_t i = 0; i < block->count; i++)
        if (values[i] != 0 && values[i] != 1 && !isnan(values[i]))
            return cd_fail("--by needs text, states or a column of 0 and 1, but %s has %g",
                           strata->header->columns[strata->group_column].name, values[i]);
    return true;
}

/* Each record's group, or NaN; in `room`, unless the block has them as they are. */
static const double *find_groups(const cd_strata *strata, cd_block *block, double *room) {
    if (strata->values) {
        uint16_t values[CD_BLOCK_RECORDS];
        cd_groups_of_block(strata->values, block, values); /* see_values() has met them all */
        for (size_t i = 0; i < block->count; i++)
            room[i] = values[i] < CD_MAX_STATES ? (double)strata->group_of_value[values[i]] : NAN;
        return room;
    }
    if (strata->group_column != CD_NONE) return cd_block_numbers(block, strata->group_column);
    double group = strata->group_of_sample ? strata->group_of_sample[block->sample] : 0;
    for (size_t i = 0; i < block->count; i++) room[i] = group;
    return room;
}

static void find_strata(const cd_strata *strata, cd_block *block, uint32_t *found) {
    const double *states = cd_block_numbers_or_null(block, strata->state_column);
    double room[CD_BLOCK_RECORDS];
    const double *groups = find_groups(strata, block, room);
    for (size_t i = 0; i < block->count; i++) {
        double stratum = (states ? states[i] - 1 : 0) * (double)strata->groups + groups[i];
        found[i] = isnan(stratum) ? CD_NO_STRATUM : (uint32_t)stratum;
    }
}

/* A state's label is that of its first record. */
static bool count_block(cd_block *block, void *context) {
    cd_strata *strata = context;
    if (!check_groups(strata, block)) return false;
    uint32_t found[CD_BLOCK_RECORDS];
    find_strata(strata, block, found);
    size_t label_column = cd_header_role(strata->header, CD_ROLE_LABEL);
    for (size_t i = 0; i < block->count; i++) {
        if (found[i] == CD_NO_STRATUM || strata->sizes[found[i]]++) continue;
        size_t state = found[i] / strata->groups;
        strata->count = MAX(strata->count, (state + 1) * strata->groups);
        if (label_column != CD_NONE && !strata->labels[state])
            strata->labels[state] = g_strdup(cd_block_texts(block, label_column)[i]);
    }
    cd_progress("%zu records read", strata->source->count + block->count);
    return true;
}

static bool see_values(cd_block *block, void *values) {
    uint16_t found[CD_BLOCK_RECORDS];
    return cd_groups_of_block(values, block, found);
}

static void name_values(cd_strata *strata) {
    const cd_column *column = &strata->header->columns[strata->group_column];
    g_autofree uint16_t *order = cd_groups_sorted(strata->values);
    for (size_t i = 0; order[i] != CD_GROUP_MISSING; i++) {
        const char *value = cd_groups_name(strata->values, order[i]);
        strata->group_of_value[order[i]] = i;
        g_ptr_array_add(strata->group_names, column->type == CD_TEXT
                                                 ? g_strdup(value)
                                                 : g_strconcat(column->name, "=", value, NULL));
    }
}

/* The strata are numbered by their groups, so a column's values must all be known first. */
static bool read_blocks(cd_strata *strata) {
    cd_source *source = strata->source;
    source->compress = true;
    cd_source_keep(source, strata->columns->index, strata->columns->count);
    size_t grouping[] = {strata->group_column, cd_genes_column(source->header, CD_REGIONS_ON_GENE)};
    cd_source_keep(source, grouping, G_N_ELEMENTS(grouping));
    if (strata->values) {
        cd_source_watch(source, see_values, strata->values);
        if (!cd_source_hold(source, CD_SOURCE_MEMORY)) return false;
        name_values(strata);
    }
    strata->groups = MAX(strata->group_names->len, 1);
    strata->sizes = g_new0(size_t, CD_MAX_STATES * strata->groups);
    cd_source_watch(source, count_block, strata);
    bool counted = source->held ? cd_source_each(source, count_block, strata)
                                : cd_source_hold(source, CD_SOURCE_MEMORY);
    cd_progress_end();
    return counted;
}

cd_strata *cd_strata_read(const char *path, const char *columns, const char *by) {
    cd_source *source = cd_source_open(path);
    if (!source) return NULL;
    g_autoptr(cd_strata) strata = g_new0(cd_strata, 1);
    strata->source = source;
    strata->header = source->header;
    strata->state_column = cd_header_role(strata->header, CD_ROLE_STATE);
    if (!choose_groups(strata, by) || !choose_columns(strata, columns) || !read_blocks(strata))
        return NULL;

    size_t left_out = strata->source->count;
    for (size_t i = 0; i < strata->count; i++) left_out -= strata->sizes[i];
    if (left_out)
        cd_say("%zu of %zu records have no state%s, and are left out", left_out,
               strata->source->count, by ? " or no group" : "");
    if (strata->state_column == CD_NONE && !by)
        cd_say("the stream has no states, so its records are described together");
    return g_steal_pointer(&strata);
}

void cd_strata_free(cd_strata *strata) {
    if (!strata) return;
    for (size_t state = 0; state < CD_MAX_STATES; state++) g_free(strata->labels[state]);
    g_ptr_array_unref(strata->group_names);
    g_free(strata->group_of_sample);
    cd_groups_free(strata->values);
    g_free(strata->sizes);
    g_free(strata->columns);
    cd_source_free(strata->source);
    g_free(strata);
}

bool cd_strata_block(const cd_strata *strata, size_t index, cd_block *block, uint32_t *found) {
    if (!cd_source_block(strata->source, index, block)) return false;
    find_strata(strata, block, found);
    return true;
}

const cd_column *cd_strata_column(const cd_strata *strata, size_t column) {
    return &strata->header->columns[strata->columns->index[column]];
}

void cd_strata_write(const cd_strata *strata, size_t stratum, cd_results *results) {
    size_t state = stratum / strata->groups;
    bool has_state = stratum != CD_NONE && strata->state_column != CD_NONE;
    cd_results_number(results, has_state ? (double)state + 1 : NAN);
    cd_results_text(results, has_state ? strata->labels[state] : "all");
    bool has_group = stratum != CD_NONE && strata->group_names->len > 0;
    cd_results_text(results,
                    has_group ? strata->group_names->pdata[stratum % strata->groups] : "all");
}

/* For the sums, each block is sorted by stratum and stretch, so that every sum is a dot product
 * over one span of it. */
typedef struct {
    size_t stratum, stretch, first, count;
} sorted_span;

typedef struct {
    cd_strata_sums *sums;
    const uint8_t *stretch_of; /* from the first record of this block on */
    size_t *places;            /* [stratum]; all 0 between uses */
    uint32_t order[CD_BLOCK_RECORDS];
    sorted_span spans[CD_BLOCK_RECORDS];
    size_t span_count, sorted;
    double *values, *observed; /* [column][sorted]; both are 0 for a missing value */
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

static void sort_block(sum_work *work, const cd_block *block, const uint32_t *strata) {
    const uint8_t *of = work->stretch_of;
    work->span_count = work->sorted = 0;
    for (size_t first = 0, end = 0; first < block->count; first = end) {
        while (end < block->count && of[end] == of[first]) end++;
        sort_stretch(work, strata, first, end, of[first]);
    }
    work->stretch_of += block->count;
}

static void gather_column(sum_work *work, cd_block *block, size_t column) {
    const cd_columns *chosen = work->sums->strata->columns;
    const double *values = cd_block_numbers(block, chosen->index[column]);
    for (const sorted_span *one = work->spans; one < work->spans + work->span_count; one++) {
        double *stored = &work->sums->origins[one->stratum * chosen->count + column];
        double origin = *stored;
        for (size_t i = one->first; i < one->first + one->count; i++) {
            double value = values[work->order[i]];
            bool observed = isfinite(value);
            if (isnan(origin) && observed) *stored = origin = value;
            work->values[column * work->sorted + i] = observed ? value - origin : 0;
            work->observed[column * work->sorted + i] = observed;
        }
    }
}

static cd_pair_sums sum_span(const sum_work *work, cd_column_pair pair, const sorted_span *one) {
    size_t first = pair.first * work->sorted, second = pair.second * work->sorted;
    const double *xs = work->values + first, *ys = work->values + second;
    const double *has_x = work->observed + first, *has_y = work->observed + second;
    double count = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
#pragma omp simd reduction(+ : count, x, y, xx, yy, xy)
    for (size_t i = one->first; i < one->first + one->count; i++) {
        double a = xs[i] * has_y[i], b = ys[i] * has_x[i];
        count += has_x[i] * has_y[i];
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
    for (const sorted_span *one = work->spans; one < work->spans + work->span_count; one++) {
        size_t at = (one->stratum * sums->pair_count + pair) * sums->stretches + one->stretch;
        sums->sums[at] = cd_pair_sums_add(sums->sums[at], sum_span(work, sums->pairs[pair], one));
    }
}

static void add_blocks(cd_strata_sums *sums, const cd_stretches *stretches) {
    const cd_strata *strata = sums->strata;
    size_t size = strata->columns->count * MIN(strata->source->count, CD_BLOCK_RECORDS);
    g_autofree double *values = g_new(double, size), *observed = g_new(double, size);
    g_autofree size_t *places = g_new0(size_t, strata->count);
    g_autofree sum_work *work = g_new(sum_work, 1);
    *work =
        (sum_work){sums, stretches->of, .places = places, .values = values, .observed = observed};
    g_autoptr(cd_block) block = cd_block_new();
    uint32_t found[CD_BLOCK_RECORDS];
    for (size_t index = 0; cd_strata_block(strata, index, block, found); index++) {
        sort_block(work, block, found);
#pragma omp parallel if (block->count * sums->pair_count > 16000)
        {
#pragma omp for
            for (size_t i = 0; i < strata->columns->count; i++) gather_column(work, block, i);
#pragma omp for
            for (size_t pair = 0; pair < sums->pair_count; pair++) add_pair(work, pair);
        }
    }
}

cd_strata_sums *cd_strata_sums_new(const cd_strata *strata, bool crossed, size_t stretches) {
    size_t columns = strata->columns->count;
    size_t pair_count = crossed ? columns * (columns - 1) / 2 : columns;
    if (!pair_count) return cd_fail_usage_null("correlations need at least two columns");
    if ((double)pair_count * (double)(MAX(strata->count, 1) * stretches) > MOST_SUMS)
        return cd_fail_null("%zu columns are too many for this table; choose some with -c",
                            columns);

    g_autofree cd_stretches *cut =
        cd_stretches_cut(strata->source, stretches, NULL, strata->source->count);
    cd_strata_sums *sums = g_new(cd_strata_sums, 1);
    *sums = (cd_strata_sums){.strata = strata,
                             .stretches = cut->count,
                             .pairs = g_new(cd_column_pair, pair_count),
                             .sums = g_new0(cd_pair_sums, strata->count * pair_count * stretches),
                             .origins = g_new(double, strata->count *columns)};
    for (size_t first = 0; first < columns; first++)
        for (size_t second = first + crossed; second < (crossed ? columns : first + 1); second++)
            sums->pairs[sums->pair_count++] = (cd_column_pair){first, second};
    for (size_t i = 0; i < strata->count * columns; i++) sums->origins[i] = NAN;
    add_blocks(sums, cut);
    return sums;
}

void cd_strata_sums_free(cd_strata_sums *sums) {
    if (!sums) return;
    g_free(sums->pairs);
    g_free(sums->sums);
    g_free(sums->origins);
    g_free(sums);
}

cd_jackknife_set cd_strata_sums_of(const cd_strata_sums *sums, size_t stratum, size_t pair) {
    const double *origins = sums->origins + stratum * sums->strata->columns->count;
    return (cd_jackknife_set){sums->sums + (stratum * sums->pair_count + pair) * sums->stretches,
                              origins[sums->pairs[pair].first], origins[sums->pairs[pair].second]};
}
