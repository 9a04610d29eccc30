#include "stream/model.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "stream/json.h"

#define FORMAT 1

cd_notes *cd_notes_new(void) {
    cd_notes *notes = g_new0(cd_notes, 1);
    notes->log_likelihood = notes->bic = notes->records = notes->free_parameters = NAN;
    notes->iterations = notes->bin_width = notes->states = notes->held_out = NAN;
    notes->persistence = notes->needed = notes->agreement = NAN;
    return notes;
}

cd_notes *cd_notes_copy(const cd_notes *notes) {
    cd_notes *copy = g_memdup2(notes, sizeof *notes);
    copy->occupancy = cd_array_copy(notes->occupancy);
    copy->trace = cd_array_copy(notes->trace);
    copy->starts = cd_array_copy(notes->starts);
    copy->means = cd_arrays_copy(notes->means);
    copy->library_sizes = cd_arrays_copy(notes->library_sizes);
    copy->labels = g_strdupv(notes->labels);
    copy->colors = g_strdupv(notes->colors);
    copy->unknown = g_strdup(notes->unknown);
    cd_landmarks_ref(copy->landmarks);
    if (copy->fits) g_ptr_array_ref(copy->fits);
    return copy;
}

void cd_notes_free(cd_notes *notes) {
    if (!notes) return;
    g_free(notes->occupancy);
    g_free(notes->trace);
    g_free(notes->starts);
    cd_arrays_clear(&notes->means);
    cd_arrays_clear(&notes->library_sizes);
    g_strfreev(notes->labels);
    g_strfreev(notes->colors);
    g_free(notes->unknown);
    cd_landmarks_unref(notes->landmarks);
    if (notes->fits) g_ptr_array_unref(notes->fits);
    g_free(notes);
}

void cd_notes_set_landmarks(cd_notes *notes, cd_landmarks *landmarks) {
    g_autoptr(cd_landmarks) before G_GNUC_UNUSED = notes->landmarks;
    notes->landmarks = cd_landmarks_ref(landmarks);
}

const char *cd_text_of_state(char *const *texts, size_t state) {
    return texts && state < g_strv_length((char **)texts) && *texts[state] ? texts[state] : NULL;
}

cd_stored_model *cd_stored_model_new(size_t states, size_t emission_count) {
    cd_stored_model *model = g_atomic_rc_box_new(cd_stored_model);
    *model = (cd_stored_model){states, .emission_count = emission_count,
                               .emissions = g_new0(cd_stored_emission, emission_count),
                               .notes = cd_notes_new()};
    return model;
}

cd_stored_model *cd_stored_model_ref(cd_stored_model *model) {
    return model ? g_atomic_rc_box_acquire(model) : NULL;
}

static void clear_model(void *memory) {
    cd_stored_model *model = memory;
    for (size_t i = 0; i < model->emission_count; i++) {
        cd_stored_emission *emission = &model->emissions[i];
        g_free(emission->plugin);
        g_strfreev(emission->columns);
        g_strfreev(emission->predictors);
        g_strfreev(emission->options);
        cd_arrays_clear(&emission->parameters);
    }
    g_free(model->emissions);
    g_free(model->initial);
    g_free(model->transition);
    cd_notes_free(model->notes);
}

void cd_stored_model_unref(cd_stored_model *model) {
    if (model) g_atomic_rc_box_release_full(model, clear_model);
}

/* The keys of notes, in the order of writing. A value of another kind than its key's, as a model
 * written by hand may have, is passed on like that of an unknown key. */
typedef enum { REAL, WHOLE, SCORE, ANSWER, ARRAY, ARRAYS, TEXT, TEXTS, FITS, LANDMARKS } note_kind;

typedef struct {
    const char *key;
    note_kind kind;
    size_t offset;
} note_key;

#define NOTE(member, kind) #member, kind, offsetof(cd_notes, member)

static const note_key model_keys[] = {
    {NOTE(log_likelihood, REAL)},   {NOTE(bic, REAL)},         {NOTE(records, WHOLE)},
    {NOTE(free_parameters, WHOLE)}, {NOTE(iterations, WHOLE)}, {NOTE(converged, ANSWER)},
    {NOTE(on_floor, ANSWER)},       {NOTE(occupancy, ARRAY)},  {NOTE(means, ARRAYS)},
    {NOTE(trace, ARRAY)},           {NOTE(starts, ARRAY)},     {NOTE(fits, FITS)},
    {NOTE(library_sizes, ARRAYS)},  {NOTE(labels, TEXTS)},     {NOTE(colors, TEXTS)},
    {NOTE(bin_width, WHOLE)},       {NOTE(no_data, ANSWER)},   {NOTE(landmarks, LANDMARKS)},
    {NOTE(criterion, TEXT)},        {NOTE(none_found, TEXT)},  {0},
};

static const note_key fit_keys[] = {
    {NOTE(states, WHOLE)},        {"parameters", WHOLE, offsetof(cd_notes, free_parameters)},
    {NOTE(log_likelihood, REAL)}, {NOTE(bic, REAL)},
    {NOTE(iterations, WHOLE)},    {NOTE(converged, ANSWER)},
    {NOTE(on_floor, ANSWER)},     {NOTE(starts, ARRAY)},
    {NOTE(held_out, SCORE)},      {NOTE(persistence, REAL)},
    {NOTE(needed, REAL)},         {NOTE(agreement, REAL)},
    {NOTE(means, ARRAYS)},        {0},
};

static void read_notes(cd_notes *notes, const note_key *keys, json_t *rest);

static bool read_arrays(cd_arrays *arrays, json_t *object) {
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        cd_array *array = arrays->count < CD_MAX_COLUMNS ? cd_array_from_json(name, value) : NULL;
        if (!array) {
            cd_arrays_clear(arrays);
            return false;
        }
        cd_arrays_put(arrays, array);
    }
    return arrays->count > 0;
}

static GPtrArray *read_fits(const json_t *list) {
    g_autoptr(GPtrArray) fits = g_ptr_array_new_with_free_func((GDestroyNotify)cd_notes_free);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!json_is_object(json_array_get(list, i))) return NULL;
        g_autoptr(json_t) rest = json_copy(json_array_get(list, i));
        g_ptr_array_add(fits, cd_notes_new());
        read_notes(fits->pdata[i], fit_keys, rest);
    }
    return fits->len ? g_steal_pointer(&fits) : NULL;
}

/* False when the value is not of the key's kind. */
static bool read_note(void *member, const note_key *key, json_t *value) {
    switch (key->kind) {
    case ANSWER:
        if (json_is_boolean(value)) *(cd_answer *)member = json_is_true(value) ? CD_YES : CD_NO;
        return json_is_boolean(value);
    case ARRAY: return (*(cd_array **)member = cd_array_from_json(key->key, value));
    case ARRAYS: return read_arrays(member, value);
    case TEXT: return (*(const char **)member = g_intern_string(json_string_value(value)));
    case TEXTS: /* what is no list counts as an empty one, which labelling then refuses */
        return (*(char ***)member = cd_texts_from_json(value) ?: g_new0(char *, 1));
    case LANDMARKS: return (*(cd_landmarks **)member = cd_landmarks_from_json(value));
    case FITS: return (*(GPtrArray **)member = read_fits(value));
    default:
        if (json_is_number(value)) *(double *)member = json_number_value(value);
        if (json_is_null(value) && key->kind == SCORE) *(double *)member = -INFINITY;
        return !isnan(*(double *)member);
    }
}

/* Takes the keys that it understands out of `rest`. */
static void read_notes(cd_notes *notes, const note_key *keys, json_t *rest) {
    for (const note_key *key = keys; key->key; key++) {
        json_t *value = json_object_get(rest, key->key);
        if (value && read_note((char *)notes + key->offset, key, value))
            json_object_del(rest, key->key);
    }
    notes->unknown = cd_json_keep(rest);
}

static json_t *write_notes(json_t *object, const cd_notes *notes, const note_key *keys);

static json_t *write_arrays(cd_arrays arrays) {
    json_t *object = json_object();
    for (size_t i = 0; i < arrays.count; i++)
        json_object_set_new(object, arrays.at[i]->name, cd_array_to_json(arrays.at[i], false));
    return object;
}

static json_t *write_fits(const GPtrArray *fits) {
    json_t *list = fits ? json_array() : NULL;
    for (size_t i = 0; fits && i < fits->len; i++)
        json_array_append_new(list, write_notes(json_object(), fits->pdata[i], fit_keys));
    return list;
}

/* NULL when the model lacks the note. */
static json_t *write_note(const void *member, note_kind kind) {
    switch (kind) {
    case ANSWER:
        if (*(const cd_answer *)member == CD_UNSTATED) return NULL;
        return json_boolean(*(const cd_answer *)member == CD_YES);
    case ARRAY: return cd_array_to_json(*(cd_array *const *)member, false);
    case ARRAYS:
        return ((const cd_arrays *)member)->count ? write_arrays(*(const cd_arrays *)member) : NULL;
    case TEXT: return json_string(*(const char *const *)member);
    case TEXTS: return cd_texts_to_json(*(char **const *)member);
    case LANDMARKS: return cd_landmarks_to_json(*(cd_landmarks *const *)member);
    case FITS: return write_fits(*(GPtrArray *const *)member);
    default: break;
    }
    g_autofree cd_array *number = cd_array_new("", 0, NULL, member);
    return isnan(number->values[0]) ? NULL : cd_array_to_json(number, kind == WHOLE);
}

static json_t *write_notes(json_t *object, const cd_notes *notes, const note_key *keys) {
    for (const note_key *key = keys; key->key; key++) {
        json_t *value = write_note((const char *)notes + key->offset, key->kind);
        if (value) json_object_set_new(object, key->key, value);
    }
    cd_json_restore(object, notes->unknown);
    return object;
}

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

static bool read_kind(cd_stored_model *model, const json_t *json) {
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

/* What is no array of numbers becomes an empty one, which cd_array_require() refuses in words that
 * give the right shape. */
static cd_array *read_numbers(const char *name, const json_t *json) {
    return json ? cd_array_from_json(name, json) ?: cd_array_of_list(name, 0, NULL) : NULL;
}

static bool read_probabilities(cd_array **array, const json_t *json, const char *key, size_t axes,
                               const size_t *shape) {
    *array = read_numbers(key, json_object_get(json, key));
    return cd_array_require(*array, key, axes, shape) && cd_array_normalize(*array);
}

static bool read_chain(cd_stored_model *model, const json_t *json) {
    size_t states = model->states, shape[] = {states, states};
    if (!read_probabilities(&model->initial, json, "initial", 1, shape)) return false;
    if (model->mixture && !json_object_get(json, "transition"))
        model->transition = cd_array_new("transition", 2, shape, NULL);
    else if (!read_probabilities(&model->transition, json, "transition", 2, shape))
        return false;
    for (size_t i = 0; model->mixture && i < states * states; i++) {
        if (fabs(model->transition->values[i] - model->initial->values[i % states]) > 1e-6)
            return cd_fail(
                "in a mixture each row of \"transition\" equals \"initial\"; leave it out");
        model->transition->values[i] = model->initial->values[i % states];
    }
    return true;
}

/* A misspelt key would otherwise change the model in silence. */
static bool check_emission_keys(json_t *json) {
    static const char *const known[] = {"plugin",  "columns",    "predictors",
                                        "options", "parameters", NULL};
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        if (!g_strv_contains(known, key))
            return cd_fail("unknown key \"%s\"; an emission has \"plugin\", \"columns\", "
                           "\"predictors\", \"options\" and \"parameters\"",
                           key);
    }
    return true;
}

static bool read_names(char ***names, const json_t *json, const char *key) {
    const json_t *list = json_object_get(json, key);
    *names = list ? cd_texts_from_json(list) : g_new0(char *, 1);
    return (*names && !g_strv_contains((const char *const *)*names, "")) ||
           cd_fail("\"%s\" must be a list of names", key);
}

/* Plugins take options as text, but people write numbers and truth values without quotes. */
static const char *option_text(const json_t *value, char *buffer) {
    if (json_is_boolean(value)) return json_is_true(value) ? "yes" : "no";
    if (!json_is_number(value)) return json_string_value(value);
    cd_number_format(json_number_value(value), buffer);
    return buffer;
}

static char **read_options(json_t *object) {
    if (object && !json_is_object(object)) return cd_fail_null("\"options\" must be an object");
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        char buffer[CD_NUMBER_TEXT];
        const char *text = option_text(value, buffer);
        if (!text) return cd_fail_null("option \"%s\" must be a word or a number", key);
        g_strv_builder_add_many(options, key, text, NULL);
    }
    return g_strv_builder_end(options);
}

static bool read_emission(cd_stored_emission *emission, json_t *json) {
    emission->plugin = g_strdup(json_string_value(json_object_get(json, "plugin")));
    if (!emission->plugin) return cd_fail("\"plugin\" must name a plugin, such as \"gaussian\"");
    if (!check_emission_keys(json) || !read_names(&emission->columns, json, "columns") ||
        !read_names(&emission->predictors, json, "predictors") ||
        !(emission->options = read_options(json_object_get(json, "options"))))
        return false;
    json_t *parameters = json_object_get(json, "parameters"), *value;
    if (!json_is_object(parameters) || json_object_size(parameters) > CD_MAX_COLUMNS)
        return cd_fail("plugin %s: \"parameters\" must be an object of its arrays",
                       emission->plugin);
    const char *name;
    json_object_foreach(parameters, name, value) {
        cd_arrays_put(&emission->parameters, read_numbers(name, value));
    }
    return true;
}

static bool read_emissions(cd_stored_model *model, const json_t *list) {
    size_t count = json_array_size(list);
    if (count < 1 || count > CD_MAX_COLUMNS)
        return cd_fail("\"emissions\" must be a list of 1 to %d objects", CD_MAX_COLUMNS);
    model->emissions = g_new0(cd_stored_emission, count);
    model->emission_count = count;
    for (size_t i = 0; i < count; i++)
        if (!read_emission(&model->emissions[i], json_array_get(list, i)))
            return count > 1 && cd_fail_context("emission %zu", i + 1);
    return true;
}

cd_stored_model *cd_stored_model_from_json(json_t *json) {
    static const char *const density_keys[] = {"format",   "states",  "initial",  "transition",
                                               "distance", "mixture", "emissions"};
    if (!check_format(json) ||
        (json_object_get(json, "bin_width") && !read_count(json, "bin_width", CD_MAX_COORDINATE)))
        return NULL;
    g_autoptr(cd_stored_model) model =
        cd_stored_model_new((size_t)read_count(json, "states", CD_MAX_STATES), 0);
    if (!model->states || !read_kind(model, json) || !read_chain(model, json) ||
        !read_emissions(model, json_object_get(json, "emissions")))
        return NULL;
    g_autoptr(json_t) rest = json_copy(json);
    for (size_t i = 0; i < G_N_ELEMENTS(density_keys); i++) json_object_del(rest, density_keys[i]);
    read_notes(model->notes, model_keys, rest);
    return g_steal_pointer(&model);
}

static json_t *write_emission(const cd_stored_emission *emission) {
    json_t *options = *emission->options ? json_object() : NULL;
    for (char **pair = emission->options; *pair; pair += 2)
        json_object_set_new(options, pair[0], json_string(pair[1]));
    return json_pack("{ss so so* so* so}", "plugin", emission->plugin, "columns",
                     cd_texts_to_json(emission->columns), "predictors",
                     *emission->predictors ? cd_texts_to_json(emission->predictors) : NULL,
                     "options", options, "parameters", write_arrays(emission->parameters));
}

static json_t *write_emissions(const cd_stored_model *model) {
    json_t *list = json_array();
    for (size_t i = 0; i < model->emission_count; i++)
        json_array_append_new(list, write_emission(&model->emissions[i]));
    return list;
}

json_t *cd_stored_model_to_json(const cd_stored_model *model) {
    if (!model) return NULL;
    json_t *json =
        json_pack("{si si so so so* so* so}", "format", FORMAT, "states", (int)model->states,
                  "initial", cd_array_to_json(model->initial, false), "transition",
                  cd_array_to_json(model->transition, false), "distance",
                  model->distance != 0 ? json_real(model->distance) : NULL, "mixture",
                  model->mixture ? json_true() : NULL, "emissions", write_emissions(model));
    return write_notes(json, model->notes, model_keys);
}

static bool written_alike(const cd_stored_model *first, const cd_stored_model *second,
                          json_t *(*write)(const cd_stored_model *)) {
    if (!first || !second) return first == second;
    g_autoptr(json_t) own = write(first);
    g_autoptr(json_t) other = write(second);
    return json_equal(own, other);
}

bool cd_stored_model_equal(const cd_stored_model *first, const cd_stored_model *second) {
    return written_alike(first, second, cd_stored_model_to_json);
}

bool cd_stored_model_same_emissions(const cd_stored_model *first, const cd_stored_model *second) {
    return written_alike(first, second, write_emissions);
}

cd_stored_model *cd_stored_model_parse(const char *text, size_t size, const char *source) {
    json_error_t error;
    g_autoptr(json_t) json = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    if (!json)
        return cd_fail_null("%s, line %d: not a model in JSON: %s", source, error.line, error.text);
    cd_stored_model *model = cd_stored_model_from_json(json);
    if (!model) cd_fail_context("%s", source);
    return model;
}

void cd_stored_model_print(const cd_stored_model *model, FILE *file) {
    g_autoptr(json_t) json = cd_stored_model_to_json(model);
    cd_json_print(json, file);
}
