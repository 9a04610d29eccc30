#include "stream/header.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/message.h"

#define COLUMNS_LISTED 24

cd_header *cd_header_new(cd_kind kind) {
    cd_header *header = g_new(cd_header, 1);
    *header = (cd_header){.kind = kind,
                          .samples = cd_names_new(),
                          .chromosomes = cd_names_new(),
                          .lengths = g_array_new(false, true, sizeof(int64_t)),
                          .sequence_name = g_strdup("chrom"),
                          .history = json_array(),
                          .counts = json_object(),
                          .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
    return header;
}

cd_header *cd_header_without_columns(const cd_header *header) {
    cd_header *copy = cd_header_new(header->kind);
    copy->bin_width = header->bin_width;
    for (size_t i = 0; i < cd_names_count(header->samples); i++)
        cd_names_add(copy->samples, cd_names_at(header->samples, i));
    for (size_t i = 0; i < cd_names_count(header->chromosomes); i++)
        cd_header_add_chromosome(copy, cd_names_at(header->chromosomes, i),
                                 g_array_index(header->lengths, int64_t, i));
    g_free(copy->sequence_name);
    copy->sequence_name = g_strdup(header->sequence_name);
    copy->model = json_deep_copy(header->model);
    json_array_extend(copy->history, header->history);
    json_object_update(copy->counts, header->counts);
    return copy;
}

cd_header *cd_header_copy(const cd_header *header) {
    cd_header *copy = cd_header_without_columns(header);
    for (size_t i = 0; i < header->column_count; i++) cd_header_put_like(copy, &header->columns[i]);
    return copy;
}

void cd_header_free(cd_header *header) {
    if (!header) return;
    for (size_t i = 0; i < header->column_count; i++) {
        g_free(header->columns[i].name);
        json_decref(header->columns[i].attributes);
    }
    g_free(header->columns);
    cd_names_free(header->samples);
    cd_names_free(header->chromosomes);
    g_array_unref(header->lengths);
    g_free(header->sequence_name);
    json_decref(header->model);
    json_decref(header->history);
    json_decref(header->counts);
    g_hash_table_unref(header->by_name);
    g_free(header);
}

size_t cd_header_put(cd_header *header, const char *name, cd_type type, cd_role role) {
    size_t holder = role >= CD_ROLE_START ? cd_header_role(header, role) : CD_NONE;
    if (holder != CD_NONE) header->columns[holder].role = CD_ROLE_OTHER;
    size_t index = cd_header_find(header, name);
    if (index == CD_NONE) {
        index = header->column_count++;
        header->columns = g_renew(cd_column, header->columns, header->column_count);
        header->columns[index] = (cd_column){.name = g_strdup(name)};
        g_hash_table_insert(header->by_name, header->columns[index].name,
                            GSIZE_TO_POINTER(index + 1));
    }
    cd_column *column = &header->columns[index];
    json_decref(column->attributes);
    *column = (cd_column){column->name, type, role, json_object()};
    return index;
}

size_t cd_header_put_like(cd_header *header, const cd_column *column) {
    g_autoptr(json_t) attributes = json_deep_copy(column->attributes);
    size_t index = cd_header_put(header, column->name, column->type, column->role);
    json_object_update(header->columns[index].attributes, attributes);
    return index;
}

void cd_header_rename(cd_header *header, size_t column, const char *name) {
    g_autofree char *old = header->columns[column].name;
    g_hash_table_remove(header->by_name, old);
    header->columns[column].name = g_strdup(name);
    g_hash_table_insert(header->by_name, header->columns[column].name,
                        GSIZE_TO_POINTER(column + 1));
}

size_t cd_header_add_chromosome(cd_header *header, const char *name, int64_t length) {
    size_t index = cd_names_add(header->chromosomes, name);
    if (index == header->lengths->len) g_array_set_size(header->lengths, (guint)index + 1);
    if (length) g_array_index(header->lengths, int64_t, index) = length;
    return index;
}

size_t cd_header_find(const cd_header *header, const char *name) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(header->by_name, name)) - 1;
}

size_t cd_header_role(const cd_header *header, cd_role role) {
    for (size_t i = 0; i < header->column_count; i++)
        if (header->columns[i].role == role) return i;
    return CD_NONE;
}

size_t cd_header_require(const cd_header *header, const char *name) {
    size_t index = cd_header_find(header, name);
    if (index != CD_NONE) return index;
    g_autoptr(GString) list = g_string_new(header->column_count ? "" : "none");
    for (size_t i = 0; i < MIN(header->column_count, COLUMNS_LISTED); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", header->columns[i].name);
    cd_fail("no column matches '%s'; the stream has %s%s", name, list->str,
            header->column_count > COLUMNS_LISTED ? " and more" : "");
    return CD_NONE;
}

size_t cd_header_require_number(const cd_header *header, const char *name) {
    size_t index = cd_header_require(header, name);
    if (index == CD_NONE || header->columns[index].type != CD_TEXT) return index;
    cd_fail("column '%s' holds text, where numbers are needed", name);
    return CD_NONE;
}

size_t cd_header_require_role(const cd_header *header, cd_role role) {
    static const char *const lacks[] = {
        [CD_ROLE_OTHER] = "annotation",
        [CD_ROLE_SIGNAL] = "signal columns",
        [CD_ROLE_CONTROL] = "control",
        [CD_ROLE_START] = "coordinates",
        [CD_ROLE_END] = "coordinates",
        [CD_ROLE_TSS] = "tss column",
        [CD_ROLE_STRAND] = "strand column",
        [CD_ROLE_ID] = "id column; name one with import --id, or run tss-window",
        [CD_ROLE_STATE] = "states; run decode first",
        [CD_ROLE_LABEL] = "labels; run decode first"};
    size_t index = cd_header_role(header, role);
    if (index == CD_NONE) cd_fail("the stream has no %s", lacks[role]);
    return index;
}

void cd_header_report(cd_header *header, const char *source, const char *const *reasons,
                      const uint64_t *counts, size_t count) {
    g_autoptr(GString) line = g_string_new(NULL);
    json_t *tally = json_object();
    for (size_t i = 0; i < count; i++) {
        if (i && !counts[i]) continue;
        g_string_append_printf(line, "%s%" PRIu64 " %s", i ? ", " : "", counts[i], reasons[i]);
        json_object_set_new(tally, reasons[i], json_integer((json_int_t)counts[i]));
    }
    cd_say("%s: %s", source, line->str);
    g_autofree char *key = g_utf8_make_valid(source, -1);
    json_object_set_new(header->counts, key, tally);
}
