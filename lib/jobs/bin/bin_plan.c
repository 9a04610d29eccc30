/* The command line is turned into the entries of a sample sheet, and the sheet into a plan: which
 * files make which column of which sample. */
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/text/file_names.h"
#include "jobs/bin/bin_stages.h"

static char *name_from_path(const char *path) {
    bool piped = g_str_equal(path, "-") || g_str_has_prefix(path, "/dev/");
    return piped ? g_strdup("signal") : cd_file_title(path);
}

/* Files are pooled only on request: rep1/k4.bam and rep2/k4.bam may be meant either way. */
static bool add_operands(const char *const *operands, size_t count, const char *sample,
                         GArray *sheet) {
    g_autoptr(cd_names) derived = cd_names_new(), all = cd_names_new();
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = NULL;
        const char *path = cd_file_split_name(operands[i], &name);
        bool named = name != NULL;
        if (!named) name = name_from_path(path);
        if (cd_names_find(named ? derived : all, name) != CD_NONE)
            return cd_fail_usage("two files would be called '%s'; give each as NAME=FILE, with one "
                                 "NAME if they are replicates",
                                 name);
        cd_names_add(all, name);
        if (!named) cd_names_add(derived, name);
        cd_sheet_add(
            sheet, (cd_sheet_entry){.sample = (char *)sample, .mark = name, .path = (char *)path});
    }
    return true;
}

static char *cell_key(const cd_sheet_entry *entry) {
    return g_strconcat(entry->sample, "\n", entry->mark, NULL);
}

/* Gives `path` as a control to `mark` in every sample or, for a NULL mark, to the marks of samples
 * that are not among `taken`. Returns how many got it. */
static size_t add_control(GArray *sheet, const char *mark, const char *path,
                          const cd_names *taken) {
    g_autoptr(cd_names) given = cd_names_new();
    for (guint i = 0, count = sheet->len; i < count; i++) {
        cd_sheet_entry entry = g_array_index(sheet, cd_sheet_entry, i);
        g_autofree char *key = cell_key(&entry);
        bool wanted = mark ? g_str_equal(mark, entry.mark) : cd_names_find(taken, key) == CD_NONE;
        if (!wanted || cd_names_find(given, key) != CD_NONE) continue;
        cd_names_add(given, key);
        cd_sheet_add(
            sheet, (cd_sheet_entry){entry.sample, entry.mark, (char *)path, true, CD_LAYOUT_AUTO});
    }
    return cd_names_count(given);
}

static bool add_controls(const GPtrArray *controls, GArray *sheet) {
    g_autoptr(GPtrArray) general = g_ptr_array_new();
    for (guint i = 0; i < controls->len; i++) {
        g_autofree char *mark = NULL;
        const char *path = cd_file_split_name(controls->pdata[i], &mark);
        if (!mark)
            g_ptr_array_add(general, (char *)path);
        else if (add_control(sheet, mark, path, NULL) == 0)
            return cd_fail_usage("--control names the mark '%s', but no file has that name", mark);
    }
    g_autoptr(cd_names) taken = cd_names_new();
    for (guint i = 0; i < sheet->len; i++) {
        const cd_sheet_entry *entry = &g_array_index(sheet, cd_sheet_entry, i);
        g_autofree char *key = cell_key(entry);
        if (entry->is_control) cd_names_add(taken, key);
    }
    for (guint i = 0; i < general->len; i++)
        if (add_control(sheet, NULL, general->pdata[i], taken) == 0)
            return cd_fail_usage("every mark has a control already, so %s would go unused",
                                 (char *)general->pdata[i]);
    return true;
}

static bool add_signals(const cd_call *call, const cd_bin_settings *settings, GArray *sheet) {
    if (settings->sheet && call->operand_count > 0)
        return cd_fail_usage("--sheet names the files and samples; give no others beside it");
    if (settings->sheet) return cd_sheet_read(settings->sheet, sheet);
    const char *sample = settings->sample ? settings->sample : "";
    if (call->operand_count > 0)
        return add_operands(call->operands, call->operand_count, sample, sheet);
    if (isatty(STDIN_FILENO)) return cd_fail_usage("give files of reads, peaks or tracks");
    return add_operands((const char *[]){"-"}, 1, sample, sheet);
}

bool cd_bin_sheet_fill(const cd_call *call, const cd_bin_settings *settings, GArray *sheet) {
    return add_signals(call, settings, sheet) &&
           (!settings->controls || add_controls(settings->controls, sheet));
}

static void free_sections(void *sections) {
    if (sections) g_array_unref(sections);
}

cd_bin_index *cd_bin_index_new(void) { return g_ptr_array_new_with_free_func(free_sections); }

void cd_bin_index_set(cd_bin_index *index, size_t chromosome, GArray *sections) {
    if (chromosome >= index->len) g_ptr_array_set_size(index, (int)chromosome + 1);
    free_sections(index->pdata[chromosome]);
    index->pdata[chromosome] = sections;
}

const cd_signal_section *cd_bin_index_from(const cd_bin_index *index, size_t chromosome,
                                           int64_t position, size_t *count) {
    const GArray *sections = chromosome < index->len ? index->pdata[chromosome] : NULL;
    size_t low = 0, high = sections ? sections->len : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(sections, cd_signal_section, middle).end <= position)
            low = middle + 1;
        else
            high = middle;
    }
    *count = sections ? sections->len - low : 0;
    return *count ? &g_array_index(sections, cd_signal_section, low) : NULL;
}

bool cd_bin_input_open(cd_bin_input *input) {
    if (input->file) return true;
    if (input->is_pipe)
        return cd_fail_usage("%s is a pipe, and cannot be read for two columns", input->path);
    input->file = cd_signal_file_open(input->path, input->layout);
    if (!input->file) return false;
    input->is_pipe = !input->file->path;
    if (input->places) {
        bool same =
            input->file->kind == input->kind && input->file->lengths->len == input->places->len;
        return same || cd_fail("%s changed while it was being read", input->path);
    }
    input->kind = input->file->kind;
    input->places = g_array_new(false, false, sizeof(size_t));
    return true;
}

void cd_bin_input_close(cd_bin_input *input) {
    /* Chromosomes that came from the records will come again if the file is. */
    g_array_set_size(input->places, input->file->lengths->len);
    if (!input->is_pipe || input->is_read) g_clear_pointer(&input->file, cd_signal_file_free);
}

static void free_input(void *data) {
    cd_bin_input *input = data;
    cd_signal_file_free(input->file);
    g_clear_pointer(&input->places, g_array_unref);
    g_clear_pointer(&input->track, g_ptr_array_unref);
    g_free(input->bigwig_places);
    g_free(input->path);
    g_free(input);
}

static void free_group(void *data) {
    cd_bin_group *group = data;
    g_ptr_array_unref(group->inputs);
    g_clear_pointer(&group->counts, g_ptr_array_unref);
    g_free(group);
}

static void free_column(void *data) {
    cd_bin_column *column = data;
    g_free(column->groups);
    g_free(column->name);
    g_free(column);
}

void cd_bin_plan_free(cd_bin_plan *plan) {
    if (!plan) return;
    cd_names_free(plan->samples);
    g_ptr_array_unref(plan->columns);
    g_ptr_array_unref(plan->groups);
    g_ptr_array_unref(plan->inputs);
    g_free(plan);
}

/* Numbers things by what they hold, so that equal ones are made and read once. */
typedef struct {
    cd_bin_plan *plan;
    cd_names *input_keys, *group_keys;
    cd_bed_layout layout;
} plan_builder;

static size_t input_for(plan_builder *build, const cd_sheet_entry *entry) {
    cd_bed_layout layout = entry->layout == CD_LAYOUT_AUTO ? build->layout : entry->layout;
    g_autofree char *key = g_strdup_printf("%d %s", layout, entry->path);
    size_t index = cd_names_add(build->input_keys, key);
    if (index == build->plan->inputs->len) {
        cd_bin_input input = {.path = g_strdup(entry->path), .layout = layout};
        g_ptr_array_add(build->plan->inputs, g_memdup2(&input, sizeof input));
    }
    return index;
}

/* The group that has the inputs of `group`, which may be NULL, and one more. */
static cd_bin_group *group_with(plan_builder *build, const cd_bin_group *group, size_t input) {
    g_autofree char *key = g_strdup_printf("%p %zu", (const void *)group, input);
    size_t index = cd_names_add(build->group_keys, key);
    if (index == build->plan->groups->len) {
        cd_bin_group *larger = g_new0(cd_bin_group, 1);
        larger->inputs = group ? g_ptr_array_copy(group->inputs, NULL, NULL) : g_ptr_array_new();
        g_ptr_array_add(larger->inputs, build->plan->inputs->pdata[input]);
        g_ptr_array_add(build->plan->groups, larger);
    }
    return build->plan->groups->pdata[index];
}

static cd_bin_column *new_column(const cd_bin_plan *plan, char *name, bool is_control) {
    cd_bin_column column = {.name = name,
                            .is_control = is_control,
                            .control = CD_NONE,
                            .groups = g_new0(cd_bin_group *, cd_names_count(plan->samples))};
    return g_memdup2(&column, sizeof column);
}

/* Marks whose controls are the same in every sample share one column. */
static void add_control_columns(cd_bin_plan *plan, GPtrArray *controls) {
    size_t size = cd_names_count(plan->samples) * sizeof(cd_bin_group *);
    guint mark_count = plan->columns->len;
    for (guint mark = 0; mark < mark_count; mark++) {
        const cd_bin_column *control = controls->pdata[mark];
        if (!control) continue;
        guint at = mark_count;
        while (at < plan->columns->len &&
               memcmp(((cd_bin_column *)plan->columns->pdata[at])->groups, control->groups, size) !=
                   0)
            at++;
        if (at == plan->columns->len)
            g_ptr_array_add(plan->columns, controls->pdata[mark]);
        else
            free_column(controls->pdata[mark]);
        ((cd_bin_column *)plan->columns->pdata[mark])->control = at;
    }
    if (plan->columns->len == mark_count + 1)
        *strchr(((cd_bin_column *)plan->columns->pdata[mark_count])->name, '_') = '\0';
}

static void add_columns(plan_builder *build, const GArray *sheet, const cd_names *marks) {
    cd_bin_plan *plan = build->plan;
    g_autoptr(GPtrArray) controls = g_ptr_array_new();
    g_ptr_array_set_size(controls, (int)cd_names_count(marks));
    for (size_t i = 0; i < cd_names_count(marks); i++)
        g_ptr_array_add(plan->columns, new_column(plan, g_strdup(cd_names_at(marks, i)), false));
    for (guint i = 0; i < sheet->len; i++) {
        const cd_sheet_entry *entry = &g_array_index(sheet, cd_sheet_entry, i);
        size_t mark = cd_names_find(marks, entry->mark);
        if (entry->is_control && !controls->pdata[mark])
            controls->pdata[mark] =
                new_column(plan, g_strconcat("control_", entry->mark, NULL), true);
        cd_bin_column *column = (entry->is_control ? controls : plan->columns)->pdata[mark];
        cd_bin_group **group = &column->groups[cd_names_find(plan->samples, entry->sample)];
        *group = group_with(build, *group, input_for(build, entry));
    }
    add_control_columns(plan, controls);
}

/* The columns stay those of the whole sheet, so that samples binned apart fit one model. */
static bool keep_sample(cd_bin_plan *plan, const cd_bin_settings *settings) {
    size_t sample = cd_names_find(plan->samples, settings->sample);
    if (sample == CD_NONE)
        return cd_fail("%s has no sample '%s'; --list shows those that it has", settings->sheet,
                       settings->sample);
    cd_names_free(plan->samples);
    plan->samples = cd_names_new();
    cd_names_add(plan->samples, settings->sample);

    g_autoptr(GHashTable) needed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < plan->columns->len; i++) {
        cd_bin_column *column = plan->columns->pdata[i];
        const cd_bin_group *group = column->groups[0] = column->groups[sample];
        for (guint k = 0; group && k < group->inputs->len; k++)
            g_hash_table_add(needed, group->inputs->pdata[k]);
    }
    for (guint i = plan->inputs->len; i-- > 0;)
        if (!g_hash_table_contains(needed, plan->inputs->pdata[i]))
            g_ptr_array_remove_index(plan->inputs, i);
    return true;
}

static bool check_columns(const cd_bin_plan *plan) {
    g_autoptr(cd_names) taken = cd_names_new();
    const char *const reserved[] = {"sample", "chrom", "start", "end"};
    for (size_t i = 0; i < G_N_ELEMENTS(reserved); i++) cd_names_add(taken, reserved[i]);
    for (guint i = 0; i < plan->columns->len; i++) {
        const cd_bin_column *column = plan->columns->pdata[i];
        if (cd_names_find(taken, column->name) != CD_NONE)
            return cd_fail_usage("a mark cannot be called '%s', which names another column",
                                 column->name);
        cd_names_add(taken, column->name);
        for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++)
            if (!column->groups[sample])
                cd_warn("%s has no file for %s, which is missing there",
                        cd_names_at(plan->samples, sample), column->name);
    }
    return true;
}

cd_bin_plan *cd_bin_plan_new(const GArray *sheet, const cd_bin_settings *settings) {
    g_autoptr(cd_bin_plan) plan = g_new(cd_bin_plan, 1);
    *plan = (cd_bin_plan){cd_names_new(), g_ptr_array_new_with_free_func(free_column),
                          g_ptr_array_new_with_free_func(free_group),
                          g_ptr_array_new_with_free_func(free_input)};

    g_autoptr(cd_names) marks = cd_names_new();
    for (guint i = 0; i < sheet->len; i++) {
        cd_names_add(plan->samples, g_array_index(sheet, cd_sheet_entry, i).sample);
        cd_names_add(marks, g_array_index(sheet, cd_sheet_entry, i).mark);
    }
    if (cd_names_count(marks) > CD_MAX_COLUMNS || cd_names_count(plan->samples) > CD_MAX_SAMPLES)
        return cd_fail_null("the limits are %d marks and %d samples", CD_MAX_COLUMNS,
                            CD_MAX_SAMPLES);

    g_autoptr(cd_names) input_keys = cd_names_new(), group_keys = cd_names_new();
    plan_builder build = {plan, input_keys, group_keys, (cd_bed_layout)settings->layout};
    add_columns(&build, sheet, marks);
    if (settings->sheet && settings->sample && !keep_sample(plan, settings)) return NULL;
    return check_columns(plan) ? g_steal_pointer(&plan) : NULL;
}
