#include "hmm/model/spec.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "hmm/model/plugins.h"
#include "stream/columns.h"

static void clear_spec(void *memory) {
    cd_spec *spec = memory;
    for (size_t i = 0; i < spec->setup.responses + spec->setup.predictors; i++) {
        g_free((void *)spec->columns[i].name);
        g_free((void *)spec->columns[i].library_size);
    }
    g_free(spec->columns);
    g_free(spec->libraries);
    g_strfreev((char **)spec->setup.options);
}

cd_spec *cd_spec_ref(cd_spec *spec) { return g_atomic_rc_box_acquire(spec); }

void cd_spec_unref(cd_spec *spec) {
    if (spec) g_atomic_rc_box_release_full(spec, clear_spec);
}

static bool check_options(const cd_plugin *plugin, char *const *options) {
    g_auto(GStrv) keys = g_strsplit(plugin->options ? plugin->options : "", " ", -1);
    for (char *const *pair = options; *pair; pair += 2) {
        if (!g_strv_contains((const char *const *)keys, *pair))
            return cd_fail("plugin %s has no option '%s' (it has: %s)", plugin->name, *pair,
                           *keys ? plugin->options : "none");
        for (char *const *earlier = options; earlier < pair; earlier += 2)
            if (strcmp(*earlier, *pair) == 0)
                return cd_fail("plugin %s: option '%s' is given twice", plugin->name, *pair);
    }
    return true;
}

static bool check_counts(const cd_plugin *plugin, size_t responses, size_t predictors) {
    if (!responses) return cd_fail("plugin %s is given no columns", plugin->name);
    if (responses + predictors > CD_MAX_COLUMNS)
        return cd_fail("plugin %s is given more than %d columns", plugin->name, CD_MAX_COLUMNS);
    if (predictors && !plugin->takes_predictors)
        return cd_fail("plugin %s takes no predictors", plugin->name);
    return true;
}

static bool bind_column(cd_plugin_column *column, const char *name, const cd_header *header) {
    *column = (cd_plugin_column){
        .name = g_strdup(name), .variance = 1, .minimum = -INFINITY, .maximum = INFINITY};
    if (!header) return true;
    size_t index = cd_header_require_number(header, name);
    if (index == CD_NONE) return false;
    column->library_size = g_memdup2(cd_column_library_sizes(&header->columns[index]),
                                     cd_names_count(header->samples) * sizeof(double));
    return true;
}

static bool read_library(const cd_column *column, size_t sample, size_t stride, double *values) {
    static const char *const lists[] = {CD_DEPTH, CD_EFFICIENCY, CD_NOISE, CD_SPIKE_IN};
    for (size_t i = 0; i < CD_LIBRARY_LISTS; i++) {
        double value = cd_array_at(cd_arrays_find(column->per_sample, lists[i]), sample);
        if (i == CD_LIBRARY_SPIKE_IN && isnan(value)) value = 0;
        bool may_be_zero = i == CD_LIBRARY_DEPTH || i == CD_LIBRARY_SPIKE_IN;
        if (!(value < 1e30 && (value > 1e-30 || (may_be_zero && value == 0)))) return false;
        values[i * stride] = value;
    }
    return true;
}

void cd_spec_read_libraries(cd_spec *spec, const cd_header *header) {
    g_clear_pointer(&spec->libraries, g_free);
    if (!spec->plugin->use_libraries || cd_header_background(header) == CD_NONE) return;
    size_t count = cd_spec_library_count(spec), marks = spec->setup.responses;
    g_autofree double *libraries = g_new0(double, CD_LIBRARY_LISTS *count);
    for (size_t i = 0; i < count; i++) {
        libraries[CD_LIBRARY_EFFICIENCY * count + i] = libraries[CD_LIBRARY_NOISE * count + i] = 1;
        size_t column = cd_header_find(header, spec->columns[i % marks].name);
        if (column != CD_NONE &&
            !read_library(&header->columns[column], i / marks, count, libraries + i))
            return;
    }
    spec->libraries = g_steal_pointer(&libraries);
}

static bool has_any(const cd_header *header, char *const *names) {
    while (*names && cd_header_find(header, *names) == CD_NONE) names++;
    return *names != NULL;
}

cd_spec *cd_spec_new(const cd_plugin *plugin, char *const *responses, char *const *predictors,
                     char *const *options, const cd_header *header) {
    cd_plugin_setup setup = {.samples = header ? MAX(cd_names_count(header->samples), 1) : 1,
                             .responses = g_strv_length((char **)responses),
                             .predictors = g_strv_length((char **)predictors)};
    if (!check_counts(plugin, setup.responses, setup.predictors)) return NULL;
    if (!check_options(plugin, options)) return NULL;

    size_t count = setup.responses + setup.predictors;
    g_autoptr(cd_spec) spec = g_atomic_rc_box_new0(cd_spec);
    spec->plugin = plugin;
    spec->setup = setup;
    spec->setup.columns = spec->columns = g_new0(cd_plugin_column, count);
    spec->setup.options = (const char *const *)g_strdupv((char **)options);

    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    bool may_lack = header && cd_spec_may_lack(spec, header) && has_any(header, responses);
    for (size_t i = 0; i < count; i++) {
        char *name = i < setup.responses ? responses[i] : predictors[i - setup.responses];
        if (!g_hash_table_add(seen, name))
            return cd_fail_null("plugin %s is given column '%s' twice", plugin->name, name);
        bool lacking = may_lack && i < setup.responses && cd_header_find(header, name) == CD_NONE;
        if (!bind_column(&spec->columns[i], name, lacking ? NULL : header)) return NULL;
    }
    if (header) cd_spec_read_libraries(spec, header);
    return g_steal_pointer(&spec);
}

cd_spec *cd_spec_with_options(const cd_spec *spec, const char *const *options) {
    g_autoptr(GStrvBuilder) merged = g_strv_builder_new();
    cd_plugin_setup added = {.options = options};
    for (const char *const *pair = spec->setup.options; *pair; pair += 2)
        if (!cd_plugin_option(&added, pair[0], NULL))
            g_strv_builder_add_many(merged, pair[0], pair[1], NULL);
    g_strv_builder_addv(merged, (const char **)options);

    size_t count = spec->setup.responses + spec->setup.predictors;
    cd_spec *copy = g_atomic_rc_box_new(cd_spec);
    *copy = *spec;
    copy->setup.options = (const char *const *)g_strv_builder_end(merged);
    copy->setup.columns = copy->columns = g_memdup2(spec->columns, count * sizeof *spec->columns);
    copy->libraries =
        g_memdup2(spec->libraries, CD_LIBRARY_LISTS * cd_spec_library_count(spec) * sizeof(double));
    for (cd_plugin_column *column = copy->columns; column < copy->columns + count; column++) {
        column->name = g_strdup(column->name);
        column->library_size =
            g_memdup2(column->library_size, spec->setup.samples * sizeof(double));
    }
    return copy;
}

/* The columns of `list`, or the signal when it is empty, but for those of `others` that it does not
 * name outright. */
static char **choose_names(const cd_header *header, const char *list, char *const *others) {
    g_autofree cd_columns *columns = cd_columns_choose_numbers(header, *list ? list : NULL);
    if (!columns) return NULL;
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < columns->count; i++) {
        const char *name = header->columns[columns->index[i]].name;
        if (!others || !g_strv_contains((const char *const *)others, name) ||
            g_strv_contains((const char *const *)items, name))
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

/* What is a faulty file in a model is wrong usage on the command line. */
static void blame_usage(void) {
    g_autofree char *message = g_strdup(cd_error_message());
    cd_error_clear();
    cd_fail_usage("%s", message);
}

static cd_spec *parse_formula(const cd_plugin *plugin, char *formula, char *const *options,
                              const cd_header *header) {
    char *tilde = cd_header_find(header, formula) == CD_NONE ? strchr(formula, '~') : NULL;
    if (tilde) *tilde = '\0';
    const char *left = g_strstrip(formula), *right = tilde ? g_strstrip(tilde + 1) : NULL;
    g_auto(GStrv) responses = NULL;
    g_auto(GStrv) predictors = NULL;
    if (right && !*left) {
        predictors = choose_names(header, right, NULL);
        if (predictors) responses = choose_names(header, left, predictors);
    } else {
        responses = choose_names(header, left, NULL);
        if (responses)
            predictors = right ? choose_names(header, right, responses) : g_new0(char *, 1);
    }
    if (!responses || !predictors) return NULL;
    if (right && !*predictors)
        return cd_fail_null("plugin %s: '%s' matches only responses", plugin->name, right);
    cd_spec *spec = cd_spec_new(plugin, responses, predictors, options, header);
    if (spec)
        spec->defaulted = !*left;
    else
        blame_usage();
    return spec;
}

/* Moves the KEY=VALUE parts off the end of `parts`. What stays between the plugin and them is the
 * columns, whose names may hold colons. */
static char **take_options(char **parts, const cd_header *header) {
    size_t count = g_strv_length(parts), first = count;
    while (first > 1 && strchr(parts[first - 1], '=') &&
           cd_header_find(header, parts[first - 1]) == CD_NONE)
        first--;
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    for (size_t i = first; i < count; i++) {
        g_auto(GStrv) pair = g_strsplit(parts[i], "=", 2);
        g_strv_builder_addv(options, (const char **)pair);
        g_clear_pointer(&parts[i], g_free);
    }
    return g_strv_builder_end(options);
}

cd_spec *cd_spec_parse(const char *text, const cd_header *header) {
    if (!*text || *text == ':')
        return cd_fail_usage_null("an emission is PLUGIN[:COLS][:KEY=VALUE]..., not '%s'", text);
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    const cd_plugin *plugin = cd_plugins_open(parts[0]);
    if (!plugin) return NULL;
    g_auto(GStrv) options = take_options(parts, header);
    g_autofree char *formula = g_strjoinv(":", parts + 1);
    return parse_formula(plugin, formula, options, header);
}
