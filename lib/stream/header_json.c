/* The header as JSON, and the rules that every header keeps. */
#include "base/error.h"
#include "base/limits.h"
#include "stream/header.h"

static const char *const kinds[] = {"rows", "bins", "segments", NULL};
static const char *const types[] = {"integer", "real", "text", NULL};
static const char *const roles[] = {"other",  "signal", "control", "start", "end", "tss",
                                    "strand", "id",     "state",   "label", NULL};

static bool check_name(const char *what, const char *name) {
    if (strlen(name) > CD_MAX_NAME)
        return cd_fail("the %s name '%.40s...' is longer than %d bytes", what, name, CD_MAX_NAME);
    if (g_utf8_validate(name, -1, NULL)) return true;
    g_autofree char *shown = g_utf8_make_valid(name, -1);
    return cd_fail("the %s name '%s' is not UTF-8 text", what, shown);
}

static bool check_names(const char *what, const cd_names *names, size_t limit) {
    if (cd_names_count(names) > limit) return cd_fail("more than %zu %ss", limit, what);
    for (size_t i = 0; i < cd_names_count(names); i++)
        if (!check_name(what, cd_names_at(names, i))) return false;
    return true;
}

static bool type_suits_role(cd_type type, cd_role role) {
    switch (role) {
    case CD_ROLE_OTHER: return true;
    case CD_ROLE_SIGNAL:
    case CD_ROLE_CONTROL: return type != CD_TEXT;
    case CD_ROLE_STRAND:
    case CD_ROLE_LABEL: return type == CD_TEXT;
    case CD_ROLE_ID: return type != CD_REAL;
    default: return type == CD_INTEGER;
    }
}

static bool is_size_of_each_sample(const json_t *sizes, size_t samples) {
    if (!json_is_array(sizes) || json_array_size(sizes) != samples) return false;
    for (size_t i = 0; i < samples; i++) {
        const json_t *size = json_array_get(sizes, i);
        if (!json_is_number(size) || json_number_value(size) < 0) return false;
    }
    return true;
}

static bool check_column(const cd_header *header, const cd_column *column) {
    if (!check_name("column", column->name)) return false;
    if (!type_suits_role(column->type, column->role))
        return cd_fail("column '%s' is %s, which does not suit its role (%s)", column->name,
                       types[column->type], roles[column->role]);
    const json_t *sizes = json_object_get(column->attributes, "library_size");
    const json_t *control = json_object_get(column->attributes, "control");
    const json_t *mark = json_object_get(column->attributes, "mark");
    if ((sizes && !is_size_of_each_sample(sizes, cd_names_count(header->samples))) ||
        (control && !json_is_string(control)) || (mark && !json_is_string(mark)))
        return cd_fail("column '%s' has a malformed attribute", column->name);
    return true;
}

static bool check_geometry(const cd_header *header) {
    bool has_start = cd_header_role(header, CD_ROLE_START) != CD_NONE;
    if (has_start != (cd_header_role(header, CD_ROLE_END) != CD_NONE))
        return cd_fail("a stream has both start and end, or neither");
    if (header->bin_width < 0 || header->bin_width > CD_MAX_COORDINATE)
        return cd_fail("the bin width is out of range");
    if (header->kind == CD_KIND_BINS && (!has_start || !header->bin_width))
        return cd_fail("bins need coordinates and a width");
    for (guint i = 0; i < header->lengths->len; i++) {
        int64_t length = g_array_index(header->lengths, int64_t, i);
        if (length < 0 || length > CD_MAX_COORDINATE)
            return cd_fail("the length of %s is not between 0 and %lld",
                           cd_names_at(header->chromosomes, i), CD_MAX_COORDINATE);
    }
    return true;
}

bool cd_header_check(const cd_header *header) {
    if (header->column_count > CD_MAX_COLUMNS)
        return cd_fail("more than %d columns", CD_MAX_COLUMNS);
    for (size_t i = 0; i < header->column_count; i++)
        if (!check_column(header, &header->columns[i])) return false;
    return check_names("sample", header->samples, CD_MAX_SAMPLES) &&
           check_names("chromosome", header->chromosomes, CD_MAX_CHROMOSOMES) &&
           (!header->sequence_name || check_name("column", header->sequence_name)) &&
           check_geometry(header);
}

static json_t *names_to_json(const cd_names *names) {
    json_t *list = json_array();
    for (size_t i = 0; i < cd_names_count(names); i++)
        json_array_append_new(list, json_string(cd_names_at(names, i)));
    return list;
}

json_t *cd_header_to_json(const cd_header *header) {
    json_t *columns = json_array(), *lengths = json_array();
    for (size_t i = 0; i < header->column_count; i++) {
        const cd_column *column = &header->columns[i];
        json_array_append_new(
            columns, json_pack("{ss ss ss sO*}", "name", column->name, "type", types[column->type],
                               "role", roles[column->role], "attributes",
                               json_object_size(column->attributes) ? column->attributes : NULL));
    }
    for (guint i = 0; i < header->lengths->len; i++)
        json_array_append_new(lengths, json_integer(g_array_index(header->lengths, int64_t, i)));
    return json_pack("{ss sI so so ss? so so sO sO*}", "kind", kinds[header->kind], "bin_width",
                     (json_int_t)header->bin_width, "columns", columns, "samples",
                     names_to_json(header->samples), "sequence_name", header->sequence_name,
                     "chromosomes", names_to_json(header->chromosomes), "lengths", lengths,
                     "history", header->history, "model", header->model);
}

static int index_of(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0) return i;
    return -1;
}

static bool read_columns(cd_header *header, const json_t *columns) {
    if (!json_is_array(columns) || json_array_size(columns) > CD_MAX_COLUMNS) return false;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name, *type_name, *role_name;
        json_t *attributes = NULL;
        if (json_unpack(json_array_get(columns, i), "{ss ss ss s?o}", "name", &name, "type",
                        &type_name, "role", &role_name, "attributes", &attributes))
            return false;
        int type = index_of(types, type_name), role = index_of(roles, role_name);
        if (type < 0 || role < 0 ||
            cd_header_put(header, name, (cd_type)type, (cd_role)role) != i ||
            (attributes && json_object_update(header->columns[i].attributes, attributes)))
            return false;
    }
    return true;
}

static bool read_names(cd_names *names, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name || cd_names_add(names, name) != i) return false;
    }
    return json_is_array(list);
}

static bool read_lengths(cd_header *header, const json_t *lengths) {
    for (size_t i = 0; i < json_array_size(lengths); i++) {
        int64_t length = json_integer_value(json_array_get(lengths, i));
        g_array_append_val(header->lengths, length);
    }
    return header->lengths->len == cd_names_count(header->chromosomes);
}

static bool read_history(cd_header *header, json_t *history) {
    for (size_t i = 0; i < json_array_size(history); i++)
        if (!json_is_string(json_object_get(json_array_get(history, i), "command"))) return false;
    return json_array_extend(header->history, history) == 0;
}

cd_header *cd_header_from_json(const json_t *json) {
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    const char *kind_name = json_string_value(json_object_get(json, "kind"));
    int kind = kind_name ? index_of(kinds, kind_name) : -1;
    json_t *model = json_object_get(json, "model");
    if (kind < 0 || (model && !json_is_object(model)) ||
        !read_columns(header, json_object_get(json, "columns")) ||
        !read_names(header->samples, json_object_get(json, "samples")) ||
        !read_names(header->chromosomes, json_object_get(json, "chromosomes")) ||
        !read_lengths(header, json_object_get(json, "lengths")) ||
        !read_history(header, json_object_get(json, "history")))
        return cd_fail_null("the header is malformed");
    header->kind = (cd_kind)kind;
    header->bin_width = json_integer_value(json_object_get(json, "bin_width"));
    header->model = json_incref(model);
    g_free(header->sequence_name);
    header->sequence_name = g_strdup(json_string_value(json_object_get(json, "sequence_name")));
    return cd_header_check(header) ? g_steal_pointer(&header) : NULL;
}
