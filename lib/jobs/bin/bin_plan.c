/* The command line is turned into the entries of a sample sheet, and the sheet into a plan: which
 * files make which column of which sample. */
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/order.h"
#include "formats/genome/marks.h"
#include "formats/text/file_names.h"
#include "jobs/bin/bin_stages.h"

static char *name_from_path(const char *path) {
    bool piped = cd_path_is_standard(path) || g_str_has_prefix(path, "/dev/");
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
        cd_sheet_add(sheet, (cd_sheet_entry){entry.sample, entry.mark, (char *)path, true,
                                             .layout = CD_LAYOUT_AUTO});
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

static cd_header *add_signals(const cd_call *call, const cd_bin_settings *settings, GArray *sheet) {
    if (settings->sheet && call->operand_count == 0) return cd_sheet_read(settings->sheet, sheet);
    const char *sample = settings->sample ? settings->sample : "";
    bool added =
        settings->sheet
            ? cd_fail_usage("--sheet names the files and samples; give no others beside it")
        : call->operand_count > 0 ? add_operands(call->operands, call->operand_count, sample, sheet)
        : isatty(STDIN_FILENO)    ? cd_fail_usage("give files of reads, peaks or tracks")
                                  : add_operands((const char *[]){"-"}, 1, sample, sheet);
    if (!added) return NULL;
    cd_header *design = cd_header_new(CD_KIND_ROWS);
    cd_names_add(design->samples, sample);
    return design;
}

cd_header *cd_bin_sheet_fill(const cd_call *call, const cd_bin_settings *settings, GArray *sheet) {
    g_autoptr(cd_header) design = add_signals(call, settings, sheet);
    if (!design || (settings->controls && !add_controls(settings->controls, sheet))) return NULL;
    return g_steal_pointer(&design);
}

static void free_sections(void *sections) {
    if (sections) g_array_unref(sections);
}

cd_bin_index *cd_bin_index_new(void) { return g_ptr_array_new_with_free_func(free_sections); }

GArray *cd_bin_index_on(cd_bin_index *index, size_t chromosome) {
    if (chromosome >= index->len) g_ptr_array_set_size(index, (int)chromosome + 1);
    if (!index->pdata[chromosome])
        index->pdata[chromosome] = g_array_new(false, false, sizeof(cd_signal_section));
    return index->pdata[chromosome];
}

bool cd_bin_index_hold(cd_bin_index *index, size_t chromosome, int64_t start, int64_t end,
                       cd_block *block, cd_source *held) {
    cd_signal_section section = {start, end, .place = held->block_count};
    g_array_append_val(cd_bin_index_on(index, chromosome), section);
    return cd_source_append(held, block);
}

const cd_signal_section *cd_bin_index_from(const cd_bin_index *index, size_t chromosome,
                                           int64_t position, size_t *count) {
    const GArray *sections = chromosome < index->len ? index->pdata[chromosome] : NULL;
    *count = 0;
    if (!sections) return NULL;
    const cd_signal_section *all = (const void *)sections->data;
    size_t ended = CD_COUNT_UP_TO(all, sections->len, end, position);
    *count = sections->len - ended;
    return *count ? all + ended : NULL;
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
    g_free(input);
}

void cd_bin_group_free(void *data) {
    cd_bin_group *group = data;
    g_ptr_array_unref(group->inputs);
    g_clear_pointer(&group->counts, g_ptr_array_unref);
    g_clear_pointer(&group->parts, g_ptr_array_unref);
    g_free(group);
}

void cd_bin_plan_free(cd_bin_plan *plan) {
    if (!plan) return;
    cd_names_free(plan->samples);
    g_ptr_array_unref(plan->columns);
    g_hash_table_unref(plan->groups);
    g_ptr_array_unref(plan->inputs);
    cd_header_free(plan->design);
    cd_cell_groups_free(plan->cells);
    g_free(plan);
}

/* Equal inputs are made and read once; `keys` numbers them. */
static cd_bin_input *input_for(cd_bin_plan *plan, cd_names *keys, const char *path,
                               cd_bed_layout layout) {
    g_autofree char *key = g_strdup_printf("%d %s", layout, path);
    size_t index = cd_names_add(keys, key);
    cd_bin_input input = {.path = path, .layout = layout};
    if (index == plan->inputs->len) g_ptr_array_add(plan->inputs, g_memdup2(&input, sizeof input));
    return plan->inputs->pdata[index];
}

/* The one group that has the inputs of `group`, which may be NULL, and one more. */
static cd_bin_group *group_with(cd_bin_plan *plan, const cd_bin_group *group, cd_bin_input *input) {
    g_autofree char *key = g_strdup_printf("%p %p", (const void *)group, (void *)input);
    cd_bin_group *larger = g_hash_table_lookup(plan->groups, key);
    if (larger) return larger;
    larger = g_new0(cd_bin_group, 1);
    larger->inputs = group ? g_ptr_array_copy(group->inputs, NULL, NULL) : g_ptr_array_new();
    g_ptr_array_add(larger->inputs, input);
    g_hash_table_insert(plan->groups, g_steal_pointer(&key), larger);
    return larger;
}

static size_t groups_size(const cd_bin_plan *plan) {
    return cd_names_count(plan->samples) * sizeof(cd_bin_group *);
}

static cd_bin_column *new_column(const cd_bin_plan *plan, const char *mark, bool is_control) {
    g_autofree char *name = g_strconcat(is_control ? "control_" : "", mark, NULL);
    cd_bin_column *column = g_malloc0(sizeof *column + groups_size(plan));
    *column = (cd_bin_column){g_intern_string(name), is_control, .control = CD_NONE};
    return column;
}

/* Whether the sample has any mark whose control is this column. */
static bool is_in_use(const cd_bin_plan *plan, size_t control, size_t sample) {
    for (size_t i = 0; i < plan->columns->len; i++) {
        const cd_bin_column *mark = cd_bin_column_at(plan, i);
        if (mark->control == control && mark->groups[sample]) return true;
    }
    return false;
}

static bool can_share(const cd_bin_plan *plan, size_t index, const cd_bin_column *mark,
                      const cd_bin_column *control) {
    const cd_bin_column *column = cd_bin_column_at(plan, index);
    if (!column->is_control) return false;
    for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++)
        if (column->groups[sample] != control->groups[sample] && mark->groups[sample] &&
            is_in_use(plan, index, sample))
            return false;
    return true;
}

/* Takes the mark's control, and returns its column. Marks share one if their controls are the same
 * in every sample that has them both. */
static size_t add_control_column(cd_bin_plan *plan, const cd_bin_column *mark,
                                 cd_bin_column *control) {
    for (size_t i = 0; i < plan->columns->len; i++) {
        if (!can_share(plan, i, mark, control)) continue;
        for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++)
            if (control->groups[sample])
                cd_bin_column_at(plan, i)->groups[sample] = control->groups[sample];
        g_free(control);
        return i;
    }
    g_ptr_array_add(plan->columns, control);
    return plan->columns->len - 1;
}

static void add_columns(cd_bin_plan *plan, const GArray *sheet, const cd_names *marks,
                        const cd_bin_settings *settings) {
    size_t count = cd_names_count(marks);
    g_autofree cd_bin_column **controls = g_new0(cd_bin_column *, count);
    g_autoptr(cd_names) input_keys = cd_names_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(plan->columns, new_column(plan, cd_names_at(marks, i), false));
    for (guint i = 0; i < sheet->len; i++) {
        const cd_sheet_entry *entry = &g_array_index(sheet, cd_sheet_entry, i);
        size_t mark = cd_names_find(marks, entry->mark);
        if (entry->is_control && !controls[mark])
            controls[mark] = new_column(plan, entry->mark, true);
        cd_bin_column *column = entry->is_control ? controls[mark] : cd_bin_column_at(plan, mark);
        cd_bin_group **group = &column->groups[cd_names_find(plan->samples, entry->sample)];
        cd_bed_layout layout =
            entry->layout == CD_LAYOUT_AUTO ? (cd_bed_layout)settings->layout : entry->layout;
        if (layout == CD_LAYOUT_AUTO && settings->cells && !entry->is_control)
            layout = CD_LAYOUT_FRAGMENTS;
        *group = group_with(plan, *group, input_for(plan, input_keys, entry->path, layout));
    }
    for (size_t i = 0; i < count; i++) {
        cd_bin_column *mark = cd_bin_column_at(plan, i);
        if (controls[i]) mark->control = add_control_column(plan, mark, controls[i]);
    }
    if (plan->columns->len == count + 1)
        cd_bin_column_at(plan, count)->name = g_intern_string("control");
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
        cd_bin_column *column = cd_bin_column_at(plan, i);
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
        const cd_bin_column *column = cd_bin_column_at(plan, i);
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

/* A row that was copied and not changed would pass for a perfect replicate. */
static void mention_shared_files(const cd_bin_plan *plan, const cd_bin_column *column) {
    if (column->is_control || cd_is_control(column->name)) return;
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++) {
        const cd_bin_group *group = column->groups[sample];
        const char *name = cd_names_at(plan->samples, sample);
        const char *owner = g_hash_table_lookup(owners, group);
        if (owner)
            cd_say("%s and %s have the same file for %s, %s", owner, name, column->name,
                   ((cd_bin_input *)group->inputs->pdata[0])->path);
        else if (group)
            g_hash_table_insert(owners, (void *)group, (char *)name);
    }
}

cd_bin_plan *cd_bin_plan_new(const GArray *sheet, cd_header *design,
                             const cd_bin_settings *settings) {
    g_autoptr(cd_bin_plan) plan = g_new(cd_bin_plan, 1);
    *plan = (cd_bin_plan){cd_names_new(),
                          g_ptr_array_new_with_free_func(g_free),
                          g_ptr_array_new_with_free_func(free_input),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, cd_bin_group_free),
                          sheet,
                          design,
                          NULL};

    g_autoptr(cd_names) marks = cd_names_new();
    for (guint i = 0; i < sheet->len; i++) {
        cd_names_add(plan->samples, g_array_index(sheet, cd_sheet_entry, i).sample);
        cd_names_add(marks, g_array_index(sheet, cd_sheet_entry, i).mark);
    }
    if (cd_names_count(marks) > CD_MAX_COLUMNS || cd_names_count(plan->samples) > CD_MAX_SAMPLES)
        return cd_fail_null("the limits are %d marks and %d samples", CD_MAX_COLUMNS,
                            CD_MAX_SAMPLES);

    add_columns(plan, sheet, marks, settings);
    for (guint i = 0; !settings->cells && i < plan->columns->len; i++)
        mention_shared_files(plan, cd_bin_column_at(plan, i));
    if (settings->sheet && settings->sample && !keep_sample(plan, settings)) return NULL;
    return check_columns(plan) ? g_steal_pointer(&plan) : NULL;
}
