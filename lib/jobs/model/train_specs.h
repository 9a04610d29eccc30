/* Which emissions train fits: those asked for, or those that suit the columns. */
#ifndef CD_JOBS_TRAIN_SPECS_H
#define CD_JOBS_TRAIN_SPECS_H

#include "hmm/model/model.h"
#include "stream/block.h"

typedef struct {
    const cd_header *header;
    GPtrArray *specs;   /* of cd_spec */
    bool *watched;      /* [column] */
    cd_extent *extents; /* [column], over the blocks so far */
} cd_train_specs;

/* From the texts of -e, or from a model to start from, or from neither. Borrows the header. */
cd_train_specs *cd_train_specs_new(const cd_header *header, const GPtrArray *texts,
                                   const cd_model *initial);
void cd_train_specs_free(cd_train_specs *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_train_specs, cd_train_specs_free)

void cd_train_specs_see(cd_train_specs *self, cd_block *block);

/* After the last block: chooses plugins if none were named, and leaves out constant columns. */
bool cd_train_specs_settle(cd_train_specs *self);

#endif
