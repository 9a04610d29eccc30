#include "jobs/summary/groups.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "formats/genome/genes.h"
#include "stream/runs.h"

struct cd_groups {
    const cd_header *header;
    size_t column, label, significant, regions; /* all but the first may be CD_NONE */
    cd_names *values;
    char *labels[CD_MAX_STATES];
    uint16_t of_small_number[CD_MAX_STATES + 1]; /* spares states the look-up by name */
};

cd_groups *cd_groups_new(const cd_header *header, const char *by, bool significant) {
    cd_groups groups = {.header = header};
    groups.column =
        by ? cd_header_require(header, by) : cd_header_require_role(header, CD_ROLE_STATE);
    if (groups.column == CD_NONE) return NULL;
    groups.label = cd_runs_column(header, groups.column, CD_ROLE_LABEL);
    groups.regions = cd_genes_column(header, CD_REGIONS_ON_GENE);
    groups.significant = significant ? cd_header_role(header, CD_ROLE_SIGNIFICANT) : CD_NONE;
    if (significant && groups.significant == CD_NONE)
        return cd_fail_null("--significant needs tested domains; run chromdom lrt first");
    for (size_t i = 0; i <= CD_MAX_STATES; i++) groups.of_small_number[i] = CD_GROUP_MISSING;
    groups.values = cd_names_new();
    return g_memdup2(&groups, sizeof groups);
}

void cd_groups_free(cd_groups *groups) {
    if (!groups) return;
    for (size_t i = 0; i < CD_MAX_STATES; i++) g_free(groups->labels[i]);
    cd_names_free(groups->values);
    g_free(groups);
}

static bool group_of_text(cd_groups *groups, const char *text, uint16_t *code) {
    size_t group = cd_names_add(groups->values, text);
    *code = (uint16_t)group;
    return group < CD_MAX_STATES ||
           cd_fail("column %s has more than %d values; --by takes a column of states or labels",
                   groups->header->columns[groups->column].name, CD_MAX_STATES);
}

static bool groups_of_numbers(cd_groups *groups, cd_block *block, uint16_t *codes) {
    const double *values = cd_block_numbers(block, groups->column);
    for (size_t i = 0; i < block->count; i++) {
        double value = values[i];
        bool small = value >= 0 && value <= CD_MAX_STATES && value == (int)value;
        codes[i] = small ? groups->of_small_number[(int)value] : CD_GROUP_MISSING;
        if (codes[i] != CD_GROUP_MISSING || isnan(value)) continue;
        char text[CD_NUMBER_TEXT];
        cd_number_format(value, text);
        if (!group_of_text(groups, text, &codes[i])) return false;
        if (groups->label != CD_NONE && !groups->labels[codes[i]])
            groups->labels[codes[i]] = g_strdup(cd_block_texts(block, groups->label)[i]);
        if (small) groups->of_small_number[(int)value] = codes[i];
    }
    return true;
}

static bool groups_of_texts(cd_groups *groups, cd_block *block, uint16_t *codes) {
    const char *const *texts = cd_block_texts(block, groups->column);
    for (size_t i = 0; i < block->count; i++) {
        if (i > 0 && texts[i] == texts[i - 1])
            codes[i] = codes[i - 1];
        else if (cd_column_text_is_missing(&groups->header->columns[groups->column], texts[i]))
            codes[i] = CD_GROUP_MISSING;
        else if (!group_of_text(groups, texts[i], &codes[i]))
            return false;
    }
    return true;
}

static bool holds_text(const cd_groups *groups) {
    return groups->header->columns[groups->column].type == CD_TEXT;
}

bool cd_groups_of_block(cd_groups *groups, cd_block *block, uint16_t *codes) {
    if (!(holds_text(groups) ? groups_of_texts : groups_of_numbers)(groups, block, codes))
        return false;
    const double *regions = cd_block_numbers_or_null(block, groups->regions);
    for (size_t i = 0; regions && i < block->count; i++)
        if (regions[i] == 0 && codes[i] == CD_GROUP_MISSING) codes[i] = CD_GROUP_OUTSIDE;
    if (groups->significant == CD_NONE) return true;
    const double *significant = cd_block_numbers(block, groups->significant);
    for (size_t i = 0; i < block->count; i++)
        if (significant[i] != 1 && codes[i] != CD_GROUP_MISSING) codes[i] = CD_GROUP_OUTSIDE;
    return true;
}

static int compare_groups(const void *left, const void *right, void *context) {
    const cd_groups *groups = context;
    const char *a = cd_names_at(groups->values, *(const uint16_t *)left);
    const char *b = cd_names_at(groups->values, *(const uint16_t *)right);
    if (holds_text(groups)) return strcmp(a, b);
    return g_ascii_strtod(a, NULL) < g_ascii_strtod(b, NULL) ? -1 : 1;
}

uint16_t *cd_groups_sorted(const cd_groups *groups) {
    size_t count = cd_names_count(groups->values);
    uint16_t *order = g_new(uint16_t, count + 1);
    for (size_t i = 0; i < count; i++) order[i] = (uint16_t)i;
    qsort_r(order, count, sizeof *order, compare_groups, (void *)groups);
    order[count] = CD_GROUP_MISSING;
    return order;
}

const char *cd_groups_name(const cd_groups *groups, size_t group) {
    return cd_names_at(groups->values, group);
}

char *cd_groups_title(const cd_header *header, size_t sample, const char *name) {
    if (cd_names_count(header->samples) < 2) return g_strdup(name);
    return g_strconcat(cd_names_at(header->samples, sample), ":", name, NULL);
}

void cd_groups_print(const cd_groups *groups, cd_results *results, size_t sample, size_t group) {
    g_autofree char *title =
        cd_groups_title(groups->header, sample, cd_names_at(groups->values, group));
    cd_results_text(results, title);
    cd_results_text(results, groups->labels[group]);
}
