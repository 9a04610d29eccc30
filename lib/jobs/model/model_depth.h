/* Whether the samples of a stream were sequenced as deeply as those that a model describes. Most
 * families know nothing of depth, and would take more reads for more signal. */
#ifndef CD_JOBS_MODEL_DEPTH_H
#define CD_JOBS_MODEL_DEPTH_H

#include "hmm/model/model.h"

/* Notes the mean library size of each response in a model that has just been fitted. A model
 * that was only scored keeps the note of its `unchanged` self; otherwise that is NULL. */
void cd_model_depth_note(cd_model *model, const cd_model *unchanged);

/* Names the sample and column that lie farthest from the noted sizes, if that is far. The model is
 * bound to `header`. */
void cd_model_depth_check(const cd_model *model, const cd_header *header, bool trained_on_it);

#endif
