/* chromdom cat: the samples of several streams, one after another or side by side. */
#ifndef CD_JOBS_CAT_H
#define CD_JOBS_CAT_H

#include "stream/source.h"

typedef struct {
    bool stack, fill;
} cd_cat_settings;

bool cd_cat(const cd_call *call, const cd_cat_settings *settings);

/* What follows is shared with cat_stack.c. */
typedef struct {
    const char *path;
    cd_header *header;
    GPtrArray *samples;  /* their names in the result */
    bool renamed;        /* by NAME= */
    size_t *chromosomes; /* their indices in the result */
    cd_source *source;   /* NULL for a file that is closed, since there may be thousands */
} cd_cat_input;

#define CD_EACH_CAT_INPUT(input, inputs)               \
    for (cd_cat_input *input = (void *)(inputs)->data; \
         input < (cd_cat_input *)(void *)(inputs)->data + (inputs)->len; input++)

/* Opens the input again, or goes back to the start of a held one. */
bool cd_cat_input_start(cd_cat_input *input);

/* `header` has the chromosomes, and no samples or columns yet. */
bool cd_cat_stack(const cd_call *call, GArray *inputs, cd_header *header);

void cd_cat_put_missing(cd_block *block, const cd_header *header, size_t column);

#endif
