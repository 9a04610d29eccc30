/* Models in files and streams: what --model, --init and --save mean. */
#ifndef CD_JOBS_MODEL_FILE_H
#define CD_JOBS_MODEL_FILE_H

#include "hmm/model/model.h"

/* Loads the --plugin paths (or NULL), then the model for the stream with `header` (or NULL). With
 * no path it is the header's own model. */
cd_model *cd_model_file_open(const char *path, const cd_header *header,
                             const GPtrArray *plugin_paths);

/* Its two steps: a new reference to the JSON, and the model, with `path` in any message. */
json_t *cd_model_file_choose(const char *path, const cd_header *header);
cd_model *cd_model_file_bind(const json_t *json, const char *path, const cd_header *header);

/* The model in a file of JSON, a stream, or ChromHMM's model_K.txt; unchecked. "-" is standard
 * input. */
json_t *cd_model_file_read(const char *path);

/* Writes a row of numbers a line, each in its shortest exact form; whole or not at all. A NULL path
 * is standard output. */
bool cd_model_file_save(const json_t *model, const char *path);

#endif
