/* Which emissions train fits: those asked for, or those that suit the columns. */
#ifndef CD_JOBS_SPEC_CHOOSER_H
#define CD_JOBS_SPEC_CHOOSER_H

#include "hmm/model/model.h"
#include "stream/source.h"

typedef struct cd_spec_chooser cd_spec_chooser;

/* From the texts of -e, or from a model to start from, or from neither (both NULL). */
cd_spec_chooser *cd_spec_chooser_new(const cd_header *header, const GPtrArray *texts,
                                     const cd_model *initial);
void cd_spec_chooser_free(cd_spec_chooser *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_spec_chooser, cd_spec_chooser_free)

/* Before the source is held: keeps the columns that a model may take, and looks at their values. */
void cd_spec_chooser_watch(cd_spec_chooser *self, cd_source *source);

/* Once it is held: chooses plugins if none were named, leaves out constant columns, and refuses
 * data of the wrong kind. Returns the cd_specs, which the chooser owns. */
const GPtrArray *cd_spec_chooser_settle(cd_spec_chooser *self, const cd_source *source);

/* Whether it chose a model of calls in bins by itself, which is to have the note `no_data`. */
bool cd_spec_chooser_chose_calls(const cd_spec_chooser *self);

#endif
