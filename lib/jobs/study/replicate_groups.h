/* A decoded stream's samples, sorted into groups of replicates and held in a panel. */
#ifndef CD_JOBS_REPLICATE_GROUPS_H
#define CD_JOBS_REPLICATE_GROUPS_H

#include "jobs/study/replicates.h"

typedef struct {
    const cd_header *header; /* the stream's; borrowed */
    cd_replicates *groups;   /* in order of first appearance */
    size_t count;
    GArray *samples; /* size_t: the stream's sample at each place of the panel */
    cd_panel *panel; /* by group, and then by name, so that the stream's order changes no sum */
    /* private: */
    cd_names *names;
    GArray *marks;             /* size_t: the stream's columns that the model explains */
    bool *observed;            /* [the stream's sample][mark]: it has a value somewhere */
    bool *complete;            /* for each place */
    const char **sample_names; /* likewise */
} cd_replicate_groups;

/* Groups the samples by a factor of their design, reads the rest of the source, and learns from the
 * replicates. With NULL for `by` that is the condition, or else all samples are one group. */
cd_replicate_groups *cd_replicate_groups_read(cd_source *source, const char *by,
                                              const GPtrArray *plugins, uint64_t seed);
void cd_replicate_groups_free(cd_replicate_groups *study);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_replicate_groups, cd_replicate_groups_free)

static inline size_t cd_replicate_groups_sample(const cd_replicate_groups *study, size_t place) {
    return g_array_index(study->samples, size_t, place);
}

#endif
