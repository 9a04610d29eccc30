#include "hmm/model/emission.h"

#include <math.h>

#include "base/error.h"
#include "hmm/model/plugins.h"

static bool check_layout(cd_emission *emission) {
    const cd_plugin_parameter *parameters = emission->layout.parameters;
    size_t count = 0;
    for (; count < CD_PLUGIN_PARAMETERS && parameters[count].name; count++) {
        if (parameters[count].values && parameters[count].domain <= CD_DOMAIN_SIMPLEX) continue;
        g_snprintf(emission->message, CD_PLUGIN_MESSAGE,
                   "parameter '%s' has no values or no known domain", parameters[count].name);
        return false;
    }
    emission->parameter_count = count;
    return true;
}

static void lend_libraries(cd_emission *emission) {
    size_t count = cd_spec_library_count(emission->spec);
    double *own = emission->libraries =
        g_memdup2(emission->spec->libraries, CD_LIBRARY_LISTS * count * sizeof(double));
    emission->spec->plugin->use_libraries(
        emission->self,
        &(cd_plugin_libraries){own + CD_LIBRARY_DEPTH * count, own + CD_LIBRARY_EFFICIENCY * count,
                               own + CD_LIBRARY_NOISE * count, own + CD_LIBRARY_SPIKE_IN * count});
}

void cd_emission_write_libraries(const cd_emission *emission, cd_header *header, size_t first,
                                 size_t end) {
    size_t count = cd_spec_library_count(emission->spec), marks = emission->setup.responses;
    for (size_t i = first * marks; emission->libraries && i < end * marks; i++) {
        size_t column = cd_header_find(header, emission->setup.columns[i % marks].name);
        if (column == CD_NONE) continue;
        cd_header_put_per_sample(header, column, CD_DEPTH)[i / marks] =
            emission->libraries[CD_LIBRARY_DEPTH * count + i];
        cd_header_put_per_sample(header, column, CD_EFFICIENCY)[i / marks] =
            emission->libraries[CD_LIBRARY_EFFICIENCY * count + i];
    }
}

cd_emission *cd_emission_new(cd_spec *spec, size_t states) {
    g_autoptr(cd_emission) emission = g_new0(cd_emission, 1);
    emission->spec = cd_spec_ref(spec);
    emission->setup = spec->setup;
    emission->setup.states = states;
    g_strlcpy(emission->message, "cannot be created", CD_PLUGIN_MESSAGE);
    emission->self = spec->plugin->create(&emission->setup, &emission->layout, emission->message);
    if (emission->self && spec->libraries) lend_libraries(emission);
    if (!emission->self || !check_layout(emission) || !cd_emission_refresh(emission))
        return cd_fail_null("plugin %s: %.*s", spec->plugin->name, CD_PLUGIN_MESSAGE,
                            emission->message);
    return g_steal_pointer(&emission);
}

void cd_emission_free(cd_emission *emission) {
    if (!emission) return;
    if (emission->self) emission->spec->plugin->destroy(emission->self);
    cd_spec_unref(emission->spec);
    g_free(emission->libraries);
    g_free(emission);
}

const cd_plugin_parameter *cd_emission_parameter(const cd_emission *emission, const char *name) {
    for (size_t i = 0; i < emission->parameter_count; i++)
        if (strcmp(emission->layout.parameters[i].name, name) == 0)
            return &emission->layout.parameters[i];
    return NULL;
}

size_t cd_emission_shape(const cd_emission *emission, const cd_plugin_parameter *parameter,
                         size_t *shape) {
    size_t axes = 0;
    if (!parameter->shared) shape[axes++] = emission->setup.states;
    for (size_t i = 0; i < G_N_ELEMENTS(parameter->shape) && parameter->shape[i]; i++)
        shape[axes++] = parameter->shape[i];
    return axes;
}

size_t cd_emission_length(const cd_emission *emission, const cd_plugin_parameter *parameter) {
    size_t shape[CD_ARRAY_AXES], length = 1;
    for (size_t axis = cd_emission_shape(emission, parameter, shape); axis--;)
        length *= shape[axis];
    return length;
}

size_t cd_emission_row_length(const cd_emission *emission, const cd_plugin_parameter *parameter) {
    size_t shape[CD_ARRAY_AXES], axes = cd_emission_shape(emission, parameter, shape);
    return axes ? shape[axes - 1] : 1;
}

double *cd_emission_means(const cd_emission *emission) {
    size_t responses = emission->setup.responses;
    double *means = g_new(double, (emission->setup.states * responses));
    for (size_t k = 0; k < emission->setup.states; k++)
        emission->spec->plugin->mean(emission->self, k, means + k * responses);
    return means;
}

static bool in_domain(double value, cd_plugin_domain domain) {
    if (!isfinite(value)) return false;
    switch (domain) {
    case CD_DOMAIN_REAL: return true;
    case CD_DOMAIN_POSITIVE: return value > 0;
    case CD_DOMAIN_NONNEGATIVE: return value >= 0;
    default: return value >= 0 && value <= 1;
    }
}

static bool check_domain(cd_emission *emission, const cd_plugin_parameter *parameter) {
    static const char *const wanted[] = {"finite", "positive", "0 or more", "between 0 and 1",
                                         "between 0 and 1"};
    size_t length = cd_emission_length(emission, parameter);
    for (size_t i = 0; i < length; i++) {
        if (in_domain(parameter->values[i], parameter->domain)) continue;
        char place[40] = "";
        if (!parameter->shared)
            g_snprintf(place, sizeof place, " of state %zu",
                       i * emission->setup.states / length + 1);
        g_snprintf(emission->message, CD_PLUGIN_MESSAGE, "\"%s\"%s must be %s, not %g",
                   parameter->name, place, wanted[parameter->domain], parameter->values[i]);
        return false;
    }
    return true;
}

static bool check_sums(cd_emission *emission, const cd_plugin_parameter *parameter) {
    size_t width = cd_emission_row_length(emission, parameter);
    size_t length = cd_emission_length(emission, parameter);
    for (size_t first = 0; first < length; first += width) {
        double sum = 0;
        for (size_t i = 0; i < width; i++) sum += parameter->values[first + i];
        if (fabs(sum - 1) <= 1e-6) continue;
        g_snprintf(emission->message, CD_PLUGIN_MESSAGE, "a row of \"%s\" sums to %g, not 1",
                   parameter->name, sum);
        return false;
    }
    return true;
}

bool cd_emission_refresh(cd_emission *emission) {
    for (size_t i = 0; i < emission->parameter_count; i++) {
        const cd_plugin_parameter *parameter = &emission->layout.parameters[i];
        if (!check_domain(emission, parameter)) return false;
        if (parameter->domain == CD_DOMAIN_SIMPLEX && !check_sums(emission, parameter))
            return false;
    }
    const cd_plugin *plugin = emission->spec->plugin;
    g_strlcpy(emission->message, "the parameters are refused", CD_PLUGIN_MESSAGE);
    return !plugin->refresh || plugin->refresh(emission->self, emission->message);
}

static bool check_parameter_names(const cd_emission *emission, cd_arrays given) {
    for (size_t k = 0; k < given.count; k++) {
        if (cd_emission_parameter(emission, given.at[k]->name)) continue;
        g_autoptr(GString) names = g_string_new("");
        for (size_t i = 0; i < emission->parameter_count; i++)
            g_string_append_printf(names, "%s%s", i ? ", " : "",
                                   emission->layout.parameters[i].name);
        return cd_fail("no parameter \"%s\" under these \"options\" (it has: %s)",
                       given.at[k]->name, names->str);
    }
    return true;
}

static bool take_parameters(cd_emission *emission, cd_arrays given) {
    if (!check_parameter_names(emission, given)) return false;
    for (size_t i = 0; i < emission->parameter_count; i++) {
        const cd_plugin_parameter *parameter = &emission->layout.parameters[i];
        g_autofree cd_array *array = cd_array_copy(cd_arrays_find(given, parameter->name));
        if (!array && parameter->optional) continue;
        size_t shape[CD_ARRAY_AXES], axes = cd_emission_shape(emission, parameter, shape);
        if (!cd_array_require(array, parameter->name, axes, shape) ||
            (parameter->domain == CD_DOMAIN_SIMPLEX && !cd_array_normalize(array)))
            return false;
        memcpy(parameter->values, array->values, array->count * sizeof(double));
    }
    return cd_emission_refresh(emission) || cd_fail("%s", emission->message);
}

cd_emission *cd_emission_bind(const cd_stored_emission *stored, size_t states,
                              const cd_header *header) {
    const cd_plugin *plugin = cd_plugins_find(stored->plugin);
    g_autoptr(cd_spec) spec =
        plugin ? cd_spec_new(plugin, stored->columns, stored->predictors, stored->options, header)
               : NULL;
    g_autoptr(cd_emission) emission = spec ? cd_emission_new(spec, states) : NULL;
    if (!emission) return NULL;
    if (take_parameters(emission, stored->parameters)) return g_steal_pointer(&emission);
    return cd_fail_context_null("plugin %s", plugin->name);
}

static char **names_of(const cd_plugin_column *columns, size_t count) {
    char **names = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) names[i] = g_strdup(columns[i].name);
    return names;
}

bool cd_emission_store(const cd_emission *emission, cd_stored_emission *stored) {
    const cd_plugin_setup *setup = &emission->setup;
    stored->plugin = g_strdup(emission->spec->plugin->name);
    stored->columns = names_of(setup->columns, setup->responses);
    stored->predictors = names_of(setup->columns + setup->responses, setup->predictors);
    stored->options = g_strdupv((char **)setup->options);
    for (size_t i = 0; i < emission->parameter_count; i++) {
        const cd_plugin_parameter *parameter = &emission->layout.parameters[i];
        size_t shape[CD_ARRAY_AXES], axes = cd_emission_shape(emission, parameter, shape);
        cd_array *array = cd_array_new(parameter->name, axes, shape, parameter->values);
        if (!cd_array_check_finite(cd_arrays_put(&stored->parameters, array)))
            return cd_fail_context("plugin %s", stored->plugin);
    }
    return true;
}
