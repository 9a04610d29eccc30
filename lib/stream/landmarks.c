/* Every filter of a pipe reads and writes the model, so its thousands of landmarks are written as
 * base64, which takes a fraction of the time of as many numbers. */
#include "stream/landmarks.h"

#include <math.h>

#include "base/limits.h"
#include "stream/json.h"

#define STEPS 512.0 /* of a code, in one unit of the natural logarithm */
#define CODE_OF_ONE 32768
#define MISSING UINT16_MAX

uint16_t cd_landmark_code(double amount) {
    if (!(amount >= 0) || isinf(amount)) return MISSING;
    return amount == 0 ? 0
                       : (uint16_t)CLAMP(round(STEPS * log(amount)) + CODE_OF_ONE, 1, MISSING - 1);
}

double cd_landmark_amount(uint16_t code) {
    return code == MISSING ? NAN : code ? exp((code - CODE_OF_ONE) / STEPS) : 0;
}

static void clear_mark(void *memory) {
    cd_landmark_mark *mark = memory;
    g_strfreev(mark->columns);
    g_free(mark->codes);
}

static void clear_sample(void *memory) {
    cd_landmark_sample *sample = memory;
    g_free(sample->size_factors);
    g_free(sample->library_sizes);
    g_free(sample->checks);
}

static void clear_landmarks(void *memory) {
    cd_landmarks *self = memory;
    g_free(self->keys);
    g_free(self->records);
    g_array_unref(self->marks);
    g_array_unref(self->samples);
}

cd_landmarks *cd_landmarks_new(void) {
    cd_landmarks *self = g_atomic_rc_box_new(cd_landmarks);
    *self = (cd_landmarks){.span = 1,
                           .marks = g_array_new(false, false, sizeof(cd_landmark_mark)),
                           .samples = g_array_new(false, false, sizeof(cd_landmark_sample))};
    g_array_set_clear_func(self->marks, clear_mark);
    g_array_set_clear_func(self->samples, clear_sample);
    return self;
}

cd_landmarks *cd_landmarks_ref(cd_landmarks *landmarks) {
    return landmarks ? g_atomic_rc_box_acquire(landmarks) : NULL;
}

void cd_landmarks_unref(cd_landmarks *landmarks) {
    if (landmarks) g_atomic_rc_box_release_full(landmarks, clear_landmarks);
}

static json_t *write_bytes(const void *bytes, size_t size) {
    g_autofree char *text = g_base64_encode(bytes, size);
    return json_string_nocheck(text);
}

json_t *cd_landmarks_to_json(const cd_landmarks *self) {
    if (!self) return NULL;
    json_t *marks = json_array(), *samples = json_array();
    for (guint i = 0; i < self->marks->len; i++) {
        const cd_landmark_mark *mark = cd_landmarks_mark(self, i);
        json_array_append_new(
            marks, json_pack("{ss so ss* sb sb sb sf so}", "name", mark->name, "columns",
                             cd_texts_to_json(mark->columns), "function", mark->function, "counts",
                             mark->counts, "doubtful", mark->doubtful, "modelled", mark->modelled,
                             "spike_in", mark->spike_in, "amounts",
                             write_bytes(mark->codes, self->count * sizeof *mark->codes)));
    }
    for (guint i = 0; i < self->samples->len; i++) {
        const cd_landmark_sample *sample = &g_array_index(self->samples, cd_landmark_sample, i);
        json_array_append_new(
            samples, json_pack("{ss so so so}", "name", sample->name, "size_factors",
                               cd_array_to_json(sample->size_factors, true), "library_sizes",
                               cd_array_to_json(sample->library_sizes, true), "checks",
                               write_bytes(sample->checks, self->count)));
    }
    return json_pack("{sI sI so so so so}", "span", (json_int_t)self->span, "limit",
                     (json_int_t)self->limit, "keys",
                     write_bytes(self->keys, self->count * sizeof *self->keys), "records",
                     write_bytes(self->records, self->count * sizeof *self->records), "marks",
                     marks, "samples", samples);
}

/* The functions that read give NULL, or false, for what is not as it was written. */
static void *read_bytes(const json_t *json, const char *key, size_t size) {
    gsize found = 0;
    g_autofree guchar *bytes =
        g_base64_decode(json_string_value(json_object_get(json, key)) ?: "", &found);
    return found == size ? g_steal_pointer(&bytes) : NULL;
}

static const char *read_text(const json_t *json, const char *key) {
    return g_intern_string(json_string_value(json_object_get(json, key)));
}

static cd_array *read_list(const json_t *json, const char *key, size_t count) {
    g_autofree cd_array *list = cd_array_from_json(key, json_object_get(json, key));
    return list && list->axes == 1 && list->count == count ? g_steal_pointer(&list) : NULL;
}

static bool read_mark(cd_landmarks *self, const json_t *json) {
    cd_landmark_mark mark = {read_text(json, "name"),
                             cd_texts_from_json(json_object_get(json, "columns")),
                             read_text(json, "function"),
                             json_is_true(json_object_get(json, "counts")),
                             json_is_true(json_object_get(json, "doubtful")),
                             json_is_true(json_object_get(json, "modelled")),
                             json_number_value(json_object_get(json, "spike_in")),
                             read_bytes(json, "amounts", self->count * sizeof(uint16_t))};
    g_array_append_val(self->marks, mark);
    return mark.name && mark.columns && *mark.columns && mark.codes;
}

static bool read_sample(cd_landmarks *self, const json_t *json) {
    cd_landmark_sample sample = {read_text(json, "name"),
                                 read_list(json, "size_factors", self->marks->len),
                                 read_list(json, "library_sizes", self->marks->len),
                                 read_bytes(json, "checks", self->count)};
    g_array_append_val(self->samples, sample);
    return sample.name && sample.size_factors && sample.library_sizes && sample.checks;
}

cd_landmarks *cd_landmarks_from_json(const json_t *json) {
    double span = json_number_value(json_object_get(json, "span"));
    double limit = json_number_value(json_object_get(json, "limit"));
    if (!(span >= 1 && span <= CD_MAX_COORDINATE && limit >= 0 && limit <= UINT32_MAX)) return NULL;
    g_autoptr(cd_landmarks) self = cd_landmarks_new();
    self->span = (int64_t)span;
    self->limit = (uint32_t)limit;
    gsize size = 0;
    self->keys =
        (void *)g_base64_decode(json_string_value(json_object_get(json, "keys")) ?: "", &size);
    self->count = size / sizeof *self->keys;
    self->records = read_bytes(json, "records", self->count * sizeof *self->records);
    const json_t *marks = json_object_get(json, "marks"),
                 *samples = json_object_get(json, "samples");
    bool sound = self->count && self->records && json_array_size(marks);
    for (size_t i = 0; sound && i < json_array_size(marks); i++)
        sound = read_mark(self, json_array_get(marks, i));
    for (size_t i = 0; sound && i < json_array_size(samples); i++)
        sound = read_sample(self, json_array_get(samples, i));
    return sound ? g_steal_pointer(&self) : NULL;
}
