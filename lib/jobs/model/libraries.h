/* The libraries of a stream, for the families that allow for them: first guesses at each one's
 * depth and efficiency, their fit under a model, and the report of what was found. The figures go
 * into the lists of the source's header. */
#ifndef CD_JOBS_LIBRARIES_H
#define CD_JOBS_LIBRARIES_H

#include "hmm/model/model.h"
#include "jobs/model/background.h"

bool cd_specs_use_libraries(const GPtrArray *specs);
bool cd_model_uses_libraries(const cd_model *model);

/* The steps, on a held source. The second and the third are alternatives: a guess needs no model,
 * and a fit leaves its model as it is. */
cd_background *cd_libraries_measure(cd_source *source, const GPtrArray *specs, size_t memory);
void cd_libraries_guess(cd_header *header, const cd_background *background);
bool cd_libraries_fit(const cd_source *source, const cd_background *background,
                      const cd_model *given, size_t memory);
void cd_libraries_report(const cd_source *source, const cd_background *background);

/* All of them, for a model that is bound to the source's header and is to be applied. This does
 * nothing if the model needs no libraries, or the stream has those that were fitted under it.
 * Otherwise it holds the source, and binds the model anew. */
bool cd_libraries_provide(cd_source *source, cd_model **model);

#endif
