/* ChromHMM's model_K.txt, to and from a model with the bernoulli plugin. */
#ifndef CD_FORMATS_CHROMHMM_MODEL_H
#define CD_FORMATS_CHROMHMM_MODEL_H

#include <stdio.h>

#include "formats/text/lines.h"
#include "stream/model.h"

/* A new reference, or NULL after cd_fail(). States keep their numbers. */
cd_stored_model *cd_chromhmm_model_read_lines(cd_lines *lines);

/* Fails, having written nothing, on a model that ChromHMM's format cannot express. */
bool cd_chromhmm_model_write(const cd_stored_model *model, FILE *file);

#endif
