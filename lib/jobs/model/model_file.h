/* Models in files and streams: what --model, --init and --save mean. */
#ifndef CD_JOBS_MODEL_FILE_H
#define CD_JOBS_MODEL_FILE_H

#include "hmm/model/model.h"

/* A path names a file of JSON, a stream or ChromHMM's model_K.txt, and "-" is standard input.
 *
 * Loads the --plugin paths (or NULL), then the model for the stream with `header` (or NULL). With
 * no path it is the header's own model. */
cd_model *cd_model_file_open(const char *path, const cd_header *header,
                             const GPtrArray *plugin_paths);

/* Its two steps: a new reference to the stored model, and the model, with `path` in any message. */
cd_stored_model *cd_model_file_choose(const char *path, const cd_header *header,
                                      const GPtrArray *plugin_paths);
cd_model *cd_model_file_bind(const cd_stored_model *stored, const char *path,
                             const cd_header *header);

/* Whole or not at all. A NULL path is standard output. */
bool cd_model_file_save(const cd_stored_model *model, const char *path);

#endif
