/* The columns that decode and lrt derive from a model. A new model makes them all stale, and new
 * states those of lrt, so they are dropped. A user's own column is never lost to one of them: it is
 * renamed input_NAME. */
#ifndef CD_JOBS_DERIVED_H
#define CD_JOBS_DERIVED_H

#include "stream/block.h"

typedef struct {
    cd_header *header; /* to write */
    GArray *kept;      /* size_t: the input column behind each of its first columns */
    const char *filter;
    cd_block *block;
    size_t background, input_background; /* CD_NONE unless it is passed on */
} cd_derived;

/* `filter` is "train", "decode" or "lrt". */
cd_derived *cd_derived_new(const cd_header *input, const char *filter);
void cd_derived_free(cd_derived *derived);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_derived, cd_derived_free)

/* Renames the column that has the wanted name, if there is one. */
void cd_derived_make_way(cd_header *header, const char *wanted);

/* Adds a column after all others, and returns its index. */
size_t cd_derived_add(cd_derived *derived, const char *name, cd_type type, cd_role role);

/* Passes on the input's background, after all other columns. To train and decode it is stale unless
 * their model uses it. */
void cd_derived_pass_background(cd_derived *derived, const cd_header *input);

/* A block with the kept columns of `input`, which it borrows; the caller puts the added ones. */
cd_block *cd_derived_block(cd_derived *derived, cd_block *input);

#endif
