/* A plugin that knows only ABI 1's header: one normal column of variance 1. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "plugin.h"

typedef struct {
    size_t states;
    double mean[];
} normal;

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    if (setup->responses != 1) {
        snprintf(message, CD_PLUGIN_MESSAGE, "takes one column");
        return NULL;
    }
    normal *self = calloc(1, sizeof *self + setup->states * sizeof(double));
    self->states = setup->states;
    layout->parameters[0] = (cd_plugin_parameter){.name = "mean", .values = self->mean};
    layout->free_parameters = setup->states;
    layout->statistics = 2 * setup->states;
    return self;
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const normal *self = instance;
    for (size_t state = 0; state < self->states; state++, out += CD_PLUGIN_STRIDE) {
        for (size_t i = 0; i < records->count; i++) {
            double deviation = records->column[0][i] - self->mean[state];
            if (!isnan(deviation)) out[i] -= (log(2 * M_PI) + deviation * deviation) / 2;
        }
    }
}

static void accumulate(const void *instance, const cd_plugin_records *records, const double *weight,
                       double *sums) {
    const normal *self = instance;
    for (size_t state = 0; state < self->states; state++, weight += CD_PLUGIN_STRIDE) {
        for (size_t i = 0; i < records->count; i++) {
            if (isnan(records->column[0][i])) continue;
            sums[2 * state] += weight[i];
            sums[2 * state + 1] += weight[i] * records->column[0][i];
        }
    }
}

static cd_plugin_outcome update(void *instance, const double *sums, const double *totals,
                                char *message) {
    (void)totals, (void)message;
    normal *self = instance;
    for (size_t state = 0; state < self->states; state++)
        if (sums[2 * state] > 0) self->mean[state] = sums[2 * state + 1] / sums[2 * state];
    return CD_UPDATE_DONE;
}

static void mean(const void *instance, size_t state, double *responses) {
    *responses = ((const normal *)instance)->mean[state];
}

static void sample(const void *instance, size_t state, size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    (void)sample_index;
    mean(instance, state, values);
    *values += random->normal(random->source);
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "unit-normal",
    .summary = "normal values of variance 1",
    .create = create,
    .destroy = free,
    .log_density = log_density,
    .accumulate = accumulate,
    .update = update,
    .sample = sample,
    .mean = mean,
};
