#include "jobs/model/model_depth.h"

#include <math.h>

#include "base/message.h"
#include "jobs/model/plugin_traits.h"

/* Ratios of two depths. */
#define ALIKE 1.3
#define CREDIBLE 5.0

typedef struct {
    double ratio;
    const char *plugin, *column;
    size_t sample;
} departure;

void cd_model_depth_note(cd_model *model, const cd_model *unchanged) {
    if (unchanged) {
        model->notes->library_sizes = cd_arrays_copy(unchanged->notes->library_sizes);
        return;
    }
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        for (size_t c = 0; c < setup->responses; c++) {
            const double *sizes = setup->columns[c].library_size;
            double sum = 0, count = 0;
            for (size_t sample = 0; sizes && sample < setup->samples; sample++) {
                sum += sizes[sample];
                count += sizes[sample] > 0;
            }
            if (sum > 0)
                cd_arrays_put(
                    &model->notes->library_sizes,
                    cd_array_new(setup->columns[c].name, 0, NULL, &(double){sum / count}));
        }
    }
}

static void find_farthest(const cd_emission *emission, cd_arrays means, departure *farthest) {
    const cd_plugin_setup *setup = &emission->setup;
    for (size_t c = 0; c < setup->responses; c++) {
        const cd_plugin_column *column = &setup->columns[c];
        double mean = cd_array_at(cd_arrays_find(means, column->name), 0);
        for (size_t sample = 0; mean > 0 && column->library_size && sample < setup->samples;
             sample++) {
            double ratio = column->library_size[sample] / mean;
            if (ratio > 0 && fabs(log(ratio)) > fabs(log(farthest->ratio)))
                *farthest = (departure){ratio, emission->spec->plugin->name, column->name, sample};
        }
    }
}

static char *describe(departure found, const cd_header *header) {
    const char *sample =
        cd_names_count(header->samples) > 1 ? cd_names_at(header->samples, found.sample) : "";
    return g_strdup_printf("%s%s%s has %.2g times the model's library size", found.column,
                           *sample ? " of " : "", sample, found.ratio);
}

void cd_model_depth_check(const cd_model *model, const cd_header *header, bool trained_on_it) {
    departure blind = {.ratio = ALIKE}, aware = {.ratio = CREDIBLE};
    cd_arrays means = model->notes->library_sizes;
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        departure found = {.ratio = ALIKE};
        find_farthest(emission, means, &found);
        if (!found.column) continue;
        /* Predictors, such as a coverage, may carry the depth. */
        cd_plugin_depth depth = cd_traits_of(emission).depth;
        if (depth == CD_DEPTH_IGNORED && !emission->setup.predictors)
            find_farthest(emission, means, &blind);
        if (depth == CD_DEPTH_MODELLED && !trained_on_it) find_farthest(emission, means, &aware);
    }
    if (blind.column) {
        g_autofree char *fact = describe(blind, header);
        cd_warn("%s, which %s takes for signal; put the samples on one scale with nb-normalize, or "
                "train with negbin",
                fact, blind.plugin);
    }
    if (aware.column) {
        g_autofree char *fact = describe(aware, header);
        cd_warn("%s, which %s takes for depth; that is wrong if the sizes are totals of a table of "
                "other records, such as one chromosome: import the whole, then select",
                fact, aware.plugin);
    }
}
