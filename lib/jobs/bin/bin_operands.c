#include "jobs/bin/bin_operands.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/text/file_names.h"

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

bool cd_bin_operands_read(const cd_call *call, const cd_bin_settings *settings, GArray *sheet) {
    return add_signals(call, settings, sheet) &&
           (!settings->controls || add_controls(settings->controls, sheet));
}
