#include "stream/header.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"

#define COLUMNS_LISTED 24

const char *cd_test_column_name(cd_role role) {
    static const char *const names[CD_TEST_ROLES] = {"domain",  "size",  "lambda", "p_chisq",
                                                     "q_chisq", "score", "q",      "significant"};
    return names[role - CD_ROLE_DOMAIN];
}

bool cd_column_text_is_missing(const cd_column *column, const char *text) {
    return !*text || (column->role == CD_ROLE_LABEL && g_str_equal(text, CD_NO_DATA));
}

const double *cd_column_library_sizes(const cd_column *column) {
    const cd_array *sizes = cd_arrays_find(column->per_sample, CD_LIBRARY_SIZE);
    return sizes ? sizes->values : NULL;
}

static void clear_column(cd_column *column) {
    g_strfreev(column->attributes.colors);
    cd_arrays_clear(&column->per_sample);
}

static void clear_factor(void *factor) { g_ptr_array_unref(((cd_factor *)factor)->levels); }
static void clear_step(void *step) { g_array_unref(((cd_history_step *)step)->counts); }

cd_header *cd_header_new(cd_kind kind) {
    cd_header *header = g_new(cd_header, 1);
    *header = (cd_header){.kind = kind,
                          .samples = cd_names_new(),
                          .chromosomes = cd_names_new(),
                          .lengths = g_array_new(false, true, sizeof(int64_t)),
                          .sequence_name = g_strdup("chrom"),
                          .design = g_array_new(false, false, sizeof(cd_factor)),
                          .history = g_array_new(false, false, sizeof(cd_history_step)),
                          .counts = g_array_new(false, false, sizeof(cd_reported_count)),
                          .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
    g_array_set_clear_func(header->design, clear_factor);
    g_array_set_clear_func(header->history, clear_step);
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
    cd_header_take_samples(copy, 0, header);
    cd_header_set_model(copy, header->model);
    cd_header_take_history(copy, header);
    g_array_append_vals(copy->counts, header->counts->data, header->counts->len);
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
        clear_column(&header->columns[i]);
    }
    g_free(header->columns);
    cd_names_free(header->samples);
    cd_names_free(header->chromosomes);
    g_array_unref(header->lengths);
    g_free(header->sequence_name);
    g_array_unref(header->design);
    cd_stored_model_unref(header->model);
    g_array_unref(header->history);
    g_array_unref(header->counts);
    g_hash_table_unref(header->by_name);
    g_free(header);
}

size_t cd_header_put(cd_header *header, const char *name, cd_type type, cd_role role) {
    size_t holder = cd_role_is_unique(role) ? cd_header_role(header, role) : CD_NONE;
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
    clear_column(column);
    *column = (cd_column){column->name, type, role, .attributes.offset = NAN};
    return index;
}

size_t cd_header_put_as(cd_header *header, const cd_column *column, const char *name,
                        cd_role role) {
    cd_column copy = *column; /* which may be one of this header's */
    copy.attributes.colors = g_strdupv(copy.attributes.colors);
    copy.per_sample = cd_arrays_copy(copy.per_sample);
    size_t index = cd_header_put(header, name, copy.type, role);
    header->columns[index].attributes = copy.attributes;
    header->columns[index].per_sample = copy.per_sample;
    return index;
}

size_t cd_header_put_like(cd_header *header, const cd_column *column) {
    return cd_header_put_as(header, column, column->name, column->role);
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

void cd_header_adopt_tests(cd_header *header) {
    cd_column *columns[CD_TEST_ROLES];
    if (!cd_header_has(header, CD_ROLE_STATE)) return;
    for (size_t i = 0; i < CD_TEST_ROLES; i++) {
        size_t index = cd_header_find(header, cd_test_column_name((cd_role)(CD_ROLE_DOMAIN + i)));
        if (index == CD_NONE) return;
        columns[i] = &header->columns[index];
        if (columns[i]->type == CD_TEXT || columns[i]->role != CD_ROLE_OTHER) return;
    }
    for (size_t i = 0; i < CD_TEST_ROLES; i++) columns[i]->role = (cd_role)(CD_ROLE_DOMAIN + i);
}

void cd_header_disown_tests(cd_header *header) {
    for (size_t i = 0; i < header->column_count; i++)
        if (cd_role_is_test(header->columns[i].role)) header->columns[i].role = CD_ROLE_OTHER;
}

void cd_header_set_model(cd_header *header, cd_stored_model *model) {
    cd_stored_model_ref(model);
    cd_stored_model_unref(header->model);
    header->model = model;
}

/* A list that is absent, or is for other samples, starts afresh with `unknown` for each. */
static double *per_sample(cd_header *header, size_t column, const char *name, double unknown) {
    size_t samples = cd_names_count(header->samples);
    cd_arrays *lists = &header->columns[column].per_sample;
    cd_array *list = cd_arrays_find(*lists, name);
    if (list && list->count == samples) return list->values;
    list = cd_arrays_put(lists, cd_array_of_list(name, samples, NULL));
    for (size_t i = 0; i < samples; i++) list->values[i] = unknown;
    return list->values;
}

double *cd_header_put_per_sample(cd_header *header, size_t column, const char *name) {
    return per_sample(header, column, name, 0);
}

static GPtrArray *find_levels(const cd_header *header, const char *factor) {
    for (guint i = 0; i < header->design->len; i++)
        if (g_ascii_strcasecmp(g_array_index(header->design, cd_factor, i).name, factor) == 0)
            return g_array_index(header->design, cd_factor, i).levels;
    return NULL;
}

const char *cd_header_level(const cd_header *header, const char *factor, size_t sample) {
    const GPtrArray *levels = find_levels(header, factor);
    return levels ? levels->pdata[sample] : g_intern_string("");
}

static GPtrArray *levels_of(cd_header *header, const char *factor) {
    GPtrArray *levels = find_levels(header, factor);
    if (levels) return levels;
    cd_factor added = {g_intern_string(factor), g_ptr_array_new()};
    const char *unknown = g_intern_string("");
    while (added.levels->len < cd_names_count(header->samples))
        g_ptr_array_add(added.levels, (char *)unknown);
    g_array_append_val(header->design, added);
    return added.levels;
}

void cd_header_set_level(cd_header *header, const char *factor, size_t sample, const char *level) {
    levels_of(header, factor)->pdata[sample] = (char *)g_intern_string(level);
}

void cd_header_keep_samples(cd_header *header, const size_t *samples, size_t count) {
    g_autoptr(cd_names) names = header->samples;
    header->samples = cd_names_new();
    for (size_t i = 0; i < count; i++)
        cd_names_add(header->samples, cd_names_at(names, samples[i]));
    for (guint f = 0; f < header->design->len; f++) {
        cd_factor *factor = &g_array_index(header->design, cd_factor, f);
        g_autoptr(GPtrArray) all = factor->levels;
        factor->levels = g_ptr_array_new();
        for (size_t i = 0; i < count; i++) g_ptr_array_add(factor->levels, all->pdata[samples[i]]);
    }
    for (size_t c = 0; c < header->column_count; c++) {
        cd_arrays lists = header->columns[c].per_sample;
        for (size_t k = 0; k < lists.count; k++) {
            g_autofree cd_array *all = lists.at[k];
            lists.at[k] = cd_array_of_list(all->name, count, NULL);
            for (size_t i = 0; i < count; i++) lists.at[k]->values[i] = all->values[samples[i]];
        }
    }
}

void cd_header_take_samples(cd_header *header, size_t first, const cd_header *from) {
    size_t count = cd_names_count(from->samples);
    for (guint f = 0; f < from->design->len; f++) {
        const cd_factor *own = &g_array_index(from->design, cd_factor, f);
        GPtrArray *levels = levels_of(header, own->name);
        for (size_t i = 0; i < count; i++) levels->pdata[first + i] = own->levels->pdata[i];
    }
    for (size_t c = 0; c < from->column_count; c++) {
        const cd_column *own = &from->columns[c];
        size_t column = cd_header_find(header, own->name);
        for (size_t k = 0; column != CD_NONE && k < own->per_sample.count; k++) {
            const cd_array *list = own->per_sample.at[k];
            bool is_depth =
                g_str_equal(list->name, CD_LIBRARY_SIZE) || g_str_equal(list->name, CD_SPIKE_IN);
            double unknown = is_depth ? 0 : NAN;
            memcpy(per_sample(header, column, list->name, unknown) + first, list->values,
                   count * sizeof(double));
        }
    }
}

void cd_header_forget_libraries(cd_header *header) {
    static const char *const lists[] = {CD_DEPTH, CD_EFFICIENCY, CD_NOISE};
    for (size_t i = 0; i < header->column_count; i++)
        for (size_t k = 0; k < G_N_ELEMENTS(lists); k++)
            cd_arrays_remove(&header->columns[i].per_sample, lists[k]);
}

void cd_attributes_intersect(cd_attributes *attributes, const cd_attributes *other) {
    if (attributes->control != other->control) attributes->control = NULL;
    if (attributes->mark != other->mark) attributes->mark = NULL;
    if (attributes->region != other->region) attributes->region = NULL;
    if (attributes->derived != other->derived) attributes->derived = NULL;
    if (attributes->method != other->method) attributes->method = NULL;
    if (attributes->unknown != other->unknown) attributes->unknown = NULL;
    if (attributes->offset != other->offset) attributes->offset = NAN;
    if (attributes->states != other->states) attributes->states = 0;
    attributes->peaks &= other->peaks;
    if (attributes->function != other->function) attributes->function = NULL;
    if (!attributes->colors || !other->colors ||
        !g_strv_equal((const char **)attributes->colors, (const char **)other->colors))
        g_clear_pointer(&attributes->colors, g_strfreev);
}

size_t cd_header_find(const cd_header *header, const char *name) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(header->by_name, name)) - 1;
}

size_t cd_header_role(const cd_header *header, cd_role role) {
    for (size_t i = 0; i < header->column_count; i++)
        if (header->columns[i].role == role) return i;
    return CD_NONE;
}

size_t cd_header_background(const cd_header *header) {
    for (size_t i = header->column_count; i-- > 0;)
        if (header->columns[i].type != CD_TEXT &&
            g_strcmp0(header->columns[i].attributes.derived, CD_BACKGROUND) == 0)
            return i;
    return CD_NONE;
}

size_t cd_header_segment_size(const cd_header *header) {
    size_t size = header->kind == CD_KIND_SEGMENTS ? cd_header_find(header, "size") : CD_NONE;
    return size != CD_NONE && header->columns[size].type != CD_TEXT ? size : CD_NONE;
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
    if (index == CD_NONE && cd_role_is_test(role))
        cd_fail("the stream has no tested domains; run chromdom lrt first");
    else if (index == CD_NONE)
        cd_fail("the stream has no %s", lacks[role]);
    return index;
}

void cd_header_report(cd_header *header, const char *source, const char *const *reasons,
                      const uint64_t *counts, size_t count) {
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *valid = g_utf8_make_valid(source, -1);
    for (size_t i = 0; i < count; i++) {
        if (i && !counts[i]) continue;
        g_string_append_printf(line, "%s%" PRIu64 " %s", i ? ", " : "", counts[i], reasons[i]);
        cd_reported_count added = {g_intern_string(valid), g_intern_string(reasons[i]), counts[i]};
        g_array_append_val(header->counts, added);
    }
    cd_say("%s: %s", source, line->str);
}

void cd_header_take_history(cd_header *header, const cd_header *from) {
    g_array_append_vals(header->history, from->history->data, from->history->len);
    for (guint i = 0; i < from->history->len; i++)
        g_array_ref(g_array_index(from->history, cd_history_step, i).counts);
}

bool cd_history_step_ran(const cd_header *header, size_t step, const char *filter) {
    g_autofree char *start = g_strconcat("chromdom ", filter, NULL);
    return g_str_has_prefix(g_array_index(header->history, cd_history_step, step).command, start);
}
