#include "jobs/summary/strata.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"

#define MOST_GROUPS 1024
#define TALLY_MEMORY ((size_t)256 << 20)
#define LARGEST_COUNTED ((size_t)1 << 20)

static bool choose_groups(cd_strata *strata, const char *by) {
    strata->groups = 1;
    strata->group_column = CD_NONE;
    if (!by) return true;
    if (strcmp(by, "sample") == 0 && cd_header_find(strata->header, by) == CD_NONE) {
        strata->by_sample = true;
        strata->groups = MAX(cd_names_count(strata->header->samples), 1);
        return strata->groups <= MOST_GROUPS ||
               cd_fail("--by sample takes at most %d samples", MOST_GROUPS);
    }
    strata->groups = 2;
    strata->group_column = cd_header_require_number(strata->header, by);
    return strata->group_column != CD_NONE;
}

/* The column that makes the groups is constant in each. */
static bool choose_columns(cd_strata *strata, const char *list) {
    cd_columns *columns = strata->columns = cd_columns_choose_numbers(strata->header, list);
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
                           strata->header->columns[strata->group_column].name, values[i]);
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
static void count_block(cd_strata *strata, cd_block *block) {
    uint32_t found[CD_BLOCK_RECORDS];
    find_strata(strata, block, found);
    size_t label_column = cd_header_role(strata->header, CD_ROLE_LABEL);
    for (size_t i = 0; i < block->count; i++) {
        if (found[i] == CD_NO_STRATUM || strata->sizes[found[i]]++) continue;
        size_t state = found[i] / strata->groups;
        strata->states = MAX(strata->states, state + 1);
        if (label_column != CD_NONE && !strata->labels[state])
            strata->labels[state] = g_strdup(cd_block_texts(block, label_column)[i]);
    }
    strata->records += block->count;
    strata->sample_sizes[block->sample] += block->count;
}

static bool read_blocks(cd_strata *strata, cd_reader *reader) {
    strata->sizes = g_new0(size_t, CD_MAX_STATES * strata->groups);
    strata->sample_sizes = g_new0(size_t, cd_names_count(strata->header->samples));
    g_autoptr(cd_block) block = cd_block_new();
    cd_read status;
    while ((status = cd_reader_next(reader, block)) == CD_READ_OK) {
        if (!check_groups(strata, block)) return false;
        count_block(strata, block);
        if (!cd_spool_put(strata->spool, block)) return false;
        cd_progress("%zu records read", strata->records);
    }
    cd_progress_end();
    strata->count = strata->states * strata->groups;
    return status == CD_READ_END;
}

cd_strata *cd_strata_read(const char *path, const char *columns, const char *by) {
    g_autoptr(cd_reader) reader = cd_reader_open(path);
    if (!reader) return NULL;
    g_autoptr(cd_strata) strata = g_new0(cd_strata, 1);
    strata->header = cd_header_copy(cd_reader_header(reader));
    strata->state_column = cd_header_role(strata->header, CD_ROLE_STATE);
    strata->labels = g_new0(char *, CD_MAX_STATES);
    strata->spool = cd_spool_new(CD_SPOOL_MEMORY);
    if (!choose_groups(strata, by) || !choose_columns(strata, columns) ||
        !read_blocks(strata, reader))
        return NULL;

    size_t left_out = strata->records;
    for (size_t i = 0; i < strata->count; i++) left_out -= strata->sizes[i];
    if (left_out)
        cd_say("%zu of %zu records have no state%s, and are left out", left_out, strata->records,
               by ? " or no group" : "");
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
    cd_spool_free(strata->spool);
    cd_header_free(strata->header);
    g_free(strata);
}

bool cd_strata_visit(const cd_strata *strata, cd_strata_visitor *visit, void *context) {
    g_autoptr(cd_block) block = cd_block_new();
    uint32_t found[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < cd_spool_count(strata->spool); i++) {
        if (!cd_spool_get(strata->spool, i, block)) return false;
        find_strata(strata, block, found);
        visit(context, block, found);
    }
    return true;
}

typedef struct {
    const cd_strata *strata;
    const cd_strata_tallier *tallier;
    size_t first, count; /* columns */
    cd_multiset *multisets;
} turn;

static void tally_block(void *context, cd_block *block, const uint32_t *found) {
    const turn *now = context;
    const cd_strata_tallier *tallier = now->tallier;
    if (tallier->prepare) tallier->prepare(tallier->context, block, found);
#pragma omp parallel for if (block->count * now->count > 16000)
    for (size_t i = 0; i < now->count; i++) {
        size_t column = now->first + i;
        const double *values = cd_block_numbers(block, now->strata->columns->index[column]);
        tallier->add(tallier->context, column, values, found, block->count,
                     now->multisets + i * tallier->width);
    }
}

/* Whole numbers are expected to be counted, and not listed. */
static size_t columns_in_turn(const cd_strata *strata, size_t first) {
    size_t count = 0, bytes = 0;
    while (first + count < strata->columns->count) {
        bool whole = cd_strata_column(strata, first + count)->type == CD_INTEGER;
        bytes += strata->records * (whole ? 1 : sizeof(double));
        if (count && bytes > TALLY_MEMORY) break;
        count++;
    }
    return count;
}

bool cd_strata_tally(const cd_strata *strata, const cd_strata_tallier *tallier) {
    size_t width = tallier->width;
    bool ok = true;
    for (turn now = {strata, tallier, 0, 0, NULL}; ok && now.first < strata->columns->count;
         now.first += now.count) {
        now.count = columns_in_turn(strata, now.first);
        now.multisets = g_new0(cd_multiset, now.count * width);
        for (size_t i = 0; i < now.count * width; i++)
            now.multisets[i].limit = MIN(strata->records / width + 2, LARGEST_COUNTED);
        ok = cd_strata_visit(strata, tally_block, &now);
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < now.count; i++) {
            tallier->finish(tallier->context, now.first + i, now.multisets + i * width);
            for (size_t j = 0; j < width; j++) cd_multiset_clear(&now.multisets[i * width + j]);
        }
        g_free(now.multisets);
    }
    return ok;
}

const cd_column *cd_strata_column(const cd_strata *strata, size_t column) {
    return &strata->header->columns[strata->columns->index[column]];
}

static char *name_of_group(const cd_strata *strata, size_t group) {
    if (strata->by_sample) return g_strdup(cd_names_at(strata->header->samples, group));
    if (strata->group_column == CD_NONE) return g_strdup("all");
    return g_strdup_printf("%s=%zu", strata->header->columns[strata->group_column].name, group);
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
