#include "hmm/model/emission_json.h"

#include "base/error.h"
#include "base/number.h"
#include "hmm/model/arrays.h"
#include "hmm/model/plugins.h"

/* A misspelt key would otherwise change the model in silence. */
static bool check_keys(const json_t *json) {
    static const char *const known[] = {"plugin",  "columns",    "predictors",
                                        "options", "parameters", NULL};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value) {
        if (!g_strv_contains(known, key))
            return cd_fail("unknown key \"%s\"; an emission has \"plugin\", \"columns\", "
                           "\"predictors\", \"options\" and \"parameters\"",
                           key);
    }
    return true;
}

static char **read_names(const json_t *json, const char *key) {
    const json_t *list = json_object_get(json, key);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    bool sound = !list || json_is_array(list);
    for (size_t i = 0; sound && i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        sound = name && *name;
        if (sound) g_strv_builder_add(names, name);
    }
    return sound ? g_strv_builder_end(names) : cd_fail_null("\"%s\" must be a list of names", key);
}

/* Plugins take options as text, but people write numbers and truth values without quotes. */
static const char *option_text(const json_t *value, char *buffer) {
    if (json_is_boolean(value)) return json_is_true(value) ? "yes" : "no";
    if (!json_is_number(value)) return json_string_value(value);
    cd_number_format(json_number_value(value), buffer);
    return buffer;
}

static char **read_options(const json_t *json) {
    json_t *object = json_object_get(json, "options"), *value;
    if (object && !json_is_object(object)) return cd_fail_null("\"options\" must be an object");
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    const char *key;
    json_object_foreach(object, key, value) {
        char buffer[CD_NUMBER_TEXT];
        const char *text = option_text(value, buffer);
        if (!text) return cd_fail_null("option \"%s\" must be a word or a number", key);
        g_strv_builder_add_many(options, key, text, NULL);
    }
    return g_strv_builder_end(options);
}

static cd_spec *read_spec(const json_t *json, const cd_header *header) {
    const char *name = json_string_value(json_object_get(json, "plugin"));
    if (!name) return cd_fail_null("\"plugin\" must name a plugin, such as \"gaussian\"");
    if (!check_keys(json)) return NULL;
    g_auto(GStrv) responses = read_names(json, "columns");
    g_auto(GStrv) predictors = read_names(json, "predictors");
    g_auto(GStrv) options = read_options(json);
    if (!responses || !predictors || !options) return NULL;
    const cd_plugin *plugin = cd_plugins_find(name);
    return plugin ? cd_spec_new(plugin, responses, predictors, options, header) : NULL;
}

static cd_array array_of(const cd_emission *emission, const cd_plugin_parameter *parameter,
                         size_t *shape) {
    size_t axes = cd_emission_shape(emission, parameter, shape);
    return (cd_array){parameter->name, parameter->values, shape, axes};
}

static bool check_parameter_names(const cd_emission *emission, json_t *parameters) {
    const char *key;
    json_t *value;
    json_object_foreach(parameters, key, value) {
        if (cd_emission_parameter(emission, key)) continue;
        g_autoptr(GString) names = g_string_new("");
        for (size_t i = 0; i < emission->parameter_count; i++)
            g_string_append_printf(names, "%s%s", i ? ", " : "",
                                   emission->layout.parameters[i].name);
        return cd_fail("no parameter \"%s\" under these \"options\" (it has: %s)", key, names->str);
    }
    return true;
}

static bool read_parameters(cd_emission *emission, json_t *parameters) {
    if (!json_is_object(parameters)) return cd_fail("\"parameters\" must be an object");
    if (!check_parameter_names(emission, parameters)) return false;
    for (size_t i = 0; i < emission->parameter_count; i++) {
        const cd_plugin_parameter *parameter = &emission->layout.parameters[i];
        const json_t *values = json_object_get(parameters, parameter->name);
        if (!values && parameter->optional) continue;
        size_t shape[CD_EMISSION_AXES];
        cd_array array = array_of(emission, parameter, shape);
        if (!cd_array_from_json(array, values)) return false;
        if (parameter->domain == CD_DOMAIN_SIMPLEX && !cd_array_normalize(array)) return false;
    }
    char message[CD_PLUGIN_MESSAGE];
    return cd_emission_refresh(emission, message) || cd_fail("%s", message);
}

cd_emission *cd_emission_from_json(const json_t *json, size_t states, const cd_header *header) {
    g_autoptr(cd_spec) spec = read_spec(json, header);
    g_autoptr(cd_emission) emission = spec ? cd_emission_new(spec, states) : NULL;
    if (!emission) return NULL;
    if (read_parameters(emission, json_object_get(json, "parameters")))
        return g_steal_pointer(&emission);
    cd_fail_context("plugin %s", spec->plugin->name);
    return NULL;
}

static json_t *write_names(const cd_plugin_column *columns, size_t count) {
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(names, json_string(columns[i].name));
    return names;
}

static json_t *write_options(const char *const *options) {
    json_t *object = json_object();
    for (; *options; options += 2) json_object_set_new(object, options[0], json_string(options[1]));
    return object;
}

static json_t *write_parameters(const cd_emission *emission) {
    g_autoptr(json_t) parameters = json_object();
    for (size_t i = 0; i < emission->parameter_count; i++) {
        size_t shape[CD_EMISSION_AXES];
        cd_array array = array_of(emission, &emission->layout.parameters[i], shape);
        if (json_object_set_new(parameters, array.name, cd_array_to_json(array)) == 0) continue;
        cd_fail_context("plugin %s", emission->spec->plugin->name);
        return NULL;
    }
    return g_steal_pointer(&parameters);
}

json_t *cd_emission_to_json(const cd_emission *emission) {
    const cd_plugin_setup *setup = &emission->setup;
    json_t *parameters = write_parameters(emission);
    if (!parameters) return NULL;
    json_t *predictors = NULL, *options = *setup->options ? write_options(setup->options) : NULL;
    if (setup->predictors)
        predictors = write_names(setup->columns + setup->responses, setup->predictors);
    return json_pack("{s:s, s:o, s:o*, s:o*, s:o}", "plugin", emission->spec->plugin->name,
                     "columns", write_names(setup->columns, setup->responses), "predictors",
                     predictors, "options", options, "parameters", parameters);
}
