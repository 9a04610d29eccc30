#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "hmm/model/arrays.h"
#include "hmm/model/emission_json.h"
#include "hmm/model/model.h"

#define FORMAT 1

static const char *const own_keys[] = {"format",   "states",  "initial",   "transition",
                                       "distance", "mixture", "emissions", NULL};

/* The value of a key that holds a whole number from 1 to `most`; otherwise 0, after cd_fail(). */
static int64_t read_count(const json_t *json, const char *key, int64_t most) {
    double value = json_number_value(json_object_get(json, key));
    if (value >= 1 && value <= (double)most && value == floor(value)) return (int64_t)value;
    return cd_fail("\"%s\" must be a whole number from 1 to %" G_GINT64_FORMAT, key, most);
}

static bool check_format(const json_t *json) {
    if (!json_is_object(json)) return cd_fail("a model is a JSON object; see chromdom-model(5)");
    const json_t *format = json_object_get(json, "format");
    if (!json_is_number(format)) return cd_fail("a model needs \"format\": %d", FORMAT);
    return json_number_value(format) == FORMAT ||
           cd_fail("the model has format %g, and this chromdom reads format %d",
                   json_number_value(format), FORMAT);
}

static bool check_bin_width(const json_t *json, const cd_header *header) {
    if (!json_object_get(json, "bin_width")) return true;
    int64_t width = read_count(json, "bin_width", CD_MAX_COORDINATE);
    if (!width) return false;
    if (!header || !header->bin_width || header->bin_width == width) return true;
    return cd_fail("the model is for a bin width of %" G_GINT64_FORMAT
                   ", but the stream's is %" G_GINT64_FORMAT,
                   width, header->bin_width);
}

static bool read_kind(cd_model *model, const json_t *json) {
    const json_t *mixture = json_object_get(json, "mixture");
    if (mixture && !json_is_boolean(mixture)) return cd_fail("\"mixture\" must be true or false");
    model->mixture = json_is_true(mixture);

    const json_t *distance = json_object_get(json, "distance");
    model->distance = json_number_value(distance);
    if (distance && (!json_is_number(distance) || model->distance < 0))
        return cd_fail("\"distance\" must be a number of bases, 0 or more");
    if (model->mixture && model->distance > 0) return cd_fail("a mixture has no \"distance\"");
    return true;
}

static bool read_probabilities(const json_t *json, cd_array array) {
    return cd_array_from_json(array, json_object_get(json, array.name)) &&
           cd_array_normalize(array);
}

static bool read_chain(cd_model *model, const json_t *json) {
    size_t states = model->states, shape[] = {states, states};
    if (!read_probabilities(json, (cd_array){"initial", model->initial, shape, 1})) return false;
    bool has_matrix = !model->mixture || json_object_get(json, "transition");
    if (has_matrix &&
        !read_probabilities(json, (cd_array){"transition", model->transition, shape, 2}))
        return false;
    for (size_t i = 0; model->mixture && i < states * states; i++) {
        if (has_matrix && fabs(model->transition[i] - model->initial[i % states]) > 1e-6)
            return cd_fail(
                "in a mixture each row of \"transition\" equals \"initial\"; leave it out");
        model->transition[i] = model->initial[i % states];
    }
    return true;
}

static bool read_emissions(cd_model *model, const json_t *json, const cd_header *header) {
    const json_t *list = json_object_get(json, "emissions");
    size_t count = json_array_size(list);
    if (count < 1 || count > CD_MAX_COLUMNS)
        return cd_fail("\"emissions\" must be a list of 1 to %d objects", CD_MAX_COLUMNS);
    model->emissions = g_new0(cd_emission *, count);
    model->emission_count = count;
    for (size_t i = 0; i < count; i++) {
        model->emissions[i] = cd_emission_from_json(json_array_get(list, i), model->states, header);
        if (!model->emissions[i]) return count > 1 && cd_fail_context("emission %zu", i + 1);
    }
    return true;
}

static void copy_notes(json_t *to, const json_t *from) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)from, key, value) {
        if (!g_strv_contains(own_keys, key)) json_object_set_new(to, key, json_deep_copy(value));
    }
}

cd_model *cd_model_from_json(const json_t *json, const cd_header *header) {
    if (!check_format(json) || !check_bin_width(json, header)) return NULL;
    size_t states = (size_t)read_count(json, "states", CD_MAX_STATES);
    if (!states) return NULL;
    g_autoptr(cd_model) model = cd_model_new(NULL, 0, states);
    if (!read_kind(model, json) || !read_chain(model, json) || !read_emissions(model, json, header))
        return NULL;
    copy_notes(model->notes, json);
    return g_steal_pointer(&model);
}

static bool write_array(json_t *json, cd_array array) {
    return json_object_set_new(json, array.name, cd_array_to_json(array)) == 0;
}

json_t *cd_model_to_json(const cd_model *model) {
    size_t shape[] = {model->states, model->states};
    g_autoptr(json_t) json =
        json_pack("{s:i, s:i}", "format", FORMAT, "states", (int)model->states);
    if (!write_array(json, (cd_array){"initial", model->initial, shape, 1}) ||
        !write_array(json, (cd_array){"transition", model->transition, shape, 2}))
        return NULL;
    double distance = model->distance;
    if (distance != 0 && !write_array(json, (cd_array){"distance", &distance, NULL, 0}))
        return NULL;
    if (model->mixture) json_object_set_new(json, "mixture", json_true());

    json_t *emissions = json_array();
    json_object_set_new(json, "emissions", emissions);
    for (size_t i = 0; i < model->emission_count; i++)
        if (json_array_append_new(emissions, cd_emission_to_json(model->emissions[i])) != 0)
            return NULL;
    copy_notes(json, model->notes);
    return g_steal_pointer(&json);
}
