#include "hmm/engine/batch.h"

#include <math.h>

#include "base/error.h"

cd_batch *cd_batch_new(const cd_model *model, const cd_data *data) {
    cd_batch *batch = g_new0(cd_batch, 1);
    batch->model = model;
    batch->data = data;
    batch->values =
        g_aligned_alloc(data->columns + model->states, CD_PLUGIN_STRIDE * sizeof(double), 64);
    batch->by_state = cd_batch_column(batch, data->columns);
    batch->has_missing = g_new0(bool, data->columns);
    batch->own_columns = g_new(const double *, data->columns);
    batch->own_missing = g_new(bool, data->columns);
    return batch;
}

void cd_batch_free(cd_batch *batch) {
    if (!batch) return;
    g_free(batch->own_columns);
    g_free(batch->own_missing);
    g_free(batch->has_missing);
    g_aligned_free(batch->values);
    g_free(batch);
}

void cd_batch_load(cd_batch *batch, const cd_page *page, size_t first) {
    batch->count = MIN(CD_PLUGIN_BLOCK, page->count - first);
    for (size_t c = 0; c < batch->data->columns; c++) {
        cd_page_read(page, c, first, batch->count, cd_batch_column(batch, c));
        batch->has_missing[c] = page->columns[c].has_missing;
    }
}

const cd_plugin_records *cd_batch_records(cd_batch *batch, size_t emission) {
    const cd_plugin_setup *setup = &batch->model->emissions[emission]->setup;
    size_t count = batch->count, background = batch->data->background;
    for (size_t c = 0; c < setup->responses + setup->predictors; c++) {
        size_t column = cd_data_column(batch->data, emission, c);
        batch->own_columns[c] = cd_batch_column(batch, column);
        batch->own_missing[c] = batch->has_missing[column];
    }
    batch->records = (cd_plugin_records){count, batch->own_columns, batch->own_missing,
                                         setup->samples > 1 ? batch->samples : NULL,
                                         background ? cd_batch_column(batch, background) : NULL};
    if (batch->records.sample) {
        const double *samples = cd_batch_column(batch, CD_PAGE_SAMPLE);
#pragma omp simd
        for (size_t i = 0; i < count; i++) batch->samples[i] = (uint32_t)(int32_t)samples[i];
    }
    return &batch->records;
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
    g_autoptr(GByteArray) room = g_byte_array_new();
    const cd_page *page = NULL;
    for (size_t first = 0, count = data->count; first < count; first += CD_PLUGIN_BLOCK) {
        if (first % CD_PAGE_RECORDS == 0) page = cd_data_page(data, first / CD_PAGE_RECORDS, room);
        cd_batch_load(batch, page, first % CD_PAGE_RECORDS);
        if (!visit(batch, first, MIN(CD_PLUGIN_BLOCK, count - first), context)) return false;
    }
    return true;
}
