/* JSON is only the written form of headers and models. This is what their two files share, and
 * nothing outside stream/ includes it. */
#ifndef CD_STREAM_JSON_H
#define CD_STREAM_JSON_H

#include <jansson.h>

#include "stream/model.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Nested lists, with null for an unknown value. Reading gives NULL, with no cd_fail(), for anything
 * else. With `whole`, whole numbers are written without a point. */
cd_array *cd_array_from_json(const char *name, const json_t *json);
json_t *cd_array_to_json(const cd_array *array, bool whole);

/* A list that ends with NULL. An entry that is no text is read as "", and "" is written as null.
 * Reading gives NULL, with no cd_fail(), for what is no list. */
char **cd_texts_from_json(const json_t *json);
json_t *cd_texts_to_json(char *const *texts);

/* The members of an object as text to keep, or NULL if it has none; and back into an object, whose
 * own members win. This is how keys that we do not know are passed on. */
char *cd_json_keep(const json_t *object);
void cd_json_restore(json_t *object, const char *kept);

/* Writes a row of numbers a line, each in its shortest exact form. */
void cd_json_print(const json_t *json, FILE *file);

/* NULL gives NULL. Reading gives it too, with no cd_fail(), for what is not as it was written. */
cd_landmarks *cd_landmarks_from_json(const json_t *json);
json_t *cd_landmarks_to_json(const cd_landmarks *self);

cd_stored_model *cd_stored_model_from_json(json_t *json);
json_t *cd_stored_model_to_json(const cd_stored_model *model); /* NULL gives NULL */

#endif
