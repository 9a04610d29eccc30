/* Fold enrichment in the bases that BED files cover. */
#include "base/error.h"
#include "base/order.h"
#include "formats/genome/intervals.h"
#include "formats/text/file_names.h"
#include "jobs/enrichment/fold.h"

typedef struct {
    cd_header *header;
    GPtrArray *names, *sets;
} annotations;

/* Takes the name. */
static bool add_file(annotations *all, const char *path, char *name) {
    bool taken = g_ptr_array_find_with_equal_func(all->names, name, g_str_equal, NULL);
    g_ptr_array_add(all->names, name);
    if (taken) return cd_fail_usage("two files would be called '%s'; give each as NAME=FILE", name);
    cd_intervals *set = cd_intervals_read_for(path, all->header);
    if (set) g_ptr_array_add(all->sets, set);
    return set != NULL;
}

static bool add_folder(annotations *all, const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (!folder) return cd_fail_errno("cannot read %s", path);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.' && !g_str_has_suffix(name, ".tbi") && !g_str_has_suffix(name, ".csi"))
            g_ptr_array_add(files, g_build_filename(path, name, NULL));
    if (files->len == 0) return cd_fail("the folder %s holds no files", path);
    g_ptr_array_sort(files, cd_order_texts);
    for (size_t i = 0; i < files->len; i++)
        if (!add_file(all, files->pdata[i], cd_file_title(files->pdata[i]))) return false;
    return true;
}

static bool add_argument(annotations *all, const char *argument) {
    if (g_file_test(argument, G_FILE_TEST_IS_DIR)) return add_folder(all, argument);
    char *name = NULL;
    const char *path = cd_file_split_name(argument, &name);
    return add_file(all, path, name ? name : cd_file_title(path));
}

/* The number of intervals that end by `position`. */
static size_t count_ended(const cd_interval *intervals, size_t count, int64_t position) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (intervals[middle].end <= position)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void count_bases(const void *context, size_t chromosome, const cd_fold_stretch *stretches,
                        size_t stretch_count) {
    const GPtrArray *sets = context;
    for (size_t feature = 0; feature < sets->len; feature++) {
        size_t count, s = 0;
        const cd_interval *intervals = cd_intervals_on(sets->pdata[feature], chromosome, &count);
        size_t i = count_ended(intervals, count, stretches->start);
        while (i < count && s < stretch_count) {
            int64_t shared = MIN(intervals[i].end, stretches[s].end) -
                             MAX(intervals[i].start, stretches[s].start);
            if (shared > 0) stretches[s].hits[feature] += (uint64_t)shared;
            if (intervals[i].end < stretches[s].end)
                i++;
            else
                s++;
        }
    }
}

bool cd_enrich_overlap(const cd_call *call, const cd_enrich_settings *settings) {
    g_autoptr(cd_reader) reader = cd_fold_open(call);
    if (!reader) return false;
    g_autoptr(cd_header) header = cd_header_copy(cd_reader_header(reader));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)cd_intervals_free);
    for (size_t i = 0; i < settings->beds->len; i++)
        if (!add_argument(&(annotations){header, names, sets}, settings->beds->pdata[i]))
            return false;
    cd_fold_features features = {"annotation\toverlap\tannotation_bases", names, count_bases, sets};
    return cd_fold_print(call, settings, reader, &features);
}
