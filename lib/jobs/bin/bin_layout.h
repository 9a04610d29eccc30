/* The chromosomes of the stream in their order, and the bins that go into each block. */
#ifndef CD_JOBS_BIN_LAYOUT_H
#define CD_JOBS_BIN_LAYOUT_H

#include "jobs/bin/bin_values.h"

/* The bins of one block. Without regions they are a single span. */
typedef struct {
    size_t chromosome; /* the header's index; a span has the genome's */
    size_t first_span, span_count;
    size_t count; /* bins */
} cd_bin_piece;

typedef struct {
    GArray *pieces, *spans;
} cd_bin_layout;

/* Also adds the chromosomes to the header. */
cd_bin_layout *cd_bin_layout_new(const cd_bin_genome *genome, cd_header *header);
void cd_bin_layout_free(cd_bin_layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_bin_layout, cd_bin_layout_free)

#endif
