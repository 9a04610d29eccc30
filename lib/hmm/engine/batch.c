#include "hmm/engine/batch.h"

#include <math.h>

#include "base/error.h"

/* The batch's columns in the order of one emission. */
struct cd_batch_view {
    size_t count;
    size_t *sources;
    const double **columns;
    bool *has_missing;
    cd_plugin_records records;
};

static bool open_view(struct cd_batch_view *view, const cd_batch *batch, const cd_data *data,
                      const cd_plugin_setup *setup) {
    view->count = setup->responses + setup->predictors;
    view->sources = g_new(size_t, view->count);
    view->columns = g_new(const double *, view->count);
    view->has_missing = g_new(bool, view->count);
    view->records = (cd_plugin_records){0, view->columns, view->has_missing,
                                        setup->samples > 1 ? batch->samples : NULL};
    for (size_t c = 0; c < view->count; c++) {
        if ((view->sources[c] = cd_data_column(data, setup->columns[c].name)) == CD_NONE)
            return false;
        view->columns[c] = cd_batch_column(batch, view->sources[c]);
    }
    return true;
}

cd_batch *cd_batch_new(const cd_model *model, const cd_data *data) {
    g_autoptr(cd_batch) batch = g_new0(cd_batch, 1);
    batch->model = model;
    batch->columns = cd_data_columns(data);
    batch->values =
        g_aligned_alloc(batch->columns + model->states, CD_PLUGIN_STRIDE * sizeof(double), 64);
    batch->by_state = cd_batch_column(batch, batch->columns);
    batch->has_missing = g_new0(bool, batch->columns);
    batch->views = g_new0(struct cd_batch_view, model->emission_count);
    for (size_t e = 0; e < model->emission_count; e++)
        if (!open_view(&batch->views[e], batch, data, &model->emissions[e]->setup)) return NULL;
    return g_steal_pointer(&batch);
}

void cd_batch_free(cd_batch *batch) {
    if (!batch) return;
    for (size_t e = 0; e < batch->model->emission_count; e++) {
        g_free(batch->views[e].sources);
        g_free(batch->views[e].columns);
        g_free(batch->views[e].has_missing);
    }
    g_free(batch->views);
    g_free(batch->has_missing);
    g_aligned_free(batch->values);
    g_free(batch);
}

void cd_batch_load(cd_batch *batch, const cd_page *page, size_t first) {
    batch->count = MIN(CD_PLUGIN_BLOCK, page->count - first);
    for (size_t c = 0; c < batch->columns; c++) {
        cd_page_read(page, c, first, batch->count, cd_batch_column(batch, c));
        batch->has_missing[c] = page->columns[c].has_missing;
    }
}

const cd_plugin_records *cd_batch_records(cd_batch *batch, size_t emission) {
    struct cd_batch_view *view = &batch->views[emission];
    size_t count = view->records.count = batch->count;
    for (size_t c = 0; c < view->count; c++)
        view->has_missing[c] = batch->has_missing[view->sources[c]];
    if (view->records.sample) {
        const double *samples = cd_batch_column(batch, CD_PAGE_SAMPLE);
#pragma omp simd
        for (size_t i = 0; i < count; i++) batch->samples[i] = (uint32_t)(int32_t)samples[i];
    }
    return &view->records;
}

static void find_densities(cd_batch *batch, size_t first, size_t end) {
    memset(batch->by_state, 0, batch->model->states * CD_PLUGIN_STRIDE * sizeof(double));
    for (size_t e = first; e < end; e++) {
        const cd_emission *emission = batch->model->emissions[e];
        emission->spec->plugin->log_density(emission->self, cd_batch_records(batch, e),
                                            batch->by_state);
    }
}

void cd_batch_densities(cd_batch *batch) { find_densities(batch, 0, batch->model->emission_count); }

bool cd_batch_blame(cd_batch *batch) {
    for (size_t e = 0; e < batch->model->emission_count; e++) {
        find_densities(batch, e, e + 1);
        for (size_t k = 0; k < batch->model->states; k++)
            for (size_t i = 0; i < batch->count; i++)
                if (!(cd_batch_state(batch, k)[i] < INFINITY))
                    return cd_fail("plugin '%s' gave a log-density of %s in state %zu",
                                   batch->model->emissions[e]->spec->plugin->name,
                                   isnan(cd_batch_state(batch, k)[i]) ? "NaN" : "infinity", k + 1);
    }
    return cd_fail("the log-densities overflow");
}

void cd_batch_accumulate(cd_batch *batch, double *const *statistics) {
    for (size_t e = 0; e < batch->model->emission_count; e++) {
        const cd_emission *emission = batch->model->emissions[e];
        emission->spec->plugin->accumulate(emission->self, cd_batch_records(batch, e),
                                           batch->by_state, statistics[e]);
    }
}

bool cd_batch_each(const cd_model *model, const cd_data *data, cd_batch_visit *visit,
                   void *context) {
    g_autoptr(cd_batch) batch = cd_batch_new(model, data);
    if (!batch) return false;
    g_autoptr(GByteArray) room = g_byte_array_new();
    const cd_page *page = NULL;
    for (size_t first = 0, count = cd_data_count(data); first < count; first += CD_PLUGIN_BLOCK) {
        if (first % CD_PAGE_RECORDS == 0) page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        if (!page) return false;
        cd_batch_load(batch, page, first % CD_PAGE_RECORDS);
        if (!visit(batch, first, MIN(CD_PLUGIN_BLOCK, count - first), context)) return false;
    }
    return true;
}
