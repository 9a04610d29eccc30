/* One call's worth of records, as the plugins of a model want to see them. */
#ifndef CD_HMM_BATCH_H
#define CD_HMM_BATCH_H

#include "hmm/engine/data.h"

typedef struct {
    const cd_model *model;
    size_t count;      /* records */
    double *values;    /* [column][CD_PLUGIN_STRIDE] */
    bool *has_missing; /* [column] */
    double *by_state;  /* [state][CD_PLUGIN_STRIDE]: log-densities, or weights */
    /* private: */
    const cd_data *data;
    cd_plugin_records records; /* of one emission at a time, which point at the rest */
    const double **own_columns;
    bool *own_missing;
    uint32_t samples[CD_PLUGIN_BLOCK];
} cd_batch;

cd_batch *cd_batch_new(const cd_model *model, const cd_data *data);
void cd_batch_free(cd_batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_batch, cd_batch_free)

static inline double *cd_batch_column(const cd_batch *batch, size_t column) {
    return batch->values + column * CD_PLUGIN_STRIDE;
}

static inline double *cd_batch_state(const cd_batch *batch, size_t state) {
    return batch->by_state + state * CD_PLUGIN_STRIDE;
}

/* Takes the page's records from `first` on, as many as fit. */
void cd_batch_load(cd_batch *batch, const cd_page *page, size_t first);

/* The columns of one emission, in its order; good until the next call. */
const cd_plugin_records *cd_batch_records(cd_batch *batch, size_t emission);

/* Sets by_state to the log-densities of all emissions together. */
void cd_batch_densities(cd_batch *batch);

/* For when those hold NaN or infinity: fails with the name of the plugin that gave it. */
bool cd_batch_blame(cd_batch *batch);

/* Adds to each emission's statistics, with by_state as the weights. */
void cd_batch_accumulate(cd_batch *batch, double *const *statistics);

/* Loads all the data in order, and calls `visit` on each batch. The batch starts at record `first`,
 * and its records after the first `real` ones are padding. */
typedef bool cd_batch_visit(cd_batch *batch, size_t first, size_t real, void *context);
bool cd_batch_each(const cd_model *model, const cd_data *data, cd_batch_visit *visit,
                   void *context);

/* Zeroed doubles, aligned for plugins and vectors; free with g_aligned_free. */
typedef double cd_doubles;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_doubles, g_aligned_free)

static inline double *cd_doubles_new(size_t count) {
    return g_aligned_alloc0(cd_round_up(count + 1, 8), sizeof(double), 64);
}

#endif
