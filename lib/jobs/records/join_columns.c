/* The columns that join adds: which, under what names, and with what roles. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/tables/titles.h"
#include "jobs/records/join_file.h"
#include "stream/columns.h"

static bool is_taken(const cd_header *header, const char *name) {
    return cd_header_find(header, name) != CD_NONE || g_strcmp0(name, header->sequence_name) == 0 ||
           strcmp(name, "sample") == 0;
}

char *cd_join_flag_name(const cd_join_file *file, const cd_header *header,
                        const cd_join_settings *settings) {
    g_autofree char *stem = g_path_get_basename(file->path);
    stem[strcspn(stem, ".")] = '\0';
    const char *own = g_file_test(file->path, G_FILE_TEST_IS_REGULAR) && *stem ? stem : "member";
    g_autofree char *name = g_strconcat(settings->prefix ? settings->prefix : "",
                                        settings->name ? settings->name : own, NULL);
    if (*name && !is_taken(header, name)) return g_steal_pointer(&name);
    return cd_fail_null("the new column cannot be called '%s': the name is taken or empty; give "
                        "another with --name",
                        name);
}

bool cd_join_mark_signal(cd_header *header, size_t first, const cd_join_settings *settings) {
    if (!settings->signal) return true;
    g_autoptr(cd_header) added = cd_header_new(CD_KIND_ROWS);
    for (size_t i = first; i < header->column_count; i++)
        cd_header_put_like(added, &header->columns[i]);
    g_autofree cd_columns *chosen = cd_columns_choose_numbers(added, settings->signal);
    if (!chosen) return cd_fail_context("--signal, among the joined columns");
    for (size_t i = 0; i < chosen->count; i++)
        header->columns[first + chosen->index[i]].role = CD_ROLE_SIGNAL;
    return true;
}

static void copy_column(cd_table *stream, const char *name, cd_table *file, size_t column,
                        const size_t *rows) {
    cd_type type = file->header->columns[column].type;
    if (type == CD_TEXT) {
        const char *const *all = cd_table_texts(file, column);
        g_autofree const char **texts = g_new(const char *, stream->count + 1);
        for (size_t i = 0; i < stream->count; i++)
            texts[i] = rows[i] == CD_NONE ? "" : all[rows[i]];
        cd_table_put_texts(stream, name, CD_ROLE_OTHER, texts);
        return;
    }
    const double *all = cd_table_numbers(file, column);
    double *numbers = cd_table_put_numbers(stream, name, type, CD_ROLE_OTHER);
    for (size_t i = 0; i < stream->count; i++) numbers[i] = rows[i] == CD_NONE ? NAN : all[rows[i]];
}

/* Two files often both have a column "gene", and mean different ids by it; both are kept. A second
 * "rpkm" under a name of our making could be taken for the first, so the user must name that. */
static char *name_column(const cd_header *header, const cd_join_file *file, size_t column,
                         const char *prefix) {
    const char *own = file->rows->header->columns[column].name;
    char *name = g_strconcat(prefix ? prefix : "", own, NULL);
    for (size_t number = 2; is_taken(header, name); number++) {
        g_free(name);
        if (prefix || cd_title_meaning(own) != CD_TITLE_ID)
            return cd_fail_null("the stream already has a column '%s%s'; rename those of %s with "
                                "--prefix, or choose among them with -c",
                                prefix ? prefix : "", own, file->name);
        name = g_strdup_printf("%s_%zu", own, number);
    }
    if (!prefix && strcmp(name, own) != 0)
        cd_say("%s: its column '%s' is added as '%s'", file->name, own, name);
    return name;
}

static bool is_wanted_by_default(const cd_header *stream, const char *name) {
    cd_title meaning = cd_title_meaning(name);
    bool places = meaning >= CD_TITLE_CHROMOSOME && meaning <= CD_TITLE_STRAND;
    return strcmp(name, "row") != 0 && meaning != CD_TITLE_SAMPLE &&
           !(places && cd_header_role(stream, CD_ROLE_START) != CD_NONE);
}

bool cd_join_columns(cd_table *stream, const cd_join_file *file, size_t key, size_t sample,
                     const size_t *rows, const cd_join_settings *settings) {
    const cd_header *offered = file->rows->header;
    g_autofree cd_columns *chosen =
        cd_columns_choose(offered, settings->columns ? settings->columns : "*");
    if (!chosen) return cd_fail_context("%s", file->name);
    size_t first = stream->header->column_count;
    for (size_t i = 0; i < chosen->count; i++) {
        size_t column = chosen->index[i];
        const char *own = offered->columns[column].name;
        if (!*own || column == sample ||
            (!settings->columns && (column == key || !is_wanted_by_default(stream->header, own))))
            continue;
        g_autofree char *name = name_column(stream->header, file, column, settings->prefix);
        if (!name) return false;
        copy_column(stream, name, file->rows, column, rows);
    }
    return stream->header->column_count > first ||
           cd_fail("%s has no columns to add; for a 0/1 column of its ids, give --format list",
                   file->name);
}

cd_block *cd_join_kept(cd_block *block, const bool *kept, cd_block *part) {
    uint32_t rows[CD_BLOCK_RECORDS];
    size_t count = 0;
    for (uint32_t i = 0; i < block->count; i++)
        if (kept[i]) rows[count++] = i;
    if (count == block->count) return block;
    cd_block_reset(part, block->sample, block->chromosome, count);
    for (size_t i = 0; count && i < block->column_count; i++)
        cd_block_put_from(part, i, block, i, rows);
    return part;
}
