/* A column such as batch or donor is one of two things. If some level has samples of both groups,
 * its levels are blocks, and samples are compared inside them. If none has, the samples of a level
 * are no independent replicates, and the level is one unit. */
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/study/diff_stages.h"
#include "stream/design.h"

#define MOST_SAMPLES 1000 /* every pair of them is compared in every row */
#define NAMES_SHOWN 12
#define BLOCK_TITLES                                                                          \
    "^(" CD_CELL_ORIGIN                                                                       \
    "|batch|block|pair|donor|patient|subject|individual|animal|mouse|rat|litter)([ ._-]?(id|" \
    "name|number|no))?$"

typedef struct {
    const cd_header *header;
    cd_diff_plan *plan;
    size_t count;
    bool *second; /* [sample of the plan] */
    size_t *unit; /* likewise */
    size_t units;
    const char *unit_factor; /* or NULL where each sample is a unit */
    GArray *levels;          /* as in cd_contrast_layout */
    size_t most_levels;      /* of the first factor there */
    GString *blocks;         /* the factors' names */
} plan_builder;

static char *list_names(const cd_names *names) {
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < MIN(cd_names_count(names), NAMES_SHOWN); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", cd_names_at(names, i));
    if (cd_names_count(names) > NAMES_SHOWN) g_string_append(list, " and more");
    return g_string_free(list, false);
}

/* A name may hold a comma itself, so each is tried. */
static bool split_contrast(const char *contrast, const cd_names *names, size_t chosen[2]) {
    for (const char *comma = strchr(contrast, ','); comma; comma = strchr(comma + 1, ',')) {
        g_autofree char *first = g_strndup(contrast, (size_t)(comma - contrast));
        g_autofree char *second = g_strdup(comma + 1);
        chosen[0] = cd_names_find(names, g_strstrip(first));
        chosen[1] = cd_names_find(names, g_strstrip(second));
        if (chosen[0] != CD_NONE && chosen[1] != CD_NONE && chosen[0] != chosen[1]) return true;
    }
    return false;
}

/* Two samples may stand for groups of one. */
static cd_names *choose_groups(const cd_header *header, const cd_diff_settings *settings,
                               size_t *groups, size_t chosen[2]) {
    const char *by = settings->by ?: CD_CONDITION, *contrast = settings->contrast;
    bool names_samples =
        !settings->by && contrast && split_contrast(contrast, header->samples, (size_t[2]){0});
    if (!names_samples || cd_design_has(header, by)) {
        g_autoptr(cd_names) levels = cd_design_groups(header, by, groups);
        if (!levels) return NULL;
        if (contrast ? split_contrast(contrast, levels, chosen) : cd_names_count(levels) == 2)
            return g_steal_pointer(&levels);
        g_autofree char *list = list_names(levels);
        if (cd_names_count(levels) < 2 && !names_samples)
            return cd_fail_null("there is nothing to compare, since the only %s is %s", by, list);
        if (!names_samples)
            return cd_fail_usage_null("--contrast takes two of these, as FROM,TO: %s", list);
    }
    cd_names *samples = cd_names_new();
    for (size_t i = 0; i < cd_names_count(header->samples); i++)
        groups[i] = cd_names_add(samples, cd_names_at(header->samples, i));
    split_contrast(contrast, samples, chosen);
    return samples;
}

static bool take_samples(plan_builder *self, const cd_diff_settings *settings) {
    const cd_names *samples = self->header->samples;
    g_autofree size_t *groups = g_new(size_t, cd_names_count(samples));
    size_t chosen[2] = {0, 1};
    g_autoptr(cd_names) names = choose_groups(self->header, settings, groups, chosen);
    if (!names) return false;
    g_autoptr(cd_names) unknown = cd_names_new();
    for (size_t i = 0; i < cd_names_count(samples); i++) {
        if (groups[i] == CD_NONE) cd_names_add(unknown, cd_names_at(samples, i));
        if (groups[i] != chosen[0] && groups[i] != chosen[1]) continue;
        self->plan->samples[self->count] = i;
        self->second[self->count] = groups[i] == chosen[1];
        self->unit[self->count++] = self->units++;
    }
    for (size_t side = 0; side < 2; side++)
        self->plan->names[side] = g_intern_string(cd_names_at(names, chosen[side]));
    g_autofree char *list = list_names(unknown);
    if (*list) cd_warn("left out for lack of a %s: %s", settings->by ?: CD_CONDITION, list);
    return self->count <= MOST_SAMPLES ||
           cd_fail("the two groups have %zu samples, and the limit is %d", self->count,
                   MOST_SAMPLES);
}

static GPtrArray *choose_factors(const cd_header *header, const cd_diff_settings *settings) {
    g_autoptr(GPtrArray) factors = g_ptr_array_new();
    const char *by = settings->by ?: CD_CONDITION;
    for (size_t i = 0; !settings->blocks && i < header->design->len; i++) {
        const char *name = cd_design_factor(header, i);
        if (g_regex_match_simple(BLOCK_TITLES, name, G_REGEX_CASELESS, 0) &&
            g_ascii_strcasecmp(name, by) != 0)
            g_ptr_array_add(factors, (char *)name);
    }
    if (!settings->blocks || g_str_equal(settings->blocks, "none"))
        return g_steal_pointer(&factors);
    g_auto(GStrv) names = g_strsplit(settings->blocks, ",", -1);
    g_autofree size_t *groups = g_new(size_t, cd_names_count(header->samples));
    for (char **name = names; *name; name++) {
        g_autoptr(cd_names) levels = cd_design_groups(header, g_strstrip(*name), groups);
        if (!levels) return NULL;
        g_ptr_array_add(factors, (char *)g_intern_string(*name));
    }
    return g_steal_pointer(&factors);
}

/* Numbers the samples' levels, and returns how many there are. An unknown level is a sample's own.
 */
static size_t number_levels(const plan_builder *self, const char *factor, size_t *levels) {
    g_autoptr(cd_names) names = cd_names_new();
    for (size_t i = 0; i < self->count; i++) {
        const char *level = cd_header_level(self->header, factor, self->plan->samples[i]);
        g_autofree char *own = *level ? NULL : g_strdup_printf("\t%zu", i);
        levels[i] = cd_names_add(names, own ?: level);
    }
    return cd_names_count(names);
}

static bool spans_groups(const plan_builder *self, const size_t *levels) {
    for (size_t i = 0; i < self->count; i++)
        for (size_t j = 0; j < i; j++)
            if (levels[i] == levels[j] && self->second[i] != self->second[j]) return true;
    return false;
}

static void find_units(plan_builder *self, const char *factor) {
    g_autofree size_t *levels = g_new(size_t, self->count);
    size_t count = number_levels(self, factor, levels);
    if (count >= self->units || spans_groups(self, levels)) return;
    memcpy(self->unit, levels, self->count * sizeof *levels);
    self->units = count;
    self->unit_factor = factor;
}

/* Units that are alone in their blocks, as unpaired donors are, make one block together. A factor
 * that varies inside a unit is averaged over. */
static void add_blocks(plan_builder *self, const char *factor) {
    g_autofree size_t *levels = g_new(size_t, self->count);
    if (number_levels(self, factor, levels) < 2 || !spans_groups(self, levels)) return;
    g_autofree size_t *blocks = g_new0(size_t, self->units);
    g_autofree size_t *sizes = g_new0(size_t, self->count);
    for (size_t i = 0; i < self->count; i++) blocks[self->unit[i]] = levels[i];
    for (size_t i = 0; i < self->count; i++)
        if (blocks[self->unit[i]] != levels[i]) return;
    for (size_t u = 0; u < self->units; u++) sizes[blocks[u]]++;
    g_autoptr(cd_names) merged = cd_names_new();
    for (size_t u = 0; u < self->units; u++) {
        g_autofree char *key = g_strdup_printf("%zu", sizes[blocks[u]] > 1 ? blocks[u] : CD_NONE);
        blocks[u] = cd_names_add(merged, key);
    }
    bool finest = cd_names_count(merged) > self->most_levels;
    self->most_levels = MAX(self->most_levels, cd_names_count(merged));
    g_array_insert_vals(self->levels, finest ? 0 : self->levels->len, blocks, (guint)self->units);
    g_string_append_printf(self->blocks, "%s%s", self->blocks->len ? " and " : "", factor);
}

static void describe_plan(const plan_builder *self, const size_t units[2]) {
    const cd_diff_plan *plan = self->plan;
    size_t seconds = 0;
    for (size_t i = 0; i < self->count; i++) seconds += self->second[i];
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "from %s (%zu) to %s (%zu)", plan->names[0], self->count - seconds,
                    plan->names[1], seconds);
    if (g_strcmp0(self->unit_factor, CD_CELL_ORIGIN) == 0)
        g_string_append(text, ", with all cells of a sample as one replicate");
    else if (self->unit_factor)
        g_string_append_printf(text, ", with each %s as one replicate", self->unit_factor);
    if (self->blocks->len) g_string_append_printf(text, ", within each %s", self->blocks->str);
    if (cd_diff_is_tested(plan)) {
        cd_say("%s, against %zu relabelling%s of the samples", text->str,
               plan->contrast->labellings - 1, plan->contrast->labellings > 2 ? "s" : "");
        return;
    }
    bool blocked = self->unit_factor || self->blocks->len;
    cd_warn("%s: too few replicates to test, since %s. The regions are only candidates: they have "
            "no q, and no false discovery rate holds for them%s",
            text->str,
            MIN(units[0], units[1]) < 2 ? "each group needs two"
                                        : "too few blocks have samples of both groups",
            blocked ? ". --block none takes all samples as independent" : "");
}

static bool make_contrast(plan_builder *self, size_t relabellings, uint64_t seed) {
    g_autofree bool *second = g_new0(bool, self->units);
    size_t units[2] = {0};
    for (size_t i = 0; i < self->count; i++) second[self->unit[i]] = self->second[i];
    for (size_t u = 0; u < self->units; u++) units[second[u]]++;
    cd_contrast_layout layout = {self->count, self->units, self->levels->len / self->units,
                                 self->unit,  second,      (const size_t *)self->levels->data};
    self->plan->contrast =
        cd_contrast_new(&layout, MIN(units[0], units[1]) < 2 ? 0 : relabellings, seed);
    if (!self->plan->contrast)
        return cd_fail("%s cannot be told from %s once %s are allowed for; name fewer with --block",
                       self->plan->names[1], self->plan->names[0], self->blocks->str);
    describe_plan(self, units);
    return true;
}

cd_diff_plan *cd_diff_plan_new(const cd_header *header, const cd_diff_settings *settings,
                               uint64_t seed) {
    size_t all = cd_names_count(header->samples);
    g_autoptr(cd_diff_plan) plan = g_new0(cd_diff_plan, 1);
    plan->samples = g_new(size_t, all);
    g_autofree bool *second = g_new(bool, all);
    g_autofree size_t *unit = g_new(size_t, all);
    g_autoptr(GArray) levels = g_array_new(false, false, sizeof(size_t));
    g_autoptr(GString) blocks = g_string_new(NULL);
    plan_builder self = {header, plan, 0, second, unit, .levels = levels, .blocks = blocks};
    if (!take_samples(&self, settings)) return NULL;
    g_autoptr(GPtrArray) factors = choose_factors(header, settings);
    if (!factors) return NULL;
    for (guint i = 0; i < factors->len; i++) find_units(&self, factors->pdata[i]);
    for (guint i = 0; i < factors->len; i++) add_blocks(&self, factors->pdata[i]);
    return make_contrast(&self, (size_t)settings->relabellings, seed) ? g_steal_pointer(&plan)
                                                                      : NULL;
}

void cd_diff_plan_free(cd_diff_plan *plan) {
    if (!plan) return;
    cd_contrast_free(plan->contrast);
    g_free(plan->samples);
    g_free(plan);
}
