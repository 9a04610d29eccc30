/* Puts samples on the scale of a model, whose family would take more reads for more signal. The
 * result is the size factors in the source's header, which the engine applies; see
 * chromdom-depth(7). */
#ifndef CD_JOBS_MODEL_DEPTH_H
#define CD_JOBS_MODEL_DEPTH_H

#include "base/command.h"
#include "hmm/model/model.h"
#include "stream/source.h"

enum { CD_SCALING_AUTO, CD_SCALING_FIT, CD_SCALING_BACKGROUND, CD_SCALING_NONE };

/* A filter's row for --depth, which sets an int. */
#define CD_DEPTH_OPTION(target)                                                            \
    {                                                                                      \
        "depth", 0, "auto|fit|background|none", "how to put samples on the model's scale", \
            .choice = (target)                                                             \
    }

/* For a model that is to be applied, before any record is read or once all are held. The stream's
 * `own` model came with its size factors. This fails where a sample's scale cannot be told. */
bool cd_model_depth_provide(const cd_call *call, cd_source *source, const cd_model *model, bool own,
                            int scaling);

/* The same, before any record is read, for a filter that reads the model's columns itself. The
 * records then arrive divided, and the header has no size factors. */
bool cd_model_depth_divide(const cd_call *call, cd_source *source, const cd_model *model, bool own,
                           int scaling);

/* For cd_specs that are to be fitted to a held source. The samples take the scale of the `initial`
 * model, or else a common one. `*landmarks` gets those for the fitted model, or NULL. */
bool cd_model_depth_prepare(const cd_call *call, cd_source *source, const GPtrArray *specs,
                            const cd_model *initial, bool only_scored, int scaling,
                            cd_landmarks **landmarks);

/* Notes the mean library size of each response in a model that has just been fitted. A model
 * that was only scored keeps the note of its `unchanged` self; otherwise that is NULL. */
void cd_model_depth_note(cd_model *model, const cd_model *unchanged);

/* Of the columns that have no landmarks, names the one that lies farthest from the noted sizes, if
 * that is far. The model is bound to `header`. */
void cd_model_depth_check(const cd_model *model, const cd_header *header, bool trained_on_it);

#endif
