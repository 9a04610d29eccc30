/* Groups of replicates in a panel: their evidence, a stretch of rows at a time, and what they tell
 * of a further replicate. The mathematics is in stats/forecast.h and stats/opinion_pool.h. */
#ifndef CD_JOBS_REPLICATES_H
#define CD_JOBS_REPLICATES_H

#include "jobs/study/panel.h"
#include "stats/opinion_pool.h"

#define CD_STRETCH_TILES ((size_t)4)
#define CD_STRETCH_ROWS (CD_STRETCH_TILES * CD_TILE_ROWS)

/* Consecutive tiles of one chromosome, of which only the last may be short. */
typedef struct {
    size_t rows, tile_count;
    cd_tile *tiles[CD_STRETCH_TILES];
    void *result; /* the job's own, from `work` to `write` */
    /* private: */
    const cd_panel *panel;
    struct cd_shared_tile *shared[CD_STRETCH_TILES + 2]; /* with a neighbour at each end, or NULL */
    float *posteriors, *evidence;
} cd_stretch;

static inline size_t cd_stretch_state(const cd_stretch *stretch, size_t sample, size_t row) {
    return stretch->tiles[row / CD_TILE_ROWS]->states[sample * CD_TILE_ROWS + row % CD_TILE_ROWS];
}

/* A sample's evidence for each row, cd_evidence_size() floats apart. It lasts until the next call.
 */
const float *cd_stretch_evidence(cd_stretch *stretch, size_t sample);

typedef struct {
    void (*work)(void *context, cd_stretch *stretch);  /* on all threads */
    bool (*write)(void *context, cd_stretch *stretch); /* in order */
    GDestroyNotify free_result;
    void *context;
} cd_stretch_job;

/* Goes through the whole panel. */
bool cd_stretches_each(cd_panel *panel, const cd_stretch_job *job);

typedef struct {
    const char *name;
    size_t first, count; /* samples of the panel */
    /* For each of those: its name; and whether it has as many marks as any of them. */
    const char *const *names;
    const bool *complete;
    /* These are learnt. A group has a pool if two of its samples have states in one row. If not, it
     * has the forecast of all other groups together, or none. */
    cd_forecast *forecast; /* a reference */
    cd_opinion_pool *pool;
    size_t trials; /* the rows that it was learnt from */
} cd_replicates;

bool cd_replicates_learn(cd_panel *panel, cd_replicates *groups, size_t count, uint64_t seed);
void cd_replicates_clear(cd_replicates *group);

#endif
