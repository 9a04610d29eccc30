/* The header as JSON, and the rules that every header keeps. */
#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "stream/header.h"
#include "stream/json.h"

#define MOST_ATTRIBUTES 1024 /* of one column */

static const char *const kinds[] = {"rows", "bins", "segments", NULL};
static const char *const types[] = {"integer", "real", "text", NULL};

/* The roles of lrt's results are written under the key "tests", and as "other" here. */
static const char *role_name(cd_role role) {
    static const char *const names[] = {
        [CD_ROLE_OTHER] = "other",   [CD_ROLE_SIGNAL] = "signal", [CD_ROLE_CONTROL] = "control",
        [CD_ROLE_START] = "start",   [CD_ROLE_END] = "end",       [CD_ROLE_TSS] = "tss",
        [CD_ROLE_STRAND] = "strand", [CD_ROLE_ID] = "id",         [CD_ROLE_STATE] = "state",
        [CD_ROLE_LABEL] = "label"};
    return names[role] ?: "other";
}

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
    case CD_ROLE_STRAND:
    case CD_ROLE_LABEL: return type == CD_TEXT;
    case CD_ROLE_ID: return type != CD_REAL;
    default: return role < CD_ROLE_START ? type != CD_TEXT : type == CD_INTEGER;
    }
}

static bool lists_suit_samples(const cd_column *column, size_t samples) {
    for (size_t k = 0; k < column->per_sample.count; k++)
        if (column->per_sample.at[k]->count != samples) return false;
    const double *sizes = cd_column_library_sizes(column);
    for (size_t i = 0; sizes && i < samples; i++)
        if (!(sizes[i] >= 0)) return false;
    return true;
}

static bool check_column(const cd_header *header, const cd_column *column) {
    if (!check_name("column", column->name)) return false;
    if (!type_suits_role(column->type, column->role))
        return cd_fail("column '%s' is %s, which does not suit its role (%s)", column->name,
                       types[column->type], role_name(column->role));
    return lists_suit_samples(column, cd_names_count(header->samples)) ||
           cd_fail("column '%s' has a malformed attribute", column->name);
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

/* NULL when the column has none. */
static json_t *attributes_to_json(const cd_column *column) {
    const cd_attributes *own = &column->attributes;
    g_autoptr(json_t) json = json_pack("{ss* so* ss*}", "control", own->control, "peaks",
                                       own->peaks ? json_true() : NULL, "function", own->function);
    for (size_t k = 0; k < column->per_sample.count; k++)
        json_object_set_new(json, column->per_sample.at[k]->name,
                            cd_array_to_json(column->per_sample.at[k], true));
    json_object_update_new(
        json, json_pack("{ss* ss* so* ss* ss* so* so*}", "mark", own->mark, "region", own->region,
                        "offset", isnan(own->offset) ? NULL : json_integer((json_int_t)own->offset),
                        "derived", own->derived, "method", own->method, "states",
                        own->states ? json_integer((json_int_t)own->states) : NULL, "colors",
                        cd_texts_to_json(own->colors)));
    cd_json_restore(json, own->unknown);
    return json_object_size(json) ? g_steal_pointer(&json) : NULL;
}

/* NULL when there is no design. */
static json_t *design_to_json(const GArray *design) {
    json_t *json = design->len ? json_object() : NULL;
    for (guint f = 0; f < design->len; f++) {
        const cd_factor *factor = &g_array_index(design, cd_factor, f);
        json_t *levels = json_array();
        for (guint i = 0; i < factor->levels->len; i++)
            json_array_append_new(levels, json_string(factor->levels->pdata[i]));
        json_object_set_new(json, factor->name, levels);
    }
    return json;
}

/* It is written, if only empty, whenever a reader could find a column of lrt's by its name. */
static json_t *tests_to_json(const cd_header *header) {
    g_autoptr(json_t) json = json_object();
    bool needed = false;
    for (cd_role role = CD_ROLE_DOMAIN; role <= CD_ROLE_SIGNIFICANT; role++) {
        const char *name = cd_test_column_name(role);
        size_t column = cd_header_role(header, role);
        if (column != CD_NONE)
            json_object_set_new(json, name, json_string(header->columns[column].name));
        needed |= column != CD_NONE || cd_header_find(header, name) != CD_NONE;
    }
    return needed ? g_steal_pointer(&json) : NULL;
}

static json_t *step_to_json(const char *command, const GArray *counts) {
    json_t *sources = counts->len ? json_object() : NULL, *reasons = NULL;
    const cd_reported_count *all = (const void *)counts->data;
    for (guint i = 0; i < counts->len; i++) {
        if (i == 0 || all[i].source != all[i - 1].source)
            json_object_set_new(sources, all[i].source, reasons = json_object());
        json_object_set_new(reasons, all[i].reason, json_integer((json_int_t)all[i].count));
    }
    return json_pack("{ss so*}", "command", command, "counts", sources);
}

static json_t *header_to_json(const cd_header *header, const char *command) {
    json_t *columns = json_array(), *lengths = json_array(), *history = json_array();
    for (size_t i = 0; i < header->column_count; i++) {
        const cd_column *column = &header->columns[i];
        json_array_append_new(columns,
                              json_pack("{ss ss ss so*}", "name", column->name, "type",
                                        types[column->type], "role", role_name(column->role),
                                        "attributes", attributes_to_json(column)));
    }
    for (guint i = 0; i < header->lengths->len; i++)
        json_array_append_new(lengths, json_integer(g_array_index(header->lengths, int64_t, i)));
    for (guint i = 0; i < header->history->len; i++) {
        const cd_history_step *step = &g_array_index(header->history, cd_history_step, i);
        json_array_append_new(history, step_to_json(step->command, step->counts));
    }
    if (command) json_array_append_new(history, step_to_json(command, header->counts));
    return json_pack("{ss sI so so* so so* ss? so so so so*}", "kind", kinds[header->kind],
                     "bin_width", (json_int_t)header->bin_width, "columns", columns, "tests",
                     tests_to_json(header), "samples", names_to_json(header->samples), "design",
                     design_to_json(header->design), "sequence_name", header->sequence_name,
                     "chromosomes", names_to_json(header->chromosomes), "lengths", lengths,
                     "history", history, "model", cd_stored_model_to_json(header->model));
}

char *cd_header_text(const cd_header *header, const char *command) {
    g_autoptr(json_t) json = header_to_json(header, command ?: "");
    return json_dumps(json, JSON_COMPACT);
}

void cd_header_print(const cd_header *header, FILE *file) {
    g_autoptr(json_t) json = header_to_json(header, NULL);
    cd_json_print(json, file);
}

bool cd_header_equal(const cd_header *first, const cd_header *second) {
    g_autoptr(json_t) own = header_to_json(first, NULL);
    g_autoptr(json_t) other = header_to_json(second, NULL);
    return json_equal(own, other);
}

static int index_of(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0) return i;
    return -1;
}

static const char *interned(const json_t *json) { return g_intern_string(json_string_value(json)); }

/* False when the key is none of ours, or its value is not of the kind that we write. */
static bool read_attribute(cd_attributes *own, const char *key, const json_t *value) {
    if (g_str_equal(key, "control")) return (own->control = interned(value));
    if (g_str_equal(key, "mark")) return (own->mark = interned(value));
    if (g_str_equal(key, "region")) return (own->region = interned(value));
    if (g_str_equal(key, "derived")) return (own->derived = interned(value));
    if (g_str_equal(key, "method")) return (own->method = interned(value));
    if (g_str_equal(key, "function")) return (own->function = interned(value));
    if (g_str_equal(key, "peaks")) return (own->peaks = json_is_true(value));
    if (g_str_equal(key, "colors")) return (own->colors = cd_texts_from_json(value));
    if (!json_is_integer(value) || fabs(json_number_value(value)) > CD_MAX_INTEGER) return false;
    if (g_str_equal(key, "offset")) return !isnan(own->offset = json_number_value(value));
    return g_str_equal(key, "states") &&
           (own->states = (size_t)CLAMP(json_integer_value(value), 0, CD_MAX_STATES));
}

/* Any list with a number for each sample belongs to the samples. */
static bool read_attributes(cd_column *column, json_t *attributes, size_t samples) {
    g_autoptr(json_t) unknown = json_object();
    const char *key;
    json_t *value;
    if (!json_is_object(attributes) || json_object_size(attributes) > MOST_ATTRIBUTES) return false;
    json_object_foreach(attributes, key, value) {
        if (read_attribute(&column->attributes, key, value)) continue;
        g_autofree cd_array *list = cd_array_from_json(key, value);
        if (list && list->axes == 1 && list->count == samples)
            cd_arrays_put(&column->per_sample, g_steal_pointer(&list));
        else
            json_object_set(unknown, key, value);
    }
    g_autofree char *kept = cd_json_keep(unknown);
    column->attributes.unknown = g_intern_string(kept);
    return !json_object_get(unknown, CD_LIBRARY_SIZE);
}

static bool read_columns(cd_header *header, const json_t *columns) {
    if (!json_is_array(columns) || json_array_size(columns) > CD_MAX_COLUMNS) return false;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name, *type_text, *role_text;
        json_t *attributes = NULL;
        if (json_unpack(json_array_get(columns, i), "{ss ss ss s?o}", "name", &name, "type",
                        &type_text, "role", &role_text, "attributes", &attributes))
            return false;
        int type = index_of(types, type_text);
        cd_role role = CD_ROLE_OTHER;
        while (role <= CD_ROLE_LABEL && strcmp(role_name(role), role_text) != 0) role++;
        if (type < 0 || role > CD_ROLE_LABEL ||
            cd_header_put(header, name, (cd_type)type, role) != i ||
            (attributes &&
             !read_attributes(&header->columns[i], attributes, cd_names_count(header->samples))))
            return false;
    }
    return true;
}

static bool read_design(cd_header *header, json_t *design) {
    size_t samples = cd_names_count(header->samples);
    const char *factor, *unknown = g_intern_string("");
    json_t *levels;
    if (json_object_size(design) > CD_MAX_COLUMNS) return false;
    json_object_foreach(design, factor, levels) {
        if (json_array_size(levels) != samples) return false;
        cd_factor added = {g_intern_string(factor), g_ptr_array_new()};
        for (size_t i = 0; i < samples; i++)
            g_ptr_array_add(added.levels, (char *)(interned(json_array_get(levels, i)) ?: unknown));
        g_array_append_val(header->design, added);
    }
    return !design || json_is_object(design);
}

/* Whether the filter has run since the states were last decoded. */
static bool ran_since_decode(const cd_header *header, const char *filter) {
    for (size_t step = header->history->len;
         step-- > 0 && !cd_history_step_ran(header, step, "decode");)
        if (cd_history_step_ran(header, step, filter)) return true;
    return false;
}

/* Version 0.1.0 wrote no "tests". There lrt marked its columns as derived, import marked nothing,
 * and segment copied all but the size under their names alone. */
static bool was_tested(const cd_header *header, const cd_column *column, cd_role role) {
    if (g_strcmp0(column->attributes.derived, "lrt") == 0) return true;
    return header->kind == CD_KIND_SEGMENTS && role != CD_ROLE_DOMAIN_SIZE &&
           ran_since_decode(header, "lrt");
}

static void read_tests(cd_header *header, const json_t *tests) {
    if (!tests && ran_since_decode(header, "import")) cd_header_adopt_tests(header);
    for (cd_role role = CD_ROLE_DOMAIN; role <= CD_ROLE_SIGNIFICANT; role++) {
        const char *name = cd_test_column_name(role);
        if (tests) name = json_string_value(json_object_get(tests, name));
        size_t index = name ? cd_header_find(header, name) : CD_NONE;
        cd_column *column = index == CD_NONE ? NULL : &header->columns[index];
        if (column && column->role == CD_ROLE_OTHER && column->type != CD_TEXT &&
            (tests || was_tested(header, column, role)))
            column->role = role;
    }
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

static GArray *read_counts(json_t *sources) {
    GArray *counts = g_array_new(false, false, sizeof(cd_reported_count));
    const char *source, *reason;
    json_t *reasons, *count;
    json_object_foreach(sources, source, reasons) {
        json_object_foreach(reasons, reason, count) {
            cd_reported_count added = {g_intern_string(source), g_intern_string(reason),
                                       (uint64_t)json_integer_value(count)};
            g_array_append_val(counts, added);
        }
    }
    return counts;
}

static bool read_history(cd_header *header, const json_t *history) {
    for (size_t i = 0; i < json_array_size(history); i++) {
        const json_t *json = json_array_get(history, i);
        cd_history_step step = {interned(json_object_get(json, "command")), NULL};
        if (!step.command) return false;
        step.counts = read_counts(json_object_get(json, "counts"));
        g_array_append_val(header->history, step);
    }
    return json_is_array(history);
}

cd_header *cd_header_parse(const char *text, size_t size) {
    g_autoptr(json_t) json = json_loadb(text, size, 0, NULL);
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    int kind = index_of(kinds, json_string_value(json_object_get(json, "kind")) ?: "");
    if (kind < 0 || !read_names(header->samples, json_object_get(json, "samples")) ||
        !read_design(header, json_object_get(json, "design")) ||
        !read_columns(header, json_object_get(json, "columns")) ||
        !read_names(header->chromosomes, json_object_get(json, "chromosomes")) ||
        !read_lengths(header, json_object_get(json, "lengths")) ||
        !read_history(header, json_object_get(json, "history")))
        return cd_fail_null("the header is malformed");
    header->kind = (cd_kind)kind;
    header->bin_width = json_integer_value(json_object_get(json, "bin_width"));
    g_free(header->sequence_name);
    header->sequence_name = g_strdup(json_string_value(json_object_get(json, "sequence_name")));
    read_tests(header, json_object_get(json, "tests"));
    json_t *model = json_object_get(json, "model");
    if (model && !(header->model = cd_stored_model_from_json(model))) {
        cd_fail_context("the stream's model");
        return NULL;
    }
    return cd_header_check(header) ? g_steal_pointer(&header) : NULL;
}
