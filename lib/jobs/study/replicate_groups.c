#include "jobs/study/replicate_groups.h"

#include <math.h>

#include "base/message.h"
#include "stream/design.h"

#define FEW_TRIALS 200
#define LONE_GROUP "consensus"

/* Whether the design says more of the samples than which replicate each is. */
static bool has_design(const cd_header *header) {
    for (size_t f = 0; f < header->design->len; f++) {
        const char *factor = cd_design_factor(header, f);
        if (cd_design_has(header, factor) && !g_str_equal(factor, "replicate")) return true;
    }
    return false;
}

static cd_names *name_groups(const cd_replicate_groups *study, const char *by, size_t *group_of) {
    const cd_header *header = study->header;
    size_t count = cd_names_count(header->samples);
    if (by) return cd_design_groups(header, by, group_of);
    if (has_design(header)) return cd_design_replicates(header, group_of);
    if (count > 1)
        cd_say("the stream has no conditions, so all %zu samples are taken as replicates; "
               "--design gives groups",
               count);
    cd_names *names = cd_names_new();
    cd_names_add(names, count == 1 ? cd_names_at(header->samples, 0) : LONE_GROUP);
    memset(group_of, 0, count * sizeof *group_of);
    return names;
}

static int compare_names(const void *first, const void *second, void *names) {
    return strcmp(cd_names_at(names, *(const size_t *)first),
                  cd_names_at(names, *(const size_t *)second));
}

static bool find_groups(cd_replicate_groups *study, const char *by) {
    const cd_header *header = study->header;
    size_t count = cd_names_count(header->samples);
    g_autofree size_t *group_of = g_new(size_t, count + 1);
    if (!(study->names = name_groups(study, by, group_of))) return false;
    study->count = cd_names_count(study->names);
    study->groups = g_new0(cd_replicates, study->count);
    g_autoptr(GArray) sorted = g_array_new(false, false, sizeof(size_t));
    for (size_t s = 0; s < count; s++) {
        if (group_of[s] == CD_NONE)
            cd_warn("left out %s, which has no %s", cd_names_at(header->samples, s),
                    by ?: CD_CONDITION);
        else
            g_array_append_val(sorted, s);
    }
    g_array_sort_with_data(sorted, compare_names, header->samples);
    for (size_t g = 0; g < study->count; g++) {
        study->groups[g] =
            (cd_replicates){cd_names_at(study->names, g), .first = study->samples->len};
        for (guint i = 0; i < sorted->len; i++)
            if (group_of[g_array_index(sorted, size_t, i)] == g)
                g_array_append_val(study->samples, g_array_index(sorted, size_t, i));
        study->groups[g].count = study->samples->len - study->groups[g].first;
    }
    return true;
}

static void find_marks(cd_replicate_groups *study) {
    const cd_header *header = study->header;
    for (size_t e = 0; header->model && e < header->model->emission_count; e++)
        for (char **name = header->model->emissions[e].columns; *name; name++) {
            size_t column = cd_header_find(header, *name);
            if (column != CD_NONE && header->columns[column].type != CD_TEXT)
                g_array_append_val(study->marks, column);
        }
    study->observed = g_new0(bool, cd_names_count(header->samples) * study->marks->len + 1);
}

static bool note_marks(cd_block *block, void *context) {
    const cd_replicate_groups *study = context;
    bool *observed = study->observed + block->sample * study->marks->len;
    for (guint m = 0; m < study->marks->len; m++) {
        if (observed[m]) continue;
        const double *values = cd_block_numbers(block, g_array_index(study->marks, size_t, m));
        for (size_t i = 0; i < block->count; i++) observed[m] |= !isnan(values[i]);
    }
    return true;
}

static size_t count_marks(const cd_replicate_groups *study, size_t place) {
    size_t count = 0;
    for (guint m = 0; m < study->marks->len; m++)
        count += study->observed[cd_replicate_groups_sample(study, place) * study->marks->len + m];
    return count;
}

/* A replicate that lacks a mark cannot show some states, and must not count against them. */
static void find_complete(cd_replicate_groups *study) {
    study->sample_names = g_new(const char *, study->samples->len + 1);
    study->complete = g_new(bool, study->samples->len + 1);
    for (cd_replicates *group = study->groups; group < study->groups + study->count; group++) {
        size_t end = group->first + group->count, most = 0;
        group->names = study->sample_names + group->first;
        for (size_t s = group->first; s < end; s++)
            study->sample_names[s] =
                cd_names_at(study->header->samples, cd_replicate_groups_sample(study, s));
        group->complete = study->complete + group->first;
        for (size_t s = group->first; s < end; s++) most = MAX(most, count_marks(study, s));
        for (size_t s = group->first; s < end; s++)
            if (!(study->complete[s] = count_marks(study, s) == most))
                cd_say(
                    "%s has only %zu of %zu marks; the confidence is for a replicate with them all",
                    study->sample_names[s], count_marks(study, s), most);
    }
}

static void report_groups(const cd_replicate_groups *study) {
    for (const cd_replicates *group = study->groups; group < study->groups + study->count;
         group++) {
        const char *name = *group->name ? group->name : "the stream";
        const char *lack =
            group->count == 1 ? "has only one sample" : "has no record with a state in two samples";
        if (!group->forecast)
            cd_warn("%s %s, and there are no replicates to learn from, so its confidence is NA",
                    name, lack);
        else if (!group->pool)
            cd_warn("%s %s, so its confidence is learnt from the replicates of the other groups",
                    name, lack);
        else
            cd_say("%s: %zu replicates, by their %s", name, group->count,
                   study->panel->has_posteriors ? "posteriors" : "states");
        if (group->forecast && group->trials < FEW_TRIALS)
            cd_warn("the confidence of %s is rough, since it is learnt from only %zu records", name,
                    group->trials);
    }
}

cd_replicate_groups *cd_replicate_groups_read(cd_source *source, const char *by,
                                              const GPtrArray *plugins, uint64_t seed) {
    if (cd_header_require_role(source->header, CD_ROLE_STATE) == CD_NONE) return NULL;
    g_autoptr(cd_replicate_groups) study = g_new(cd_replicate_groups, 1);
    *study =
        (cd_replicate_groups){source->header, .samples = g_array_new(false, false, sizeof(size_t)),
                              .marks = g_array_new(false, false, sizeof(size_t))};
    if (!find_groups(study, by)) return NULL;
    find_marks(study);
    cd_panel_request request = {(size_t *)study->samples->data,
                                study->samples->len,
                                .plugins = plugins,
                                .visit = note_marks,
                                .context = study,
                                .in_bins = true};
    if (!(study->panel = cd_panel_read(source, &request))) return NULL;
    find_complete(study);
    if (!cd_replicates_learn(study->panel, study->groups, study->count, seed)) return NULL;
    report_groups(study);
    return g_steal_pointer(&study);
}

void cd_replicate_groups_free(cd_replicate_groups *study) {
    if (!study) return;
    for (size_t g = 0; g < study->count; g++) cd_replicates_clear(&study->groups[g]);
    g_free(study->groups);
    g_array_unref(study->samples);
    cd_panel_free(study->panel);
    cd_names_free(study->names);
    g_array_unref(study->marks);
    g_free(study->observed);
    g_free(study->complete);
    g_free(study->sample_names);
    g_free(study);
}
