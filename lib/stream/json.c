#include "stream/json.h"

#include <math.h>

#include "base/limits.h"
#include "base/number.h"

/* With no `next` it only checks, so that ragged lists cannot claim much memory. */
static bool read_nested(const json_t *json, const size_t *shape, size_t axes, double **next) {
    if (!axes) {
        if (next) *(*next)++ = json_is_null(json) ? NAN : json_number_value(json);
        return json_is_number(json) || json_is_null(json);
    }
    if (!json_is_array(json) || json_array_size(json) != *shape) return false;
    for (size_t i = 0; i < *shape; i++)
        if (!read_nested(json_array_get(json, i), shape + 1, axes - 1, next)) return false;
    return true;
}

cd_array *cd_array_from_json(const char *name, const json_t *json) {
    size_t axes = 0, shape[CD_ARRAY_AXES];
    for (const json_t *first = json; json_is_array(first) && axes < CD_ARRAY_AXES;
         first = json_array_get(first, 0))
        shape[axes++] = json_array_size(first);
    if (!read_nested(json, shape, axes, NULL)) return NULL;
    cd_array *array = cd_array_new(name, axes, shape, NULL);
    read_nested(json, shape, axes, &(double *){array->values});
    return array;
}

static json_t *write_nested(const size_t *shape, size_t axes, bool whole, const double **next) {
    if (!axes) {
        double value = *(*next)++;
        if (whole && value == floor(value) && fabs(value) <= CD_MAX_INTEGER)
            return json_integer((json_int_t)value);
        return isfinite(value) ? json_real(value) : json_null();
    }
    json_t *list = json_array();
    for (size_t i = 0; i < *shape; i++)
        json_array_append_new(list, write_nested(shape + 1, axes - 1, whole, next));
    return list;
}

json_t *cd_array_to_json(const cd_array *array, bool whole) {
    if (!array) return NULL;
    return write_nested(array->shape, array->axes, whole, &(const double *){array->values});
}

char **cd_texts_from_json(const json_t *json) {
    if (!json_is_array(json)) return NULL;
    char **texts = g_new0(char *, json_array_size(json) + 1);
    for (size_t i = 0; i < json_array_size(json); i++)
        texts[i] = g_strdup(json_string_value(json_array_get(json, i)) ?: "");
    return texts;
}

json_t *cd_texts_to_json(char *const *texts) {
    json_t *list = texts ? json_array() : NULL;
    for (; texts && *texts; texts++)
        json_array_append_new(list, (**texts ? json_string(*texts) : NULL) ?: json_null());
    return list;
}

char *cd_json_keep(const json_t *object) {
    return json_object_size(object) ? json_dumps(object, JSON_COMPACT) : NULL;
}

void cd_json_restore(json_t *object, const char *kept) {
    if (kept) json_object_update_missing_new(object, json_loads(kept, 0, NULL));
}

static bool is_nested(const json_t *json) {
    for (size_t i = 0; i < json_array_size(json); i++)
        if (json_is_array(json_array_get(json, i)) || json_is_object(json_array_get(json, i)))
            return true;
    return json_object_size(json) > 0;
}

/* Jansson's own layout has a line for each number, and writes 0.1 with seventeen digits. */
static void print_indented(const json_t *json, int indent, FILE *file) {
    if (json_is_real(json)) {
        char text[CD_NUMBER_TEXT];
        fwrite(text, 1, cd_number_format(json_real_value(json), text), file);
        return;
    }
    size_t count = json_array_size(json) + json_object_size(json);
    if (!count) {
        json_dumpf(json, file, JSON_ENCODE_ANY);
        return;
    }
    bool nested = is_nested(json);
    void *member = json_object_iter((json_t *)json);
    fputc(json_is_array(json) ? '[' : '{', file);
    for (size_t i = 0; i < count; i++, member = json_object_iter_next((json_t *)json, member)) {
        if (i) fputs(nested ? "," : ", ", file);
        if (nested) fprintf(file, "\n%*s", indent + 2, "");
        if (member) {
            g_autoptr(json_t) key = json_string(json_object_iter_key(member));
            print_indented(key, 0, file);
            fputs(": ", file);
        }
        print_indented(member ? json_object_iter_value(member) : json_array_get(json, i),
                       indent + 2, file);
    }
    if (nested) fprintf(file, "\n%*s", indent, "");
    fputc(json_is_array(json) ? ']' : '}', file);
}

void cd_json_print(const json_t *json, FILE *file) {
    print_indented(json, 0, file);
    fputc('\n', file);
}
