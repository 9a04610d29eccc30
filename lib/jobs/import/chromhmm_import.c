#include "jobs/import/chromhmm_import.h"

#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "base/order.h"
#include "formats/genome/bed.h"

/* Of the kinds that ChromHMM may have left side by side, the first one present is read. */
static const char *const kinds[][2] = {{"*_binary*", NULL},
                                       {"*_signal*", "*_controlsignal*"},
                                       {"*_segments.bed*", NULL},
                                       {"*_dense.bed*", NULL}};

static size_t kind_of(const char *name) {
    if (*name == '.' || g_str_has_suffix(name, "~") || g_str_has_suffix(name, ".tbi"))
        return CD_NONE;
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        for (size_t i = 0; i < 2 && kinds[kind][i]; i++)
            if (g_pattern_match_simple(kinds[kind][i], name)) return kind;
    return CD_NONE;
}

static bool add_folder(const char *folder, GPtrArray *paths) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing) return cd_fail_errno("cannot read the folder %s", folder);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    size_t best = CD_NONE, first = paths->len;
    for (const char *name; (name = g_dir_read_name(listing));) {
        if (kind_of(name) == CD_NONE) continue;
        best = MIN(best, kind_of(name));
        g_ptr_array_add(names, g_strdup(name));
    }
    if (best == CD_NONE)
        return cd_fail("%s has none of ChromHMM's files: *_binary.txt, *_signal.txt, "
                       "*_segments.bed or *_dense.bed",
                       folder);
    g_ptr_array_sort(names, cd_order_texts);
    for (size_t i = 0; i < names->len; i++)
        if (kind_of(names->pdata[i]) == best)
            g_ptr_array_add(paths, g_build_filename(folder, names->pdata[i], NULL));
    if (paths->len - first < names->len)
        cd_say("%s has several kinds of file; reading %s", folder, kinds[best][0]);
    return true;
}

/* A table's first line has two fields; BED has more, or a line for the browser. */
static bool starts_like_bed(cd_lines *lines, bool *bed) {
    char *text;
    size_t size;
    cd_read read = cd_lines_peek(lines, 1 << 16, &text, &size);
    if (read != CD_READ_OK)
        return read == CD_READ_END && cd_fail("%s is empty", cd_lines_name(lines));
    g_autofree char *start = g_strchug(g_strndup(text, size));
    start[strcspn(start, "\n")] = '\0';
    cd_bed_fields fields;
    *bed = !cd_bed_split(start, strlen(start), 3, &fields) || fields.count > 2;
    return true;
}

bool cd_chromhmm_import_width(const cd_call *call, int64_t width) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < call->operand_count; i++) {
        const char *path = call->operands[i];
        if (!g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(paths, g_strdup(path));
        else if (!add_folder(path, paths))
            return false;
    }
    if (paths->len == 0) g_ptr_array_add(paths, g_strdup("-"));
    g_autoptr(cd_lines) first = cd_lines_open(paths->pdata[0]);
    bool bed = false;
    if (!first || !starts_like_bed(first, &bed)) return false;

    g_autoptr(cd_header) header = cd_header_new(CD_KIND_BINS);
    header->bin_width = width;
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    return bed ? cd_chromhmm_import_segments(call, paths, first, header)
               : cd_chromhmm_import_tables(call, paths, first, header);
}

void cd_chromhmm_import_bins(cd_block *block, const cd_header *header, size_t sample,
                             size_t chromosome, int64_t start, int64_t end) {
    int64_t width = header->bin_width, count = (end - start + width - 1) / width;
    cd_block_reset(block, sample, chromosome, (size_t)count);
    cd_block_put_series(block, 0, (double)start, (double)width,
                        (double)(start + (count - 1) * width));
    cd_block_put_series(block, 1, (double)MIN(start + width, end), (double)width, (double)end);
}
